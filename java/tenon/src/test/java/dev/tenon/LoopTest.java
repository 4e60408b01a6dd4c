package dev.tenon;

import static dev.tenon.DataType.INT32;
import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.function.BiFunction;
import org.junit.jupiter.api.Test;

class LoopTest {
  private static Output number(Graph graph, String name, int value) {
    try (Tensor tensor = Tensor.scalar(value)) {
      return constant(graph, name, tensor);
    }
  }

  private static Output isPositive(Graph graph, List<Output> variables) {
    return apply(graph, "Greater", "positive", variables.get(0), number(graph, "zero", 0));
  }

  private static List<Output> multiplyAndCountDown(Graph graph, List<Output> variables) {
    Output count = variables.get(0);
    return List.of(
        apply(graph, "Sub", "less", count, number(graph, "one", 1)),
        apply(graph, "Mul", "product", variables.get(1), count));
  }

  @Test
  void aBuiltLoopRunsAndSurvivesExport() {
    try (Graph graph = new Graph();
        Graph copy = new Graph()) {
      List<Output> initial =
          List.of(placeholder(graph, "n", INT32, Shape.of()), number(graph, "one", 1));
      Output factorial =
          graph
              .whileLoop(initial, LoopTest::isPositive, LoopTest::multiplyAndCountDown, "f")
              .get(1);
      assertEquals(Shape.of(), factorial.shape());
      for (Graph each : List.of(graph, copy.importGraphDef(graph.toGraphDef()))) {
        try (Session session = new Session(each);
            Tensor five = Tensor.scalar(5);
            Result result = session.runner().feed("n", five).fetch(factorial.name()).run()) {
          assertArrayEquals(new int[] {120}, result.get(0).toIntArray());
        }
      }
    }
  }

  @Test
  void aRefusedLoopAddsNothing() {
    try (Graph graph = new Graph()) {
      List<Output> initial = List.of(number(graph, "f/Exit", 1));
      refused(graph, initial, (body, v) -> List.of(isPositive(body, v)), "(int32), not (bool)");
      refused(graph, initial, (body, v) -> List.of(), "its body must give");
      refused(graph, initial, (body, v) -> initial, "another graph");
      refused(graph, initial, (body, v) -> v, "'f/Exit' already");
      assertEquals(1, graph.operations().size());
    }
  }

  private static void refused(
      Graph graph,
      List<Output> initial,
      BiFunction<Graph, List<Output>, List<Output>> body,
      String words) {
    assertRefused(
        IllegalArgumentException.class,
        () -> graph.whileLoop(initial, LoopTest::isPositive, body, "f"),
        words);
  }

  @Test
  void aListIsNeitherFedNorFetched() {
    try (Graph graph = new Graph();
        Session session = new Session(graph);
        Tensor one = Tensor.scalar(1)) {
      graph
          .opBuilder("TensorListReserve", "list")
          .input(number(graph, "any", -1))
          .input(number(graph, "two", 2))
          .attr("element_dtype", INT32)
          .build();
      assertRefused(
          IllegalArgumentException.class,
          () -> session.runner().fetch("list").run(),
          "'list'",
          "cannot be fetched");
      assertRefused(
          IllegalArgumentException.class,
          () -> session.runner().feed("list", one).fetch("two").run(),
          "'list'",
          "cannot be fed");
    }
  }
}
