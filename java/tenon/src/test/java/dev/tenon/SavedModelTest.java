package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The model is written by {@code scripts/create_java_fixtures.py}. */
class SavedModelTest {
  private final Tensor x = Tensor.fromNested(new float[][] {{1, 0, 0}, {1, 1, 1}});
  private final Tensor two = Tensor.scalar(2f);

  @Test
  void listsSignatures() {
    try (SavedModel model = SavedModel.load(Fixtures.AFFINE, "serve")) {
      assertEquals(List.of("bias", "serving_default"), List.copyOf(model.signatures().keySet()));
      Signature signature = model.signatures().get("serving_default");
      assertEquals(
          "serving_default: {scale=float32[], x=float32[?, 3]} -> {total=float32[?], y=float32[?, 2]}",
          signature.toString());
      assertEquals("serving_default_x:0", signature.inputs().get("x").name());
      assertEquals("Placeholder", model.graph().operation("serving_default_x").type());
    }
  }

  @Test
  void callsSignaturesWithRestoredVariables() {
    try (SavedModel model = SavedModel.load(Fixtures.AFFINE.toString());
        Result result = model.call(Map.of("x", x, "scale", two));
        Result bias = model.call("bias", Map.of())) {
      assertEquals(List.of("total", "y"), result.names());
      assertArrayEquals(new float[] {3, 3, 19, 23}, result.get("y").toFloatArray());
      assertArrayEquals(new float[] {6, 42}, result.get("total").toFloatArray());
      assertArrayEquals(new float[] {0.5f, -0.5f}, bias.get("bias").toFloatArray());
    }
  }

  @Test
  void saysWhatItHasInsteadOfABadName() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    try (SavedModel model = SavedModel.load(Fixtures.AFFINE)) {
      assertRefused(
          bad, () -> model.call("predict", Map.of()), "'predict'", "bias", "serving_default");
      assertRefused(bad, () -> model.call(Map.of("x", x)), "'scale'", "x=float32[?, 3]");
      assertRefused(bad, () -> model.call(Map.of("X", x, "scale", two)), "'X'", "x=float32[?, 3]");
    }
    assertRefused(
        TenonException.class, () -> SavedModel.load(Fixtures.AFFINE, "train"), "train", "serve");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "saved_model.pb",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001"
      })
  void namesAFileThatIsTruncatedOrMissing(String name, @TempDir Path parent) throws IOException {
    Path folder = parent.resolve("a model");
    try (Stream<Path> files = Files.walk(Fixtures.AFFINE)) {
      for (Path file : files.collect(toList())) {
        Files.copy(file, folder.resolve(Fixtures.AFFINE.relativize(file)));
      }
    }
    SavedModel.load(folder).close();
    Path file = folder.resolve(name);
    String fileName = file.getFileName().toString();
    Files.write(file, Arrays.copyOf(Files.readAllBytes(file), 20));
    assertRefused(RuntimeException.class, () -> SavedModel.load(folder), fileName);
    Files.delete(file);
    assertRefused(TenonException.class, () -> SavedModel.load(folder), fileName);
  }

  @Test
  void refusesUseAfterClose() {
    SavedModel model = SavedModel.load(Fixtures.AFFINE);
    model.close();
    assertRefused(IllegalStateException.class, () -> model.call("bias", Map.of()), "closed");
    assertRefused(IllegalStateException.class, model.graph()::operations, "closed");
  }
}
