package dev.tenon.serving;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/**
 * Decides when requests run, and on which thread. It bounds the runs under way and the queue.
 *
 * <p>Its lock is no monitor, since waiting for one pins a virtual thread before Java 24.
 */
final class Scheduler {
  private final String modelName;
  private final int concurrency;
  private final int capacity;
  private final Consumer<List<Request>> runner;
  private final Runnable whenDrained;
  private final ThreadFactory workerFactory;

  private final ReentrantLock lock = new ReentrantLock();
  private final Condition hasNews = lock.newCondition();
  private final CountDownLatch drained = new CountDownLatch(1);

  // All these are guarded by the lock.
  private final RequestQueue queue;
  private int running;
  private int workers;
  private int sleepingWorkers;
  private boolean isClosed;
  private boolean isDrained;

  /**
   * Starts no thread until a request needs one.
   *
   * @param runner runs a batch and ends each of its requests; it throws nothing
   * @param whenDrained called once, when the last run after {@link #close} has ended
   */
  Scheduler(
      String modelName,
      ServingOptions options,
      Consumer<List<Request>> runner,
      Runnable whenDrained) {
    this.modelName = modelName;
    this.concurrency = options.concurrency;
    this.capacity = options.queueCapacity;
    this.runner = runner;
    this.whenDrained = whenDrained;
    workerFactory = Threads.named(modelName, "worker");
    queue = new RequestQueue(options.maxBatchRows, NANOSECONDS.convert(options.maxBatchDelay));
  }

  /**
   * Queues a request for a worker. If the caller offers its own thread and the request need not
   * wait, it runs there, which saves two switches of threads.
   *
   * @throws RejectedExecutionException if the queue is full, or the model closed
   */
  void submit(Request request, boolean mayRunHere) {
    lock.lock();
    try {
      if (isClosed) {
        throw new RejectedExecutionException("the model " + modelName + " is closed");
      }
      int mostOtherRuns = request.batchKey == null ? concurrency - 1 : 0;
      if (!mayRunHere || !queue.isEmpty() || running > mostOtherRuns) {
        enqueue(request);
        return;
      }
      running++;
    } finally {
      lock.unlock();
    }
    try {
      runner.accept(List.of(request));
    } finally {
      update(
          () -> {
            running--;
            wakeWorkerIfOfUse();
          });
    }
  }

  /** Frees the place of a request that has ended early, if it is still waiting. */
  void withdraw(Request request) {
    update(() -> queue.remove(request));
  }

  int queued() {
    lock.lock();
    try {
      return queue.size();
    } finally {
      lock.unlock();
    }
  }

  /** Refuses further requests. Those that were accepted still run. */
  void close() {
    update(
        () -> {
          isClosed = true;
          hasNews.signalAll();
        });
  }

  /** Returns whether the last run after {@link #close} has ended in time. */
  boolean awaitDrained(long nanos) throws InterruptedException {
    return drained.await(nanos, NANOSECONDS);
  }

  private void enqueue(Request request) {
    if (request.hasEnded()) {
      return;
    }
    if (queue.size() >= capacity) {
      throw new RejectedExecutionException(
          "the queue of the model " + modelName + " is full, with " + capacity + " requests");
    }
    // Behind a first request, some worker is already minding the delay, or will after its run.
    boolean isFirst = queue.isEmpty();
    if (queue.add(request) || isFirst) {
      wakeWorkerIfOfUse();
    }
  }

  private void wakeWorkerIfOfUse() {
    if (queue.isEmpty() || running >= concurrency) {
      return;
    }
    if (sleepingWorkers > 0) {
      hasNews.signal();
    } else if (workers < concurrency) {
      workerFactory.newThread(this::work).start();
      workers++;
    }
  }

  private void work() {
    for (List<Request> batch = awaitBatch(); !batch.isEmpty(); batch = awaitBatch()) {
      // A listener or a custom op may have left an interrupt, which would end every later run.
      Thread.interrupted();
      try {
        runner.accept(batch);
      } finally {
        update(() -> running--);
      }
    }
  }

  /** Returns the next batch, counted as running, or none if the worker is to end. */
  private List<Request> awaitBatch() {
    lock.lock();
    try {
      while (!(isClosed && queue.isEmpty())) {
        boolean hasRoom = running < concurrency;
        List<Request> batch = hasRoom ? queue.takeBatch(running == 0 || isClosed) : List.of();
        if (!batch.isEmpty()) {
          running++;
          wakeWorkerIfOfUse();
          return batch;
        }
        sleep(hasRoom && !queue.isEmpty() ? queue.nanosUntilDue() : Long.MAX_VALUE);
      }
      return List.of();
    } finally {
      lock.unlock();
    }
  }

  @SuppressWarnings("WaitNotInLoop") // The loop is the caller's.
  private void sleep(long nanos) {
    sleepingWorkers++;
    try {
      hasNews.awaitNanos(nanos);
    } catch (InterruptedException e) {
      // Only closing ends a worker, since accepted requests would be left without an answer.
    } finally {
      sleepingWorkers--;
    }
  }

  /** Makes a change under the lock, and then sees whether it has ended a closed model's work. */
  private void update(Runnable change) {
    boolean hasJustDrained;
    lock.lock();
    try {
      change.run();
      hasJustDrained = isClosed && !isDrained && running == 0 && queue.isEmpty();
      if (hasJustDrained) {
        isDrained = true;
        hasNews.signalAll();
      }
    } finally {
      lock.unlock();
    }
    if (hasJustDrained) {
      whenDrained.run();
      drained.countDown();
    }
  }
}
