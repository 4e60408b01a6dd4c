package dev.tenon.tfjava;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_AllocateTensor;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_DeleteTensor;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_Dim;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_FLOAT;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_NewApiDefMap;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_NumDims;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_TensorData;

import java.util.concurrent.CompletableFuture;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.Pointer;
import org.junit.jupiter.api.Test;
import org.tensorflow.Graph;
import org.tensorflow.GraphOperation;
import org.tensorflow.Session;
import org.tensorflow.TensorFlow;
import org.tensorflow.exceptions.TFFailedPreconditionException;
import org.tensorflow.internal.c_api.TF_Output;
import org.tensorflow.internal.c_api.TF_Tensor;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.op.Ops;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TString;

/** Misuse that would end the JVM with TensorFlow's natives gives an exception. */
class HandleTest {
  @Test
  void aDeletedTensorCannotBeUsedOrDeletedAgain() {
    TF_Tensor tensor = TF_AllocateTensor(TF_FLOAT, new long[] {2}, 1, 8);
    assertThrows(IllegalArgumentException.class, () -> TF_Dim(tensor, 1));
    TF_DeleteTensor(tensor);

    var error = assertThrows(IllegalStateException.class, () -> TF_NumDims(tensor));
    assertEquals("the TF_Tensor is closed", error.getMessage());
    assertThrows(IllegalStateException.class, () -> TF_DeleteTensor(tensor));
    assertThrows(IllegalStateException.class, () -> TF_NumDims(null));
  }

  @Test
  void anOperationDoesNotOutliveItsGraph() {
    GraphOperation operation;
    try (Graph graph = new Graph()) {
      operation = (GraphOperation) Ops.create(graph).constant(1).op();
    }
    // Java does not check these two itself.
    assertThrows(IllegalStateException.class, operation::numInputs);
    assertThrows(IllegalStateException.class, operation::device);
  }

  @Test
  void theStringsOfAClosedTensorAreGone() {
    TString strings = TString.vectorOf("a");
    strings.close();
    assertThrows(IllegalStateException.class, () -> strings.getObject(0));
  }

  @Test
  void anArrayOfStructsEndsAtItsCapacity() {
    try (TF_Output outputs = new TF_Output(2)) {
      assertEquals(7, outputs.position(1).index(7).index());
      assertThrows(IllegalArgumentException.class, () -> outputs.position(2).index(7));
    }
  }

  @Test
  void aTensorCanBeMadeFromTheCallersMemory() {
    try (Pointer bytes = new BytePointer(new FloatPointer(1.5f)).capacity(Float.BYTES);
        TF_Tensor tensor = TF_Tensor.newTensor(TF_FLOAT, new long[0], bytes)) {
      assertEquals(1.5f, new FloatPointer(TF_TensorData(tensor)).get());
    }
  }

  @Test
  void aFeedCanBeClosedDuringARun() {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Ops tf = Ops.create(graph);
      var x = tf.placeholder(TFloat32.class);
      var sum = tf.reduceSum(tf.linalg.matMul(x, x), tf.array(0, 1));
      for (int i = 0; i < 50; i++) {
        TFloat32 ones = TFloat32.tensorOf(Shape.of(200, 200));
        ones.scalars().forEach(element -> element.setFloat(1));
        Session.Runner runner = session.runner().feed(x, ones);
        // The next tensor of that size would take over the memory, and zero it.
        Runnable closeAndReuse =
            () -> {
              ones.close();
              TFloat32.tensorOf(ones.shape()).close();
            };
        CompletableFuture<Void> closing = CompletableFuture.runAsync(closeAndReuse);
        try {
          assertEquals(200 * 200 * 200, Fixtures.fetch(runner, sum)[0]);
        } catch (IllegalStateException | TFFailedPreconditionException closedFirst) {
          assertTrue(closedFirst.getMessage().matches(".*(close|invalid).*"));
        }
        closing.join();
      }
    }
  }

  @Test
  void whatTenonLacksIsNamed() {
    var missing = assertThrows(UnsatisfiedLinkError.class, () -> TF_NewApiDefMap(null, null));
    assertTrue(missing.getMessage().contains("TF_NewApiDefMap"), missing.getMessage());

    var library = assertThrows(UnsatisfiedLinkError.class, () -> TensorFlow.loadLibrary("ops.so"));
    assertTrue(library.getMessage().contains("ops.so"), library.getMessage());
  }
}
