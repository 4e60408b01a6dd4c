package dev.tenon.nn;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.tenon.Device;
import dev.tenon.Result;
import dev.tenon.SavedModel;
import dev.tenon.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The files in {@code java/stored-files}, which every release must open. */
class StoredFilesTest {
  private static final Path STORED = Path.of("java", "stored-files", "41b9796");
  private static final float[][] POINTS = {{0, 1}, {1, 0}, {2, 3}, {3, 1}, {-1, 2}, {4, -2}};
  private static final int[] CLASSES = {1, 0, 1, 0, 1, 0};

  private final Properties expected = new Properties();

  StoredFilesTest() throws IOException {
    try (InputStream file = Files.newInputStream(STORED.resolve("expected.properties"))) {
      expected.load(file);
    }
  }

  private double[] numbers(String key) {
    String list = expected.getProperty(key).replaceAll("[\\[\\]]", "");
    return Stream.of(list.split(",")).mapToDouble(Double::parseDouble).toArray();
  }

  private static Model model() {
    Model model =
        Model.sequential(
            Input.of(2).named("point"),
            Layers.dense(3, Activation.TANH),
            Layers.batchNormalization(0.9, 1e-3),
            Layers.dense(2));
    model.moveTo(Device.cpu());
    return model;
  }

  private void assertStoredWeights(Model model) {
    Examples.weights(model).forEach((name, bits) -> assertEquals(expected.get(name), bits, name));
  }

  @ParameterizedTest
  @ValueSource(strings = {"weights/model", "export", "training/checkpoint-1"})
  void aModelLoadsEveryWeight(String path) {
    try (Model model = model()) {
      model.loadWeights(STORED.resolve(path));
      assertStoredWeights(model);
    }
  }

  @Test
  void theExportAnswersAsItDid() {
    try (SavedModel export = SavedModel.load(STORED.resolve("export"), "serve");
        Result result = export.call(Map.of("point", Tensor.fromNested(POINTS)))) {
      assertArrayEquals(numbers("outputs"), result.get("output").toDoubleArray(), 1e-5);
      for (String name : export.weights().keySet()) {
        assertEquals(expected.get(name), Arrays.toString(export.weight(name).toFloatArray()));
      }
    }
  }

  @Test
  void trainingGoesOnAsIfItHadNeverStopped(@TempDir Path run) throws IOException {
    Path copy = Files.createDirectory(run.resolve("checkpoint-1"));
    for (String file : List.of("model.index", "model.data-00000-of-00001")) {
      Files.copy(STORED.resolve("training/checkpoint-1").resolve(file), copy.resolve(file));
    }
    Dataset data = Dataset.of(POINTS, CLASSES);
    List<Integer> epochs = new ArrayList<>();
    try (Model model = model()) {
      Trainer trainer =
          new Trainer(model, Loss.crossEntropy(), Optimizer.adam(0.05))
              .batchSize(3)
              .showProgress(false)
              .validation(data)
              .earlyStopping(EarlyStopping.after(5).withBestWeights(true))
              .checkpoints(run)
              .addListener((epoch, metrics) -> epochs.add(epoch));
      trainer.fit(data, 1);
      assertStoredWeights(model);
      assertArrayEquals(numbers("losses"), trainer.fit(data, 3).values("loss"), 1e-4);
      assertEquals(List.of(2, 3), epochs);
      assertEquals(6, trainer.steps());
    }
  }
}
