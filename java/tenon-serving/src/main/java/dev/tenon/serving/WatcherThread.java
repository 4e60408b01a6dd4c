package dev.tenon.serving;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import org.jspecify.annotations.Nullable;

/** The one thread that looks at a model's folder and loads versions, so that these take turns. */
final class WatcherThread {
  private final String modelName;
  private final ScheduledExecutorService executor;
  private volatile @Nullable Thread thread;

  WatcherThread(String modelName) {
    this.modelName = modelName;
    ThreadFactory factory = Threads.named(modelName, "watcher");
    executor = new ScheduledThreadPoolExecutor(1, work -> thread = factory.newThread(work));
  }

  /** Repeats a task that throws nothing. */
  @SuppressWarnings("FutureReturnValueIgnored")
  void repeat(Runnable task, long pauseNanos) {
    executor.scheduleWithFixedDelay(task, pauseNanos, pauseNanos, NANOSECONDS);
  }

  /** Runs a task, and throws what it throws. An interrupt ends the wait, and not the task. */
  void runAndWait(Runnable task) {
    if (Thread.currentThread().equals(thread)) {
      // A listener calls, and would wait for itself.
      task.run();
      return;
    }
    try {
      executor.submit(task).get();
    } catch (RejectedExecutionException e) {
      throw new IllegalStateException("the model " + modelName + " is closed", e);
    } catch (ExecutionException e) {
      throw Threads.causeOf(e);
    } catch (InterruptedException e) {
      throw Threads.interrupted();
    }
  }

  /** Interrupts a load that is under way, and releases those who wait for their turn. */
  void stop() {
    for (Runnable waiting : executor.shutdownNow()) {
      ((Future<?>) waiting).cancel(false);
    }
  }
}
