package dev.tenon.serving;

import dev.tenon.Cancellation;
import dev.tenon.RunOptions;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** One run of the model for some requests. It is cancelled once none of them waits for it. */
final class Run implements AutoCloseable {
  final RunOptions options;

  private final List<Request> requests;
  private final Queue<Cancellation> spares;

  /** Whoever takes it out decides: cancelling uses it up, and closing leaves it for another run. */
  private final AtomicReference<@Nullable Cancellation> cancellation;

  /**
   * Ties the requests to this run.
   *
   * @param spares unused cancellations, since making one for each run would burden the collector
   */
  Run(List<Request> requests, Queue<Cancellation> spares) {
    this.requests = requests;
    this.spares = spares;
    Cancellation spare = spares.poll();
    Cancellation own = spare != null ? spare : new Cancellation();
    cancellation = new AtomicReference<>(own);
    options = RunOptions.defaults().withCancellation(own);

    for (Request request : requests) {
      request.run = this;
    }
    // A request that has ended just before has not seen this run.
    cancelIfAbandoned();
  }

  void cancelIfAbandoned() {
    for (Request request : requests) {
      if (!request.hasEnded()) {
        return;
      }
    }
    Cancellation own = cancellation.getAndSet(null);
    if (own != null) {
      own.cancel();
    }
  }

  @Override
  public void close() {
    Cancellation own = cancellation.getAndSet(null);
    if (own != null) {
      spares.add(own);
    }
  }
}
