package dev.tenon.nn;

import dev.tenon.DataType;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;

/** Rows of numbers on the Java heap. They lie in pages, so they may total more than an array. */
final class StoredColumn implements Column {
  private static final int PAGE_BYTES = 1 << 18;

  private final DataType type;

  /** The first axis counts the rows. */
  private final Shape shape;

  private final int rowBytes;
  private final int rowsPerPage;
  private final byte[][] pages;

  /** Asks {@code filler} to fill each page, given the index of its first row. */
  private StoredColumn(DataType type, Shape shape, ObjIntConsumer<ByteBuffer> filler) {
    this.type = type;
    this.shape = shape;
    int rows = rowCount(shape);
    long bytes = shape.elementCount() / rows * type.byteSize();
    if (bytes > Integer.MAX_VALUE - Long.BYTES) {
      throw new IllegalArgumentException("an example of " + type + shape + " exceeds 2 GiB");
    }
    rowBytes = (int) bytes;
    rowsPerPage = Math.max(1, PAGE_BYTES / rowBytes);
    pages = new byte[(rows - 1) / rowsPerPage + 1][];
    for (int page = 0; page < pages.length; page++) {
      int first = page * rowsPerPage;
      pages[page] = new byte[Math.min(rowsPerPage, rows - first) * rowBytes];
      filler.accept(ByteBuffer.wrap(pages[page]).order(ByteOrder.nativeOrder()), first);
    }
  }

  static Column of(Tensor tensor) {
    long rowLength = tensor.elementCount() / rowCount(tensor.shape());
    if (tensor.dataType() == DataType.STRING) {
      return new Strings(tensor.shape(), tensor.toByteStrings());
    }
    return new StoredColumn(
        tensor.dataType(), tensor.shape(), (page, first) -> tensor.copyTo(page, first * rowLength));
  }

  static Column of(float[] values, Shape rowShape) {
    long rowLength = rowShape.elementCount();
    if (rowLength < 1 || values.length % rowLength != 0) {
      throw new IllegalArgumentException(
          values.length + " values do not make whole examples of the shape " + rowShape);
    }
    long[] sizes = new long[rowShape.rank() + 1];
    Arrays.setAll(sizes, axis -> axis == 0 ? values.length / rowLength : rowShape.size(axis - 1));
    return new StoredColumn(
        DataType.FLOAT32,
        Shape.of(sizes),
        (page, first) ->
            page.asFloatBuffer()
                .put(values, (int) (first * rowLength), page.capacity() / Float.BYTES));
  }

  static Column of(float[][] rows) {
    try (Tensor tensor = Tensor.fromNested(rows)) {
      return of(tensor);
    }
  }

  @Override
  public int size() {
    return (int) shape.size(0);
  }

  @Override
  public Tensor gather(int[] rows) {
    ByteBuffer part =
        ByteBuffer.allocate(Math.min(rowsPerPage, rows.length) * rowBytes)
            .order(ByteOrder.nativeOrder());
    Iterable<ByteBuffer> parts =
        () ->
            IntStream.rangeClosed(0, (rows.length - 1) / rowsPerPage)
                .mapToObj(index -> refill(part, rows, index * rowsPerPage))
                .iterator();
    return Tensor.ofParts(type, parts, Shape.of(withRows(shape, rows.length)));
  }

  @Override
  public byte[] identify(int row) {
    int start = row % rowsPerPage * rowBytes;
    return Arrays.copyOfRange(pages[row / rowsPerPage], start, start + rowBytes);
  }

  private ByteBuffer refill(ByteBuffer part, int[] rows, int first) {
    part.clear();
    for (int i = first; i < rows.length && part.hasRemaining(); i++) {
      part.put(pages[rows[i] / rowsPerPage], rows[i] % rowsPerPage * rowBytes, rowBytes);
    }
    return part.flip();
  }

  private static int rowCount(Shape shape) {
    if (shape.rank() < 1 || shape.elementCount() == 0 || shape.size(0) > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "a dataset needs data with one or more examples along its first axis, not " + shape);
    }
    return (int) shape.size(0);
  }

  private static long[] withRows(Shape shape, int rows) {
    long[] sizes = shape.toArray();
    sizes[0] = rows;
    return sizes;
  }

  /** Rows of strings, which have no fixed size. */
  private static final class Strings implements Column {
    private final Shape shape;
    private final byte[][] strings;

    Strings(Shape shape, byte[][] strings) {
      this.shape = shape;
      this.strings = strings;
    }

    @Override
    public int size() {
      return (int) shape.size(0);
    }

    @Override
    public Tensor gather(int[] rows) {
      int rowLength = strings.length / size();
      byte[][] chosen = new byte[rows.length * rowLength][];
      for (int i = 0; i < rows.length; i++) {
        System.arraycopy(strings, rows[i] * rowLength, chosen, i * rowLength, rowLength);
      }
      return Tensor.ofByteStrings(chosen, withRows(shape, rows.length));
    }

    @Override
    public byte[] identify(int row) {
      int rowLength = strings.length / size();
      return Fingerprint.digest(
          Arrays.asList(strings).subList(row * rowLength, (row + 1) * rowLength));
    }
  }
}
