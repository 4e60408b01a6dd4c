package dev.tenon.serving;

import dev.tenon.Tensor;
import java.util.Collection;

/** Counts the rows of tensors, which are the entries along their first axis. */
final class Rows {
  private Rows() {}

  /** The number of rows that all the tensors but scalars have, or 0 if there is no such number. */
  static long commonCount(Collection<Tensor> tensors) {
    long common = -1;
    for (Tensor tensor : tensors) {
      if (isScalar(tensor)) {
        continue;
      }
      long rows = tensor.shape().size(0);
      if (common >= 0 && rows != common) {
        return 0;
      }
      common = rows;
    }
    return Math.max(common, 0);
  }

  static boolean isScalar(Tensor tensor) {
    return tensor.shape().rank() == 0;
  }

  static boolean hasRows(Tensor tensor, long rows) {
    return !isScalar(tensor) && tensor.shape().size(0) == rows;
  }
}
