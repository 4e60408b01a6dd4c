package dev.tenon.serving;

import dev.tenon.Device;
import dev.tenon.Signature;
import dev.tenon.Tensor;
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
      Rows.obstacleIn(signature)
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
}
