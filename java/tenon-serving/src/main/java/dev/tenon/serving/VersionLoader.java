package dev.tenon.serving;

import dev.tenon.SavedModel;
import dev.tenon.Signature;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Makes a version ready to serve: loads it, checks it against the contract, and warms it up. */
final class VersionLoader {
  private final ServingOptions options;

  /** Null until a first version has passed. */
  private volatile @Nullable Contract contract;

  VersionLoader(ServingOptions options) {
    this.options = options;
  }

  Contract contract() {
    return Objects.requireNonNull(contract, "no version has been loaded");
  }

  /** Throws if the version is not fit to serve, and then keeps nothing of it. */
  Version load(VersionFiles files) {
    SavedModel model = options.loader.apply(files.folder);
    Objects.requireNonNull(model, "the loader has returned null");
    try {
      Contract expected = contract == null ? new Contract(model, options.signatures) : contract;
      expected.check(model);
      for (Signature signature : expected.signatures.values()) {
        prepare(model, signature);
      }
      files.warmUpRequests().ifPresent(model::replayWarmUp);

      // An asset has no checksum, so only this shows that a vocabulary was read half copied.
      if (files.hasChanged()) {
        throw new IllegalStateException("its files changed while it was being loaded");
      }
      contract = expected;
      return new Version(model, files);
    } catch (RuntimeException | Error e) {
      model.close();
      throw e;
    }
  }

  private static void prepare(SavedModel model, Signature signature) {
    Set<String> missing = model.missingOps(signature.name());
    if (!missing.isEmpty()) {
      throw new UnsupportedOperationException(
          "signature '"
              + signature.name()
              + "' needs the ops "
              + missing
              + ", which Tenon lacks; if nobody calls it, name the others in withSignatures");
    }
    // A plan is compiled for its inputs' ranks. If one is open, only a request can tell it.
    if (signature.inputs().values().stream().allMatch(input -> input.shape().rank() >= 0)) {
      model.warmUp(signature.name());
    }
  }
}
