package dev.tenon.serving;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;

/** Makes a model's threads, and carries failures from them to its callers. */
final class Threads {
  /** A pool's threads end when they have been idle so long, so that it needs no closing. */
  static final long IDLE_SECONDS = 2;

  private static final MethodHandle IS_VIRTUAL = findIsVirtual();

  private Threads() {}

  /** Makes daemon threads, named as in {@code tenon-ranker-worker-1}. */
  static ThreadFactory named(String model, String job) {
    AtomicInteger count = new AtomicInteger();
    return task -> {
      String name = "tenon-" + model + "-" + job + "-" + count.incrementAndGet();
      // The thread outlives the request that happens to start it, so it takes none of its context.
      Thread thread = new Thread(null, task, name, 0, /* inheritThreadLocals= */ false);
      thread.setDaemon(true);
      return thread;
    };
  }

  static boolean isCurrentVirtual() {
    try {
      return (boolean) IS_VIRTUAL.invokeExact(Thread.currentThread());
    } catch (Throwable e) {
      throw unchecked(e);
    }
  }

  /** What work on another thread has thrown, for its caller to throw in turn. */
  static RuntimeException causeOf(ExecutionException failure) {
    return unchecked(failure.getCause() == null ? failure : failure.getCause());
  }

  /** Returns an exception that needs no declaring. An error is thrown at once. */
  private static RuntimeException unchecked(Throwable failure) {
    if (failure instanceof Error) {
      throw (Error) failure;
    }
    // Only a loader or a custom op in another language can throw a checked exception.
    return failure instanceof RuntimeException
        ? (RuntimeException) failure
        : new IllegalStateException(failure);
  }

  /** What a wait throws on an interrupt. As in any run of Tenon's, the thread stays interrupted. */
  static CancellationException interrupted() {
    Thread.currentThread().interrupt();
    return new CancellationException("the calling thread was interrupted");
  }

  /** {@code Thread.isVirtual}, which Java 11 lacks. */
  private static MethodHandle findIsVirtual() {
    try {
      MethodType type = MethodType.methodType(boolean.class);
      return MethodHandles.publicLookup().findVirtual(Thread.class, "isVirtual", type);
    } catch (ReflectiveOperationException e) {
      MethodHandle never = MethodHandles.constant(boolean.class, false);
      return MethodHandles.dropArguments(never, 0, Thread.class);
    }
  }
}
