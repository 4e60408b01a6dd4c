package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.Fixtures.await;
import static dev.tenon.Fixtures.placeholder;
import static dev.tenon.Fixtures.placementOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** What a session keeps on a GPU between runs. */
@Timeout(120)
class GpuStateTest {
  private final Graph graph = new Graph();
  private final Nodes nodes = new Nodes(graph);

  @BeforeAll
  static void requireGpu() {
    Gpus.require(1);
  }

  @Test
  void anIdleSessionGivesItsPoolBack() throws InterruptedException {
    Output x = placeholder(graph, "x", FLOAT32, Shape.of(-1));
    Output y = nodes.apply("Neg", x);
    try (Session session = new Session(graph, Fixtures.on(Gpus.FIRST))) {
      Session.Runner runner = session.runner().feed(x, Tensor.zeros(FLOAT32, 100_000)).fetch(y);
      runner.run().close();
      assertTrue(session.memoryUse(Gpus.FIRST).bytesReserved() > 0);
      await(() -> session.memoryUse(Gpus.FIRST).bytesReserved() == 0);
      assertEquals(100_000, runner.run().get(0).toFloatArray().length);
    }
  }

  @Test
  void sparseUpdatesBringAVariableToTheHostAndOnlyItsRowsLeaveIt() {
    Output table = nodes.variable(1000, 2);
    Output row = nodes.ints(7);
    Output picked = nodes.rows(table, row);
    Operation add = nodes.effect("ResourceScatterAdd", table, row, nodes.apply("Square", picked));
    Output x = placeholder(graph, "x", FLOAT32, Shape.scalar());
    Output filled = nodes.apply("Fill", nodes.ints(1000, 2), x);
    Operation start = nodes.effect("AssignVariableOp", table, filled);
    try (Session session = new Session(graph, Fixtures.on(Gpus.FIRST))) {
      session.runner().feed(x, Tensor.scalar(2f)).target(start).run();
      Session.Runner step = session.runner().target(add);
      step.run();
      step.run();
      assertEquals(Device.cpu(), placementOf(picked.operation().name(), step.placement()).device());
      assertArrayEquals(
          new float[] {42, 42}, session.runner().fetch(picked).run().get(0).toFloatArray());
    }
  }
}
