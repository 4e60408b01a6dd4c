package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Calls the SavedModels of {@code scripts/make_fixtures.py}, and expects TensorFlow's results. */
class ExportedModelsTest {
  private static final Path MODELS = Path.of("tests", "fixtures", "models");

  @ParameterizedTest
  @ValueSource(strings = {"classic", "transformer"})
  void agreesWithTensorFlow(String name) throws IOException {
    Map<String, Tensor> recorded = firstRun(MODELS.resolve(name + ".cases.gz"));
    try (SavedModel model = SavedModel.load(MODELS.resolve(name))) {
      Signature signature = model.signatures().get("serving_default");
      assertFalse(signature.outputs().isEmpty());
      Map<String, Tensor> inputs = new HashMap<>();
      signature.inputs().forEach((key, input) -> inputs.put(key, recorded.get(input.name())));
      try (Result result = model.call(inputs)) {
        signature
            .outputs()
            .forEach((key, output) -> assertClose(recorded.get(output.name()), result.get(key)));
      }
    }
  }

  private static void assertClose(Tensor expected, Tensor actual) {
    assertEquals(expected.dataType(), actual.dataType());
    assertEquals(expected.shape(), actual.shape());
    if (expected.dataType() == DataType.FLOAT32) {
      assertArrayEquals(expected.toFloatArray(), actual.toFloatArray(), 1e-4f);
    } else {
      assertArrayEquals(expected.toLongArray(), actual.toLongArray());
    }
  }

  /** The feeds and fetches of a case file's first run, by name. */
  private static Map<String, Tensor> firstRun(Path cases) throws IOException {
    String text;
    try (InputStream in = new GZIPInputStream(Files.newInputStream(cases))) {
      text = new String(in.readAllBytes(), UTF_8);
    }
    Map<String, Tensor> tensors = new HashMap<>();
    for (String line : text.split("\nrun\n", -1)[1].strip().split("\n", -1)) {
      String[] fields = line.split("\t", -1);
      DataType type = DataType.valueOf(fields[2].toUpperCase(Locale.ROOT));
      long[] shape = Arrays.stream(fields[3].split(",", -1)).mapToLong(Long::parseLong).toArray();
      ByteBuffer data =
          ByteBuffer.wrap(Base64.getDecoder().decode(fields[4])).order(ByteOrder.LITTLE_ENDIAN);
      tensors.put(fields[1], Tensor.of(type, data, shape));
    }
    return tensors;
  }
}
