package dev.tenon.serving;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Hears what a {@link ServedModel} does. Its methods are called on the threads that do the work,
 * several at a time, so they should be quick. What they throw is logged, and fails no call.
 */
public interface ServingListener {
  /** What {@link #callEnded} gives for a signature that is not served, whatever its name was. */
  String UNKNOWN_SIGNATURE = "unknown";

  /**
   * A call has ended, and its caller is about to be told.
   *
   * @param latency the time since the call was made, with that in the queue
   * @param failure null if it was answered
   */
  default void callEnded(String signature, Duration latency, @Nullable Throwable failure) {}

  /**
   * The model has run once, for one request or for a batch, whether or not it has succeeded.
   *
   * @param requests how many requests the run was for
   * @param queued how long the oldest of them had waited when the run began
   */
  default void runEnded(
      String signature, long version, int requests, Duration queued, Duration running) {}

  /** A version has been loaded and warmed up, and now gets all new runs. */
  default void versionLoaded(long version, Duration loading) {}

  /** A version could not be loaded, or does not fit. The one that was serving goes on. */
  default void versionRejected(long version, Throwable cause) {}

  /** The model has been closed. Calls that it had accepted may still end after this. */
  default void closed() {}
}
