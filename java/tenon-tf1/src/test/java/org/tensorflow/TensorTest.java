package org.tensorflow;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.BufferOverflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.tensorflow.types.UInt8;

class TensorTest {
  @Test
  void takesItsTypeFromTheValue() {
    assertEquals(1.5f, Tensor.create(1.5f).floatValue());
    assertEquals(2.5, Tensor.create(2.5).doubleValue());
    assertEquals(3, Tensor.create(3).intValue());
    assertEquals(4L, Tensor.create(4L, Long.class).longValue());
    assertTrue(Tensor.create(true).booleanValue());
    assertArrayEquals(new byte[] {1, 2}, Tensor.create(new byte[] {1, 2}).bytesValue());
    assertEquals("UINT8 tensor with shape [2]", Tensor.create(new byte[2], UInt8.class).toString());
    assertEquals(24, Tensor.create(new int[2][3]).numBytes());
  }

  @Test
  void copiesToNestedArrays() {
    long[][] longs = {{1, 2}, {3, 4}};
    assertArrayEquals(longs, Tensor.create(longs).copyTo(new long[2][2]));
    byte[][] bytes = {{1, -1}, {3, 4}};
    assertArrayEquals(bytes, Tensor.create(bytes, UInt8.class).copyTo(new byte[2][2]));
    assertArrayEquals(bytes, Tensor.create(bytes).copyTo(new byte[2][]));
  }

  @Test
  void advancesBuffers() {
    FloatBuffer source = FloatBuffer.wrap(new float[] {9, 5}).position(1);
    Tensor<Float> scalar = Tensor.create(new long[0], source);
    assertEquals(5, scalar.floatValue());
    assertEquals(2, source.position());
    ByteBuffer raw = ByteBuffer.allocate(8);
    scalar.writeTo(raw);
    assertEquals(4, raw.position());
    assertEquals(5, Tensor.create(Float.class, new long[0], raw.flip()).floatValue());
    assertThrows(BufferOverflowException.class, () -> scalar.writeTo(FloatBuffer.allocate(0)));
  }

  @Test
  void encodesStringsAsTheCApiDid() {
    byte[][] strings = {{7}, new byte[200]};
    Tensor<?> tensor = Tensor.create(strings);
    ByteBuffer raw = ByteBuffer.allocate(tensor.numBytes()).order(ByteOrder.nativeOrder());
    tensor.writeTo(raw);
    assertEquals(16 + 2 + 202, raw.position());
    assertEquals(2, raw.getLong(8));
    assertArrayEquals(new byte[] {1, 7, (byte) 0xc8, 1}, Arrays.copyOfRange(raw.array(), 16, 20));
    long[] shape = {2};
    assertArrayEquals(
        strings, Tensor.create(String.class, shape, raw.flip()).copyTo(new byte[2][]));
    assertThrows(
        IllegalArgumentException.class,
        () -> Tensor.create(String.class, shape, raw.flip().limit(100)));
  }

  @Test
  void throwsWhatTensorFlowThrows() {
    Tensor<?> pair = Tensor.create(new int[2]);
    for (Executable misuse :
        List.<Executable>of(
            () -> Tensor.create("text"),
            () -> Tensor.create(new Integer[] {1}),
            () -> Tensor.create(new int[2][0]),
            () -> Tensor.create(new int[][] {{1}, {2, 3}}),
            () -> Tensor.create(new int[1], Long.class),
            () -> Tensor.create(new long[] {3}, IntBuffer.allocate(2)),
            () -> Tensor.create(1).copyTo(new int[1]),
            () -> pair.copyTo(new int[3]),
            () -> pair.copyTo(new long[2]),
            () -> pair.copyTo(new int[2][1]),
            () -> pair.writeTo(FloatBuffer.allocate(2)),
            () -> pair.expect(Float.class),
            Tensor.create(1)::bytesValue)) {
      assertThrows(IllegalArgumentException.class, misuse);
    }
    assertThrows(IllegalStateException.class, Tensor.create(new int[1])::intValue);
    assertThrows(IllegalStateException.class, Tensor.create(1)::longValue);
    pair.close();
    assertThrows(NullPointerException.class, () -> pair.copyTo(new int[2]));
    assertArrayEquals(new long[] {2}, pair.shape());
  }
}
