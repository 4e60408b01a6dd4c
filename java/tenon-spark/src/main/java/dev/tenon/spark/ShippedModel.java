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
  private static final int MOST_KEPT = 8;

  /** By id and threads, the latest used last. One that is dropped is freed once no task has it. */
  private static final Map<List<Object>, SavedModel> LOADED =
      new LinkedHashMap<>(MOST_KEPT, 1, true);

  private final UUID id = UUID.randomUUID();
  private final Broadcast<Bytes> zip;
  private final String[] tags;

  ShippedModel(Broadcast<Bytes> zip, List<String> tags) {
    this.zip = zip;
    this.tags = tags.toArray(new String[0]);
  }

  /** This JVM's copy. Each run names its device, so one copy serves all GPUs. */
  SavedModel get(int threads) {
    synchronized (LOADED) {
      SavedModel model =
          LOADED.computeIfAbsent(
              List.of(id, threads),
              key -> {
                System.getLogger("dev.tenon")
                    .log(
                        System.Logger.Level.INFO,
                        "loading the model " + id + " for tasks of " + threads + " cores");
                return load(
                    zip.value(), List.of(tags), SessionOptions.defaults().withThreads(threads));
              });
      if (LOADED.size() > MOST_KEPT) {
        LOADED.remove(LOADED.keySet().iterator().next());
      }
      return model;
    }
  }

  static SavedModel load(Bytes zip, List<String> tags, SessionOptions options) {
    // A column's text must never name a checkpoint.
    SessionOptions textOnly = options.withSaverPrefixes(false);
    return SavedModel.load(
        zip.read(), textOnly, ImportOptions.defaults(), tags.toArray(new String[0]));
  }
}
