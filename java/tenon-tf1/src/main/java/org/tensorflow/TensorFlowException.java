package org.tensorflow;

import dev.tenon.TenonException;

/** A failure that no standard exception describes, such as a missing or corrupt file. */
public final class TensorFlowException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  TensorFlowException(TenonException cause) {
    super(cause.getMessage(), cause);
  }
}
