package dev.tenon.nn;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.Device;
import dev.tenon.Tensor;
import dev.tenon.nn.internal.checkpoints.NamedTensors;
import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CheckpointsTest {
  private static final int MOST_EPOCHS = 200;

  @TempDir Path folder;

  /** Returns the weights and the history. Early stopping ends the run. */
  private static List<Map<String, String>> train(
      Path checkpoints, int epochs, TrainingListener listener) {
    try (Model model = Examples.classifier()) {
      model.moveTo(Device.cpu());
      History history =
          Examples.trainer(model)
              .seed(3)
              .validation(Examples.blobs(30, 1))
              .earlyStopping(EarlyStopping.after(10).withBestWeights(true))
              .checkpoints(checkpoints)
              .addListener(listener)
              .fit(Examples.blobs(70, 0), epochs);
      return List.of(Examples.weights(model), Examples.columns(history));
    }
  }

  private static List<Map<String, String>> train(Path checkpoints, int epochs) {
    return train(checkpoints, epochs, (epoch, metrics) -> {});
  }

  /** Windows does not remove a file that a {@link FileInputStream} has open. */
  @Test
  void anOldCheckpointThatIsOpenDoesNotEndTheRun() throws IOException {
    train(folder, 1);
    Path first = folder.resolve("checkpoint-1");
    try (FileInputStream open = new FileInputStream(first.resolve("model.index").toFile())) {
      train(folder, 3);
      assertTrue(open.available() > 0 && Files.exists(folder.resolve("checkpoint-3")));
    }
    train(folder, 4);
    assertTrue(Files.notExists(first));
  }

  /** Trains in a process of its own, which says when each epoch is done. */
  static final class Child {
    public static void main(String[] args) {
      train(Path.of(args[0]), MOST_EPOCHS, (epoch, metrics) -> System.out.println("done " + epoch));
    }
  }

  @Test
  void aKilledRunResumesAndEndsAsAnUninterruptedOne() throws Exception {
    Path killed = folder.resolve("killed");
    for (int attempt = 0; attempt < 2; attempt++) {
      Process child =
          new ProcessBuilder(
                  Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                  "-cp",
                  System.getProperty("java.class.path"),
                  "-Djava.library.path=" + System.getProperty("java.library.path"),
                  Child.class.getName(),
                  killed.toString())
              .redirectErrorStream(true)
              .start();
      try (BufferedReader lines =
          new BufferedReader(new InputStreamReader(child.getInputStream(), UTF_8))) {
        long epochs = lines.lines().filter(line -> line.startsWith("done")).limit(2).count();
        child.destroyForcibly().waitFor();
        assertTrue(attempt > 0 || epochs == 2);
      }
    }
    assertEquals(train(folder.resolve("whole"), MOST_EPOCHS), train(killed, MOST_EPOCHS));
  }

  @Test
  void resumesWhileEarlyStoppingIsWaitingAndAfterItHasStopped() {
    List<Integer> epochs = new ArrayList<>();
    List<Map<String, String>> whole =
        train(folder.resolve("whole"), MOST_EPOCHS, (epoch, metrics) -> epochs.add(epoch));
    int last = epochs.size();
    assertTrue(last < MOST_EPOCHS);
    epochs.clear();
    train(folder, last - 2);
    assertEquals(whole, train(folder, MOST_EPOCHS, (epoch, metrics) -> epochs.add(epoch)));
    assertEquals(whole, train(folder, MOST_EPOCHS, (epoch, metrics) -> epochs.add(epoch)));
    assertEquals(List.of(last - 1, last), epochs);
  }

  @ParameterizedTest
  @ValueSource(strings = {"model.index", "model.data-00000-of-00001"})
  void passesOverADamagedCheckpointAndKeepsTwo(String damaged) throws IOException {
    Path run = folder.resolve("run");
    train(run, 3);
    Path file = run.resolve("checkpoint-3").resolve(damaged);
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length / 2] ^= 1;
    Files.write(file, bytes);
    Files.write(Files.createDirectory(run.resolve("checkpoint.draft")).resolve("torn"), bytes);

    List<Integer> epochs = new ArrayList<>();
    assertEquals(
        train(folder.resolve("whole"), 4), train(run, 4, (epoch, metrics) -> epochs.add(epoch)));
    assertEquals(List.of(3, 4), epochs);
    assertEquals(Set.of("checkpoint-3", "checkpoint-4"), Set.of(run.toFile().list()));
  }

  @Test
  void refusesTheCheckpointOfAnotherRun() {
    train(folder, 1);
    Dataset data = Examples.blobs(10, 0);
    try (Model other = Model.sequential(Input.of(4), Layers.dense(3));
        Model same = Examples.classifier()) {
      Examples.assertRefused(
          "cannot resume", () -> Examples.trainer(other).checkpoints(folder).fit(data, 2));
      Trainer sgd = new Trainer(same, Loss.crossEntropy(), Optimizer.sgd(0.1, 0.9));
      Examples.assertRefused("velocity", () -> sgd.checkpoints(folder).fit(data, 2));

      Path prefix = folder.resolve("checkpoint-1/model");
      try (NamedTensors stored = NamedTensors.read(prefix, key -> true)) {
        stored.put(".training/version", Tensor.scalar(3));
        stored.write(prefix);
      }
      Examples.assertRefused(
          "version 3", () -> Examples.trainer(same).checkpoints(folder).fit(data, 2));
    }
  }

  @Test
  void aModelLoadsTheWeightsOfACheckpoint() {
    Map<String, String> trained = train(folder, 1).get(0);
    try (Model model = Examples.classifier();
        Model wider = Model.sequential(Input.of(4), Layers.dense(17))) {
      model.loadWeights(folder.resolve("checkpoint-1"));
      assertEquals(trained, Examples.weights(model));
      model.saveWeights(folder.resolve("new/weights"));
      Examples.assertRefused(
          "not float32[16]", () -> wider.loadWeights(folder.resolve("new/weights")));
    }
  }
}
