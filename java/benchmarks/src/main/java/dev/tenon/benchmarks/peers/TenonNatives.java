package dev.tenon.benchmarks.peers;

import dev.tenon.Tenon;
import org.tensorflow.TensorFlow;

/** Has TensorFlow Java load Tenon's library, though its own is on the class path. */
final class TenonNatives {
  /** Where Cargo leaves the library. The benchmarks are started in the root of the repository. */
  private static final String FOLDER = "target/release";

  private TenonNatives() {}

  /** It must come before any use of TensorFlow Java in this JVM. */
  static void select() {
    System.setProperty("org.bytedeco.javacpp.pathsFirst", "true");
    System.setProperty("org.bytedeco.javacpp.platform.preloadpath", FOLDER);
    if (!TensorFlow.version().equals(Tenon.version())) {
      throw new IllegalStateException(FOLDER + " does not have the library of tenon-tfjava");
    }
  }
}
