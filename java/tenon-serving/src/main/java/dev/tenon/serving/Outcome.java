package dev.tenon.serving;

import dev.tenon.DeadlineExceededException;
import java.util.Locale;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/** How a call has ended. */
public enum Outcome {
  /** It was answered. */
  SUCCESS,
  /** Its signature or its inputs were wrong: an {@link IllegalArgumentException}. */
  INVALID,
  /** The queue was full, or the model closed: a {@link RejectedExecutionException}. */
  REFUSED,
  /** Its timeout passed: a {@link DeadlineExceededException}. */
  TIMEOUT,
  /** Its future was cancelled, or its thread interrupted: a {@link CancellationException}. */
  CANCELLED,
  /** It failed in any other way. */
  ERROR;

  private final String label = name().toLowerCase(Locale.ROOT);

  /** Returns the outcome of a call that has thrown this, or that has succeeded if it is null. */
  public static Outcome of(@Nullable Throwable failure) {
    if (failure == null) {
      return SUCCESS;
    } else if (isWrapper(failure) && failure.getCause() != null) {
      return of(failure.getCause());
    } else if (failure instanceof IllegalArgumentException) {
      return INVALID;
    } else if (failure instanceof RejectedExecutionException) {
      return REFUSED;
    } else if (failure instanceof DeadlineExceededException) {
      return TIMEOUT;
    } else if (failure instanceof CancellationException) {
      return CANCELLED;
    }
    return ERROR;
  }

  /** A future wraps its failure for those who wait for it, or depend on it. */
  private static boolean isWrapper(Throwable failure) {
    return failure instanceof CompletionException || failure instanceof ExecutionException;
  }

  /** Returns the name in lower case, as metrics and events have it. */
  @Override
  public String toString() {
    return label;
  }
}
