package dev.tenon.internal.tensor;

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
    if (rows instanceof float[][]) {
      return copy((float[][]) rows, first, end, width, (float[]) flat, offset);
    } else if (rows instanceof int[][]) {
      return copy((int[][]) rows, first, end, width, (int[]) flat, offset);
    } else if (rows instanceof byte[][]) {
      return copy((byte[][]) rows, first, end, width, (byte[]) flat, offset);
    }
    return first;
  }

  private static int copy(float[][] rows, int first, int end, int width, float[] flat, int offset) {
    int stop = first;
    while (stop < end && rows[stop] != null && rows[stop].length == width) {
      stop++;
    }
    for (int column = 0; column < width; column++) {
      for (int row = first, at = offset + column; row < stop; row++, at += width) {
        flat[at] = rows[row][column];
      }
    }
    return stop;
  }

  private static int copy(int[][] rows, int first, int end, int width, int[] flat, int offset) {
    int stop = first;
    while (stop < end && rows[stop] != null && rows[stop].length == width) {
      stop++;
    }
    for (int column = 0; column < width; column++) {
      for (int row = first, at = offset + column; row < stop; row++, at += width) {
        flat[at] = rows[row][column];
      }
    }
    return stop;
  }

  private static int copy(byte[][] rows, int first, int end, int width, byte[] flat, int offset) {
    int stop = first;
    while (stop < end && rows[stop] != null && rows[stop].length == width) {
      stop++;
    }
    for (int column = 0; column < width; column++) {
      for (int row = first, at = offset + column; row < stop; row++, at += width) {
        flat[at] = rows[row][column];
      }
    }
    return stop;
  }
}
