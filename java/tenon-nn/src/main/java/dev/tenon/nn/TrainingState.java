package dev.tenon.nn;

import static dev.tenon.nn.Checks.require;

import dev.tenon.Device;
import dev.tenon.Tensor;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * All that a run needs in order to go on, and its keys in a checkpoint. Weights have their names.
 */
final class TrainingState implements AutoCloseable {
  private static final int FORMAT = 2;

  /** It has no fingerprints. */
  private static final int OLDEST_FORMAT = 1;

  private static final String VERSION = ".training/version";
  private static final String STEPS = ".training/steps";
  private static final String METRICS = ".training/metrics";
  private static final String HISTORY = ".training/history";
  private static final String DATA = ".training/data";
  private static final String VALIDATION_DATA = ".training/validation_data";
  private static final String SLOTS = ".training/optimizer/";
  private static final String BEST = ".training/best/";

  final History history = new History();

  private final Trainer trainer;

  /** The session's name for the variable of each key. */
  private final Map<String, String> variables = new LinkedHashMap<>();

  /** The fingerprints of the run's datasets, by their keys. */
  private final Map<String, String> fingerprints = new LinkedHashMap<>();

  private Tensors best = new Tensors();

  TrainingState(Trainer trainer) {
    this.trainer = trainer;
    trainer.model.weights().keySet().forEach(name -> variables.put(name, name));
    trainer.step.slots.forEach((key, name) -> variables.put(SLOTS + key, name));
  }

  /** Ties what is written and restored to a dataset, and to the trainer's validation data. */
  void tieTo(Dataset data) {
    fingerprints.put(DATA, data.fingerprint());
    if (trainer.validation != null) {
      fingerprints.put(VALIDATION_DATA, trainer.validation.fingerprint());
    }
  }

  void keepAsBest() {
    best.close();
    best = trainer.model.variables.read(trainer.step.written());
  }

  void restoreBest() {
    trainer.model.write(best.byName);
  }

  void write(Path prefix) {
    try (Tensors values = trainer.model.variables.read(variables.values());
        Tensors stored = new Tensors()) {
      variables.forEach((key, name) -> stored.put(key, values.byName.get(name)));
      best.byName.forEach((name, value) -> stored.put(BEST + name, value.copyTo(Device.cpu())));
      String[] metrics = history.metrics().toArray(new String[0]);
      stored.put(VERSION, Tensor.scalar(FORMAT));
      stored.put(STEPS, Tensor.scalar(trainer.steps));
      fingerprints.forEach((key, text) -> stored.put(key, Tensor.scalar(text)));
      stored.put(METRICS, Tensor.of(metrics));
      stored.put(
          HISTORY,
          Tensor.fromNested(Stream.of(metrics).map(history::values).toArray(double[][]::new)));
      stored.write(prefix);
    }
  }

  /**
   * Takes on what {@link #write} stored.
   *
   * @throws IllegalArgumentException if that was another model, optimizer or dataset; nothing
   *     changes then
   */
  void restore(Map<String, Tensor> stored) {
    require(
        stored.keySet().containsAll(List.of(VERSION, STEPS, METRICS, HISTORY)),
        "no trainer wrote it");
    int version = stored.get(VERSION).intValue();
    require(
        version >= OLDEST_FORMAT && version <= FORMAT,
        "its format has version %s, and this Tenon reads %s to %s",
        version,
        OLDEST_FORMAT,
        FORMAT);
    Map<String, Tensor> values = new LinkedHashMap<>();
    variables.forEach(
        (key, name) -> {
          require(stored.containsKey(key), "it lacks '%s'", key);
          values.put(name, stored.get(key));
        });
    stored.forEach(
        (key, value) -> {
          if (key.startsWith(BEST)) {
            best.put(key.substring(BEST.length()), value.copyTo(Device.cpu()));
          } else {
            require(
                variables.containsKey(key)
                    || Set.of(VERSION, STEPS, METRICS, HISTORY, DATA, VALIDATION_DATA)
                        .contains(key),
                "it has '%s', which this trainer lacks",
                key);
          }
        });
    requireSameData(stored, DATA, "trained");
    requireSameData(stored, VALIDATION_DATA, "validated");
    trainer.model.write(values);
    trainer.steps = stored.get(STEPS).longValue();

    String[] metrics = stored.get(METRICS).toStringArray();
    double[][] columns = stored.get(HISTORY).toNested(double[][].class);
    for (int epoch = 0; epoch < columns[0].length; epoch++) {
      Map<String, Double> row = new LinkedHashMap<>();
      for (int i = 0; i < metrics.length; i++) {
        row.put(metrics[i], columns[i][epoch]);
      }
      history.add(row);
    }
  }

  /** Validation may begin or end in the midst of a run, so either side may lack a fingerprint. */
  private void requireSameData(Map<String, Tensor> stored, String key, String use) {
    if (stored.containsKey(key) && fingerprints.containsKey(key)) {
      String then = stored.get(key).stringValue();
      String now = fingerprints.get(key);
      require(then.equals(now), "it was %s on other data (%s) than this (%s)", use, then, now);
    }
  }

  @Override
  public void close() {
    best.close();
  }
}
