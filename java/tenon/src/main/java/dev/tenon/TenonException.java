package dev.tenon;

import dev.tenon.internal.bridge.CustomOpCallback;
import org.jspecify.annotations.Nullable;

/**
 * A failure that no standard exception describes: a file is missing or corrupt, a {@link CustomOp}
 * threw this exception's cause, or Tenon is at fault, in which case the message may start with
 * {@code internal panic:}.
 */
public class TenonException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /**
   * Makes the exception for a message. If that reports what a custom op has just thrown on this
   * thread, the op's own exception becomes the cause.
   */
  TenonException(String message) {
    super(message, CustomOpCallback.causeOf(message));
  }

  TenonException(@Nullable String message, Throwable cause) {
    super(message, cause);
  }
}
