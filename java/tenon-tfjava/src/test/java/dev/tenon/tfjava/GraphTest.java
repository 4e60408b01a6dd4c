package dev.tenon.tfjava;

import static dev.tenon.tfjava.Fixtures.fetch;
import static dev.tenon.tfjava.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.tensorflow.ConcreteFunction;
import org.tensorflow.Graph;
import org.tensorflow.GraphOperation;
import org.tensorflow.Operand;
import org.tensorflow.Output;
import org.tensorflow.Session;
import org.tensorflow.Signature;
import org.tensorflow.TensorFlow;
import org.tensorflow.exceptions.TFInvalidArgumentException;
import org.tensorflow.exceptions.TFUnimplementedException;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.op.Ops;
import org.tensorflow.op.core.Placeholder;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TInt32;

class GraphTest {
  private final Graph graph = new Graph();
  private final Ops tf = Ops.create(graph);
  private final Session session = new Session(graph);

  @AfterEach
  void close() {
    session.close();
    graph.close();
  }

  @Test
  void anOpThatTenonLacksFailsOnlyTheRunsThatNeedIt() {
    var x = tf.array(1f);
    var lacking = tf.distribute.ncclAllReduce(x, "sum", 1L, "group");
    var after = tf.math.neg(lacking);

    assertArrayEquals(new float[] {1}, fetch(session.runner(), x));
    var error = assertThrows(TFUnimplementedException.class, () -> fetch(session.runner(), after));
    assertTrue(error.getMessage().contains("NcclAllReduce"), error.getMessage());
  }

  @Test
  void shapesThatDoNotFitAreRefusedWhenTheNodeIsBuilt() {
    var matrix = tf.placeholder(TFloat32.class, Placeholder.shape(Shape.of(2, 3)));
    assertThrows(TFInvalidArgumentException.class, () -> tf.linalg.matMul(matrix, matrix));
  }

  @Test
  void aTypeThatTensorFlowDoesNotAllowIsRefused() {
    var shape = tf.array(2);
    assertThrows(
        TFInvalidArgumentException.class, () -> tf.random.truncatedNormal(shape, TInt32.class));
    assertThrows(
        TFInvalidArgumentException.class,
        () -> tf.oneHot(tf.array(1.5f), tf.constant(3), tf.constant(1), tf.constant(0)));
  }

  @Test
  void aLossHasItsRankThoughTheLabelsHaveNone() {
    var logits = tf.placeholder(TFloat32.class, Placeholder.shape(Shape.of(4, 3)));
    var loss = tf.nn.softmaxCrossEntropyWithLogits(logits, tf.placeholder(TFloat32.class)).loss();
    assertEquals(1, loss.shape().numDimensions());
  }

  @Test
  void shortSumsAndMeansAreRoundedAsInTensorFlow() {
    var axis = tf.constant(0);
    var sum = tf.sum(tf.array(10.1f, 20.2f, 30.3f), axis);
    assertArrayEquals(new float[] {10.1f + 20.2f + 30.3f}, fetch(session.runner(), sum));
    var mean = tf.math.mean(tf.array(169f, 9f, 9f), axis);
    assertArrayEquals(new float[] {187f / 3}, fetch(session.runner(), mean));
  }

  @Test
  void aFeedNeedNotHaveTheDeclaredShape() {
    var x = tf.placeholder(TFloat32.class, Placeholder.shape(Shape.of(1)));
    var size = tf.dtypes.cast(tf.size(x), TFloat32.class);
    for (int length : new int[] {1, 3, 1}) {
      try (TFloat32 feed = TFloat32.tensorOf(Shape.of(length))) {
        assertArrayEquals(new float[] {length}, fetch(session.runner().feed(x, feed), size));
      }
    }
  }

  @Test
  void aGradientHoldsForABatchOfAnotherSizeThanIsDeclared() {
    var x = tf.placeholder(TFloat32.class, Placeholder.shape(Shape.of(4, 1)));
    var weight = tf.array(1f);
    var loss = tf.math.mean(tf.math.mul(x, weight), tf.array(0, 1));
    Output<?> gradient = graph.addGradients(loss.output(), new Output<?>[] {weight.asOutput()})[0];
    try (TFloat32 batch = TFloat32.tensorOf(Shape.of(2, 1), DataBuffers.of(3f, 5f))) {
      assertArrayEquals(new float[] {4}, fetch(session.runner().feed(x, batch), gradient));
    }
  }

  @Test
  void aLoopRunsUntilItsConditionFails() {
    Output<?>[] last =
        graph.whileLoop(
            new Output<?>[] {tf.constant(3f).asOutput()},
            (inner, inputs, outputs) -> {
              Ops ops = Ops.create(inner);
              outputs[0] = ops.math.less(asFloats(inputs[0]), ops.constant(100f)).asOutput();
            },
            (inner, inputs, outputs) ->
                outputs[0] = Ops.create(inner).math.square(asFloats(inputs[0])).asOutput(),
            "squaring");
    assertArrayEquals(new float[] {6561}, fetch(session.runner(), last[0]));
  }

  @Test
  void aFunctionRunsEagerlyAndInAGraphAndHasGradients() {
    try (ConcreteFunction cube = ConcreteFunction.create(GraphTest::cube);
        ConcreteFunction same = ConcreteFunction.create(GraphTest::cube);
        TFloat32 two = TFloat32.scalarOf(2)) {
      assertEquals(cube.getDefinedName(), same.getDefinedName());
      assertArrayEquals(new float[] {8}, floats(cube.call(two)));

      var x = tf.constant(2f);
      Output<?> y = tf.call(cube, x).asOutput();
      assertEquals(Set.of(y.op()), ((GraphOperation) x.op()).consumers());
      Output<?>[] gradients = graph.addGradients(y, new Output<?>[] {x.asOutput()});
      assertArrayEquals(new float[] {12}, fetch(session.runner(), gradients[0]));
      assertEquals(1, graph.getFunctions().size());
    }
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "TensorFlow Java refuses custom gradients")
  void aCustomGradientReplacesOneThatOnlyTenonHas() {
    // The straight-through estimator, for which Tenon's own gradient is zero.
    assertTrue(
        TensorFlow.registerCustomGradient(
            "Rint", (ops, op, dys) -> List.of(ops.identity(asFloats(dys.get(0))))));
    assertFalse(TensorFlow.registerCustomGradient("Rint", (ops, op, dys) -> List.of()));
    assertFalse(TensorFlow.registerCustomGradient("Square", (ops, op, dys) -> List.of()));

    var x = tf.constant(1.4f);
    var y = tf.math.square(tf.math.rint(tf.math.mul(tf.math.rint(x), tf.constant(3f))));
    Output<?>[] gradients = graph.addGradients(y.asOutput(), new Output<?>[] {x.asOutput()});
    assertArrayEquals(new float[] {2 * 3 * 3}, fetch(session.runner(), gradients[0]));
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "TensorFlow Java refuses custom gradients")
  void whatACustomGradientThrowsReachesTheCaller() {
    RuntimeException thrown = new ArithmeticException();
    TensorFlow.registerCustomGradient(
        "Ceil",
        (ops, op, dys) -> {
          throw thrown;
        });
    var x = tf.constant(1f);
    Output<?> y = tf.math.ceil(x).asOutput();
    Output<?>[] xs = {x.asOutput()};

    assertSame(thrown, assertThrows(ArithmeticException.class, () -> graph.addGradients(y, xs)));
    assertArrayEquals(new float[] {1}, fetch(session.runner(), y));
  }

  private static Signature cube(Ops ops) {
    var x = ops.placeholder(TFloat32.class);
    var y = ops.math.mul(ops.math.square(x), x);
    return Signature.builder().key("cube").input("x", x).output("y", y).build();
  }

  private static Operand<TFloat32> asFloats(Output<?> output) {
    return output.expect(TFloat32.class);
  }
}
