package dev.tenon.serving;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;

/**
 * The threads that complete the callers' futures, and so run their callbacks. One that blocks, or
 * that calls the model again, then holds up no worker and no other callback. Each asynchronous call
 * has a place here until its callbacks have returned, which bounds the threads.
 */
final class Callbacks {
  /** So many callbacks may block before the queue loses any of its capacity. */
  private static final int SPARE_PLACES = 256;

  private final String modelName;
  private final int capacity;
  private final Semaphore places;
  private final Executor threads;

  Callbacks(String modelName, ServingOptions options) {
    this.modelName = modelName;
    long inRuns = (long) options.concurrency * options.maxBatchRows;
    capacity = (int) Math.min(options.queueCapacity + inRuns + SPARE_PLACES, Integer.MAX_VALUE);
    places = new Semaphore(capacity);
    threads =
        new ThreadPoolExecutor(
            0,
            Integer.MAX_VALUE,
            Threads.IDLE_SECONDS,
            SECONDS,
            new SynchronousQueue<>(),
            Threads.named(modelName, "callback"));
  }

  /** Takes a place, which {@link #run} or {@link #release} gives back. */
  void reserve() {
    if (!places.tryAcquire()) {
      throw new RejectedExecutionException(
          "the model "
              + modelName
              + " has "
              + capacity
              + " calls whose callbacks have not returned");
    }
  }

  void release() {
    places.release();
  }

  void run(Runnable completion) {
    threads.execute(
        () -> {
          try {
            completion.run();
          } finally {
            release();
          }
        });
  }

  /** Returns whether all places have been given back in time. */
  boolean awaitIdle(long nanos) throws InterruptedException {
    boolean isIdle = places.tryAcquire(capacity, nanos, NANOSECONDS);
    if (isIdle) {
      places.release(capacity);
    }
    return isIdle;
  }
}
