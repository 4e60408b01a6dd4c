package dev.tenon;

/**
 * Ends runs from another thread: all those that were {@linkplain RunOptions#withCancellation given
 * it}, whether they are under way or start later. It needs no closing.
 */
public final class Cancellation {
  final NativeFlag flag = NativeFlag.lowered();
  private volatile boolean cancelled;

  /** Makes one that is not cancelled. */
  public Cancellation() {}

  /** Asks the runs to end, and does not wait for them. It cannot be undone. */
  public void cancel() {
    cancelled = true;
    flag.raise(flag.id);
  }

  /** Returns whether {@link #cancel} has been called. */
  public boolean isCancelled() {
    return cancelled;
  }
}
