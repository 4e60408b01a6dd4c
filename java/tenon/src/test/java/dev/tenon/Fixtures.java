package dev.tenon;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.function.Executable;

/** Graphs and assertions that the tests share. Tests run in the project's root. */
final class Fixtures {
  static final Path SQUARE = Path.of("graph.pb");
  static final Path AFFINE = Path.of("java", "fixtures", "affine");
  static final Path RANKER = Path.of("java", "fixtures", "ranker");
  static final Path STATEFUL = Path.of("java", "fixtures", "stateful");
  static final Path MODEL_FILES = Path.of("tests", "fixtures", "model_files");
  static final Path FILES = Path.of("tests", "fixtures", "files");
  static final Path FORMATS = Path.of("tests", "fixtures", "formats");

  private Fixtures() {}

  static Graph square() {
    return new Graph().importGraphDef(SQUARE);
  }

  /** {@code y} is the square of the matrix {@code x}, of any size. */
  static Graph product() {
    Graph graph = new Graph();
    Output x = placeholder(graph, "x", DataType.FLOAT32, Shape.of(-1, -1));
    apply(graph, "MatMul", "y", x, x);
    return graph;
  }

  /**
   * Returns a loop's count, which goes up by {@code step} from 0 to the placeholder {@code limit}.
   */
  static Output countTo(Graph graph, BiFunction<Graph, Output, Output> step) {
    Output limit = placeholder(graph, "limit", DataType.INT64, Shape.scalar());
    return graph
        .whileLoop(
            List.of(constant(graph, "zero", Tensor.scalar(0L)), limit),
            (test, now) -> apply(test, "Less", "less", now.get(0), now.get(1)),
            (body, now) -> List.of(step.apply(body, now.get(0)), now.get(1)),
            "loop")
        .get(0);
  }

  static Output increment(Graph graph, Output count) {
    return apply(graph, "AddV2", "next", count, constant(graph, "one", Tensor.scalar(1L)));
  }

  static float[] filled(int side, float value) {
    float[] values = new float[side * side];
    Arrays.fill(values, value);
    return values;
  }

  static Tensor matrix(int side, float value) {
    return Tensor.of(filled(side, value), side, side);
  }

  /** Checks that a result is one such matrix, and closes it. */
  static void assertMatrix(int side, float value, Result result) {
    try (result) {
      assertArrayEquals(filled(side, value), result.get(0).toFloatArray());
    }
  }

  /** For each input of a signature, halves or integers of 1. An open size is 2. */
  static Map<String, Tensor> inputsOf(Signature signature) {
    Map<String, Tensor> inputs = new HashMap<>();
    signature
        .inputs()
        .forEach(
            (key, spec) -> {
              long[] sizes =
                  Arrays.stream(spec.shape().toArray()).map(n -> n < 0 ? 2 : n).toArray();
              double value = spec.dataType() == DataType.FLOAT32 ? 0.5 : 1;
              Tensor values = Ops.add(Tensor.zeros(DataType.FLOAT32, sizes), value);
              inputs.put(key, Ops.cast(values, spec.dataType()));
            });
    return inputs;
  }

  static Placement placementOf(String name, List<Placement> placements) {
    return placements.stream().filter(node -> node.name().equals(name)).findAny().orElseThrow();
  }

  static SessionOptions on(Device device) {
    return SessionOptions.defaults().withDevice(device);
  }

  static Output placeholder(Graph graph, String name, DataType type, Shape shape) {
    return graph
        .opBuilder("Placeholder", name)
        .attr("dtype", type)
        .attr("shape", shape)
        .build()
        .output(0);
  }

  static Output constant(Graph graph, String name, Tensor value) {
    return graph
        .opBuilder("Const", name)
        .attr("dtype", value.dataType())
        .attr("value", value)
        .build()
        .output(0);
  }

  static Output apply(Graph graph, String type, String name, Output... inputs) {
    return applyOn("", graph, type, name, inputs);
  }

  static Output applyOn(String device, Graph graph, String type, String name, Output... inputs) {
    OperationBuilder builder = graph.opBuilder(type, name).device(device);
    for (Output input : inputs) {
      builder.input(input);
    }
    return builder.build().output(0);
  }

  /** Copies what a folder holds to one on any file system, and returns that. */
  static Path copy(Path folder, Path target) throws IOException {
    try (Stream<Path> all = Files.walk(folder)) {
      for (Path file : all.filter(Files::isRegularFile).toArray(Path[]::new)) {
        Path copy = target.resolve(folder.relativize(file).toString());
        Files.createDirectories(copy.getParent());
        Files.copy(file, copy);
      }
    }
    return target;
  }

  static void assertRefused(Class<? extends Throwable> type, Executable action, String... words) {
    assertMentions(assertThrows(type, action).getMessage(), words);
  }

  static void assertMentions(String text, String... words) {
    for (String word : words) {
      assertTrue(text.contains(word), () -> "no \"" + word + "\" in: " + text);
    }
  }

  /** Waits for another thread's work; the test's own timeout ends a wait in vain. */
  static void await(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) {
      Thread.sleep(10);
    }
  }
}
