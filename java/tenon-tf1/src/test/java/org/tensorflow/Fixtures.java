package org.tensorflow;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.function.Executable;

/** Operations and assertions that the tests share. */
final class Fixtures {
  private Fixtures() {}

  static Output<?> constant(ExecutionEnvironment environment, String name, Object value) {
    try (Tensor<?> tensor = Tensor.create(value)) {
      return environment
          .opBuilder("Const", name)
          .setAttr("dtype", tensor.dataType())
          .setAttr("value", tensor)
          .build()
          .output(0);
    }
  }

  static Output<?> placeholder(Graph graph, String name, DataType type, Shape shape) {
    return graph
        .opBuilder("Placeholder", name)
        .setAttr("dtype", type)
        .setAttr("shape", shape)
        .build()
        .output(0);
  }

  static Output<?> apply(
      ExecutionEnvironment environment, String type, String name, Output<?>... inputs) {
    OperationBuilder builder = environment.opBuilder(type, name);
    for (Output<?> input : inputs) {
      builder.addInput(input);
    }
    return builder.build().output(0);
  }

  /** Returns a loop's count, which goes up from 0 to the limit. */
  static Output<?> countTo(Graph graph, long limit) {
    Output<?>[] first = {constant(graph, "zero", 0L)};
    return graph
        .whileLoop(
            first,
            (test, now, result) ->
                result[0] = apply(test, "Less", "less", now[0], constant(test, "limit", limit)),
            (body, now, next) ->
                next[0] = apply(body, "Add", "next", now[0], constant(body, "one", 1L)),
            "loop")[0];
  }

  static void assertRefused(Class<? extends Throwable> type, String message, Executable action) {
    assertEquals(message, assertThrows(type, action).getMessage());
  }
}
