package dev.tenon.serving;

import dev.tenon.ImportOptions;
import dev.tenon.SavedModel;
import dev.tenon.SessionOptions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * How a {@link ServedModel} loads, queues and batches. Options are immutable: start from {@link
 * #defaults}, and each {@code with} method returns a changed copy. A value that is out of range
 * throws {@link IllegalArgumentException}.
 */
public final class ServingOptions {
  // The fields change only in a new copy, before anybody else has seen it.
  @Nullable String name;
  Function<Path, SavedModel> loader = ServingOptions::load;
  List<String> signatures = List.of();
  Duration pollInterval = Duration.ofSeconds(1);
  Duration loadTimeout = Duration.ofMinutes(10);
  @Nullable Long pinnedVersion;
  int maxBatchRows = 1;
  Duration maxBatchDelay = Duration.ZERO;
  int concurrency = Runtime.getRuntime().availableProcessors();
  int queueCapacity = 1024;
  @Nullable Duration timeout;

  private ServingOptions() {}

  /** Returns the options that serve the newest version, with no batching and no timeout. */
  public static ServingOptions defaults() {
    return new ServingOptions();
  }

  /** Names the model in logs, metrics and threads' names. By default it has its folder's name. */
  public ServingOptions withName(String name) {
    Objects.requireNonNull(name, "name");
    return with(copy -> copy.name = name);
  }

  /**
   * Sets how a version's folder is loaded, as in {@code folder -> SavedModel.load(folder,
   * sessionOptions, "serve")}. The loader may also try the model out: if it throws, the version is
   * rejected. It must return a new model each time, which the served model then owns.
   */
  public ServingOptions withLoader(Function<Path, SavedModel> loader) {
    Objects.requireNonNull(loader, "loader");
    return with(copy -> copy.loader = loader);
  }

  /**
   * Serves only these signatures, so that versions may differ in any others. By default, all those
   * of the first version are served.
   */
  public ServingOptions withSignatures(String... signatures) {
    requireAtLeast(1, signatures.length, "the number of signatures");
    return with(copy -> copy.signatures = List.of(signatures));
  }

  /** Sets the time between two looks at the folder. By default it is a second. */
  public ServingOptions withPollInterval(Duration pollInterval) {
    requirePositive(pollInterval, "the poll interval");
    return with(copy -> copy.pollInterval = pollInterval);
  }

  /**
   * Rejects any version but the first that takes longer to load and warm up: by default 10 minutes.
   */
  public ServingOptions withLoadTimeout(Duration loadTimeout) {
    requirePositive(loadTimeout, "the timeout of a load");
    return with(copy -> copy.loadTimeout = loadTimeout);
  }

  /** Starts with this version {@linkplain ServedModel#pin pinned}. */
  public ServingOptions withPinnedVersion(long version) {
    return with(copy -> copy.pinnedVersion = version);
  }

  /**
   * Joins requests along the first axis of their inputs, and gives each its own rows of the
   * outputs. Ask for this only if a row's results do not depend on the other rows, or on earlier
   * calls.
   *
   * @param maxRows the most rows in a batch; a request with as many or more runs alone
   * @param maxDelay how long a request may wait for others while another run is under way; if none
   *     is, it starts at once
   */
  public ServingOptions withBatching(int maxRows, Duration maxDelay) {
    requireAtLeast(1, maxRows, "the rows of a batch");
    if (maxDelay.isNegative()) {
      throw new IllegalArgumentException("the delay of a batch is negative: " + maxDelay);
    }
    return with(
        copy -> {
          copy.maxBatchRows = maxRows;
          copy.maxBatchDelay = maxDelay;
        });
  }

  /** Sets the most runs at a time. By default it is the number of processors. */
  public ServingOptions withConcurrency(int runs) {
    requireAtLeast(1, runs, "the concurrency");
    return with(copy -> copy.concurrency = runs);
  }

  /** Sets how many requests may wait, by default 1,024. Further ones are refused at once. */
  public ServingOptions withQueueCapacity(int requests) {
    requireAtLeast(1, requests, "the queue's capacity");
    return with(copy -> copy.queueCapacity = requests);
  }

  /** Sets the timeout of the calls that give none. It includes the time in the queue. */
  public ServingOptions withTimeout(Duration timeout) {
    requirePositive(timeout, "the timeout");
    return with(copy -> copy.timeout = timeout);
  }

  /** Nobody can reset a served model, so it need not keep what it has loaded. */
  private static SavedModel load(Path folder) {
    ImportOptions once = ImportOptions.defaults().withResettable(false);
    return SavedModel.load(folder, SessionOptions.defaults(), once);
  }

  private ServingOptions with(Consumer<ServingOptions> change) {
    ServingOptions copy = new ServingOptions();
    copy.name = name;
    copy.loader = loader;
    copy.signatures = signatures;
    copy.pollInterval = pollInterval;
    copy.loadTimeout = loadTimeout;
    copy.pinnedVersion = pinnedVersion;
    copy.maxBatchRows = maxBatchRows;
    copy.maxBatchDelay = maxBatchDelay;
    copy.concurrency = concurrency;
    copy.queueCapacity = queueCapacity;
    copy.timeout = timeout;
    change.accept(copy);
    return copy;
  }

  private static void requireAtLeast(int least, int value, String what) {
    if (value < least) {
      throw new IllegalArgumentException(what + " must be at least " + least + ", not " + value);
    }
  }

  private static void requirePositive(Duration value, String what) {
    if (value.isNegative() || value.isZero()) {
      throw new IllegalArgumentException(what + " must be positive, not " + value);
    }
  }
}
