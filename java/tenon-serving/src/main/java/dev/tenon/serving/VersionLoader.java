package dev.tenon.serving;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.tenon.DeadlineExceededException;
import dev.tenon.SavedModel;
import dev.tenon.Signature;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** Makes a version ready to serve: loads it, checks it against the contract, and warms it up. */
final class VersionLoader {
  private final ServingOptions options;
  private final ThreadFactory threads;

  /** Null until a first version has passed. */
  private volatile @Nullable Contract contract;

  VersionLoader(String modelName, ServingOptions options) {
    this.options = options;
    threads = Threads.named(modelName, "loader");
  }

  Contract contract() {
    return Objects.requireNonNull(contract, "no version has been loaded");
  }

  /** Throws if the version is not fit to serve, and then keeps nothing of it. */
  Version load(VersionFiles files) {
    // The first load may be inside a static initializer, whose class no other thread could use.
    return contract == null ? loadHere(files) : loadOnOwnThread(files);
  }

  /**
   * A load that hangs, as on a stalled mount, then holds up neither a rollback nor later versions.
   */
  private Version loadOnOwnThread(VersionFiles files) {
    CompletableFuture<Version> loaded = new CompletableFuture<>();
    Thread loading = threads.newThread(() -> loadInto(loaded, files));
    loading.start();
    try {
      return loaded.get(NANOSECONDS.convert(options.loadTimeout), NANOSECONDS);
    } catch (ExecutionException e) {
      throw Threads.causeOf(e);
    } catch (InterruptedException e) {
      giveUp(loaded, loading);
      throw Threads.interrupted();
    } catch (TimeoutException e) {
      giveUp(loaded, loading);
      throw new DeadlineExceededException(
          "it did not load within " + options.loadTimeout.toMillis() + " ms; see withLoadTimeout");
    }
  }

  private void loadInto(CompletableFuture<Version> loaded, VersionFiles files) {
    try {
      loaded.complete(loadHere(files));
    } catch (Throwable e) {
      loaded.completeExceptionally(e);
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Nobody is left to hear of a failure.
  private static void giveUp(CompletableFuture<Version> loaded, Thread loading) {
    loading.interrupt();
    loaded.thenAccept(Version::release);
  }

  private Version loadHere(VersionFiles files) {
    SavedModel model = options.loader.apply(files.folder);
    Objects.requireNonNull(model, "the loader has returned null");
    try {
      Contract expected = contract == null ? new Contract(model, options.signatures) : contract;
      expected.check(model);
      for (Signature signature : expected.signatures.values()) {
        prepare(model, signature);
      }
      String[] served = expected.signatures.keySet().toArray(new String[0]);
      files.warmUpRequests().ifPresent(requests -> model.replayWarmUp(requests, served));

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
