package org.tensorflow;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.tensorflow.Fixtures.apply;
import static org.tensorflow.Fixtures.assertRefused;
import static org.tensorflow.Fixtures.constant;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.tensorflow.framework.ConfigProto;

class EagerSessionTest {
  private final EagerSession session = EagerSession.create();

  @AfterEach
  void closeSession() {
    session.close();
  }

  @Test
  void anOperationRunsWhenItIsBuilt() {
    Output<?> x = constant(session, "x", new int[] {1, 2});
    Operation joined =
        session
            .opBuilder("ConcatV2", "joined")
            .addInputList(new Output<?>[] {x, x, x})
            .addInput(constant(session, "axis", 0))
            .build();
    Operation halves =
        session
            .opBuilder("Split", "halves")
            .addInput(constant(session, "axis", 0))
            .addInput(joined.output(0))
            .setAttr("num_split", 2)
            .build();

    assertEquals(3, joined.inputListLength("values"));
    assertEquals(2, halves.outputListLength("output"));
    assertEquals(2, halves.numOutputs());
    Output<Integer> second = halves.output(1);
    assertEquals("<Split 'halves:1' shape=[3] dtype=INT32>", second.toString());
    assertArrayEquals(new int[] {2, 1, 2}, second.tensor().copyTo(new int[3]));
    assertSame(second.tensor(), halves.output(1).tensor());
  }

  @Test
  void anOutputOutlivesItsTensor() {
    Output<?> x = constant(session, "x", new float[5000]);
    x.tensor().close();
    assertEquals(5000, apply(session, "Size", "size", x).tensor().intValue());
    assertEquals(20_000, x.tensor().numBytes());
  }

  @Test
  void misuseIsRefused() {
    Output<?> x = constant(session, "x", 1);
    assertThrows(IndexOutOfBoundsException.class, x.op().output(1)::tensor);
    assertThrows(IllegalArgumentException.class, () -> x.op().inputListLength("none"));
    assertThrows(IllegalArgumentException.class, () -> apply(session, "MatMul", "bad", x, x));

    OperationBuilder builder = session.opBuilder("Neg", "y").addInput(x);
    assertThrows(UnsupportedOperationException.class, () -> builder.addControlInput(x.op()));
    assertEquals(-1, builder.build().output(0).tensor().intValue());
    assertRefused(IllegalStateException.class, "Operation has already been built", builder::build);

    try (Graph graph = new Graph()) {
      Output<?> node = constant(graph, "node", 1);
      assertThrows(IllegalArgumentException.class, () -> apply(graph, "Neg", "y", x));
      assertThrows(IllegalArgumentException.class, () -> apply(session, "Neg", "y", node));
    }
  }

  @Test
  void closingEndsAllThatCameFromTheSession() {
    Output<?> read = constant(session, "read", 1);
    Tensor<?> tensor = read.tensor();
    Output<?> unread = constant(session, "unread", 2);
    OperationBuilder builder = session.opBuilder("Neg", "y").addInput(read);
    session.close();

    List<Executable> uses =
        List.of(
            () -> session.opBuilder("NoOp", "late"),
            builder::build,
            unread::shape,
            unread::dataType,
            unread::tensor,
            () -> unread.op().outputListLength("output"));
    for (Executable use : uses) {
      assertRefused(IllegalStateException.class, "Eager session has been closed", use);
    }
    assertEquals(DataType.INT32, read.dataType());
    assertRefused(NullPointerException.class, "close() was called on the Tensor", tensor::intValue);
  }

  @Test
  void theDefaultSessionLastsForEver() {
    EagerSession first = EagerSession.getDefault();
    assertThrows(IllegalStateException.class, first::close);
    assertThrows(
        IllegalStateException.class, () -> EagerSession.initDefault(EagerSession.options()));
    assertSame(first, EagerSession.getDefault());
    assertEquals(7, constant(first, "x", 7).tensor().intValue());
  }

  @Test
  void optionsTakeAConfigProto() {
    byte[] config = ConfigProto.newBuilder().setIntraOpParallelismThreads(1).build().toByteArray();
    try (EagerSession configured = EagerSession.options().async(true).config(config).build()) {
      assertEquals(7, constant(configured, "x", 7).tensor().intValue());
    }
    EagerSession.Options corrupt = EagerSession.options().config(new byte[] {-1});
    assertThrows(IllegalArgumentException.class, corrupt::build);
  }
}
