package dev.tenon.nn;

import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.Result;
import dev.tenon.SavedModel;
import dev.tenon.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The native library's tests go through every state that a kill can leave on the disk. */
class ReplacingWeightsTest {
  private static final int LAYERS = 8;
  private static final int LOADS = 100;
  private static final Tensor ONE = Tensor.of(new float[] {1}, 1, 1);
  private static final Set<String> EXPORT =
      Set.of("saved_model.pb", "variables.index", "variables.data-00000-of-00001");

  @TempDir Path folder;

  @Test
  void aKilledExportIsLoadedFromItsStagedCopyAndThenClearedAway() throws IOException {
    try (Model old = adding(1);
        Model staged = adding(2)) {
      old.export(folder);
      staged.export(folder.resolve("saved_model.pb.tenon-staged"));
      Files.delete(folder.resolve("saved_model.pb"));
      assertEquals(1 + 2 * LAYERS, served());
      old.loadWeights(folder);
      assertEquals(1 + 2 * LAYERS, old.predict(ONE).floatValue());
    }
    try (Model next = adding(3)) {
      next.export(folder);
    }
    assertEquals(1 + 3 * LAYERS, served());
    assertEquals(EXPORT, files());
  }

  @Test
  void anExportLeavesNothingOfTheModelBefore() throws IOException {
    try (Model model = adding(1);
        Model weightless = Model.sequential(Input.of(1), Layers.rescaling(2, 0))) {
      model.export(folder);
      Files.createFile(folder.resolve("fingerprint.pb"));
      Files.createFile(folder.resolve("variables/variables.data-00001-of-00002"));
      model.export(folder);
      assertEquals(EXPORT, files());
      Files.createFile(folder.resolve("notes.txt"));
      weightless.export(folder);
      assertEquals(Set.of("saved_model.pb", "notes.txt"), files());
    }
  }

  @Test
  void trainingGoesOnAfterAKillInTheMidstOfACheckpoint() throws IOException {
    Path draft =
        Files.createDirectories(folder.resolve("checkpoint.draft/.model.index.tenon-draft"));
    Files.createFile(draft.resolve("model.data-00000-of-00001"));
    try (Model model = Model.sequential(Input.of(1), Layers.dense(2))) {
      Trainer trainer = new Trainer(model, Loss.crossEntropy(), Optimizer.adam(1e-3));
      trainer.checkpoints(folder).fit(Dataset.of(new float[4][1], new int[4]), 1);
    }
    assertEquals(Set.of("model.index", "model.data-00000-of-00001"), files());
  }

  @Test
  void aBatchMeetsTheOldWeightsOrTheNew() {
    predictWhileLoading(model -> model.predict(ONE));
  }

  @Test
  void aWholeDatasetMeetsTheOldWeightsOrTheNew() {
    float[][] ones = new float[50][];
    Arrays.fill(ones, new float[] {1});
    Dataset data = Dataset.of(ones, new int[ones.length]);
    predictWhileLoading(model -> model.predict(data, 1));
  }

  private void predictWhileLoading(Function<Model, Tensor> predict) {
    Path[] weights = {folder.resolve("up"), folder.resolve("down")};
    try (Model model = adding(1);
        Model down = adding(-1)) {
      model.saveWeights(weights[0]);
      down.saveWeights(weights[1]);
      CompletableFuture<Void> loading =
          CompletableFuture.runAsync(
              () -> {
                for (int i = 0; i < LOADS; i++) {
                  model.loadWeights(weights[i % 2]);
                }
              });
      while (!loading.isDone()) {
        float[] got = predict.apply(model).toFloatArray();
        assertTrue(got[0] == 1 + LAYERS || got[0] == 1 - LAYERS, "a mixture gave " + got[0]);
        float[] same = new float[got.length];
        Arrays.fill(same, got[0]);
        assertArrayEquals(same, got);
      }
      loading.join();
    }
  }

  /** Each of its layers adds this. */
  private static Model adding(float bias) {
    Layer[] layers = Stream.generate(() -> Layers.dense(1)).limit(LAYERS).toArray(Layer[]::new);
    Model model = Model.sequential(Input.of(1), layers);
    for (String name : model.weights().keySet()) {
      model.setWeight(name, name.endsWith("bias") ? Tensor.of(new float[] {bias}) : ONE);
    }
    return model;
  }

  private float served() {
    try (SavedModel model = SavedModel.load(folder);
        Result result = model.call(Map.of("input", ONE))) {
      return result.get(0).floatValue();
    }
  }

  private Set<String> files() throws IOException {
    try (Stream<Path> all = Files.walk(folder)) {
      return all.filter(Files::isRegularFile)
          .map(file -> file.getFileName().toString())
          .collect(toSet());
    }
  }
}
