package dev.tenon.cli.formats;

import dev.tenon.Shape;
import dev.tenon.TensorSpec;
import java.util.Arrays;

/**
 * How rows of cells fill an input. As a rule each row is one example, along the first axis, and its
 * cells fill the other axes in row-major order. A scalar, or a vector whose fixed size the columns
 * fill, has no axis for examples: it is a setting that all rows share.
 */
final class CsvLayout {
  private final Shape shape;
  private final int columns;

  CsvLayout(TensorSpec input, int columns) {
    this.shape = input.shape();
    this.columns = columns;
  }

  boolean isSharedByRows() {
    return shape.rank() == 0 || (shape.rank() == 1 && columns > 1 && shape.size(0) == columns);
  }

  /** Whether so many columns make one example. */
  boolean fits() {
    return exampleSizes() != null;
  }

  /** The rows that the input takes, or -1 for any number. */
  long requiredRows() {
    return shape.rank() < 0 || isSharedByRows() ? -1 : shape.size(0);
  }

  Shape shapeFor(long rows) {
    long[] example = exampleSizes();
    if (isSharedByRows()) {
      return Shape.of(example);
    }
    long[] sizes = new long[example.length + 1];
    sizes[0] = rows;
    System.arraycopy(example, 0, sizes, 1, example.length);
    return Shape.of(sizes);
  }

  /** The sizes that one row fills, or null if it cannot. One of them may follow from the others. */
  private long[] exampleSizes() {
    if (shape.rank() < 0) {
      return columns == 1 ? new long[0] : new long[] {columns};
    }
    long[] sizes = Arrays.copyOfRange(shape.toArray(), isSharedByRows() ? 0 : 1, shape.rank());
    long known = Shape.of(Arrays.stream(sizes).filter(size -> size >= 0).toArray()).elementCount();
    long unknownAxes = Arrays.stream(sizes).filter(size -> size < 0).count();
    if (unknownAxes == 0) {
      return known == columns ? sizes : null;
    } else if (unknownAxes > 1 || known <= 0 || columns % known != 0) {
      return null;
    }
    return Arrays.stream(sizes).map(size -> size < 0 ? columns / known : size).toArray();
  }
}
