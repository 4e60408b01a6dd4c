package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.DataType.INT64;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A run takes effect whole or not at all. */
@Timeout(120)
class AtomicRunTest {
  private final Graph graph = new Graph();
  private final Nodes nodes = new Nodes(graph);

  private Output longs(long... values) {
    return nodes.constant(Tensor.of(values, values.length));
  }

  /** Fails after the operations if {@code x} is fed NaN. */
  private Output checkAfter(Operation... operations) {
    OperationBuilder check =
        nodes.builder("CheckNumerics", placeholder(graph, "x", FLOAT32, Shape.scalar()));
    List.of(operations).forEach(check::controlInput);
    return check.attr("message", "bad").build().output(0);
  }

  private static void fail(Session session, Output check) {
    Session.Runner runner = session.runner().feed("x", Tensor.scalar(Float.NaN)).fetch(check);
    assertThrows(IllegalArgumentException.class, runner::run);
  }

  private static Tensor fetch(Session session, Output output) {
    return session.runner().fetch(output).run().get(0);
  }

  @Test
  void aRunThatTimesOutKeepsNoWrite() {
    Output a = nodes.variable();
    Output b = nodes.variable();
    Output ten = nodes.floats(10);
    Output count = nodes.countAfter(nodes.effect("AssignSubVariableOp", a, ten));
    Operation transfer =
        nodes.builder("AssignAddVariableOp", b, ten).controlInput(count.operation()).build();
    try (Session session = new Session(graph)) {
      for (Output account : List.of(a, b)) {
        session.runner().target(nodes.effect("AssignVariableOp", account, ten)).run();
      }
      Session.Runner runner = session.runner().fetch(count).target(transfer);
      runner.feed("limit", Tensor.scalar(3L)).run();
      runner.feed("limit", Tensor.scalar(Long.MAX_VALUE));
      RunOptions brief = RunOptions.defaults().withTimeout(Duration.ofMillis(300));
      assertThrows(DeadlineExceededException.class, () -> runner.run(brief));
      assertEquals(0, fetch(session, nodes.read(a)).floatValue());
      assertEquals(20, fetch(session, nodes.read(b)).floatValue());
    }
  }

  @Test
  void aRunThatFailsInitialisesAndUpdatesNothing() {
    Output fresh = nodes.variable();
    Output table = nodes.variable(1000, 2);
    Output row = nodes.ints(7);
    Operation first = nodes.effect("ResourceScatterAdd", table, row, nodes.floats(1, 1, 2));
    Operation second =
        nodes.effect("ResourceScatterAdd", table, row, nodes.rows(table, row, first));
    Output check = checkAfter(nodes.effect("AssignVariableOp", fresh, nodes.floats(1)), second);
    try (Session session = new Session(graph)) {
      session
          .runner()
          .target(nodes.effect("AssignVariableOp", table, nodes.floats(1, 1000, 2)))
          .run();
      fail(session, check);
      assertThrows(IllegalStateException.class, () -> fetch(session, nodes.read(fresh)));
      assertArrayEquals(new float[] {1, 1}, fetch(session, nodes.rows(table, row)).toFloatArray());
      session.runner().feed("x", Tensor.scalar(0f)).fetch(check).run();
      assertArrayEquals(new float[] {4, 4}, fetch(session, nodes.rows(table, row)).toFloatArray());
    }
  }

  private Output table(String type) {
    return nodes
        .builder(type)
        .attr("key_dtype", INT64)
        .attr("value_dtype", INT64)
        .build()
        .output(0);
  }

  @Test
  void aTableChangesOnlyIfTheRunSucceedsWhichSeesItsOwnChanges() {
    Output table = table("MutableHashTableV2");
    Output keys = longs(1, 2, 3, 4);
    Output absent = nodes.constant(Tensor.scalar(-1L));
    Operation insert =
        nodes.effect("LookupTableInsertV2", table, longs(2, 3, 4), longs(21, 31, 41));
    Operation remove =
        nodes.builder("LookupTableRemoveV2", table, longs(1, 4)).controlInput(insert).build();
    Output check = checkAfter(remove);
    Output found = nodes.apply("LookupTableFindV2", table, keys, absent);
    Output foundAfter =
        nodes
            .builder("LookupTableFindV2", table, keys, absent)
            .controlInput(remove)
            .build()
            .output(0);
    Output sizeAfter =
        nodes.builder("LookupTableSizeV2", table).controlInput(remove).build().output(0);
    Operation exportAfter =
        nodes
            .builder("LookupTableExportV2", table)
            .attr("Tkeys", INT64)
            .attr("Tvalues", INT64)
            .controlInput(remove)
            .build();
    try (Session session = new Session(graph)) {
      Operation fill = nodes.effect("LookupTableImportV2", table, longs(1, 2), longs(10, 20));
      session.runner().target(fill).run();
      fail(session, check);
      assertArrayEquals(new long[] {10, 20, -1, -1}, fetch(session, found).toLongArray());

      Result own =
          session.runner().fetch(foundAfter).fetch(sizeAfter).fetch(exportAfter.output(1)).run();
      assertArrayEquals(new long[] {-1, 21, 31, -1}, own.get(0).toLongArray());
      assertEquals(2, own.get(1).longValue());
      assertArrayEquals(new long[] {21, 31}, own.get(2).toLongArray());
      assertArrayEquals(new long[] {-1, 21, 31, -1}, fetch(session, found).toLongArray());
    }
  }

  @Test
  void aKeyThatIsAddedDuringARunDoesNotMeetOlderVariables() {
    Output table = table("MutableHashTableV2");
    Output embedding = nodes.variable();
    Output value = placeholder(graph, "value", FLOAT32, Shape.scalar());
    Operation assign = nodes.effect("AssignVariableOp", embedding, value);
    Operation insert = nodes.effect("LookupTableInsertV2", table, longs(1), longs(7));
    Output key = nodes.apply("Snapshot", longs(1));
    Output found = nodes.apply("LookupTableFindV2", table, key, nodes.constant(Tensor.scalar(-1L)));
    Output read = nodes.read(embedding, found.operation());
    AtomicReference<Runnable> meanwhile = new AtomicReference<>(() -> {});
    CustomOp pause =
        (node, inputs) -> {
          CompletableFuture.runAsync(meanwhile.get()).join();
          return inputs;
        };
    try (Session session =
        new Session(graph, SessionOptions.defaults().withOp("Snapshot", pause))) {
      Session.Runner reader = session.runner().fetch(found).fetch(read);
      // A variable that keeps changing is no longer taken for a constant.
      for (int i = 0; i < 4; i++) {
        session.runner().feed(value, Tensor.scalar(0f)).target(assign).run();
        reader.run();
      }
      meanwhile.set(
          session.runner().feed(value, Tensor.scalar(5f)).target(assign).target(insert)::run);
      Result seen = reader.run();
      assertArrayEquals(new long[] {7}, seen.get(0).toLongArray());
      assertEquals(5, seen.get(1).floatValue());
    }
  }

  @Test
  void aStaticTableCanBeFilledAgainAfterARunThatFailed() {
    Output table = table("HashTableV2");
    Output values = placeholder(graph, "values", INT64, Shape.of(1));
    Output check = checkAfter(nodes.effect("LookupTableImportV2", table, longs(1), values));
    try (Session session = new Session(graph)) {
      Session.Runner fill = session.runner().fetch(check);
      fill.feed(values, Tensor.of(new long[] {5}, 1)).feed("x", Tensor.scalar(Float.NaN));
      assertThrows(IllegalArgumentException.class, fill::run);
      fill.feed(values, Tensor.of(new long[] {6}, 1)).feed("x", Tensor.scalar(0f)).run();
      Output absent = nodes.constant(Tensor.scalar(-1L));
      Output found = nodes.apply("LookupTableFindV2", table, longs(1), absent);
      assertArrayEquals(new long[] {6}, fetch(session, found).toLongArray());
    }
  }

  @Test
  void aTableThatFillsItselfDoesSoOnceThoughRunsFail() {
    Output table = table("HashTableV2");
    nodes.effect("LookupTableImportV2", table, longs(1), nodes.apply("Snapshot", longs(5)));
    Output absent = nodes.constant(Tensor.scalar(-1L));
    Output check = checkAfter(nodes.effect("LookupTableFindV2", table, longs(1), absent));
    AtomicInteger fills = new AtomicInteger();
    CustomOp counting =
        (node, inputs) -> {
          fills.incrementAndGet();
          return inputs;
        };
    try (Session session =
        new Session(graph, SessionOptions.defaults().withOp("Snapshot", counting))) {
      fail(session, check);
      fail(session, check);
      assertEquals(1, fills.get());
    }
  }

  @Test
  void aRunThatFailsDrawsNoSeededNumbers() {
    Output random =
        nodes
            .builder("RandomUniform", nodes.ints(4))
            .attr("dtype", FLOAT32)
            .attr("seed", 7)
            .build()
            .output(0);
    Output check = checkAfter(random.operation());
    try (Session failed = new Session(graph);
        Session fresh = new Session(graph)) {
      for (int round = 0; round < 2; round++) {
        fail(failed, check);
        assertArrayEquals(
            fetch(fresh, random).toFloatArray(), fetch(failed, random).toFloatArray());
      }
    }
  }

  @Test
  void aReaderSeesAllOfARunsWritesOrNone() {
    Output a = nodes.variable();
    Output b = nodes.variable();
    Output one = nodes.floats(1);
    Output count = nodes.countAfter(nodes.effect("AssignSubVariableOp", a, one));
    Operation transfer =
        nodes.builder("AssignAddVariableOp", b, one).controlInput(count.operation()).build();
    Output total = nodes.apply("AddV2", nodes.read(a), nodes.read(b));
    try (Session session = new Session(graph)) {
      for (Output account : List.of(a, b)) {
        session.runner().target(nodes.effect("AssignVariableOp", account, one)).run();
      }
      Session.Runner writer =
          session.runner().feed("limit", Tensor.scalar(100L)).fetch(count).target(transfer);
      CompletableFuture<Void> writing =
          CompletableFuture.runAsync(
              () -> {
                for (int round = 0; round < 5000; round++) {
                  writer.run();
                }
              });
      while (!writing.isDone()) {
        assertEquals(2, fetch(session, total).floatValue());
      }
      writing.join();
      assertEquals(5001, fetch(session, nodes.read(b)).floatValue());
    }
  }
}
