package dev.tenon.spark;

import dev.tenon.ImportOptions;
import dev.tenon.SavedModel;
import dev.tenon.SessionOptions;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.spark.broadcast.Broadcast;

/** A model on its way to the executors, each of which loads it once for all its tasks. */
final class ShippedModel implements Serializable {
  private static final long serialVersionUID = 1;

  /** The most loaded models that one JVM caches. */
  private static final int MOST_KEPT = 8;

  /**
   * This JVM's models, with the least recently used first. One that is dropped is not closed, since
   * a task may still use it: it is freed once none has it.
   *
   * <p>A key is a model's id and a number of threads, since that is a setting of its session.
   */
  private static final Map<Map.Entry<UUID, Integer>, SavedModel> LOADED =
      new LinkedHashMap<>(MOST_KEPT, /* loadFactor= */ 1, /* accessOrder= */ true);

  private final UUID id = UUID.randomUUID();
  private final Broadcast<ChunkedBytes> zip;
  private final String[] tags;

  ShippedModel(Broadcast<ChunkedBytes> zip, List<String> tags) {
    this.zip = zip;
    this.tags = tags.toArray(new String[0]);
  }

  /**
   * Returns this JVM's copy of the model, and loads it at the first call. Each run names its
   * device, so one copy serves all GPUs.
   */
  SavedModel get(int threads) {
    synchronized (LOADED) {
      SavedModel model =
          LOADED.computeIfAbsent(Map.entry(id, threads), key -> loadForTasks(threads));
      if (LOADED.size() > MOST_KEPT) {
        LOADED.remove(LOADED.keySet().iterator().next());
      }
      return model;
    }
  }

  private SavedModel loadForTasks(int threads) {
    String message = "loading the model " + id + " for tasks of " + threads + " cores";
    System.getLogger("dev.tenon").log(System.Logger.Level.INFO, message);
    return load(zip.value(), List.of(tags), SessionOptions.defaults().withThreads(threads));
  }

  /** Loads a zipped model, on the driver or on an executor. */
  static SavedModel load(ChunkedBytes zip, List<String> tags, SessionOptions options) {
    // By default a string that is fed may name a checkpoint for the graph's saver to read or write.
    // A column's text is data, and must never name a file.
    SessionOptions textOnly = options.withSaverPrefixes(false);
    ImportOptions neverReset = ImportOptions.defaults().withResettable(false);
    return SavedModel.load(zip.read(), textOnly, neverReset, tags.toArray(new String[0]));
  }
}
