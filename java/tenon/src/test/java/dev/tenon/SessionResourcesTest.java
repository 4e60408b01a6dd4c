package dev.tenon;

import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The threads and the memory that a session takes, and gives back. */
class SessionResourcesTest {
  private static final int KEYS = 100_000;

  @TempDir Path folder;

  /** Prints the threads of a large product, the caller's included. */
  static final class Product {
    public static void main(String[] args) throws IOException {
      try (Graph graph = Fixtures.product();
          Session session = new Session(graph, Fixtures.on(Device.cpu()))) {
        session.runner().feed("x", Fixtures.matrix(1024, 1)).fetch("y").run().close();
        int threads = 1;
        for (File task : new File("/proc/self/task").listFiles()) {
          threads +=
              Files.readString(task.toPath().resolve("comm")).startsWith("tenon-cpu") ? 1 : 0;
        }
        System.out.println(threads);
      }
    }
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void theDefaultThreadsAreTheProcessorsOfTheJvm() throws Exception {
    String library = "-Dtenon.library=" + NativeLibrary.load();
    assertEquals(
        "1", Jvm.run(folder, Product.class, Map.of(), library, "-XX:ActiveProcessorCount=1"));
  }

  private static Graph table() {
    Graph graph = new Graph();
    OperationBuilder builder = graph.opBuilder("MutableHashTableV2", "table");
    Output table =
        builder
            .attr("key_dtype", DataType.INT64)
            .attr("value_dtype", DataType.INT64)
            .build()
            .output(0);
    Output keys = placeholder(graph, "keys", DataType.INT64, Shape.of(-1));
    graph.opBuilder("LookupTableInsertV2", "insert").input(table).input(keys).input(keys).build();
    graph.opBuilder("LookupTableRemoveV2", "remove").input(table).input(keys).build();
    apply(graph, "LookupTableSizeV2", "size", table);
    return graph;
  }

  private static void change(Session session, String target, long firstKey, int count) {
    try (Tensor keys = Tensor.of(LongStream.range(firstKey, firstKey + count).toArray())) {
      session.runner().feed("keys", keys).target(target).run().close();
    }
  }

  /** Prints the live bytes for each key after each change, and all that are left at the end. */
  static final class Table {
    public static void main(String[] args) {
      try (Graph graph = table();
          Session session = new Session(graph, Fixtures.on(Device.cpu()))) {
        for (String target : new String[] {"insert", "insert", "remove", "insert"}) {
          change(session, target, 0, KEYS);
          System.out.print(Tenon.liveHostBytes() / KEYS + " ");
        }
      }
      System.out.println(Tenon.liveHostBytes());
    }
  }

  @Test
  void liveBytesFollowALookupTable() throws Exception {
    String printed = Jvm.runWithTenon(folder, Table.class, Map.of());
    assertTrue(printed.matches("(1\\d\\d) \\1 0 \\1 0"), printed);
  }

  @Test
  void aLookupTableCannotPassTheLimit() {
    try (Graph graph = table();
        Session session = new Session(graph, Fixtures.on(Device.cpu()).withMemoryLimit(16 << 20))) {
      change(session, "insert", 0, KEYS);
      assertRefused(
          IllegalStateException.class,
          () -> change(session, "insert", KEYS, KEYS),
          "tenon.memoryLimit");
      assertEquals(KEYS, session.runner().fetch("size").run().get(0).longValue());
      change(session, "insert", KEYS, 10);
    }
  }

  @Test
  void discardedVariablesAreUninitializedForEveryPlan() {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      for (String name : new String[] {"kept", "part/gone"}) {
        OperationBuilder builder =
            graph.opBuilder("VariableV2", name).attr("dtype", DataType.FLOAT32);
        Output variable = builder.attr("shape", Shape.scalar()).build().output(0);
        Output one = Fixtures.constant(graph, name + "/one", Tensor.scalar(1f));
        session.runner().fetch(apply(graph, "Assign", name + "/set", variable, one)).run();
      }
      apply(graph, "Neg", "reader", graph.operation("part/gone").output(0));
      Callable reader = session.callable().fetch("reader").build();
      assertEquals(-1, reader.call().get(0).floatValue());
      session.discard("part/");
      assertRefused(IllegalStateException.class, reader::call, "uninitialized");
      assertEquals(1, session.runner().fetch("kept").run().get(0).floatValue());
      session.runner().target("part/gone/set").run();
      assertEquals(-1, reader.call().get(0).floatValue());
    }
  }
}
