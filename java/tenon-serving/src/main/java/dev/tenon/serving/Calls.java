package dev.tenon.serving;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.tenon.DeadlineExceededException;
import dev.tenon.Tensor;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** The callers' side: turns calls into requests, and sees to waiting, timeouts and cancelling. */
final class Calls {
  private final Set<String> signatures;
  private final BatchPolicy batching;
  private final Scheduler scheduler;
  private final Callbacks callbacks;
  private final Listeners listeners;
  private final ScheduledThreadPoolExecutor alarms;

  Calls(
      String modelName,
      Set<String> signatures,
      BatchPolicy batching,
      Scheduler scheduler,
      Callbacks callbacks,
      Listeners listeners) {
    this.signatures = signatures;
    this.batching = batching;
    this.scheduler = scheduler;
    this.callbacks = callbacks;
    this.listeners = listeners;
    alarms = new ScheduledThreadPoolExecutor(1, Threads.named(modelName, "timer"));
    alarms.setRemoveOnCancelPolicy(true);
    alarms.setKeepAliveTime(Threads.IDLE_SECONDS, SECONDS);
    alarms.allowCoreThreadTimeOut(true);
  }

  Response call(String signature, Map<String, Tensor> inputs, @Nullable Duration timeout) {
    Request request = newRequest(signature, inputs, UnaryOperator.identity());
    // Inside a kernel, a thread could not return at its timeout, and a virtual one would pin its
    // carrier. So those leave the run to a worker.
    start(request, timeout, /* mayRunHere= */ timeout == null && !Threads.isCurrentVirtual());
    try {
      return await(request);
    } catch (ExecutionException e) {
      throw Threads.causeOf(e);
    }
  }

  CompletableFuture<Response> callAsync(
      String signature, Map<String, Tensor> inputs, @Nullable Duration timeout) {
    List<Tensor> copies = new ArrayList<>();
    UnaryOperator<Tensor> copy =
        tensor -> {
          // On the host, this shares the elements of any tensor but a writable one.
          Tensor own = tensor.copyTo(tensor.device());
          copies.add(own);
          return own;
        };
    Request request = null;
    try {
      request = newRequest(signature, inputs, copy);
      callbacks.reserve();
    } catch (RuntimeException e) {
      copies.forEach(Tensor::close);
      if (request != null) {
        request.fail(e);
      }
      return CompletableFuture.failedFuture(e);
    }
    start(request, timeout, /* mayRunHere= */ false);
    onEnd(request.response, (response, failure) -> copies.forEach(Tensor::close));
    return futureOf(request);
  }

  /** The caller's own future, which it may cancel. The request has a place among the callbacks. */
  private CompletableFuture<Response> futureOf(Request request) {
    if (request.response.isDone()) {
      // As after a refusal, nothing is left to cancel, and callbacks run on the caller's thread.
      callbacks.release();
      return request.response;
    }
    CompletableFuture<Response> future = new CompletableFuture<>();
    onEnd(
        request.response,
        (response, failure) -> callbacks.run(() -> deliver(future, response, failure)));
    // Whatever else completes the future, as cancel and orTimeout do, gives the request up.
    onEnd(
        future,
        (response, failure) -> {
          if (!request.hasEnded()) {
            abandon(request, new CancellationException("the call was cancelled"));
          }
        });
    return future;
  }

  /**
   * Checks a call. If it throws, the listeners have heard of that.
   *
   * @param hold gives the tensor that the request holds for each of the caller's
   */
  private Request newRequest(
      String signature, Map<String, Tensor> inputs, UnaryOperator<Tensor> hold) {
    boolean isServed = signatures.contains(signature);
    try {
      if (!isServed) {
        throw new IllegalArgumentException(
            "no signature '" + signature + "' is served, only " + signatures);
      }
      Map<String, Tensor> own = new TreeMap<>();
      for (Map.Entry<String, Tensor> input : inputs.entrySet()) {
        Tensor tensor = input.getValue();
        Objects.requireNonNull(tensor, () -> "the input '" + input.getKey() + "' is null");
        own.put(input.getKey(), hold.apply(tensor));
      }
      return new Request(signature, own, batching, listeners);
    } catch (RuntimeException e) {
      // A name that a client has made up must not become a new series of metrics.
      String name = isServed ? signature : ServingListener.UNKNOWN_SIGNATURE;
      listeners.tell(listener -> listener.callEnded(name, Duration.ZERO, e));
      throw e;
    }
  }

  private void start(Request request, @Nullable Duration timeout, boolean mayRunHere) {
    try {
      if (timeout != null) {
        setAlarm(request, timeout);
      }
      scheduler.submit(request, mayRunHere);
    } catch (RuntimeException | Error e) {
      abandon(request, e);
    }
  }

  private void setAlarm(Request request, Duration timeout) {
    Runnable expire =
        () -> {
          String stage = request.run == null ? " in the queue" : " while the model ran";
          String message = "the call's timeout of " + timeout.toMillis() + " ms passed" + stage;
          abandon(request, new DeadlineExceededException(message));
        };
    // A budget that is used up already must not race with a quick run.
    if (timeout.isNegative() || timeout.isZero()) {
      expire.run();
      return;
    }
    Future<?> alarm = alarms.schedule(expire, NANOSECONDS.convert(timeout), NANOSECONDS);
    onEnd(request.response, (response, failure) -> alarm.cancel(false));
  }

  private Response await(Request request) throws ExecutionException {
    try {
      return request.response.get();
    } catch (InterruptedException e) {
      CancellationException interrupted = Threads.interrupted();
      abandon(request, interrupted);
      // The response may have come first, and nobody else would close it.
      onEnd(request.response, (response, failure) -> closeIfAny(response));
      throw interrupted;
    }
  }

  /** Ends a request early, and stops the work that is done for it alone. */
  private void abandon(Request request, Throwable reason) {
    // Its place is free by the time that its caller hears of it, and may try again.
    scheduler.withdraw(request);
    if (request.fail(reason)) {
      Run run = request.run;
      if (run != null) {
        run.cancelIfAbandoned();
      }
    }
  }

  private static void deliver(
      CompletableFuture<Response> future,
      @Nullable Response response,
      @Nullable Throwable failure) {
    if (failure != null) {
      future.completeExceptionally(failure);
    } else if (!future.complete(response)) {
      closeIfAny(response);
    }
  }

  private static void closeIfAny(@Nullable Response response) {
    if (response != null) {
      response.close();
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The failure goes to the action.
  private static void onEnd(
      CompletableFuture<Response> future,
      BiConsumer<@Nullable Response, @Nullable Throwable> action) {
    future.whenComplete(action);
  }
}
