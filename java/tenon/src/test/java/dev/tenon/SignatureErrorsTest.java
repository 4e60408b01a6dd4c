package dev.tenon;

import static dev.tenon.Fixtures.assertMentions;
import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An error in a call of a signature names that signature, and its inputs and outputs by key. */
class SignatureErrorsTest {
  private static final Class<IllegalArgumentException> BAD = IllegalArgumentException.class;

  private final Tensor two = Tensor.scalar(2f);

  @Test
  void statesWhatAnInputTakes() {
    try (SavedModel model = SavedModel.load(Fixtures.AFFINE)) {
      assertEquals(
          "signature 'serving_default', input 'x': it takes float32[?, 3], but was fed float32[]",
          assertThrows(BAD, () -> model.call(Map.of("x", two, "scale", two))).getMessage());
      // A run that is described in nodes' names gets those.
      Session.Runner runner = model.session().runner().feed("serving_default_x", two);
      assertRefused(BAD, runner.fetch("serving_default_x")::run, "node 'serving_default_x'");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "java/fixtures/ranker",
        "tests/fixtures/model_files/keras/keras3_dicts.keras",
        "tests/fixtures/model_files/keras/keras2_nested.h5",
        "tests/fixtures/model_files/tflite/signatures.tflite"
      })
  void namesEachInputByItsKey(String path) {
    try (SavedModel model = SavedModel.load(path)) {
      for (Signature signature : model.signatures().values()) {
        for (String key : signature.inputs().keySet()) {
          assertNamesInput(model, signature, key);
        }
      }
    }
  }

  private static void assertNamesInput(SavedModel model, Signature signature, String key) {
    Map<String, Tensor> inputs = Fixtures.inputsOf(signature);
    Tensor good = inputs.get(key);
    String name = signature.name();
    List<Executable> uses =
        List.of(() -> model.call(name, inputs), () -> model.warmUp(name, inputs));

    long[] otherSizes = good.shape().rank() == 0 ? new long[1] : good.shape().toArray();
    otherSizes[otherSizes.length - 1]++;
    Tensor otherType = Ops.cast(good, DataType.FLOAT64);
    Tensor otherRank = Tensor.zeros(good.dataType(), 1, 1, 1, 1, 1, 1);
    for (Tensor bad : List.of(otherType, otherRank, Tensor.zeros(good.dataType(), otherSizes))) {
      inputs.put(key, bad);
      for (Executable use : uses) {
        String message = assertThrows(BAD, use).getMessage();
        assertTrue(message.startsWith("signature '" + name + "', input '" + key + "': "), message);
      }
    }

    String[] both = {"signature '" + name + "'", "'" + key + "'"};
    good.close();
    inputs.put(key, good);
    uses.forEach(use -> assertRefused(IllegalStateException.class, use, both));
    inputs.put(key, null);
    uses.forEach(use -> assertRefused(BAD, use, both));
  }

  @Test
  void runnersAndCallablesOfASignatureDoSoToo() {
    try (SavedModel model = SavedModel.load(Fixtures.AFFINE)) {
      Callable callable =
          model.callable("serving_default").feed("scale").feed("x").fetch("y").build();
      assertRefused(BAD, () -> callable.call(two, two), "signature 'serving_default', input 'x'");
      assertRefused(
          NullPointerException.class, () -> callable.call(two, null), "'serving_default'", "'x'");

      Session.Runner unfed = model.runner().feed("scale", two).fetch("y");
      assertRefused(BAD, unfed::run, "signature 'serving_default', input 'x': it must be fed");
    }
  }

  @Test
  void namesAnOutputByItsKey(@TempDir Path folder) {
    try (Graph graph = new Graph()) {
      Output none = graph.opBuilder("OptionalNone", "none").build().output(0);
      new SavedModelWriter(graph).signature("odd", Map.of(), Map.of("box", none)).write(folder);
    }
    try (SavedModel model = SavedModel.load(folder)) {
      assertRefused(BAD, () -> model.call(Map.of()), "signature 'odd', output 'box': a variant");
    }
  }

  @Test
  void anErrorInsideNamesTheSignatureAndTheNode() {
    try (SavedModel model = SavedModel.load(Fixtures.RANKER)) {
      Map<String, Tensor> inputs =
          new HashMap<>(Fixtures.inputsOf(model.signatures().get("serve")));
      inputs.put("words", Tensor.of(new int[] {0, 1, 2, 99}, 2, 2));
      String message = assertThrows(BAD, () -> model.call("serve", inputs)).getMessage();
      assertTrue(message.startsWith("signature 'serve', node 'StatefulPartitionedCall"), message);
      assertMentions(message, "/ranker/embedding/", "99");
    }
  }

  @Test
  void whatACustomOpThrowsStaysTheCause() {
    Exception thrown = new Exception("no sum today");
    CustomOp failing =
        (node, inputs) -> {
          throw thrown;
        };
    SessionOptions options = SessionOptions.defaults().withOp("Sum", failing);
    try (SavedModel model = SavedModel.load(Fixtures.AFFINE, options)) {
      Map<String, Tensor> inputs = Fixtures.inputsOf(model.signatures().get("serving_default"));
      TenonException error = assertThrows(TenonException.class, () -> model.call(inputs));
      assertMentions(error.getMessage(), "signature 'serving_default', node '");
      assertSame(thrown, error.getCause());
    }
  }
}
