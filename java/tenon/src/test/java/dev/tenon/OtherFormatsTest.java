package dev.tenon;

import static dev.tenon.Fixtures.FORMATS;
import static dev.tenon.Fixtures.assertMentions;
import static dev.tenon.Fixtures.assertRefused;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Keras and TensorFlow Lite files, which {@code scripts/create_format_fixtures.py} writes. */
class OtherFormatsTest {
  private static final Path KERAS = FORMATS.resolve("ranker.keras");
  private static final Path CONFIG = FORMATS.resolve("apart/ranker.json");
  private static final Path WEIGHTS = FORMATS.resolve("apart/ranker.weights.h5");
  private static final Path CUSTOM = FORMATS.resolve("custom.keras");

  private static final Tensor FEATURES = Tensor.of(new float[] {1, 2, 3, 0, 0, 0}, 2, 3);
  private static final float[] SCORES = {18.5f, 2};

  private static final CustomLayer GAIN =
      call -> {
        Output scaled = call.op("Mul", call.input(), call.weights().get(0));
        return List.of(
            call.op("AddV2", scaled, call.constant(call.argument("offset", Float.class))));
      };
  private static final ImportOptions CUSTOM_LAYERS =
      ImportOptions.defaults()
          .withLayer("Gain", GAIN)
          .withLayer("double", call -> List.of(call.op("AddV2", call.input(), call.input())))
          .withLayer("cube", call -> List.of(call.op("Pow", call.input(), call.constant(3f))));

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {"ranker.keras", "ranker.h5", "ranker.tflite"})
  void aFileLoadsFromAnywhereUnderAnyName(String name) throws IOException {
    byte[] bytes = Files.readAllBytes(FORMATS.resolve(name));
    assertRanks(SavedModel.load(FORMATS.resolve(name).toString(), "serve"));
    assertRanks(SavedModel.load(new ByteArrayInputStream(bytes)));
    assertRanks(SavedModel.load(Files.write(folder.resolve("modèle.bin"), bytes)));

    Path only = Files.createDirectory(folder.resolve("only"));
    Files.write(only.resolve(name), bytes);
    assertRanks(SavedModel.load(only));

    try (FileSystem store = newZip("store.zip")) {
      assertRanks(SavedModel.load(Files.write(store.getPath(name), bytes)));
    }
    assertRanks(SavedModel.load(folder.resolve("store.zip")));
  }

  @ParameterizedTest
  @ValueSource(strings = {"ranker.keras", "ranker.h5", "ranker.tflite"})
  void aVersionThatIsHalfCopiedIsPassedOver(String name) throws IOException {
    byte[] whole = Files.readAllBytes(FORMATS.resolve(name));
    Files.write(Files.createDirectory(folder.resolve("1")).resolve(name), whole);
    Path newer = Files.createDirectory(folder.resolve("2")).resolve(name);
    for (int length : new int[] {0, 3, 100, whole.length / 2, whole.length - 8}) {
      Files.write(newer, Arrays.copyOf(whole, length));
      try (SavedModel model = SavedModel.load(folder)) {
        assertEquals(1, model.version().getAsLong(), "with " + length + " bytes");
      }
    }
    assertRefused(TenonException.class, () -> SavedModel.load(newer), name);
  }

  @Test
  void aDamagedWeightFailsTheZipsChecksum() throws IOException {
    byte[] bytes = Files.readAllBytes(KERAS);
    byte[] bias =
        ByteBuffer.allocate(8).order(LITTLE_ENDIAN).putFloat(0.5f).putFloat(-0.5f).array();
    bytes[new String(bytes, ISO_8859_1).indexOf(new String(bias, ISO_8859_1))] ^= 1;
    assertRefused(
        TenonException.class,
        () -> SavedModel.load(new ByteArrayInputStream(bytes)),
        "model.weights.h5",
        "damaged");
  }

  @Test
  void aKerasModelHasItsOwnNames() {
    try (SavedModel model = SavedModel.load(KERAS)) {
      assertEquals("Keras", model.format());
      Signature signature = model.signatures().get("serving_default");
      assertEquals("{features=float32[?, 3]}", signature.inputs().toString());
      assertEquals("{score=float32[?, 1]}", signature.outputs().toString());
      assertEquals(
          Set.of("hidden/kernel", "hidden/bias", "score/kernel", "score/bias"),
          model.trainableWeights());
      assertArrayEquals(new float[] {2, -1}, model.weight("score/kernel").toFloatArray());

      Result hidden = model.session().runner().feed("features", FEATURES).fetch("hidden").run();
      assertArrayEquals(new float[] {22.5f, 27.5f, 0.5f, 0}, hidden.get(0).toFloatArray());
    }
  }

  @Test
  void aTranslatedModelSavesACheckpoint() {
    try (SavedModel model = SavedModel.load(KERAS)) {
      model.saveCheckpoint(folder.resolve("ranker"));
    }
    try (Checkpoint checkpoint = Checkpoint.open(folder.resolve("ranker"))) {
      assertArrayEquals(new float[] {0.5f, -0.5f}, checkpoint.weight("hidden/bias").toFloatArray());
    }
  }

  @Test
  void aConfigFindsItsWeightsOrIsGivenThem() throws IOException {
    assertRanks(SavedModel.load(CONFIG));
    assertRanks(SavedModel.load(CONFIG.getParent()));

    Path alone = Files.copy(CONFIG, folder.resolve("alone.json"));
    assertRefused(TenonException.class, () -> SavedModel.load(alone), "weights");
    assertRanks(load(alone, ImportOptions.defaults().withWeights(WEIGHTS)));

    try (FileSystem store = newZip("store.zip")) {
      Path weights = Files.copy(WEIGHTS, store.getPath("ranker.weights.h5"));
      assertRanks(load(alone, ImportOptions.defaults().withWeights(weights)));
      assertRanks(SavedModel.load(Files.copy(CONFIG, store.getPath("ranker.json"))));
    }
  }

  @Test
  void aMisuseIsNamed() {
    Class<IllegalArgumentException> misuse = IllegalArgumentException.class;
    ImportOptions withWeights = ImportOptions.defaults().withWeights(WEIGHTS);
    assertRefused(
        misuse, () -> SavedModel.load(WEIGHTS), "ranker.weights.h5", "only a model's weights");
    assertRefused(misuse, () -> load(Fixtures.AFFINE, withWeights), "only a Keras model");
    assertRefused(TenonException.class, () -> SavedModel.load(KERAS, "train"), "serve");
    try (Graph graph = new Graph()) {
      assertRefused(misuse, () -> graph.importGraphDef(KERAS), "SavedModel.load");
      Path lite = FORMATS.resolve("ranker.tflite");
      assertRefused(misuse, () -> graph.importGraphDef(lite), "SavedModel.load");
      assertRefused(
          misuse, () -> graph.importGraphDef(Fixtures.SQUARE, "", withWeights), "withWeights");
    }
  }

  @Test
  void codeIsRefusedByNameUntilItIsSupplied() {
    assertRefused(
        UnsupportedOperationException.class,
        () -> SavedModel.load(CUSTOM),
        "Gain",
        "double",
        "cube",
        "withLayer");

    try (SavedModel model = load(CUSTOM, CUSTOM_LAYERS);
        Result result = model.call(Map.of("x", Tensor.of(new float[] {1, 2}, 1, 2)))) {
      assertArrayEquals(new float[] {125, -27}, result.get("y").toFloatArray(), 1e-4f);
      assertEquals(1, model.trainableWeights().size());
    }
  }

  @Test
  void aSuppliedLayerIsToldItsSettings() {
    CustomLayer inspecting =
        call -> {
          assertEquals(List.of("gain", "Gain"), List.of(call.name(), call.className()));
          assertEquals(Shape.of(-1, 2), call.input().shape());
          assertEquals(Shape.of(2), call.weights().get(0).shape());
          assertEquals(true, call.argument("trainable", Boolean.class));
          assertEquals(true, call.argument("shifts", Boolean.class));
          assertMentions(call.config(), "\"offset\":0.5");
          assertRefused(
              IllegalArgumentException.class, () -> call.argument("ofset", Float.class), "offset");
          return GAIN.build(call);
        };
    // A layer's own name counts before that of its class.
    CustomLayer unwanted = call -> List.of();
    load(CUSTOM, CUSTOM_LAYERS.withLayer("Gain", unwanted).withLayer("gain", inspecting)).close();
  }

  @Test
  void whatASuppliedLayerThrowsIsTheCause() {
    RuntimeException failure = new IllegalStateException("not today");
    CustomLayer throwing =
        call -> {
          throw failure;
        };
    TenonException thrown =
        assertThrows(
            TenonException.class, () -> load(CUSTOM, CUSTOM_LAYERS.withLayer("double", throwing)));
    assertSame(failure, thrown.getCause());
    assertMentions(thrown.getMessage(), "double", "not today");
  }

  @Test
  void aQuantisedModelStatesItsScales() {
    try (SavedModel model = SavedModel.load(FORMATS.resolve("ranker_int8.tflite"))) {
      assertEquals("TensorFlow Lite", model.format());
      Signature signature = model.signatures().get("serving_default");
      TensorSpec input = signature.inputs().values().iterator().next();
      assertEquals("int8[?, 3]", input.toString());
      assertEquals(3f / 255, input.quantization().get().scale(), 1e-7f);
      assertEquals(-128, input.quantization().get().zeroPoint());

      // These stand for 1, 2 and 3.
      Tensor features = Ops.cast(Tensor.of(new int[] {-43, 42, 127}, 1, 3), DataType.INT8);
      String key = signature.inputs().keySet().iterator().next();
      int score =
          Ops.cast(model.call(Map.of(key, features)).get(0), DataType.INT32).toIntArray()[0];
      Quantization output = signature.outputs().values().iterator().next().quantization().get();
      // This is what LiteRT gives. The float model gives 18.5.
      assertEquals(18.008, output.scale() * (score - output.zeroPoint()), 1e-3);

      Quantization kernel =
          model.weights().values().stream()
              .flatMap(weight -> weight.quantization().stream())
              .filter(Quantization::isPerChannel)
              .findFirst()
              .get();
      assertEquals(2, kernel.scales().length);
      assertRefused(IllegalStateException.class, kernel::scale, "scales()");
    }
    try (SavedModel model = SavedModel.load(KERAS)) {
      assertTrue(model.weights().get("score/bias").quantization().isEmpty());
    }
  }

  private static SavedModel load(Path path, ImportOptions options) {
    return SavedModel.load(path, SessionOptions.defaults(), options);
  }

  private FileSystem newZip(String name) throws IOException {
    URI location = URI.create("jar:" + folder.resolve(name).toUri());
    return FileSystems.newFileSystem(location, Map.of("create", "true"));
  }

  private static void assertRanks(SavedModel model) {
    try (model) {
      model.warmUp();
      String key = model.signatures().get("serving_default").inputs().keySet().iterator().next();
      assertArrayEquals(SCORES, model.call(Map.of(key, FEATURES)).get(0).toFloatArray());
      assertEquals(4, model.weights().size());
    }
  }
}
