package org.tensorflow;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.tensorflow.op.Ops;
import org.tensorflow.op.core.Variable;

/**
 * TensorFlow's generated classes work on this module, when their jar follows it on the class path.
 */
class GeneratedOpsTest {
  private static final float[] WEIGHTS = {1, -2};
  private static final float RATE = 0.25f;

  /** The weights after one step down the gradient of the sum of their squares. */
  private static final float[] STEPPED = {0.5f, -1};

  @Test
  void aGraphTakesAStepOfGradientDescent() {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Ops tf = Ops.create(graph).withSubScope("model");
      Variable<Float> weights = tf.withName("weights").variable(Shape.make(2), Float.class);
      Operand<Float> loss = tf.sum(tf.math.square(weights), tf.constant(0));
      Operand<Float> gradient = tf.gradients(loss, List.of(weights)).dy(0);
      Operand<Float> step = tf.train.applyGradientDescent(weights, tf.constant(RATE), gradient);

      session.runner().addTarget(tf.assign(weights, tf.constant(WEIGHTS))).run();
      assertEquals(5, session.runner().fetch(loss).run().get(0).floatValue());
      session.runner().addTarget(step).run();
      Tensor<?> stepped = session.runner().fetch("model/weights").run().get(0);
      assertArrayEquals(STEPPED, stepped.copyTo(new float[2]));
    }
  }

  @Test
  void anEagerSessionTakesAStepOfGradientDescent() {
    try (EagerSession session = EagerSession.create()) {
      Ops tf = Ops.create(session);
      Operand<?> weights = tf.varHandleOp(Float.class, Shape.make(2));
      tf.assignVariableOp(weights, tf.constant(WEIGHTS));
      Operand<Float> before = tf.readVariableOp(weights, Float.class);
      Operand<Float> gradient = tf.math.mul(before, tf.constant(2f));
      tf.train.resourceApplyGradientDescent(weights, tf.constant(RATE), gradient);

      assertArrayEquals(STEPPED, pair(tf.readVariableOp(weights, Float.class)));
      assertArrayEquals(WEIGHTS, pair(before));
      assertThrows(IllegalArgumentException.class, () -> tf.gradients(gradient, List.of(before)));
    }
  }

  @Test
  void theDefaultSessionHasTablesAndLists() {
    Ops tf = Ops.create();
    Operand<?> table = tf.mutableHashTable(Long.class, Float.class);
    tf.lookupTableInsert(table, tf.constant(new long[] {3, 4}), tf.constant(WEIGHTS));
    Operand<Float> found =
        tf.lookupTableFind(table, tf.constant(new long[] {4, 5}), tf.constant(9f));
    assertArrayEquals(new float[] {-2, 9}, pair(found));

    Operand<Integer> scalarShape = tf.shape(tf.constant(0));
    Operand<?> list = tf.tensorListFromTensor(found, scalarShape);
    Operand<?> changed = tf.tensorListSetItem(list, tf.constant(0), tf.constant(7f));
    assertArrayEquals(
        new float[] {7, 9}, pair(tf.tensorListStack(changed, scalarShape, Float.class)));
    assertArrayEquals(
        new float[] {-2, 9}, pair(tf.tensorListStack(list, scalarShape, Float.class)));
  }

  private static float[] pair(Operand<Float> operand) {
    return operand.asOutput().tensor().copyTo(new float[2]);
  }
}
