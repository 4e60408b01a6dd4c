package dev.tenon;

import static dev.tenon.Fixtures.AFFINE;
import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static dev.tenon.Fixtures.countTo;
import static dev.tenon.Fixtures.increment;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class RunOptionsTest {
  private static final RunOptions PLAIN = RunOptions.defaults();
  private static final Tensor ENDLESS = Tensor.scalar(Long.MAX_VALUE);

  private final Graph graph = new Graph();

  @Test
  void aDeadlineEndsALoop() {
    Output count = countTo(graph, Fixtures::increment);
    try (Session session = new Session(graph)) {
      RunOptions brief = PLAIN.withTimeout(Duration.ofMillis(50));
      Session.Runner runner = session.runner().feed("limit", ENDLESS).fetch(count);
      assertRefused(DeadlineExceededException.class, () -> runner.run(brief), "deadline");
      assertThrows(
          DeadlineExceededException.class, () -> runner.run(brief.withDeadline(Instant.MAX)));
      Callable callable = session.callable().feed("limit").fetch(count.name()).build();
      RunOptions soon = PLAIN.withDeadline(Instant.now().plusMillis(50));
      assertThrows(DeadlineExceededException.class, () -> callable.call(soon, ENDLESS));
      RunOptions ample = PLAIN.withTimeout(Duration.ofSeconds(Long.MAX_VALUE));
      assertEquals(7, callable.call(ample, Tensor.scalar(7L)).get(0).longValue());
    }
  }

  @Test
  void anotherThreadCancelsALoop() throws InterruptedException {
    CountDownLatch inside = new CountDownLatch(3);
    try (Session session = new Session(graph, signalling(inside))) {
      Output count = countTo(graph, RunOptionsTest::signal);
      Cancellation stop = new Cancellation();
      CompletableFuture<Throwable> ending =
          failureOf(session.runner().feed("limit", ENDLESS).fetch(count), stop);
      inside.await();
      assertFalse(stop.isCancelled());
      stop.cancel();
      assertTrue(stop.isCancelled());
      assertEquals(CancellationException.class, ending.join().getClass());
    }
  }

  @Test
  void aRunThatWaitsForAnotherKeepsItsDeadlineAndNeitherWrites() throws InterruptedException {
    Output total =
        graph
            .opBuilder("VariableV2", "total")
            .attr("dtype", DataType.INT64)
            .attr("shape", Shape.scalar())
            .build()
            .output(0);
    apply(graph, "Assign", "start", total, constant(graph, "five", Tensor.scalar(5L)));
    apply(graph, "AssignAdd", "add", total, countTo(graph, RunOptionsTest::signal));
    CountDownLatch inside = new CountDownLatch(1);
    try (Session session = new Session(graph, signalling(inside))) {
      session.runner().target("start").run();
      Cancellation stop = new Cancellation();
      CompletableFuture<Throwable> first =
          failureOf(session.runner().feed("limit", ENDLESS).target("add"), stop);
      inside.await();
      Session.Runner second = session.runner().feed("limit", Tensor.scalar(1L)).target("add");
      assertThrows(
          DeadlineExceededException.class,
          () -> second.run(PLAIN.withTimeout(Duration.ofMillis(50))));
      stop.cancel();
      first.join();
      assertEquals(5, session.runner().fetch(total).run().get(0).longValue());
    }
  }

  @Test
  void aSavedModelTakesThemForCallsAndForItsStartup() {
    RunOptions late = PLAIN.withDeadline(Instant.EPOCH);
    try (SavedModel model = SavedModel.load(AFFINE)) {
      Map<String, Tensor> inputs =
          Map.of("x", Tensor.of(new float[] {1, 2, 3}, 1, 3), "scale", Tensor.scalar(2f));
      assertThrows(DeadlineExceededException.class, () -> model.call(inputs, late));
      Cancellation stop = new Cancellation();
      RunOptions options = PLAIN.withCancellation(stop);
      assertArrayEquals(new float[] {45, 55}, model.call(inputs, options).get("y").toFloatArray());
      stop.cancel();
      assertThrows(CancellationException.class, () -> model.call(inputs, options));
    }
    ImportOptions options = ImportOptions.defaults().withStartup(late);
    assertThrows(
        DeadlineExceededException.class,
        () -> SavedModel.load(AFFINE, SessionOptions.defaults(), options));
  }

  private static Output signal(Graph body, Output count) {
    return increment(body, apply(body, "Snapshot", "signal", count));
  }

  /** Each turn of a loop with {@link #signal} counts down. */
  private static SessionOptions signalling(CountDownLatch latch) {
    return SessionOptions.defaults()
        .withOp(
            "Snapshot",
            (node, inputs) -> {
              latch.countDown();
              return inputs;
            });
  }

  private static CompletableFuture<Throwable> failureOf(Session.Runner runner, Cancellation stop) {
    return CompletableFuture.supplyAsync(
        () -> assertThrows(Throwable.class, () -> runner.run(PLAIN.withCancellation(stop))));
  }
}
