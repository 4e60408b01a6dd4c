package dev.tenon;

import java.util.Arrays;
import java.util.Objects;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * The sizes of a tensor's axes. In a graph, a size or even the rank may be unknown, which is
 * reported as -1. Shapes are immutable, and equal when they say the same.
 */
public final class Shape {
  private static final Shape UNKNOWN = new Shape(null);
  private static final Shape SCALAR = new Shape(new long[0]);

  /**
   * The sizes, or null if the rank is unknown. The array is not copied when it is sent to the
   * native library, so nothing may change it.
   */
  final long @Nullable [] sizes;

  /** Takes the array as its own; null is an unknown rank. */
  Shape(long @Nullable [] sizes) {
    this.sizes = sizes;
  }

  /** As the constructor, but every unknown shape is the same object. */
  static Shape wrap(long @Nullable [] sizes) {
    return sizes == null ? UNKNOWN : new Shape(sizes);
  }

  /** Returns the shape with these sizes, of which -1 is unknown. */
  public static Shape of(long... sizes) {
    long[] copy = sizes.clone();
    for (long size : copy) {
      if (size < -1) {
        throw new IllegalArgumentException("shape " + Arrays.toString(copy) + " is negative");
      }
    }
    return new Shape(copy);
  }

  /** Returns the shape of rank 0, which has one element. */
  public static Shape scalar() {
    return SCALAR;
  }

  /** Returns the shape of unknown rank. */
  public static Shape unknown() {
    return UNKNOWN;
  }

  /** Returns the number of axes, or -1. */
  public int rank() {
    return sizes == null ? -1 : sizes.length;
  }

  /**
   * Returns the size of an axis, or -1.
   *
   * @throws IndexOutOfBoundsException if the rank is known and has no such axis
   */
  public long size(int axis) {
    return sizes == null ? -1 : sizes[Objects.checkIndex(axis, sizes.length)];
  }

  /**
   * Returns the product of the sizes, or -1 if one is unknown.
   *
   * @throws IllegalArgumentException if the product overflows
   */
  public long elementCount() {
    if (sizes == null) {
      return -1;
    }
    long count = 1;
    for (long size : sizes) {
      if (size < 0) {
        return -1;
      }
      try {
        count = Math.multiplyExact(count, size);
      } catch (ArithmeticException e) {
        throw new IllegalArgumentException("shape " + this + " is too large", e);
      }
    }
    return count;
  }

  /**
   * Returns a copy of the sizes.
   *
   * @throws IllegalStateException if the rank is unknown
   */
  public long[] toArray() {
    if (sizes == null) {
      throw new IllegalStateException("the shape's rank is unknown");
    }
    return sizes.clone();
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Shape && Arrays.equals(sizes, ((Shape) other).sizes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(sizes);
  }

  /** Returns text such as {@code [?, 3]}, or {@code <unknown>}. */
  @Override
  public String toString() {
    if (sizes == null) {
      return "<unknown>";
    }
    StringJoiner text = new StringJoiner(", ", "[", "]");
    for (long size : sizes) {
      text.add(size < 0 ? "?" : Long.toString(size));
    }
    return text.toString();
  }
}
