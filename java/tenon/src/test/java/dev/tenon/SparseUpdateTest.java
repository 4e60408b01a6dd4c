package dev.tenon;

import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A sparse update costs what its rows cost: the memory limit here has no room for a copy. */
@Timeout(120)
class SparseUpdateTest {
  private static final int ROWS = 100_000;
  private static final int WIDTH = 4;
  private static final long TABLE_BYTES = 4L * ROWS * WIDTH;

  private final Graph graph = new Graph();
  private final Nodes nodes = new Nodes(graph);
  private final Output table = nodes.variable(ROWS, WIDTH);

  /** Opens a session with room for so many tables, in which these hold ones. */
  private Session open(double tables, Output... variables) {
    SessionOptions options = Fixtures.on(Device.cpu());
    Session session = new Session(graph, options.withMemoryLimit((long) (tables * TABLE_BYTES)));
    for (Output variable : variables) {
      Output ones = nodes.floats(1, ROWS, WIDTH);
      session.runner().target(nodes.effect("AssignVariableOp", variable, ones)).run();
    }
    return session;
  }

  private float[] row(Session session, Output variable, int row) {
    return session
        .runner()
        .fetch(nodes.rows(variable, nodes.ints(row)))
        .run()
        .get(0)
        .toFloatArray();
  }

  @Test
  void rowsCoordinatesAndSlicesAreUpdatedInPlace() {
    Output cell = nodes.constant(Tensor.of(new int[] {5, 1}, 1, 2));
    List<Operation> updates =
        List.of(
            nodes.effect(
                "ResourceScatterAdd", table, nodes.ints(5, 9, 5), nodes.floats(2, 3, WIDTH)),
            nodes.effect("ResourceScatterNdSub", table, cell, nodes.floats(1, 1)),
            nodes.effect(
                "ResourceStridedSliceAssign",
                table,
                nodes.ints(5, 2),
                nodes.ints(10, 4),
                nodes.ints(4, 1),
                nodes.constant(Tensor.of(new float[] {6, 7, 8, 9}, 2, 2))));
    try (Session session = open(1.5, table)) {
      updates.forEach(update -> session.runner().target(update).run());
      assertArrayEquals(new float[] {5, 4, 6, 7}, row(session, table, 5));
      assertArrayEquals(new float[] {1, 1, 1, 1}, row(session, table, 6));
      assertArrayEquals(new float[] {3, 3, 8, 9}, row(session, table, 9));
    }
  }

  @Test
  void anOptimizerStepsInPlace() {
    Output sums = nodes.variable(ROWS, WIDTH);
    Output rows = nodes.ints(3, 70_000);
    Output gradient = nodes.rows(table, rows);
    Output half = nodes.floats(0.5f);
    Operation step =
        nodes.effect("ResourceSparseApplyMomentum", table, sums, half, gradient, rows, half);
    try (Session session = open(2.5, table, sums)) {
      session.runner().target(step).run();
      session.runner().target(step).run();
      assertArrayEquals(new float[] {1, 1, 1, 1}, row(session, sums, 3));
      assertEquals(-0.25f, row(session, table, 70_000)[0]);
      assertEquals(1, row(session, table, 4)[0]);
    }
  }

  @Test
  void aValueThatIsHeldNeverChangesAndTwoCopiesTakeTurns() {
    Output rows = placeholder(graph, "rows", DataType.INT32, Shape.of(3));
    Operation add = nodes.effect("ResourceScatterAdd", table, rows, nodes.floats(1, 3, WIDTH));
    Output before = nodes.read(table);
    Output rowsAfter = nodes.rows(table, rows, add);
    float[] expected = new float[ROWS * WIDTH];
    Arrays.fill(expected, 1);
    Random random = new Random(1);
    // The first value stays with the plan that took it for a constant.
    try (Session session = open(4.5, table)) {
      for (int round = 0; round < 60; round++) {
        int[] picked = random.ints(3, 0, 50).toArray();
        Session.Runner update = session.runner().feed(rows, Tensor.of(picked, 3)).target(add);
        if (random.nextBoolean()) {
          update.fetch(rowsAfter);
        }
        if (random.nextBoolean()) {
          update.run().close();
        } else {
          try (Result held = session.runner().fetch(before).run()) {
            update.run().close();
            assertArrayEquals(expected, held.get(0).toFloatArray());
          }
        }
        for (int cell = 0; cell < 3 * WIDTH; cell++) {
          expected[picked[cell / WIDTH] * WIDTH + cell % WIDTH]++;
        }
      }
      assertArrayEquals(expected, session.runner().fetch(before).run().get(0).toFloatArray());
    }
  }

  @Test
  void aReaderNeverSeesHalfAnUpdate() {
    Output rows = nodes.ints(0, 50_000, ROWS - 1);
    Operation add = nodes.effect("ResourceScatterAdd", table, rows, nodes.floats(1, 3, WIDTH));
    Output seen = nodes.rows(table, rows);
    try (Session session = open(100, table)) {
      CompletableFuture<Void> writing =
          CompletableFuture.runAsync(
              () -> {
                for (int round = 0; round < 3000; round++) {
                  session.runner().target(add).run();
                }
              });
      while (!writing.isDone()) {
        float[] values = session.runner().fetch(seen).run().get(0).toFloatArray();
        for (float value : values) {
          assertEquals(values[0], value);
        }
      }
      writing.join();
      assertEquals(3001, row(session, table, 50_000)[0]);
    }
  }
}
