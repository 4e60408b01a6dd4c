package dev.tenon;

import dev.tenon.internal.tensor.TensorMemory;
import java.util.List;

/** Joins and cuts tensors along their first axis, whose entries are their rows. */
final class TensorRows {
  private TensorRows() {}

  static Tensor concat(List<Tensor> parts) {
    if (parts.isEmpty()) {
      throw new IllegalArgumentException("there are no tensors to join");
    }
    Tensor first = parts.get(0);
    long rows = 0;
    for (Tensor part : parts) {
      if (part.dataType() != first.dataType() || !shapeOf(part, 1).equals(shapeOf(first, 1))) {
        throw new IllegalArgumentException(
            "the rows of " + part.describe() + " cannot follow those of " + first.describe());
      }
      rows += part.shape().size(0);
    }

    Tensor whole = TensorFactory.zeros(first.dataType(), shapeOf(first, rows));
    long done = 0;
    for (Tensor part : parts) {
      copy(part, 0, whole, done, part.elementCount());
      done += part.elementCount();
    }
    return whole;
  }

  static Tensor rows(Tensor whole, long from, long to) {
    long rowLength = shapeOf(whole, 1).elementCount();
    if (from < 0 || from > to || to > whole.shape().size(0)) {
      throw new IndexOutOfBoundsException(
          whole.describe() + " has no rows from " + from + " up to " + to);
    }
    Tensor part = TensorFactory.zeros(whole.dataType(), shapeOf(whole, to - from));
    copy(whole, from * rowLength, part, 0, part.elementCount());
    return part;
  }

  /** The shape of so many rows like a tensor's. */
  private static Shape shapeOf(Tensor tensor, long rows) {
    long[] sizes = tensor.shape().toArray();
    if (sizes.length == 0) {
      throw new IllegalArgumentException(tensor.describe() + " is a scalar, and has no rows");
    }
    sizes[0] = rows;
    return new Shape(sizes);
  }

  /** Copies elements to a tensor that is still new. A failure closes that tensor. */
  private static void copy(Tensor source, long from, Tensor target, long to, long count) {
    try {
      source.checkOpen();
      if (source.dataType() == DataType.STRING) {
        byte[][] strings = source.data.strings;
        System.arraycopy(strings, (int) from, target.data.strings, (int) to, (int) count);
      } else {
        long width = source.dataType().byteSize();
        TensorMemory.copy(source.data, from * width, target.data, to * width, count * width);
      }
    } catch (RuntimeException e) {
      target.close();
      throw e;
    }
  }
}
