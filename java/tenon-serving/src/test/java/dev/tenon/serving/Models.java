package dev.tenon.serving;

import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.DataType;
import dev.tenon.Graph;
import dev.tenon.OperationBuilder;
import dev.tenon.Output;
import dev.tenon.SavedModelWriter;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/** The models and the assertions that the tests share. */
final class Models {
  /** Options under which the folder is looked at only when a test asks for that. */
  static final ServingOptions ON_DEMAND =
      ServingOptions.defaults().withPollInterval(Duration.ofDays(1));

  static final ServingOptions EAGER =
      ServingOptions.defaults().withPollInterval(Duration.ofMillis(2));

  private Models() {}

  /** Writes a version whose outputs {@code y} and {@code z} are both {@code x} times its number. */
  static Path writeScaler(Path versions, int number, int width) {
    return writeScaler(versions.resolve(String.valueOf(number)), (float) number, width);
  }

  static Path writeScaler(Path folder, float factor, int width) {
    float[] diagonal = new float[width * width];
    for (int i = 0; i < width; i++) {
      diagonal[i * width + i] = factor;
    }
    try (Graph graph = new Graph();
        Tensor matrix = Tensor.of(diagonal, width, width)) {
      Output x = placeholder(graph, "x", DataType.FLOAT32, -1, width);
      Output weights =
          graph
              .opBuilder("VarHandleOp", "weights")
              .attr("dtype", DataType.FLOAT32)
              .attr("shape", matrix.shape())
              .build()
              .output(0);
      Output read =
          op(graph, "ReadVariableOp", weights).attr("dtype", DataType.FLOAT32).build().output(0);
      Output y = apply(graph, "MatMul", x, read);
      Output z = apply(graph, "Mul", x, constant(graph, Tensor.scalar(factor)));
      new SavedModelWriter(graph)
          .signature("serving_default", Map.of("x", x), Map.of("y", y, "z", z))
          .variable(weights.operation(), matrix, true)
          .write(folder);
    }
    return folder;
  }

  static Output placeholder(Graph graph, String name, DataType type, long... shape) {
    return graph
        .opBuilder("Placeholder", name)
        .attr("dtype", type)
        .attr("shape", Shape.of(shape))
        .build()
        .output(0);
  }

  static Output constant(Graph graph, Tensor value) {
    return op(graph, "Const")
        .attr("dtype", value.dataType())
        .attr("value", value)
        .build()
        .output(0);
  }

  static Output apply(Graph graph, String type, Output... inputs) {
    return op(graph, type, inputs).build().output(0);
  }

  static OperationBuilder op(Graph graph, String type, Output... inputs) {
    OperationBuilder builder = graph.opBuilder(type, type + "_" + graph.operations().size());
    Arrays.stream(inputs).forEach(builder::input);
    return builder;
  }

  /** The inputs of a request with one row. */
  static Map<String, Tensor> row(float... values) {
    return Map.of("x", Tensor.of(values, 1, values.length));
  }

  static void copy(Path folder, Path target) throws IOException {
    try (Stream<Path> all = Files.walk(folder)) {
      for (Path file : all.filter(Files::isRegularFile).toArray(Path[]::new)) {
        Path copy = target.resolve(folder.relativize(file).toString());
        Files.createDirectories(copy.getParent());
        Files.copy(file, copy);
      }
    }
  }

  static void delete(Path folder) throws IOException {
    try (Stream<Path> all = Files.walk(folder)) {
      for (Path file : all.sorted(Comparator.reverseOrder()).toArray(Path[]::new)) {
        Files.delete(file);
      }
    }
  }

  static void assertFails(Class<? extends Throwable> type, Future<?> call, String... words) {
    Throwable cause = assertThrows(ExecutionException.class, call::get).getCause();
    assertMentions(assertInstanceOf(type, cause), words);
  }

  static void assertMentions(Throwable failure, String... words) {
    for (String word : words) {
      assertTrue(failure.toString().contains(word), () -> "no \"" + word + "\" in: " + failure);
    }
  }

  /** Waits for another thread's work; the test's own timeout ends a wait in vain. */
  static void await(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) {
      Thread.sleep(1);
    }
  }
}
