package dev.tenon;

import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertMentions;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.countTo;
import static dev.tenon.Fixtures.matrix;
import static dev.tenon.Fixtures.product;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class ProfileTest {
  private static final RunOptions PROFILED = RunOptions.defaults().withProfile(true);
  private static final SessionOptions ON_CPU = Fixtures.on(Device.cpu());

  @Test
  void aStepHasItsNodesShapesAndWork() {
    try (Graph graph = product();
        Session session = new Session(graph, ON_CPU)) {
      apply(graph, "Relu", "z \"quoted\"", graph.operation("y").output(0));
      Callable callable = session.callable().feed("x").fetch("z \"quoted\"").build();
      Result result = callable.call(PROFILED, matrix(8, 1));
      Fixtures.assertMatrix(8, 8, result);
      Profile profile = result.profile();
      assertEquals(1, profile.steps().size());
      Profile.Step step = profile.steps().get(0);
      assertEquals(Set.of("y", "z \"quoted\""), Set.copyOf(step.nodes()));
      assertEquals(Device.cpu(), step.device());
      assertEquals("[float32[8, 8]]", step.outputs().toString());
      assertEquals(2 * 8 * 8 * 8, step.flops());
      assertEquals(1024.0 / (double) step.duration().toNanos(), step.gflopsPerSecond());
      assertEquals(step.duration(), profile.total());
      assertMentions(
          profile.toTable(),
          "GFLOP/s",
          "cpu:0",
          "MatMul(float32[8, 8], float32[8, 8])",
          "+1 fused");
      assertMentions(
          profile.toChromeTrace(), "{\"traceEvents\":[", "\"ph\":\"X\"", "z \\u0022quoted\\u0022");
      assertRefused(
          IllegalStateException.class, callable.call(matrix(8, 1))::profile, "withProfile");
    }
  }

  @Test
  void theTableSumsTheTurnsOfALoop() {
    try (Graph graph = new Graph();
        Session session = new Session(graph, ON_CPU)) {
      Output count = countTo(graph, Fixtures::increment);
      Profile profile =
          session.runner().feed("limit", Tensor.scalar(37L)).fetch(count).run(PROFILED).profile();
      assertEquals(
          37, profile.steps().stream().filter(step -> step.name().endsWith("next")).count());
      List<String> rows =
          profile.toTable().lines().filter(row -> row.contains("next =")).collect(toList());
      assertEquals(1, rows.size(), profile::toTable);
      assertEquals("37", rows.get(0).trim().split(" +", -1)[2]);
    }
  }
}
