package dev.tenon.nn;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** One call of {@link Trainer#fit}. */
final class Fit implements AutoCloseable {
  private final Trainer trainer;
  private final Dataset data;
  private final int epochs;
  private final TrainingState state;
  private final Optional<Progress> progress;
  private final Optional<EarlyStopping> stopping;
  private final Optional<Checkpoints> checkpoints;

  Fit(Trainer trainer, Dataset data, int epochs) {
    this.trainer = trainer;
    this.data = data;
    this.epochs = epochs;
    state = new TrainingState(trainer);
    stopping = Optional.ofNullable(trainer.earlyStopping);
    checkpoints = Optional.ofNullable(trainer.checkpointFolder).map(Checkpoints::new);
    progress = trainer.showsProgress ? Optional.of(Progress.onConsole()) : Optional.empty();
  }

  History run() {
    checkBeforeTraining();
    if (checkpoints.isPresent()) {
      state.tieTo(data);
      checkpoints.get().resume(state);
    }
    History history = state.history;
    while (history.epochs() < epochs
        && !trainer.stopped
        && !stopping.map(rule -> rule.stops(history)).orElse(false)) {
      train(history.epochs() + 1).ifPresent(this::endEpoch);
    }
    if (stopping.isPresent() && stopping.get().restoresBest) {
      state.restoreBest();
    }
    return history;
  }

  /** Finds now what would otherwise fail after a whole epoch. */
  private void checkBeforeTraining() {
    List<String> metrics = new ArrayList<>(check(data));
    if (trainer.validation != null) {
      check(trainer.validation).forEach(name -> metrics.add("val_" + name));
    }
    stopping.ifPresent(rule -> rule.checkMetric(metrics));
  }

  private List<String> check(Dataset examples) {
    try (Batches batches = examples.batches(1);
        Batch first = batches.next()) {
      trainer.evaluation.prepare(first.inputs, first.labels);
      return trainer.evaluation.metricNames();
    }
  }

  /** Returns the epoch's metrics, unless it was stopped. */
  private Optional<Map<String, Double>> train(int epoch) {
    // The steps so far tell epochs apart, even those of several calls.
    long order = Seeds.derive(Seeds.derive(trainer.seed, "shuffle"), trainer.steps);
    int count = (data.size() - 1) / trainer.batchSize + 1;
    progress.ifPresent(bar -> bar.startEpoch(epoch, epochs, count));
    Means means = new Means();
    try (Batches batches =
        (trainer.shuffles ? data.shuffled(order) : data).batches(trainer.batchSize)) {
      for (int done = 1; batches.hasNext(); done++) {
        if (trainer.stopped) {
          return Optional.empty();
        }
        Map<String, Double> metrics;
        try (Batch batch = batches.next()) {
          metrics = trainer.trainOnBatch(batch.inputs, batch.labels);
          means.add(metrics, batch.size);
        }
        if (progress.isPresent()) {
          progress.get().step(done, means.get());
        }
        trainer.listeners.forEach(listener -> listener.onStepEnd(trainer.steps, metrics));
      }
    }
    return Optional.of(means.get());
  }

  private void endEpoch(Map<String, Double> metrics) {
    if (trainer.validation != null) {
      trainer
          .evaluate(trainer.validation)
          .forEach((name, value) -> metrics.put("val_" + name, value));
    }
    History history = state.history;
    history.add(metrics);
    if (stopping
        .filter(rule -> rule.restoresBest && rule.epochsSinceBest(history) == 0)
        .isPresent()) {
      state.keepAsBest();
    }
    checkpoints.ifPresent(folder -> folder.save(state));
    progress.ifPresent(bar -> bar.endEpoch(metrics));
    Map<String, Double> view = Collections.unmodifiableMap(metrics);
    trainer.listeners.forEach(listener -> listener.onEpochEnd(history.epochs(), view));
  }

  @Override
  public void close() {
    progress.ifPresent(Progress::close);
    state.close();
  }
}
