package dev.tenon.serving;

import dev.tenon.Device;
import dev.tenon.Shape;
import dev.tenon.Signature;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Decides which requests may join others. */
final class BatchPolicy {
  private final int maxRows;
  private final ServingVersion serving;
  private final Set<String> batchedSignatures = new HashSet<>();

  /** Warns of each signature that cannot be batched although that is asked for. */
  BatchPolicy(int maxRows, Contract contract, ServingVersion serving, Listeners listeners) {
    this.maxRows = maxRows;
    this.serving = serving;
    if (maxRows == 1) {
      return;
    }
    for (Signature signature : contract.signatures.values()) {
      obstacleIn(signature)
          .ifPresentOrElse(
              reason -> listeners.warnUnbatched(signature.name(), reason),
              () -> batchedSignatures.add(signature.name()));
    }
  }

  /** What others must have in order to join a request, or null if it runs alone. */
  @Nullable BatchKey keyOf(String signature, Optional<Device> device, Map<String, Tensor> inputs) {
    if (!batchedSignatures.contains(signature)) {
      return null;
    }
    long rows = Rows.commonCount(inputs.values());
    if (rows == 0 || rows >= maxRows) {
      return null;
    }
    BatchKey key = new BatchKey(signature, device, inputs);
    return serving.peek().unsplittable.contains(key) ? null : key;
  }

  /** Says why a signature's calls cannot be joined, if its shapes tell that. */
  private static Optional<String> obstacleIn(Signature signature) {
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

  private static boolean isFirstAxisOpen(Shape shape) {
    return shape.rank() != 0 && shape.size(0) < 0;
  }
}
