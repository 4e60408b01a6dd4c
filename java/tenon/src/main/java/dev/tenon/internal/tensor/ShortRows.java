package dev.tenon.internal.tensor;

import java.lang.reflect.Array;

/**
 * Copies many short arrays into a flat one, for the types that images have. It goes a column at a
 * time, since starting a loop for each row would take longer than the copying.
 */
final class ShortRows {
  /** A longer row is copied faster by {@link System#arraycopy}. */
  static final int MAX_LENGTH = 8;

  /** So many rows stay in the first-level cache from one column to the next. */
  static final int MAX_ROWS = 256;

  private ShortRows() {}

  /**
   * Copies rows from {@code first} up to {@code end}, to an offset in a flat array. Returns the
   * index at which it stopped, which is earlier for a row that is null, of another length or of
   * another type.
   */
  static int copy(Object[] rows, int first, int end, int width, Object flat, int offset) {
    if (!(rows instanceof float[][] || rows instanceof int[][] || rows instanceof byte[][])) {
      return first;
    }
    int stop = first;
    while (stop < end && rows[stop] != null && Array.getLength(rows[stop]) == width) {
      stop++;
    }

    // Java has no loop that is generic over primitive types.
    if (rows instanceof float[][]) {
      copy((float[][]) rows, first, stop, width, (float[]) flat, offset);
    } else if (rows instanceof int[][]) {
      copy((int[][]) rows, first, stop, width, (int[]) flat, offset);
    } else {
      copy((byte[][]) rows, first, stop, width, (byte[]) flat, offset);
    }
    return stop;
  }

  private static void copy(
      float[][] rows, int first, int stop, int width, float[] flat, int offset) {
    for (int column = 0; column < width; column++) {
      for (int row = first, at = offset + column; row < stop; row++, at += width) {
        flat[at] = rows[row][column];
      }
    }
  }

  private static void copy(int[][] rows, int first, int stop, int width, int[] flat, int offset) {
    for (int column = 0; column < width; column++) {
      for (int row = first, at = offset + column; row < stop; row++, at += width) {
        flat[at] = rows[row][column];
      }
    }
  }

  private static void copy(byte[][] rows, int first, int stop, int width, byte[] flat, int offset) {
    for (int column = 0; column < width; column++) {
      for (int row = first, at = offset + column; row < stop; row++, at += width) {
        flat[at] = rows[row][column];
      }
    }
  }
}
