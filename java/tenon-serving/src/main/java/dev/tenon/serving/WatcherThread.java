package dev.tenon.serving;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import org.jspecify.annotations.Nullable;

/** The one thread that looks at a model's folder and switches versions, so these take turns. */
final class WatcherThread {
  private final String modelName;
  private final ScheduledExecutorService executor;
  private volatile @Nullable Thread thread;

  /** Whether the thread is at a task that may be interrupted. Guarded by this object's monitor. */
  private boolean isLooking;

  WatcherThread(String modelName) {
    this.modelName = modelName;
    ThreadFactory factory = Threads.named(modelName, "watcher");
    executor = new ScheduledThreadPoolExecutor(1, work -> thread = factory.newThread(work));
  }

  /** Repeats a look at the folder, which throws nothing. */
  @SuppressWarnings("FutureReturnValueIgnored")
  void repeat(Runnable look, long pauseNanos) {
    executor.scheduleWithFixedDelay(() -> interruptibly(look), pauseNanos, pauseNanos, NANOSECONDS);
  }

  /** Waits for a look at the folder, and throws what that throws. */
  void look(Runnable look) {
    await(submit(() -> interruptibly(look)));
  }

  /** As {@link #look}, for a task that interrupts any look instead of waiting for its end. */
  void runAtOnce(Runnable task) {
    Future<?> done = submit(task);
    interruptLook();
    await(done);
  }

  /** Interrupts a load that is under way, and releases those who wait for their turn. */
  void stop() {
    for (Runnable waiting : executor.shutdownNow()) {
      ((Future<?>) waiting).cancel(false);
    }
  }

  private Future<?> submit(Runnable task) {
    if (Thread.currentThread().equals(thread)) {
      // A listener calls, and would wait for itself.
      task.run();
      return CompletableFuture.completedFuture(null);
    }
    try {
      return executor.submit(task);
    } catch (RejectedExecutionException e) {
      throw new IllegalStateException("the model " + modelName + " is closed", e);
    }
  }

  /** An interrupt ends the wait, and not the task. */
  private static void await(Future<?> task) {
    try {
      task.get();
    } catch (ExecutionException e) {
      throw Threads.causeOf(e);
    } catch (InterruptedException e) {
      throw Threads.interrupted();
    }
  }

  /** The executor clears an interrupt that is left when the look has ended. */
  private void interruptibly(Runnable look) {
    setLooking(true);
    try {
      look.run();
    } finally {
      setLooking(false);
    }
  }

  private synchronized void setLooking(boolean isLooking) {
    this.isLooking = isLooking;
  }

  private synchronized void interruptLook() {
    if (isLooking && thread != null) {
      thread.interrupt();
    }
  }
}
