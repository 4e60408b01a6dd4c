package dev.tenon;

import static dev.tenon.Fixtures.FILES;
import static dev.tenon.Fixtures.assertRefused;
import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The models are written by {@code scripts/fixtures/files.py}. */
class WeightsTest {
  private static final Path TRAINING = FILES.resolve("training");

  @Test
  void readsAModelsWeightsAsTheyAreNow() {
    try (SavedModel model = SavedModel.load(FILES.resolve("vocabulary"))) {
      assertEquals("int32[]", model.weights().get("calls").toString());
      model.warmUp();
      assertEquals(10, model.weight("calls").intValue());
      model.call(Map.of("words", Tensor.of(new String[] {"oak"}))).close();
      assertEquals(11, model.weight("calls").intValue());
      assertRefused(IllegalArgumentException.class, () -> model.weight("cals"), "'cals'", "calls");
    }
  }

  @Test
  void findsMissingOpsWhileWarmingUp(@TempDir Path folder) throws IOException {
    Fixtures.copy(FILES.resolve("text"), folder);
    String text = Files.readString(folder.resolve("saved_model.pbtxt"));
    Files.writeString(
        folder.resolve("saved_model.pbtxt"),
        text.replace("op: \"Mul\"", "op: \"Zeta2\"").replace("saved_model_main_op", "unused"));
    try (SavedModel model = SavedModel.load(folder)) {
      assertRefused(UnsupportedOperationException.class, model::warmUp, "Zeta2");
      assertRefused(IllegalArgumentException.class, () -> model.warmUp("lose"), "'lose'", "find");
    }
  }

  @Test
  void readsABareCheckpoint() {
    Checkpoint checkpoint = Checkpoint.open(Fixtures.AFFINE);
    String bias = "bias/.ATTRIBUTES/VARIABLE_VALUE";
    assertEquals(
        "{" + bias + "=float32[2], weights/.ATTRIBUTES/VARIABLE_VALUE=float32[3, 2]}",
        checkpoint.weights().toString());
    assertArrayEquals(new float[] {0.5f, -0.5f}, checkpoint.weight(bias).toFloatArray());
    assertRefused(TenonException.class, () -> checkpoint.weight("bias"), "did you mean '" + bias);
    checkpoint.close();
    assertRefused(IllegalStateException.class, () -> checkpoint.weight(bias), "closed");
  }

  @Test
  void aSaveKeepsWhatOthersHavePutInItsScratchFolder(@TempDir Path folder) throws IOException {
    Path scratch = Files.createDirectory(folder.resolve("sales_temp"));
    Path fromSpark = Files.createFile(scratch.resolve("part-00000-abc.snappy.parquet"));
    Path fromBeam = Files.createFile(scratch.resolve("part-00000-of-00002.csv"));
    Path dated = Files.createDirectory(folder.resolve("sales_temp_2024"));
    try (SavedModel model = SavedModel.load(TRAINING.resolve("model.ckpt-1.meta"))) {
      model.saveCheckpoint(folder.resolve("sales"));
    }
    assertEquals(
        List.of(true, true, true),
        List.of(Files.exists(fromSpark), Files.exists(fromBeam), Files.exists(dated)));
  }

  @Test
  void savesWhatTensorFlowSavedAfterTheSameStep(@TempDir Path folder) throws IOException {
    try (SavedModel model = SavedModel.load(TRAINING.resolve("model.ckpt-1.meta"))) {
      model.session().runner().target("change").run();
      // A saver of another graph was killed here.
      Path scratch = Files.createDirectory(folder.resolve("new_temp_" + "5f0c".repeat(8)));
      Files.createFile(scratch.resolve("part-00007-of-00009.index"));
      model.saveCheckpoint(folder.resolve("new"));
    }
    try (Stream<Path> files = Files.list(folder)) {
      assertEquals(
          Set.of(
              "new.index",
              "new.data-00000-of-00003",
              "new.data-00001-of-00003",
              "new.data-00002-of-00003"),
          files.map(file -> file.getFileName().toString()).collect(toSet()));
    }
    try (Checkpoint own = Checkpoint.open(folder);
        Checkpoint before = Checkpoint.open(TRAINING.resolve("model.ckpt-1"));
        Checkpoint after = Checkpoint.open(TRAINING)) {
      assertEquals(after.weights().toString(), own.weights().toString());
      for (String name : List.of("float32_0", "string_1", "int64_2", "bool_3")) {
        assertEquals(text(after.weight(name)), text(own.weight(name)));
        assertNotEquals(text(before.weight(name)), text(own.weight(name)));
      }
    }
  }

  private static String text(Tensor matrix) {
    return Arrays.deepToString((Object[]) matrix.toNested());
  }
}
