package dev.tenon;

import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.filled;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class WritableTensorTest {
  /** A smaller result would be copied to the Java heap, and so hide any sharing. */
  private static final int SIDE = 64;

  private final Graph graph = new Graph();
  private final Nodes nodes = new Nodes(graph);
  private final Output x = placeholder(graph, "x", DataType.FLOAT32, Shape.of(SIDE, SIDE));
  private final Session session = new Session(graph);
  private final Tensor input = Tensor.writable(DataType.FLOAT32, SIDE, SIDE);

  @AfterEach
  void closeAll() {
    input.close();
    session.close();
    graph.close();
  }

  @Test
  void itStartsAsZerosAndShowsWhatIsWritten() {
    try (Tensor small = Tensor.writable(DataType.INT64, 2);
        Tensor scalar = Tensor.writable(DataType.BOOL);
        Tensor empty = Tensor.writable(DataType.FLOAT32, 0, 3)) {
      assertEquals(ByteOrder.nativeOrder(), small.buffer().order());
      small.buffer().asLongBuffer().put(1, 7);
      assertArrayEquals(new long[] {0, 7}, small.toLongArray());
      scalar.buffer().put((byte) 2);
      assertTrue(scalar.booleanValue());
      assertEquals(0, empty.buffer().remaining());
    }
  }

  @Test
  void eachRunReadsThePresentValues() {
    Callable square =
        session.callable().feed("x").fetch(nodes.apply("MatMul", x, x).name()).build();
    for (int value = 1; value <= 5; value++) {
      fill(value);
      Fixtures.assertMatrix(SIDE, SIDE * value * value, square.call(input));
    }
  }

  /**
   * An op that Tenon lacks refills the tensor in the middle of a run, and the next op sees that.
   */
  @Test
  void aRunReadsItInPlace() {
    CustomOp refill =
        (node, inputs) -> {
          fill(3);
          return List.of(Tensor.scalar(0f));
        };
    Output sum = nodes.apply("AddV2", x, nodes.apply("RiscAbs", nodes.constant(Tensor.scalar(0f))));
    try (Session onCpu = new Session(graph, Fixtures.on(Device.cpu()).withOp("RiscAbs", refill))) {
      Fixtures.assertMatrix(SIDE, 3, onCpu.runner().feed(x, input).fetch(sum).run());
    }
  }

  @Test
  void refillingChangesNoResultAndNoCopy() {
    fill(1);
    Output reshaped = nodes.apply("Reshape", nodes.apply("Identity", x), nodes.ints(-1));
    try (Result result = session.runner().feed(x, input).fetch(x).fetch(reshaped).run();
        Tensor copy = input.copyTo(Device.cpu());
        Tensor flat = Ops.reshape(input, SIDE * SIDE);
        Eager eager = new Eager()) {
      EagerValue constant = eager.constant(input);
      fill(2);
      for (Tensor kept : List.of(result.get(0), result.get(1), copy, flat, constant.tensor())) {
        assertArrayEquals(filled(SIDE, 1), kept.toFloatArray());
      }
    }
  }

  @Test
  void refillingChangesNoVariableAndNoConstant() {
    fill(1);
    Output variable = nodes.variable(SIDE, SIDE);
    session.runner().feed(x, input).target(nodes.effect("AssignVariableOp", variable, x)).run();
    Output constant = nodes.constant(input);
    fill(2);
    Fixtures.assertMatrix(SIDE, 1, session.runner().fetch(nodes.read(variable)).run());
    Fixtures.assertMatrix(SIDE, 1, session.runner().fetch(constant).run());
  }

  @Test
  void refillingChangesNoVariableOfAModelThatIsYetToBeWritten(@TempDir Path folder) {
    fill(1);
    Output variable = nodes.variable(SIDE, SIDE);
    SavedModelWriter writer =
        new SavedModelWriter(graph)
            .signature("read", Map.of(), Map.of("value", nodes.read(variable)))
            .variable(variable.operation(), input, true);
    fill(2);
    writer.write(folder);
    try (SavedModel model = SavedModel.load(folder)) {
      Fixtures.assertMatrix(SIDE, 1, model.call(Map.of()));
    }
  }

  @Test
  void aRunDoesNotWriteToIt() {
    fill(-1);
    Output y = apply(graph, "Relu", "y", x);
    Fixtures.assertMatrix(SIDE, 0, session.runner().feed(x, input).fetch(y).run());
    assertArrayEquals(filled(SIDE, -1), input.toFloatArray());
  }

  @Test
  void itsMemoryLivesAsLongAsAnyView() throws InterruptedException {
    // This much is mapped by itself, so a write after its release would end the JVM.
    int count = 32 << 20;
    long bytes = (long) count * Float.BYTES;
    FloatBuffer view;
    try (Tensor large = Tensor.writable(DataType.FLOAT32, count)) {
      view = large.buffer().slice().asFloatBuffer().duplicate();
    }
    System.gc();
    Thread.sleep(50);
    long held = Tenon.liveHostBytes();
    assertTrue(held >= bytes);
    view.put(count - 1, 5);
    assertEquals(5, view.get(count - 1));

    view = null;
    Fixtures.await(
        () -> {
          System.gc();
          return Tenon.liveHostBytes() <= held - bytes;
        });
  }

  @Test
  void whatCannotBeWrittenIsRefused() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> Tensor.writable(DataType.STRING, 1), "string");
    assertRefused(bad, () -> Tensor.writable(DataType.FLOAT32, -1), "fully known");
    assertRefused(bad, () -> Tensor.writable(DataType.FLOAT32, 1 << 29), "ByteBuffer");

    Class<IllegalStateException> unfit = IllegalStateException.class;
    assertRefused(unfit, () -> Tensor.scalar(1f).buffer(), "immutable");
    assertRefused(unfit, () -> input.copyTo(Device.cpu()).buffer(), "immutable");
    input.close();
    assertRefused(unfit, input::buffer, "closed");
    assertRefused(unfit, () -> session.runner().feed(x, input).fetch(x).run(), "closed");
  }

  private void fill(float value) {
    input.buffer().asFloatBuffer().put(filled(SIDE, value));
  }
}
