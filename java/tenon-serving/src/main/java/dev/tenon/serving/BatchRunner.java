package dev.tenon.serving;

import dev.tenon.Cancellation;
import dev.tenon.Device;
import dev.tenon.Result;
import dev.tenon.Tensor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Runs requests on the serving version, alone or joined, and ends each of them. */
final class BatchRunner {
  private final ServingVersion serving;
  private final Listeners listeners;

  /** It holds at most one for each run that may be under way. */
  private final Queue<Cancellation> spareCancellations = new ConcurrentLinkedQueue<>();

  BatchRunner(ServingVersion serving, Listeners listeners) {
    this.serving = serving;
    this.listeners = listeners;
  }

  /** Throws nothing: a failure goes to the request that has caused it. */
  void run(List<Request> requests) {
    Version version = serving.borrow();
    try {
      runOn(version, requests);
    } finally {
      version.release();
    }
  }

  private void runOn(Version version, List<Request> taken) {
    List<Request> requests = new ArrayList<>(taken);
    requests.removeIf(Request::hasEnded);
    if (requests.size() == 1) {
      runAlone(version, requests.get(0));
    } else if (requests.size() > 1 && !tryTogether(version, requests)) {
      // A run that fails changes nothing, so it can be repeated. Halving finds a bad request among
      // n in about 2 log n runs.
      int half = requests.size() / 2;
      runOn(version, requests.subList(0, half));
      runOn(version, requests.subList(half, requests.size()));
    }
  }

  private void runAlone(Version version, Request request) {
    try {
      Result result = call(version, List.of(request), request.inputs);
      Map<String, Tensor> outputs = new LinkedHashMap<>();
      List<String> keys = result.names();
      for (int i = 0; i < keys.size(); i++) {
        outputs.put(keys.get(i), result.get(i));
      }
      request.answer(new Response(version.number(), outputs));
    } catch (Throwable e) {
      request.fail(e);
    }
  }

  /** Returns whether the requests have been answered. */
  private boolean tryTogether(Version version, List<Request> requests) {
    String signature = requests.get(0).signature;
    BatchKey kind = Objects.requireNonNull(requests.get(0).batchKey);
    if (version.unsplittable.contains(kind)) {
      return false;
    }
    List<Map<String, Tensor>> shares;
    try (Batch batch = new Batch(requests);
        Result result = call(version, requests, batch.joinInputs())) {
      Optional<String> unsplittable = batch.findUnsplittable(result);
      if (unsplittable.isPresent()) {
        if (version.unsplittable.add(signature, kind)) {
          listeners.warnUnbatched(
              signature,
              "its output '" + unsplittable.get() + "' has no row for each row of input");
        }
        return false;
      }
      shares = batch.splitOutputs(result);
    } catch (Throwable e) {
      // If a request is to blame, it meets the failure again when it runs alone.
      return false;
    }
    for (int i = 0; i < requests.size(); i++) {
      requests.get(i).answer(new Response(version.number(), shares.get(i)));
    }
    return true;
  }

  @SuppressWarnings("try") // The scope does its work by being open.
  private Result call(Version version, List<Request> requests, Map<String, Tensor> inputs) {
    Request oldest = requests.get(0);
    long start = System.nanoTime();
    try (Run run = new Run(requests, spareCancellations);
        Device.Scope scope = oldest.device.map(Device::makeCurrent).orElse(null)) {
      return version.model.call(oldest.signature, inputs, run.options);
    } finally {
      Duration queued = Duration.ofNanos(start - oldest.arrivalNanos);
      Duration running = Duration.ofNanos(System.nanoTime() - start);
      listeners.tell(
          listener ->
              listener.runEnded(
                  oldest.signature, version.number(), requests.size(), queued, running));
    }
  }
}
