package dev.tenon;

import java.util.Map;

/** Says which Tenon this is. */
public final class Tenon {
  /** The version in pom.xml and Cargo.toml. Reading it from a resource would slow every start. */
  static final String VERSION = "0.1.0";

  private Tenon() {}

  /** Returns the version, which the jar and its native library share. */
  public static String version() {
    return VERSION;
  }

  /**
   * Returns how the native library was built, under the keys {@code version}, {@code commit},
   * {@code target}, {@code compiler} and {@code features}.
   */
  public static Map<String, String> buildInfo() {
    NativeLibrary.load();
    return buildInfoOfLoadedLibrary();
  }

  /**
   * Returns a serialized {@code OpList} of all the ops that TensorFlow registers. A graph can hold
   * any of them; {@link Session.Runner#missingOps} tells which cannot run.
   */
  public static byte[] registeredOpList() {
    NativeLibrary.load();
    return listOps();
  }

  static Map<String, String> buildInfoOfLoadedLibrary() {
    return new MessageReader(describeBuild()).getStringMap();
  }

  private static native byte[] describeBuild();

  private static native byte[] listOps();
}
