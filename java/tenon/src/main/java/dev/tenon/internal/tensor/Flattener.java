package dev.tenon.internal.tensor;

import java.lang.reflect.Array;
import java.util.Arrays;

/**
 * Goes through an array of arrays in row-major order, and hands on its leaves a run at a time. It
 * refuses rows that are null or of the wrong size.
 */
final class Flattener {
  private final long[] sizes;
  private final NestedArrays.RunConsumer consumer;

  /** The present row's index along each outer axis, for errors. */
  private final int[] path;

  /** A flat array with room for whole rows, of which so many leaves are filled. */
  private final Object run;

  private int filled;

  /** That of the run's first leaf among all. */
  private long position;

  /** The consumer gets the run whenever it is full and at the end. */
  Flattener(long[] sizes, Object run, NestedArrays.RunConsumer consumer) {
    this.sizes = sizes;
    this.path = new int[sizes.length];
    this.run = run;
    this.consumer = consumer;
  }

  /** Takes a range of the first axis. An array of only one axis must be taken whole. */
  void flatten(Object nested, int first, int end) {
    if (sizes.length == 1) {
      visit(nested, 0);
    } else {
      position = first;
      for (int axis = 1; axis < sizes.length; axis++) {
        position *= sizes[axis];
      }
      visitRows((Object[]) nested, first, end, 0);
    }
    handOn();
  }

  private void visit(Object row, int axis) {
    int length = checkedLength(row, axis);
    if (axis < sizes.length - 1) {
      visitRows((Object[]) row, 0, length, axis);
      return;
    }
    if (length > Array.getLength(run) - filled) {
      handOn();
    }
    System.arraycopy(row, 0, run, filled, length);
    filled += length;
  }

  private void visitRows(Object[] rows, int first, int end, int axis) {
    int index = first;
    while (index < end) {
      if (axis == sizes.length - 2) {
        index = copyShortRows(rows, index, end);
      }
      if (index < end) {
        path[axis] = index;
        visit(rows[index++], axis + 1);
      }
    }
  }

  /**
   * Copies innermost rows from an index on, while they are right and fit the run, and returns the
   * index of the first that is left. For the few channels of a pixel, a loop that knows their type
   * is several times faster than a call for each row.
   */
  private int copyShortRows(Object[] rows, int first, int end) {
    int width = (int) sizes[sizes.length - 1];
    if (width == 0 || width > ShortRows.MAX_LENGTH) {
      return first;
    }
    int count =
        Math.min(
            Math.min(end - first, ShortRows.MAX_ROWS), (Array.getLength(run) - filled) / width);
    int next = ShortRows.copy(rows, first, first + count, width, run, filled);
    filled += (next - first) * width;
    return next;
  }

  private void handOn() {
    consumer.accept(run, position, filled);
    position += filled;
    filled = 0;
  }

  private int checkedLength(Object row, int axis) {
    if (row == null) {
      throw new IllegalArgumentException("row " + rowName(axis) + " is null");
    }
    int length = Array.getLength(row);
    if (length != sizes[axis]) {
      throw new IllegalArgumentException(
          String.format(
              "the array is ragged: row %s has length %s, not %s",
              rowName(axis), length, sizes[axis]));
    }
    return length;
  }

  private String rowName(int axis) {
    return Arrays.toString(Arrays.copyOf(path, axis));
  }
}
