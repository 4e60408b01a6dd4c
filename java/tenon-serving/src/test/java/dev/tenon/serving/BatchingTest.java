package dev.tenon.serving;

import static dev.tenon.serving.Models.apply;
import static dev.tenon.serving.Models.assertFails;
import static dev.tenon.serving.Models.constant;
import static dev.tenon.serving.Models.placeholder;
import static dev.tenon.serving.Models.row;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.DataType;
import dev.tenon.Graph;
import dev.tenon.Output;
import dev.tenon.SavedModelWriter;
import dev.tenon.Shape;
import dev.tenon.TenonException;
import dev.tenon.Tensor;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class BatchingTest {
  /** Longer than the tests' timeout, so a request that waits for it fails its test. */
  private static final Duration FOR_EVER = Duration.ofDays(1);

  private final Gate gate = new Gate();
  private final ServingOptions unbatched =
      Models.ON_DEMAND.withLoader(gate::load).withConcurrency(1);
  private final ServingOptions batched = unbatched.withBatching(8, FOR_EVER);
  private final List<Integer> requestsOfRuns = new CopyOnWriteArrayList<>();

  @TempDir Path versions;
  private ServedModel model;

  @AfterEach
  void closeTheModel() {
    gate.open();
    model.close();
  }

  @Test
  void nothingIsJoinedUnlessThatIsAskedFor() throws Exception {
    openGated(unbatched);
    queueThenRun(List.of(row(1), row(2), row(3)));
    assertEquals(List.of(1, 1, 1, 1), requestsOfRuns);
  }

  @Test
  void aRequestThatIsAloneDoesNotWait() throws Exception {
    openGated(batched);
    assertEquals(3, model.call(row(3)).get("y").floatValue());
    assertEquals(4, model.callAsync(row(4)).get().get("y").floatValue());
  }

  @Test
  void eachCallerGetsItsOwnRows() throws Exception {
    openGated(batched);
    List<Response> responses = queueThenRun(List.of(column(1, 2), column(3), column(4, 5, 6)));
    assertEquals(Shape.of(6, 1), gate.shapes.get(1));
    assertArrayEquals(new float[][] {{1}, {2}}, yOf(responses.get(0)));
    assertArrayEquals(new float[][] {{3}}, yOf(responses.get(1)));
    assertArrayEquals(new float[][] {{4}, {5}, {6}}, yOf(responses.get(2)));
  }

  @Test
  void aBatchNeverExceedsItsSize() throws Exception {
    openGated(batched);
    queueThenRun(List.of(zeros(5), zeros(3), zeros(4), zeros(5), zeros(20), zeros(0), zeros(1)));
    long[] rows = gate.shapes.stream().skip(1).mapToLong(shape -> shape.size(0)).toArray();
    assertArrayEquals(new long[] {8, 4, 6, 20, 0}, rows);
  }

  @Test
  void otherShapesAreNotPadded() throws Exception {
    openGated(batched);
    List<Response> responses = queueThenRun(List.of(row(1, 2), row(3), row(4, 5), row(6)));
    assertEquals(List.of(Shape.of(1, 1), Shape.of(2, 2), Shape.of(2, 1)), gate.shapes);
    assertArrayEquals(new float[][] {{4, 5}}, yOf(responses.get(2)));
    assertArrayEquals(new float[][] {{6}}, yOf(responses.get(3)));
  }

  @Test
  void aBadRequestFailsAlone() throws Exception {
    openGated(batched);
    CompletableFuture<Response> first = gate.hold(model);
    List<CompletableFuture<Response>> good = new ArrayList<>();
    good.add(model.callAsync(row(0)));
    CompletableFuture<Response> badValue = model.callAsync(row(Gate.BAD));
    CompletableFuture<Response> badType = model.callAsync(Map.of("x", Tensor.of(new int[1], 1, 1)));
    CompletableFuture<Response> badRank = model.callAsync(Map.of("x", Tensor.of(new float[1])));
    CompletableFuture<Response> badKey =
        model.callAsync(Map.of("w", Tensor.of(new float[1], 1, 1)));
    for (int i = 1; i < 5; i++) {
      good.add(model.callAsync(row(i)));
    }
    gate.open();

    first.get().close();
    assertFails(TenonException.class, badValue, "a bad value");
    assertFails(IllegalArgumentException.class, badType, "int32");
    assertFails(IllegalArgumentException.class, badRank, "[1]");
    assertFails(IllegalArgumentException.class, badKey, "'w'");
    for (int i = 0; i < good.size(); i++) {
      assertEquals(i, good.get(i).get().get("y").floatValue());
    }
  }

  @Test
  void besideAnotherRunARequestWaitsUntilItsBatchIsFull() throws Exception {
    openGated(batched.withConcurrency(2));
    CompletableFuture<Response> held = gate.hold(model);
    CompletableFuture<Response> early = model.callAsync(zeros(7));
    model.call(zeros(1)).close();
    early.get().close();
    assertEquals(List.of(2), requestsOfRuns);
    assertFalse(held.isDone());
  }

  @Test
  void orUntilItsDelayHasPassed() throws Exception {
    openGated(unbatched.withConcurrency(2).withBatching(8, Duration.ofMillis(5)));
    CompletableFuture<Response> held = gate.hold(model);
    assertEquals(3, model.call(row(3)).get("y").floatValue());
    assertFalse(held.isDone());
  }

  @Test
  void aRequestThatGivesUpCostsTheOthersInItsBatchNothing() throws Exception {
    openGated(batched.withConcurrency(2).withBatching(2, FOR_EVER));
    CompletableFuture<Response> first = gate.hold(model);
    CompletableFuture<Response> impatient = model.callAsync(row(Gate.HOLD));
    CompletableFuture<Response> patient = model.callAsync(row(7));
    Models.await(() -> gate.shapes.size() == 2);
    assertTrue(impatient.cancel(true));
    gate.open();
    first.get().close();
    assertEquals(7, patient.get().get("y").floatValue());
    assertEquals(2, gate.shapes.size());
  }

  @Test
  void onlyRequestsWithEqualScalarsAreJoined() throws Exception {
    writeScaling();
    open(batched);
    CompletableFuture<Response> first = model.callAsync(scaled(Gate.HOLD, 1, "first"));
    Models.await(() -> !gate.shapes.isEmpty());
    CompletableFuture<Response> a = model.callAsync(scaled(1, 10, "a"));
    CompletableFuture<Response> b = model.callAsync(scaled(2, 100, "b"));
    CompletableFuture<Response> c = model.callAsync(scaled(3, 10, "c"));
    gate.open();
    first.get().close();

    assertEquals(10, a.get().get("y").floatValue());
    assertEquals(200, b.get().get("y").floatValue());
    assertEquals(30, c.get().get("y").floatValue());
    assertEquals("C", c.get().get("names").stringValue());
    assertEquals(List.of(1, 2, 1), requestsOfRuns);
  }

  @Test
  void aCallerThatRefillsItsScalarChangesNobodyElsesAnswer() throws Exception {
    writeScaling();
    open(batched);
    CompletableFuture<Response> first = model.callAsync(scaled(Gate.HOLD, 1, "first"));
    Models.await(() -> !gate.shapes.isEmpty());
    Tensor scale = Tensor.writable(DataType.FLOAT32);
    scale.buffer().putFloat(2);
    Map<String, Tensor> careless = new HashMap<>(scaled(1, 2, "a"));
    careless.put("scale", scale);
    CompletableFuture<Response> leader = CompletableFuture.supplyAsync(() -> model.call(careless));
    Models.await(() -> model.queued() == 1);
    CompletableFuture<Response> other = model.callAsync(scaled(3, 2, "b"));

    scale.buffer().putFloat(1000);
    gate.open();
    assertEquals(6, other.get().get("y").floatValue());
    CompletableFuture.allOf(first, leader).get();
    assertEquals(List.of(1, 2), requestsOfRuns);
  }

  @Test
  void anOutputOfFixedSizeIsNeverTakenForRows() throws Exception {
    writeWithSecondOutput((graph, x) -> constant(graph, Tensor.of(new float[] {7, 8})));
    open(batched);
    // Two requests have as many rows as the constant has entries.
    for (Response response : queueThenRun(List.of(row(1), row(2)))) {
      assertArrayEquals(new float[] {7, 8}, response.get("second").toFloatArray());
    }
  }

  @Test
  void anOutputWithOtherRowsEndsTheBatchingOfThatShapeAlone() throws Exception {
    writeWithSecondOutput(
        (graph, x) -> apply(graph, "Reshape", x, constant(graph, Tensor.of(new int[] {-1}))));
    open(batched);
    List<Response> responses =
        queueThenRun(List.of(row(1, 2), row(3, 4), row(5, 6), row(7, 8), row(9), row(10)));
    assertArrayEquals(new float[] {3, 4}, responses.get(1).get("second").toFloatArray());
    assertEquals(10, responses.get(5).get("second").floatValue());
    assertEquals(List.of(1, 4, 1, 1, 1, 1, 2), requestsOfRuns);
  }

  private void openGated(ServingOptions options) {
    Gate.writeVersion(versions, 1);
    open(options);
  }

  private void open(ServingOptions options) {
    model = ServedModel.open(versions, options);
    model.addListener(
        new ServingListener() {
          @Override
          public void runEnded(
              String signature, long version, int requests, Duration queued, Duration running) {
            requestsOfRuns.add(requests);
          }
        });
  }

  private void writeScaling() {
    try (Graph graph = new Graph()) {
      Output x = placeholder(graph, "x", DataType.FLOAT32, -1, 1);
      Output scale = placeholder(graph, "scale", DataType.FLOAT32);
      Output names = placeholder(graph, "names", DataType.STRING, -1);
      Output y = apply(graph, "Mul", apply(graph, Gate.OP, x), scale);
      new SavedModelWriter(graph)
          .signature(
              "scale",
              Map.of("x", x, "scale", scale, "names", names),
              Map.of("y", y, "names", apply(graph, "StringUpper", names)))
          .write(versions.resolve("1"));
    }
  }

  private void writeWithSecondOutput(BiFunction<Graph, Output, Output> second) {
    try (Graph graph = new Graph()) {
      Output x = placeholder(graph, "x", DataType.FLOAT32, -1, -1);
      Map<String, Output> outputs =
          Map.of("y", apply(graph, Gate.OP, x), "second", second.apply(graph, x));
      new SavedModelWriter(graph)
          .signature("serving_default", Map.of("x", x), outputs)
          .write(versions.resolve("1"));
    }
  }

  /** Has all the requests wait behind a first one, and returns their responses. */
  private List<Response> queueThenRun(List<Map<String, Tensor>> requests) throws Exception {
    CompletableFuture<Response> first = gate.hold(model);
    List<CompletableFuture<Response>> calls = new ArrayList<>();
    requests.forEach(inputs -> calls.add(model.callAsync(inputs)));
    gate.open();
    first.get().close();
    List<Response> responses = new ArrayList<>();
    for (CompletableFuture<Response> call : calls) {
      responses.add(call.get());
    }
    return responses;
  }

  private static Map<String, Tensor> column(float... values) {
    return Map.of("x", Tensor.of(values, values.length, 1));
  }

  private static Map<String, Tensor> zeros(int rows) {
    return column(new float[rows]);
  }

  private static Map<String, Tensor> scaled(float x, float scale, String name) {
    return Map.of(
        "x", Tensor.of(new float[] {x}, 1, 1),
        "scale", Tensor.scalar(scale),
        "names", Tensor.of(new String[] {name}));
  }

  private static float[][] yOf(Response response) {
    return response.get("y").toNested(float[][].class);
  }
}
