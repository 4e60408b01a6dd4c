package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.Test;

class ShapeTest {
  @Test
  void saysWhatIsKnown() {
    Shape partial = Shape.of(-1, 3);
    assertEquals(2, partial.rank());
    assertEquals(3, partial.size(1));
    assertEquals(-1, partial.elementCount());
    assertEquals("[?, 3]", partial.toString());
    assertEquals(1, Shape.scalar().elementCount());
    assertEquals(1L << 40, Shape.of(1 << 20, 1 << 20).elementCount());
    assertEquals(-1, Shape.unknown().rank());
    assertEquals(Shape.scalar(), Shape.of());
    assertNotEquals(Shape.scalar(), Shape.unknown());
  }

  @Test
  void keepsItsOwnSizes() {
    long[] sizes = {2, 3};
    Shape shape = Shape.of(sizes);
    sizes[0] = 7;
    shape.toArray()[1] = 7;
    assertEquals(Shape.of(2, 3), shape);
  }

  @Test
  void refusesNonsense() {
    assertRefused(IllegalArgumentException.class, () -> Shape.of(2, -2), "[2, -2]");
    assertRefused(
        IllegalArgumentException.class, Shape.of(1L << 40, 1L << 40)::elementCount, "large");
    assertThrows(IndexOutOfBoundsException.class, () -> Shape.of(2).size(1));
    assertThrows(IllegalStateException.class, Shape.unknown()::toArray);
  }
}
