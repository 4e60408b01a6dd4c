package dev.tenon;

import static dev.tenon.DataType.FLOAT16;
import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.DataType.UINT8;
import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.ByteBuffer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** A new {@code ByteBuffer} is big-endian, which no machine that Tenon runs on is. */
class ByteOrderTest {
  private final ByteBuffer one = ByteBuffer.allocate(Float.BYTES).putFloat(1).flip();

  @Test
  void anotherOrderIsRefusedInAndOut() {
    Tensor two = Tensor.scalar(2f);
    List<Executable> uses =
        List.of(
            () -> Tensor.of(FLOAT32, one, 1),
            () -> Tensor.of(FLOAT32, one, Shape.scalar()),
            () -> Tensor.ofParts(FLOAT32, List.of(one), Shape.of(1)),
            () -> two.copyTo(one),
            () -> two.copyTo(one, 0));
    for (Executable use : uses) {
      assertRefused(
          IllegalArgumentException.class, use, "order(ByteOrder.nativeOrder())", "asFloatBuffer()");
    }
    assertRefused(IllegalArgumentException.class, () -> Tensor.of(FLOAT16, one), "asShortBuffer()");
    assertEquals(1, one.getFloat());
  }

  @Test
  void typedViewsAndSingleBytesWorkInAnyOrder() {
    assertEquals(1, Tensor.of(FLOAT32, one.asFloatBuffer(), 1).floatValue());
    Tensor.scalar(2f).copyTo(one.asFloatBuffer());
    assertEquals(2, one.getFloat(0));
    assertEquals(0x40, Tensor.of(UINT8, one).toIntArray()[0]);
  }
}
