package dev.tenon;

/** A run took longer than its {@link RunOptions} allow. */
public final class DeadlineExceededException extends TenonException {
  private static final long serialVersionUID = 1L;

  DeadlineExceededException(String message) {
    super(message);
  }
}
