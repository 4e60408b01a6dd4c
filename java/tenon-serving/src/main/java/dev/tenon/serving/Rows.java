package dev.tenon.serving;

import dev.tenon.Shape;
import dev.tenon.Signature;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import java.util.Collection;
import java.util.Map;
import java.util.Optional;

/** Tells which signatures and tensors have rows, the entries along their first axis, to batch. */
final class Rows {
  private Rows() {}

  /** Says why a signature's calls cannot be joined, if its shapes tell that. */
  static Optional<String> obstacleIn(Signature signature) {
    boolean isDense =
        signature.denseInputs().size() == signature.inputs().size()
            && signature.denseOutputs().size() == signature.outputs().size();
    if (!isDense) {
      return Optional.of("it has sparse or ragged entries");
    }
    for (Map.Entry<String, TensorSpec> input : signature.inputs().entrySet()) {
      Shape shape = input.getValue().shape();
      if (shape.rank() > 0 && !isFirstAxisOpen(shape)) {
        return Optional.of("its input '" + input.getKey() + "' has the shape " + shape);
      }
    }
    for (Map.Entry<String, TensorSpec> output : signature.outputs().entrySet()) {
      Shape shape = output.getValue().shape();
      if (!isFirstAxisOpen(shape)) {
        return Optional.of("its output '" + output.getKey() + "' has the shape " + shape);
      }
    }
    return Optional.empty();
  }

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

  private static boolean isFirstAxisOpen(Shape shape) {
    return shape.rank() != 0 && shape.size(0) < 0;
  }
}
