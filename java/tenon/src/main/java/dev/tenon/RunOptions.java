package dev.tenon;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.tenon.internal.bridge.generated.StopConditions;
import java.time.Duration;
import java.time.Instant;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/**
 * What can end a run early, and whether it is profiled. Options are immutable: start from {@link
 * #defaults}, and each {@code with} method returns a changed copy.
 *
 * <p>A run is ended between two steps, inside a loop too. A step that has begun, and the preparing
 * of a first run, are finished first. A run that is ended changes no variable and no table.
 *
 * <p>With any options, {@link Thread#interrupt} ends a run as a cancellation does, and the thread
 * stays interrupted.
 */
public final class RunOptions {
  private static final RunOptions DEFAULTS = new RunOptions(null, null, null, false);

  private final @Nullable Duration timeout;
  private final @Nullable Instant deadline;
  private final @Nullable Cancellation cancellation;

  private final boolean profile;

  private RunOptions(
      @Nullable Duration timeout,
      @Nullable Instant deadline,
      @Nullable Cancellation cancellation,
      boolean profile) {
    this.timeout = timeout;
    this.deadline = deadline;
    this.cancellation = cancellation;
    this.profile = profile;
  }

  /** Returns the options of a run that goes on until it is done, and has no profile. */
  public static RunOptions defaults() {
    return DEFAULTS;
  }

  /**
   * Returns the options of a session's runs under a serialized {@code ConfigProto}, whose {@code
   * operation_timeout_in_ms} is their timeout.
   *
   * @throws IllegalArgumentException if it is malformed
   */
  public static RunOptions fromConfigProto(byte[] configProto) {
    return ConfigProtos.runOptions(configProto);
  }

  /**
   * Applies TensorFlow's serialized {@code RunOptions}: a timeout that it sets replaces this one's,
   * and any trace level asks for a profile. Other fields have no effect.
   *
   * @throws IllegalArgumentException if it is malformed
   */
  public RunOptions withRunOptionsProto(byte[] runOptions) {
    return ConfigProtos.applyRunOptions(this, runOptions);
  }

  /** Makes each run throw {@link DeadlineExceededException} once it has taken this long. */
  public RunOptions withTimeout(Duration timeout) {
    return new RunOptions(
        Objects.requireNonNull(timeout, "timeout"), deadline, cancellation, profile);
  }

  /** Makes runs throw {@link DeadlineExceededException} from this moment on. */
  public RunOptions withDeadline(Instant deadline) {
    return new RunOptions(
        timeout, Objects.requireNonNull(deadline, "deadline"), cancellation, profile);
  }

  /** Makes runs throw {@link java.util.concurrent.CancellationException} once this is cancelled. */
  public RunOptions withCancellation(Cancellation cancellation) {
    return new RunOptions(
        timeout, deadline, Objects.requireNonNull(cancellation, "cancellation"), profile);
  }

  /**
   * Sets whether each step is timed, for {@link Result#profile}. A GPU is then waited for after
   * each.
   */
  public RunOptions withProfile(boolean profile) {
    return new RunOptions(timeout, deadline, cancellation, profile);
  }

  /** Returns the value described at {@link #withProfile}. */
  public boolean profile() {
    return profile;
  }

  /** What can end a run that starts now, or null if only an interrupt can. */
  @Nullable StopConditions stopConditions() {
    if (timeout == null && deadline == null && cancellation == null) {
      return null;
    }
    Duration left = deadline == null ? null : Duration.between(Instant.now(), deadline);
    if (left == null || (timeout != null && timeout.compareTo(left) < 0)) {
      left = timeout;
    }

    StopConditions stop = new StopConditions();
    stop.timeoutNanos = left == null ? null : Math.max(NANOSECONDS.convert(left), 0);
    stop.cancellation = cancellation == null ? null : cancellation.handle;
    return stop;
  }

  /**
   * Throws if this thread is interrupted. It is called before a run, since the native library looks
   * for an interrupt only now and then, and a small run may end before it does.
   */
  static void checkNotInterrupted() {
    if (Thread.currentThread().isInterrupted()) {
      throw new CancellationException("the run's thread was interrupted");
    }
  }
}
