package dev.tenon.serving;

import dev.tenon.Device;
import dev.tenon.Tensor;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * One call, from its arrival to its end. Its run, its timeout and its caller may race to end it,
 * and only the first counts.
 */
final class Request {
  final String signature;
  final Map<String, Tensor> inputs;

  /** The caller's current device, which holds on whichever thread the request runs. */
  final Optional<Device> device = Device.current();

  final long arrivalNanos = System.nanoTime();

  /** Only {@link #answer} and {@link #fail} complete it. */
  final CompletableFuture<Response> response = new CompletableFuture<>();

  /** What other requests must have in order to join it. It is null if it runs alone. */
  final @Nullable BatchKey batchKey;

  /** The size of its inputs' first axis, if it has a {@link #batchKey}. */
  final long rows;

  /** The latest run that it has been a part of. */
  volatile @Nullable Run run;

  private final Listeners listeners;
  private final AtomicBoolean hasEnded = new AtomicBoolean();

  /** Takes a map of inputs, sorted by key, as its own. */
  Request(String signature, Map<String, Tensor> inputs, BatchPolicy batching, Listeners listeners) {
    this.signature = signature;
    this.inputs = inputs;
    this.listeners = listeners;
    batchKey = batching.keyOf(signature, device, inputs);
    rows = batchKey == null ? 0 : Rows.commonCount(inputs.values());
  }

  boolean hasEnded() {
    return hasEnded.get();
  }

  /** Hands the outputs to the caller, or closes them if it has stopped waiting. */
  void answer(Response outputs) {
    if (end(null)) {
      response.complete(outputs);
    } else {
      outputs.close();
    }
  }

  /** Returns false if the request had ended already. */
  boolean fail(Throwable failure) {
    return end(failure) && response.completeExceptionally(failure);
  }

  /** The listeners come before the caller, so that it finds its own call in the metrics. */
  private boolean end(@Nullable Throwable failure) {
    if (!hasEnded.compareAndSet(false, true)) {
      return false;
    }
    Duration latency = Duration.ofNanos(System.nanoTime() - arrivalNanos);
    listeners.tell(listener -> listener.callEnded(signature, latency, failure));
    return true;
  }
}
