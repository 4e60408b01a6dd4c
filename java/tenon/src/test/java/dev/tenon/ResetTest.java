package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@link SavedModel#reset}. */
class ResetTest {
  private static final int SIDE = 512;

  @TempDir Path folder;

  private final Graph graph = new Graph();
  private final Nodes nodes = new Nodes(graph);

  /** What another thread does while a call waits in {@link #pause}. */
  private final AtomicReference<Runnable> meanwhile = new AtomicReference<>();

  private final CustomOp pause =
      (node, inputs) -> {
        CompletableFuture.runAsync(meanwhile.get()).get();
        return inputs;
      };

  private static Result count(SavedModel model) {
    return model.call("count", Map.of("step", Tensor.scalar(1f), "x", Tensor.scalar(1f)));
  }

  private static Result register(SavedModel model, String word) {
    return model.call("register", Map.of("word", Tensor.scalar(word)));
  }

  /** All outputs of a call, as text. */
  private static String outputs(SavedModel model, Signature signature) {
    StringBuilder text = new StringBuilder();
    for (Tensor output : model.call(signature.name(), Fixtures.inputsOf(signature))) {
      text.append(Arrays.toString(Ops.cast(output, DataType.FLOAT32).toFloatArray()));
    }
    return text.toString();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "keras/keras2_stateful.keras",
        "keras/keras3_stateful.keras",
        "tflite/recurrent_float32.tflite",
        "tflite/variables.tflite"
      })
  void startsAModelFromAStreamAnew(String name) throws IOException {
    try (InputStream stream = Files.newInputStream(Fixtures.MODEL_FILES.resolve(name));
        SavedModel model = SavedModel.load(stream)) {
      List<List<String>> rounds = new ArrayList<>();
      for (int round = 0; round < 6; round++) {
        if (round == 2 || round == 4) {
          model.reset();
        }
        List<String> results = new ArrayList<>();
        model.signatures().values().forEach(signature -> results.add(outputs(model, signature)));
        rounds.add(results);
      }
      assertNotEquals(rounds.get(0), rounds.get(1));
      assertEquals(rounds.subList(0, 2), rounds.subList(2, 4));
      assertEquals(rounds.subList(0, 2), rounds.subList(4, 6));
    }
  }

  @Test
  void bringsBackVariablesTablesAndRandomStreams() {
    try (SavedModel model = SavedModel.load(Fixtures.STATEFUL)) {
      float[] first = model.call("draw", Map.of()).get(0).toFloatArray();
      for (int round = 0; round < 3; round++) {
        assertNotEquals(first[0], model.call("draw", Map.of()).get(0).toFloatArray()[0]);
        assertEquals(10, count(model).get("old").floatValue());
        assertEquals(11, count(model).get("old").floatValue());
        assertEquals("{saved=int64[] 0, size=int64[] 2}", register(model, "a" + round).toString());
        assertEquals("{saved=int64[] 2, size=int64[] 2}", register(model, "saved").toString());
        model.call("bump", Map.of("row", Tensor.scalar(0)));
        Result rows = model.call("bump", Map.of("row", Tensor.scalar(2)));
        assertArrayEquals(new float[] {101, 2, 103}, rows.get(0).toFloatArray());

        model.reset();
        assertArrayEquals(first, model.call("draw", Map.of()).get(0).toFloatArray());
      }
    }
  }

  @Test
  void bringsBackWhatTheInitOpHasPutInAQueueAndAnIterator() {
    Output queue = typed(nodes.builder("FIFOQueueV2"), "component_types").build().output(0);
    Output seven = nodes.constant(Tensor.scalar(7L));
    Operation enqueue = nodes.builder("QueueEnqueueV2", queue).inputList(seven).build();
    Output head =
        typed(nodes.builder("QueueDequeueV2", queue), "component_types").build().output(0);

    Output one = nodes.constant(Tensor.scalar(1L));
    Output range = scalars(nodes.builder("RangeDataset", one, seven, one)).build().output(0);
    Output iterator =
        scalars(nodes.builder("IteratorV2"))
            .attr("shared_name", "numbers")
            .attr("container", "")
            .build()
            .output(0);
    Operation start = nodes.builder("MakeIterator", range, iterator).controlInput(enqueue).build();
    Output next = scalars(nodes.builder("IteratorGetNext", iterator)).build().output(0);

    new SavedModelWriter(graph)
        .signature("take", Map.of(), Map.of("head", head, "next", next))
        .initOp(start)
        .write(folder);
    try (SavedModel model = SavedModel.load(folder)) {
      for (int round = 0; round < 2; round++) {
        assertEquals("{head=int64[] 7, next=int64[] 1}", model.call(Map.of()).toString());
        model.reset();
      }
    }
  }

  private static OperationBuilder typed(OperationBuilder builder, String attribute) {
    return builder.attr(attribute, new DataType[] {DataType.INT64});
  }

  private static OperationBuilder scalars(OperationBuilder builder) {
    return typed(builder, "output_types").attr("output_shapes", new Shape[] {Shape.scalar()});
  }

  @Test
  void neitherCopiesNorCompilesWeightsThatStay() {
    Output weights = nodes.variable(SIDE, SIDE);
    Output state = nodes.variable(1, SIDE);
    Output product = nodes.apply("MatMul", nodes.read(state), nodes.read(weights));
    Operation update = nodes.effect("AssignVariableOp", state, nodes.apply("Snapshot", product));
    new SavedModelWriter(graph)
        .variable(weights.operation(), Fixtures.matrix(SIDE, 1), true)
        .variable(
            state.operation(), Tensor.of(Arrays.copyOf(new float[] {1}, SIDE), 1, SIDE), false)
        .signature("step", Map.of(), Map.of("state", nodes.read(state, update)))
        .write(folder);

    AtomicInteger lowerings = new AtomicInteger();
    CustomOp counting =
        new CustomOp() {
          @Override
          public List<TensorSpec> outputs(NodeInfo node) {
            lowerings.incrementAndGet();
            return CustomOp.super.outputs(node);
          }

          @Override
          public List<Tensor> run(NodeInfo node, List<Tensor> inputs) {
            return inputs;
          }
        };
    // There is room for the weights and for their packed form, but for no third copy.
    long weightBytes = (long) Float.BYTES * SIDE * SIDE;
    SessionOptions options =
        Fixtures.on(Device.cpu()).withOp("Snapshot", counting).withMemoryLimit(weightBytes * 5 / 2);
    try (SavedModel model = SavedModel.load(folder, options)) {
      for (int round = 0; round < 3; round++) {
        assertEquals(1, model.call(Map.of()).get(0).toFloatArray()[1]);
        assertEquals(SIDE, model.call(Map.of()).get(0).toFloatArray()[1]);
        model.reset();
      }
      assertEquals(1, lowerings.get());
    }
  }

  @Test
  void dropsTheWritesOfACallThatWasUnderWay() {
    Output source = nodes.variable();
    Output copy = nodes.variable();
    Output value = nodes.apply("Snapshot", nodes.read(source));
    Output done = nodes.read(source, nodes.effect("AssignVariableOp", copy, value));
    new SavedModelWriter(graph)
        .variable(source.operation(), Tensor.scalar(5f), false)
        .variable(copy.operation(), Tensor.scalar(0f), false)
        .signature("copy", Map.of(), Map.of("done", done))
        .signature("read", Map.of(), Map.of("copy", nodes.read(copy)))
        .write(folder);

    try (SavedModel model =
        SavedModel.load(folder, SessionOptions.defaults().withOp("Snapshot", pause))) {
      meanwhile.set(model::reset);
      assertEquals(5, model.call("copy", Map.of()).get(0).floatValue());
      assertEquals(0, model.call("read", Map.of()).get(0).floatValue());

      meanwhile.set(() -> {});
      model.call("copy", Map.of());
      assertEquals(5, model.call("read", Map.of()).get(0).floatValue());
    }
  }

  /** The handle of a table from int32 to float32. */
  private Output table() {
    return nodes
        .builder("MutableHashTableV2")
        .attr("key_dtype", DataType.INT32)
        .attr("value_dtype", DataType.FLOAT32)
        .attr("shared_name", "table")
        .build()
        .output(0);
  }

  @Test
  void aCallThatWasUnderWaySeesVariablesThatGoWithItsTables() {
    Output counter = nodes.variable();
    Output table = table();
    Output key = nodes.constant(Tensor.scalar(0));
    Output one = nodes.constant(Tensor.scalar(1f));
    Output next = nodes.read(counter, nodes.effect("AssignAddVariableOp", counter, one));
    Operation insert = nodes.effect("LookupTableInsertV2", table, key, next);
    Output entry = nodes.apply("LookupTableFindV2", table, nodes.apply("Snapshot", key), one);
    new SavedModelWriter(graph)
        .variable(counter.operation(), Tensor.scalar(0f), false)
        .signature("step", Map.of(), Map.of("counter", nodes.read(counter, insert)))
        .signature(
            "read",
            Map.of(),
            Map.of("counter", nodes.read(counter, entry.operation()), "entry", entry))
        .write(folder);

    // That pass would make a constant of the counter.
    SessionOptions options =
        SessionOptions.defaults().withOp("Snapshot", pause).withPasses("-variables");
    try (SavedModel model = SavedModel.load(folder, options)) {
      Runnable step = () -> model.call("step", Map.of());
      for (List<Runnable> events :
          List.<List<Runnable>>of(
              List.of(step, model::reset), List.of(step, model::reset, step, model::reset, step))) {
        model.reset();
        step.run();
        meanwhile.set(() -> events.forEach(Runnable::run));
        assertEquals(
            "{counter=float32[] 2.0, entry=float32[] 2.0}",
            model.call("read", Map.of()).toString());
      }
    }
  }

  @Test
  void aModelThatIsNotResettableHoldsAnUpdatedVariableOnce() {
    Output rows = nodes.variable(SIDE, SIDE);
    Output first = nodes.ints(0);
    Operation update = nodes.effect("ResourceScatterAdd", rows, first, nodes.floats(1, 1, SIDE));
    Output done = nodes.builder("Identity", first).controlInput(update).build().output(0);
    new SavedModelWriter(graph)
        .variable(rows.operation(), Tensor.zeros(DataType.FLOAT32, SIDE, SIDE), true)
        .signature("update", Map.of(), Map.of("done", done))
        .signature("read", Map.of(), Map.of("row", nodes.rows(rows, first)))
        .write(folder);

    // There is room for the variable, but for no copy.
    long variableBytes = (long) Float.BYTES * SIDE * SIDE;
    SessionOptions options = Fixtures.on(Device.cpu()).withMemoryLimit(variableBytes * 3 / 2);
    try (SavedModel model = SavedModel.load(folder, options)) {
      assertRefused(IllegalStateException.class, () -> model.call("update", Map.of()), "limit");
    }
    ImportOptions imports = ImportOptions.defaults().withResettable(false);
    try (SavedModel model = SavedModel.load(folder, options, imports)) {
      model.call("update", Map.of());
      assertRefused(IllegalStateException.class, model::reset, "withResettable(false)");
      assertEquals(1, model.call("read", Map.of()).get(0).toFloatArray()[0]);
    }
  }

  @Test
  void callsBesideResetsSeeWholeStates() {
    try (SavedModel model = SavedModel.load(Fixtures.STATEFUL)) {
      Runnable calls =
          () -> {
            for (int call = 0; call < 300; call++) {
              Result result = count(model);
              assertTrue(result.get("old").floatValue() >= 10);
              assertEquals(result.get("old").floatValue() + 1, result.get("y").floatValue());
              assertEquals(0, register(model, "word" + call).get("saved").longValue());
            }
          };
      CompletableFuture<Void> callers =
          CompletableFuture.allOf(
              CompletableFuture.runAsync(calls), CompletableFuture.runAsync(calls));
      while (!callers.isDone()) {
        model.reset();
      }
      callers.join();

      model.reset();
      assertEquals(10, count(model).get("old").floatValue());
      assertEquals(2, register(model, "last").get("size").longValue());
    }
  }

  @Test
  void changesNothingIfInterruptedOrClosed() {
    SavedModel model = SavedModel.load(Fixtures.STATEFUL);
    count(model);
    Thread.currentThread().interrupt();
    assertRefused(CancellationException.class, model::reset);
    assertTrue(Thread.interrupted());
    assertEquals(11, count(model).get("old").floatValue());

    model.close();
    assertRefused(IllegalStateException.class, model::reset, "closed");
  }
}
