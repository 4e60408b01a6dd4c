package dev.tenon;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.function.Executable;

/** Graphs and assertions that the tests share. Tests run in the project's root. */
final class Fixtures {
  static final Path SQUARE = Path.of("graph.pb");
  static final Path AFFINE = Path.of("java", "fixtures", "affine");

  private Fixtures() {}

  static Graph square() {
    return new Graph().importGraphDef(SQUARE);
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
    OperationBuilder builder = graph.opBuilder(type, name);
    for (Output input : inputs) {
      builder.input(input);
    }
    return builder.build().output(0);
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
