package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger.Level;

/**
 * Loads Tenon's native library, which happens by itself on first use.
 *
 * <p>The library is the file named by the system property {@code tenon.library}; else the first on
 * {@code java.library.path}; else the copy in the jar. With {@code
 * -Ddev.tenon.NativeLibrary.DEBUG=1} or {@code -Dorg.tensorflow.NativeLibrary.DEBUG=1}, each step
 * of finding it and the GPUs is printed to standard error.
 *
 * <p>The library logs to the {@link System.Logger} named {@code dev.tenon}: from {@code INFO} up,
 * or from {@code DEBUG} up with that flag. If the environment variable {@code TENON_LOG} holds a
 * filter such as {@code debug}, it logs to standard error instead.
 */
public final class NativeLibrary {
  private static volatile String path;

  private NativeLibrary() {}

  /**
   * Loads the library unless it is loaded, and returns its full path.
   *
   * @throws UnsatisfiedLinkError if there is none of this version; the message lists each place
   *     that was tried, and what to do
   * @throws IllegalArgumentException if {@code tenon.backends}, {@code tenon.gpu} or {@code
   *     tenon.logInit}, which are read now, has a bad value
   */
  public static String load() {
    String loaded = path;
    return loaded != null ? loaded : loadOnce();
  }

  private static synchronized String loadOnce() {
    if (path == null) {
      boolean debug =
          isOn("dev.tenon.NativeLibrary.DEBUG") || isOn("org.tensorflow.NativeLibrary.DEBUG");
      String loaded = new LibrarySearch(Tenon.VERSION, debug).load();
      startLogging(debug);
      NativeMachine.start(debug);
      path = loaded;
    }
    return path;
  }

  private static boolean isOn(String property) {
    String value = System.getProperty(property, "0");
    return !value.equals("0") && !value.equalsIgnoreCase("false");
  }

  /** Called by the library, with the levels of Rust's {@code log}: 1 for an error, and so on. */
  static void log(int level, byte[] message) {
    Level[] levels = {Level.ERROR, Level.WARNING, Level.INFO, Level.DEBUG, Level.TRACE};
    logger().log(levels[level - 1], new String(message, UTF_8));
  }

  static System.Logger logger() {
    return System.getLogger("dev.tenon");
  }

  /** Prints what the DEBUG flag asks for. */
  static void printStep(String step) {
    System.err.println("dev.tenon.NativeLibrary: " + step);
  }

  /** Keeps its signature in every version, so that any library can say which it is. */
  static native String version();

  private static native void startLogging(boolean debug);
}
