package dev.tenon;

import static dev.tenon.DataType.BOOL;
import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.DataType.INT32;
import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static dev.tenon.Fixtures.placeholder;
import static dev.tenon.Fixtures.square;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.internal.bridge.Handle;
import dev.tenon.internal.bridge.generated.NativeTensor;
import dev.tenon.internal.bridge.generated.Natives;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SessionTest {
  private final Graph graph = square();
  private final Session session = new Session(graph);
  private final Tensor matrix = Tensor.of(new float[] {1, 2, 3, 4}, 2, 2);

  private void assertSquares(Session session) {
    try (Result result = session.runner().feed("input", matrix).fetch("output").run()) {
      assertArrayEquals(new float[] {7, 10, 15, 22}, result.get(0).toFloatArray());
    }
  }

  @AfterEach
  void staysUsable() {
    assertSquares(session);
    session.close();
    graph.close();
  }

  @Test
  void namesItsResultsAndClosesThemTogether() {
    Output input = graph.operation("input").output(0);
    Result result = session.runner().feed(input, matrix).fetch("output").fetch(input).run();
    assertEquals(List.of("output", "input:0"), result.names());
    assertSame(result.get(0), result.get("output:0"));
    assertSame(result.get(1), result.get("input"));
    assertArrayEquals(matrix.toFloatArray(), result.get(1).toFloatArray());
    assertRefused(IllegalArgumentException.class, () -> result.get("y"), "'y'", "output");
    assertThrows(IndexOutOfBoundsException.class, () -> result.get(2));
    result.close();
    for (Tensor tensor : result) {
      assertThrows(IllegalStateException.class, tensor::toFloatArray);
    }
    assertEquals(1, matrix.toFloatArray()[0]);
  }

  @Test
  void feedsAnyOutputOfAGraphThatHasGrown() {
    apply(graph, "Neg", "negative", graph.operation("output").output(0));
    Session.Runner runner = session.runner().feed("output", matrix).fetch("negative");
    assertArrayEquals(new float[] {-1, -2, -3, -4}, runner.run().get(0).toFloatArray());
    runner.feed("output:0", Tensor.of(new float[] {5, 6, 7, 8}, 2, 2));
    assertArrayEquals(new float[] {-5, -6, -7, -8}, runner.run().get(0).toFloatArray());
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 3, 1024, 1025, 5000})
  void carriesEveryTypeThereAndBack(int length) {
    for (DataType type : DataType.values()) {
      if (type.byteSize() > 0) {
        byte[] bytes = new byte[length * type.byteSize()];
        for (int i = 0; i < bytes.length; i++) {
          bytes[i] = (byte) (type == BOOL ? i % 2 : i % 61);
        }
        ByteBuffer back = ByteBuffer.allocate(bytes.length).order(ByteOrder.nativeOrder());
        echo(Tensor.of(type, ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()))).copyTo(back);
        assertArrayEquals(bytes, back.array());
      }
    }
    String[] words = IntStream.range(0, length).mapToObj(i -> "é\0" + i).toArray(String[]::new);
    assertArrayEquals(words, echo(Tensor.of(words)).toStringArray());
  }

  /** Runs a tensor through the engine, and closes it. */
  private Tensor echo(Tensor tensor) {
    Output x = placeholder(graph, "x_" + tensor.dataType(), tensor.dataType(), Shape.of(-1));
    Output y = apply(graph, "Identity", "y_" + tensor.dataType(), x);
    Tensor echoed = session.runner().feed(x, tensor).fetch(y).run().get(0);
    tensor.close();
    assertEquals(tensor.dataType(), echoed.dataType());
    assertEquals(tensor.shape(), echoed.shape());
    return echoed;
  }

  @Test
  void keepsVariablesBetweenRuns() {
    Output variable =
        graph
            .opBuilder("VarHandleOp", "v")
            .attr("dtype", INT32)
            .attr("shape", Shape.scalar())
            .build()
            .output(0);
    Output value = placeholder(graph, "value", INT32, Shape.scalar());
    Operation assign =
        graph.opBuilder("AssignVariableOp", "assign").input(variable).input(value).build();
    graph.opBuilder("ReadVariableOp", "read").input(variable).attr("dtype", INT32).build();
    Session.Runner read = session.runner().fetch("read");
    assertThrows(IllegalStateException.class, read::run);
    assertEquals(0, session.runner().feed(value, Tensor.scalar(1)).target(assign).run().size());
    assertEquals(1, read.run().get(0).intValue());
    assertEquals(0, session.runner().feed(value, Tensor.scalar(2)).target("assign").run().size());
    assertEquals(2, read.run().get(0).intValue());
  }

  @Test
  void refusesBadFeeds() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    Session.Runner runner = session.runner().fetch("output");
    assertRefused(bad, runner::run, "'input'");
    assertRefused(bad, runner.feed("input", Tensor.zeros(FLOAT32, 2, 3))::run, "'input'", "[2, 3]");
    assertRefused(bad, runner.feed("input", Tensor.zeros(FLOAT32, 4))::run, "'input'");
    assertRefused(bad, runner.feed("input", Tensor.zeros(INT32, 2, 2))::run, "'input'", "int32");
    assertRefused(NullPointerException.class, () -> runner.feed("input", null), "'input'");
    Tensor closed = Tensor.zeros(FLOAT32, 2, 2);
    closed.close();
    assertRefused(
        IllegalStateException.class, runner.feed("input", closed)::run, "'input'", "closed");
  }

  @Test
  void namesTheNodeThatRefusesItsInput() {
    Output x = placeholder(graph, "x", FLOAT32, Shape.unknown());
    Session.Runner runner = session.runner().fetch(apply(graph, "MatMul", "product", x, x));
    assertRefused(
        IllegalArgumentException.class,
        runner.feed(x, Tensor.zeros(FLOAT32, 2, 3))::run,
        "'product'",
        "MatMul",
        "float32[2, 3]");
    assertEquals(7, runner.feed(x, matrix).run().get(0).toFloatArray()[0]);
  }

  @Test
  void feedsInPlaceOfAConstant() {
    Output c = constant(graph, "c", Tensor.scalar(1));
    Session.Runner runner = session.runner().fetch(apply(graph, "Neg", "negative", c));
    assertEquals(-1, runner.run().get(0).intValue());
    assertEquals(-5, runner.feed(c, Tensor.scalar(5)).run().get(0).intValue());
  }

  @Test
  void refusesBadNames() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> session.runner().fetch("ouput:0"), "'ouput'", "'output'");
    assertRefused(bad, () -> session.runner().feed("inptu", matrix), "'inptu'", "'input'");
    assertRefused(bad, () -> session.runner().target("Output"), "'Output'", "'output'");
    assertRefused(
        IndexOutOfBoundsException.class, () -> session.runner().fetch("output:1"), "'output'");
    try (Graph other = square()) {
      assertRefused(bad, () -> session.runner().target(other.operation("output")), "another graph");
    }
  }

  @Test
  void listsAllTheOpsThatItLacks() {
    Output input = graph.operation("input").output(0);
    Output sum =
        apply(
            graph,
            "CrossReplicaSum",
            "sum",
            input,
            constant(graph, "groups", Tensor.zeros(INT32, 1, 1)));
    apply(graph, "CollectivePermute", "permuted", sum, graph.operation("groups").output(0));
    assertRefused(
        UnsupportedOperationException.class,
        session.runner().feed(input, matrix).fetch("permuted")::run,
        "CrossReplicaSum",
        "CollectivePermute");
  }

  @Test
  void reportsPlacement() {
    List<Placement> placements = session.runner().feed("input", matrix).fetch("output").placement();
    assertEquals(
        List.of("output", "input"), placements.stream().map(Placement::name).collect(toList()));
    assertEquals("MatMul", placements.get(0).type());
    assertEquals(Device.cpu(), placements.get(0).device());
    assertFalse(placements.get(0).reason().isEmpty());
  }

  @Test
  void takesOptions() {
    SessionOptions options = SessionOptions.defaults();
    try (Session plain =
        new Session(graph, options.withThreads(1).withSimd("portable").withPasses("none"))) {
      assertSquares(plain);
    }
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> new Session(graph, options.withSimd("mmx")), "simd", "mmx", "avx2");
    assertRefused(bad, () -> new Session(graph, options.withPasses("magic")), "passes", "magic");
    assertRefused(bad, () -> options.withThreads(-1), "threads");
    assertRefused(bad, () -> options.withGpuCount(-1), "gpuCount");
    assertRefused(bad, () -> options.withGpuMemoryLimit(-1), "gpuMemoryLimit");
    assertRefused(bad, () -> options.withGpuMinFlops(Double.NaN), "gpuMinFlops");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "tenon.threads",
        "tenon.cpu.simd",
        "tenon.passes",
        "tenon.precision",
        "tenon.logPlacement",
        "tenon.device",
        "tenon.softPlacement",
        "tenon.gpu.minFlops",
        "tenon.gpu.tf32"
      })
  void namesABadProperty(String property) {
    System.setProperty(property, "many");
    try {
      assertRefused(IllegalArgumentException.class, () -> new Session(graph), property, "many");
    } finally {
      System.clearProperty(property);
    }
  }

  @Test
  void outlivesItsGraph() {
    graph.close();
    assertSquares(session);
  }

  @Test
  void refusesUseAfterClose() {
    Session closed = new Session(graph);
    Session.Runner runner = closed.runner().feed("input", matrix).fetch("output");
    Result result = runner.run();
    closed.close();
    closed.close();
    assertRefused(IllegalStateException.class, runner::run, "the Session is closed");
    assertRefused(
        IllegalStateException.class, () -> runner.fetch("input:0"), "the Session is closed");
    assertEquals(7, result.get(0).toFloatArray()[0]);
  }

  @Test
  void turnsAPanicIntoAnException() {
    Handle<NativeTensor> handle = Natives.tensorAllocate(DataType.INT8.code(), new long[] {1});
    int beyondItsEnd = 2;
    String message =
        assertThrows(
                TenonException.class, () -> Natives.tensorWindow(handle.id, 0, beyondItsEnd, false))
            .getMessage();
    assertTrue(message.startsWith("internal panic: "), message);
    handle.close();
  }
}
