package org.tensorflow;

import dev.tenon.Tenon;

/** Describes the runtime. */
public final class TensorFlow {
  private TensorFlow() {}

  /** Returns Tenon's version. */
  public static String version() {
    return Tenon.version();
  }
}
