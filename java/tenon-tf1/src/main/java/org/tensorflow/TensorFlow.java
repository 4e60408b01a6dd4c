package org.tensorflow;

import dev.tenon.Tenon;

/** Describes the runtime. */
public final class TensorFlow {
  private TensorFlow() {}

  /** Returns Tenon's version. */
  public static String version() {
    return Tenon.version();
  }

  /** Returns a serialized {@code OpList} of the ops that a graph can hold; not all of them run. */
  public static byte[] registeredOpList() {
    return Tenon.registeredOpList();
  }

  /** Throws: a library of ops needs TensorFlow's runtime. */
  @SuppressWarnings("DoNotCallSuggester") // The annotation would be a dependency.
  public static byte[] loadLibrary(String filename) {
    throw new UnsatisfiedLinkError(
        filename
            + ": Tenon cannot load TensorFlow's op libraries. The ops of TensorFlow Text and of"
            + " decision forests are built in, so for those remove this call; supply others with"
            + " dev.tenon.CustomOp");
  }
}
