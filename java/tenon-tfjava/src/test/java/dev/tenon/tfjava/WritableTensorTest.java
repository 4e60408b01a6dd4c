package dev.tenon.tfjava;

import static dev.tenon.tfjava.Fixtures.fetch;
import static dev.tenon.tfjava.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.tensorflow.EagerSession;
import org.tensorflow.Graph;
import org.tensorflow.Result;
import org.tensorflow.Session;
import org.tensorflow.Tensor;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.op.Ops;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TInt32;
import org.tensorflow.types.TInt64;
import org.tensorflow.types.TString;

/** Java writes a tensor's memory in place. That must change nothing but the tensor. */
class WritableTensorTest {
  private final Graph graph = new Graph();
  private final Ops tf = Ops.create(graph);
  private final Session session = new Session(graph);

  @AfterEach
  void close() {
    session.close();
    graph.close();
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 100_000})
  void variablesConstantsAndResultsKeepWhatWasFed(int size) {
    var x = tf.placeholder(TFloat32.class);
    var variable = tf.variable(Shape.of(1, size), TFloat32.class);
    var row = tf.reshape(x, tf.array(1, -1));
    try (TFloat32 feed = TFloat32.tensorOf(Shape.of(size))) {
      feed.setFloat(1, 0);
      var constant = tf.constantOf(feed);
      var runner = session.runner().feed(x, feed).addTarget(tf.assign(variable, row));

      try (Result result = runner.fetch(row).fetch(x).run()) {
        feed.setFloat(2, 0);
        assertEquals(1, floats(result.get(0))[0]);
        assertEquals(1, floats(result.get(1))[0]);
      }
      assertEquals(1, fetch(session.runner(), variable)[0]);
      assertEquals(1, fetch(session.runner(), constant)[0]);
      assertEquals(2, fetch(session.runner().feed(x, feed), row)[0]);
    }
  }

  @Test
  void aTableKeepsWhatWasFed() {
    var values = tf.placeholder(TFloat32.class);
    var table = tf.hashTable(TInt64.class, TFloat32.class);
    var keys = tf.array(7L);
    try (TFloat32 feed = TFloat32.vectorOf(1)) {
      session.runner().feed(values, feed).addTarget(tf.initializeTable(table, keys, values)).run();
      feed.setFloat(2, 0);
    }
    var found = tf.lookupTableFind(table, keys, tf.constant(0f));
    assertArrayEquals(new float[] {1}, fetch(session.runner(), found));
  }

  @Test
  void writingAResultChangesNothingElse() {
    var constant = tf.array(1f);
    var variable = tf.variable(constant);
    var runner = session.runner().fetch(constant).fetch(variable).fetch(tf.identity(variable));
    try (Result result = runner.run()) {
      ((TFloat32) result.get(0)).setFloat(2, 0);
      ((TFloat32) result.get(1)).setFloat(3, 0);
      assertArrayEquals(new float[] {1}, floats(result.get(2)));
    }
    assertArrayEquals(new float[] {1}, fetch(session.runner(), constant));
    assertArrayEquals(new float[] {1}, fetch(session.runner(), variable));
  }

  @Test
  void aRefilledShapeTakesEffect() {
    var shape = tf.placeholder(TInt32.class);
    var reshaped = tf.reshape(tf.array(1f, 2f), shape);
    try (TInt32 feed = TInt32.vectorOf(1, 2)) {
      session.runner().feed(shape, feed).fetch(reshaped).run().close();
      feed.setInt(2, 0).setInt(1, 1);
      try (Result result = session.runner().feed(shape, feed).fetch(reshaped).run()) {
        assertEquals(Shape.of(2, 1), result.get(0).shape());
      }
    }
  }

  @Test
  void anEagerVariableIsApartFromItsValueAndItsReads() {
    try (EagerSession eager = EagerSession.create()) {
      Ops ops = Ops.create(eager);
      var handle = ops.varHandleOp(TFloat32.class, Shape.of(1));
      var value = ops.array(1f);
      value.asTensor().setFloat(2, 0);
      ops.assignVariableOp(handle, value);

      value.asTensor().setFloat(3, 0);
      ops.readVariableOp(handle, TFloat32.class).asTensor().setFloat(4, 0);
      assertEquals(2, ops.readVariableOp(handle, TFloat32.class).asTensor().getFloat(0));
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {10, 14_000, 1 << 25})
  void aTensorStartsAsZerosAndCanBeUsedAfterItIsClosed(int size) {
    TFloat32 closed = TFloat32.tensorOf(Shape.of(size));
    closed.setFloat(1, 0).setFloat(1, size - 1);
    closed.close();
    // With memory that had been freed, the JVM could end here.
    closed.setFloat(1, size / 2);

    try (TFloat32 next = TFloat32.tensorOf(Shape.of(size))) {
      for (int position : new int[] {0, size / 2, size - 1}) {
        assertEquals(0, next.getFloat(position));
      }
    }
  }

  @Test
  void stringsOfAnyLengthAndBytesPassThroughARun() {
    String[] strings = {"", "a\0b", "twenty-two characters.", "größer 🙂".repeat(1000)};
    var x = tf.placeholder(TString.class);
    try (TString feed = TString.vectorOf(strings);
        Result result = session.runner().feed(x, feed).fetch(tf.identity(x)).run()) {
      for (int i = 0; i < strings.length; i++) {
        assertEquals(strings[i], ((TString) result.get(0)).getObject(i));
      }
    }
  }

  @Test
  void rawDataCarriesShortStringsAndRefusesLongOnes() {
    try (TString source = TString.vectorOf("short", "x".repeat(23));
        TString copy = Tensor.of(TString.class, source.shape(), source.asRawTensor().data())) {
      assertEquals("short", copy.getObject(0));
      assertThrows(IllegalArgumentException.class, () -> copy.getObject(1));
    }
  }
}
