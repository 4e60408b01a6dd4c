package dev.tenon.serving;

import static dev.tenon.serving.Models.apply;
import static dev.tenon.serving.Models.assertFails;
import static dev.tenon.serving.Models.assertMentions;
import static dev.tenon.serving.Models.await;
import static dev.tenon.serving.Models.constant;
import static dev.tenon.serving.Models.row;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.DataType;
import dev.tenon.DeadlineExceededException;
import dev.tenon.Graph;
import dev.tenon.Output;
import dev.tenon.SavedModelWriter;
import dev.tenon.Tensor;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.io.TempDir;

/** Waiting, refusing, timeouts, cancelling and closing. */
@Timeout(60)
class CallsTest {
  private static final Duration SOON = Duration.ofMillis(20);

  private final Gate gate = new Gate();
  private final ServingOptions oneAtATime =
      Models.ON_DEMAND.withName("calls").withLoader(gate::load).withConcurrency(1);

  @TempDir Path versions;
  private ServedModel model;

  @AfterEach
  void closeTheModel() {
    gate.open();
    model.close();
  }

  @Test
  void aCallThatNeedNotWaitRunsOnItsOwnThread() {
    openGated(oneAtATime);
    try (Response response = model.call(row(5))) {
      assertEquals("version 1: {y=float32[1, 1] [[5.0]]}", response.toString());
      assertMentions(assertThrows(IllegalArgumentException.class, () -> response.get("z")), "[y]");
    }
    assertEquals(List.of(Thread.currentThread()), gate.threads);
  }

  @Test
  void aFullQueueRefusesAtOnceUntilAPlaceIsFree() throws Exception {
    openGated(oneAtATime.withQueueCapacity(2));
    CompletableFuture<Response> held = gate.hold(model);
    CompletableFuture<Response> cancelled = model.callAsync(row(1));
    CompletableFuture<Response> second = model.callAsync(row(2));

    CompletableFuture<Response> refused = model.callAsync(row(3));
    assertTrue(refused.isCompletedExceptionally());
    assertFails(RejectedExecutionException.class, refused, "calls", "full", "2 requests");
    assertThrows(RejectedExecutionException.class, () -> model.call(row(3)));

    cancelled.cancel(false);
    assertEquals(1, model.queued());
    CompletableFuture<Response> third = model.callAsync(row(4));
    gate.open();
    held.get().close();
    assertEquals(2, second.get().get("y").floatValue());
    assertEquals(4, third.get().get("y").floatValue());
    assertEquals(3, gate.shapes.size());
  }

  @Test
  void aTimeoutCountsInTheQueue() throws Exception {
    openGated(oneAtATime.withTimeout(SOON));
    CompletableFuture<Response> held = model.callAsync(row(Gate.HOLD), Duration.ofDays(1));
    await(() -> !gate.shapes.isEmpty());
    assertFails(DeadlineExceededException.class, model.callAsync(row(1)), "20 ms", "queue");
    assertThrows(DeadlineExceededException.class, () -> model.call(row(1)));
    assertEquals(0, model.queued());
    assertFalse(held.isDone());
  }

  @Test
  void aTimeoutDoesNotWaitForAKernelToEnd() {
    openGated(oneAtATime);
    assertThrows(DeadlineExceededException.class, () -> model.call(row(Gate.HOLD), SOON));
    CompletableFuture<?> dependent =
        model.callAsync(row(Gate.HOLD), SOON).thenAccept(Response::close);
    assertEquals(Outcome.TIMEOUT, dependent.handle((none, failure) -> Outcome.of(failure)).join());
  }

  @Test
  void callbacksThatDoNotReturnLeadToRefusals() throws Exception {
    openGated(oneAtATime.withQueueCapacity(1));
    Thread caller = Thread.currentThread();
    CountDownLatch released = new CountDownLatch(1);
    CompletableFuture<?> call;
    do {
      CountDownLatch answered = new CountDownLatch(1);
      call =
          model
              .callAsync(row(1))
              .whenComplete(
                  (response, failure) -> {
                    answered.countDown();
                    if (!Thread.currentThread().equals(caller)) {
                      awaitUninterruptibly(released);
                    }
                  });
      answered.await();
    } while (!call.isCompletedExceptionally());
    assertFails(RejectedExecutionException.class, call, "258 calls whose callbacks");

    model.close();
    assertFalse(model.awaitTermination(Duration.ZERO));
    released.countDown();
    assertTrue(model.awaitTermination(Duration.ofDays(1)));
  }

  @Test
  void aTimeoutThatIsUsedUpRunsNothing() {
    openGated(oneAtATime);
    assertThrows(DeadlineExceededException.class, () -> model.call(row(1), Duration.ZERO));
    assertEquals(List.of(), gate.shapes);
  }

  @Test
  void aTimeoutAndACancellationEachStopARun() throws Exception {
    writeLoop();
    model = ServedModel.open(versions, oneAtATime);
    Map<String, Tensor> endless = Map.of("limit", Tensor.scalar(Long.MAX_VALUE));
    assertThrows(DeadlineExceededException.class, () -> model.call(endless, SOON));
    assertFails(DeadlineExceededException.class, model.callAsync(endless, SOON));

    CompletableFuture<Response> cancelled = model.callAsync(endless);
    await(() -> model.queued() == 0);
    cancelled.cancel(true);
    // Only one run may be under way, so this one shows that the others have ended.
    assertEquals(3, model.call(Map.of("limit", Tensor.scalar(3L))).get("count").longValue());
  }

  @Test
  void anInterruptEndsTheWait() throws Exception {
    openGated(oneAtATime);
    CompletableFuture<Response> held = gate.hold(model);
    Thread.currentThread().interrupt();
    assertThrows(CancellationException.class, () -> model.call(row(1)));
    assertTrue(Thread.interrupted());
    assertEquals(0, model.queued());
    assertFalse(held.isDone());
  }

  @Test
  void theInputsOfAnAsynchronousCallMayBeClosedOrRefilled() throws Exception {
    openGated(oneAtATime);
    CompletableFuture<Response> held = gate.hold(model);
    List<CompletableFuture<Response>> calls = new ArrayList<>();
    try (Tensor refilled = Tensor.writable(DataType.FLOAT32, 1, 2000);
        Tensor closed = Tensor.zeros(DataType.FLOAT32, 1, 2000)) {
      calls.add(model.callAsync(Map.of("x", closed)));
      for (int i = 1; i <= 2; i++) {
        refilled.buffer().putFloat(i);
        calls.add(model.callAsync(Map.of("x", refilled)));
      }
    }
    gate.open();
    held.get().close();
    for (int i = 0; i < calls.size(); i++) {
      assertEquals(i, calls.get(i).get().get("y").toFloatArray()[0]);
    }
  }

  @Test
  void aCallbackMayBlockAndCallTheModel() throws Exception {
    openGated(oneAtATime);
    CountDownLatch otherHasAnswered = new CountDownLatch(1);
    CompletableFuture<Response> nested =
        gate.hold(model)
            .thenApply(
                response -> {
                  awaitUninterruptibly(otherHasAnswered);
                  return model.call(row(2));
                });
    CompletableFuture<Void> other = model.callAsync(row(1)).thenRun(otherHasAnswered::countDown);
    gate.open();
    other.get();
    assertEquals(2, nested.get().get("y").floatValue());
  }

  @Test
  void badCallsSayWhy() {
    openGated(oneAtATime);
    assertFails(IllegalArgumentException.class, model.callAsync("rank", row(1)), "serving_default");
    assertMentions(assertThrows(IllegalArgumentException.class, () -> model.call(Map.of())), "'x'");
    Map<String, Tensor> closed = row(1);
    closed.get("x").close();
    assertFails(IllegalStateException.class, model.callAsync(closed), "closed");
  }

  @Test
  void aFaultyListenerFailsNoCall() throws Exception {
    openGated(oneAtATime);
    model.addListener(
        new ServingListener() {
          @Override
          public void callEnded(String signature, Duration latency, Throwable failure) {
            Thread.currentThread().interrupt();
            throw new AssertionError("a faulty listener");
          }
        });
    CompletableFuture<Response> held = gate.hold(model);
    CompletableFuture<Response> next = model.callAsync(row(1));
    gate.open();
    held.get().close();
    assertEquals(1, next.get().get("y").floatValue());
  }

  @Test
  void closingAnswersWhatWasAcceptedAndLeavesNoThread() throws Exception {
    openGated(oneAtATime.withTimeout(Duration.ofDays(1)));
    CompletableFuture<Response> held = gate.hold(model);
    CompletableFuture<Response> waiting = model.callAsync(row(1));
    model.close();
    assertFails(RejectedExecutionException.class, model.callAsync(row(2)), "closed");
    assertThrows(IllegalStateException.class, model::refresh);

    assertFalse(model.awaitTermination(Duration.ZERO));
    gate.open();
    assertTrue(model.awaitTermination(Duration.ofDays(1)));
    assertTrue(held.isDone() && waiting.isDone());
    assertEquals(1, waiting.get().get("y").floatValue());
    await(
        () ->
            Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().startsWith("tenon-calls-")));
  }

  /** A run on a virtual thread, or a wait in a monitor, would leave no carrier for the rest. */
  @Test
  @EnabledForJreRange(min = JRE.JAVA_21)
  void virtualThreadsLeaveTheirCarriersFree() throws Exception {
    openGated(oneAtATime.withConcurrency(2));
    ExecutorService virtual =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    List<Future<Response>> calls = new ArrayList<>();
    for (int i = 0; i < 1000; i++) {
      calls.add(virtual.submit(() -> model.call(row(Gate.HOLD))));
    }
    await(() -> model.queued() == 998);
    virtual.submit(gate::open).get();
    for (Future<Response> call : calls) {
      assertEquals(Gate.HOLD, call.get().get("y").floatValue());
    }
    gate.threads.forEach(thread -> assertNotEquals("", thread.getName(), "it is virtual"));
  }

  private void openGated(ServingOptions options) {
    Gate.writeVersion(versions, 1);
    model = ServedModel.open(versions, options);
  }

  /** A model that counts up to its input. */
  private void writeLoop() {
    try (Graph graph = new Graph()) {
      Output limit = Models.placeholder(graph, "limit", DataType.INT64);
      List<Output> last =
          graph.whileLoop(
              List.of(constant(graph, Tensor.scalar(0L)), limit),
              (test, now) -> apply(test, "Less", now.get(0), now.get(1)),
              (body, now) ->
                  List.of(
                      apply(body, "AddV2", now.get(0), constant(body, Tensor.scalar(1L))),
                      now.get(1)),
              "loop");
      new SavedModelWriter(graph)
          .signature("count", Map.of("limit", limit), Map.of("count", last.get(0)))
          .write(versions.resolve("1"));
    }
  }

  private static void awaitUninterruptibly(CountDownLatch latch) {
    try {
      latch.await();
    } catch (InterruptedException e) {
      throw new AssertionError(e);
    }
  }
}
