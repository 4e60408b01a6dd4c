package dev.tenon;

/** A run, or the wait for one, took longer than it was allowed. */
public final class DeadlineExceededException extends TenonException {
  private static final long serialVersionUID = 1L;

  /** Makes the exception, as code that queues runs does when a request has waited too long. */
  public DeadlineExceededException(String message) {
    super(message);
  }
}
