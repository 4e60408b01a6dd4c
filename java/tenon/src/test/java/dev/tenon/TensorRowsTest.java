package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TensorRowsTest {
  /** The widths put none, some and all of the tensors in native memory. */
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 200, 1000})
  void rowsAreJoinedAndCutInOrder(int width) {
    try (Tensor one = counting(0, 1, width);
        Tensor none = counting(1, 1, width);
        Tensor three = counting(1, 4, width);
        Tensor whole = Tensor.concat(List.of(one, none, three));
        Tensor middle = whole.rows(1, 3)) {
      assertEquals(Shape.of(4, width), whole.shape());
      assertArrayEquals(counting(0, 4, width).toLongArray(), whole.toLongArray());
      assertEquals(Shape.of(2, width), middle.shape());
      assertArrayEquals(counting(1, 3, width).toLongArray(), middle.toLongArray());
    }
  }

  @Test
  void soAreStrings() {
    Tensor first = Tensor.of(new String[] {"a", ""}, 1, 2);
    Tensor second = Tensor.of(new String[] {"c", "é"}, 1, 2);
    Tensor whole = Tensor.concat(List.of(first, second));
    assertArrayEquals(new String[] {"a", "", "c", "é"}, whole.toStringArray());
    assertArrayEquals(new String[] {"c", "é"}, whole.rows(1, 2).toStringArray());
  }

  @Test
  void whatDoesNotFitIsRefused() {
    Tensor pair = counting(0, 1, 2);
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> Tensor.concat(List.of()), "no tensors");
    assertRefused(bad, () -> Tensor.concat(List.of(pair, counting(0, 1, 3))), "int64[1, 3]");
    assertRefused(bad, () -> Tensor.concat(List.of(pair, Tensor.of(new int[2], 1, 2))), "int32");
    assertRefused(bad, () -> Tensor.scalar(1).rows(0, 1), "scalar");
    assertRefused(IndexOutOfBoundsException.class, () -> pair.rows(0, 2), "up to 2");
    assertRefused(IndexOutOfBoundsException.class, () -> pair.rows(1, 0), "from 1");
    pair.close();
    assertRefused(IllegalStateException.class, () -> pair.rows(0, 1), "closed");
  }

  /** Some rows of a matrix whose elements count up from 0. */
  private static Tensor counting(long from, long to, int width) {
    return Tensor.of(LongStream.range(from * width, to * width).toArray(), to - from, width);
  }
}
