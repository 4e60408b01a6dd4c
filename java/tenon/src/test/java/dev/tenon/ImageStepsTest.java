package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import dev.tenon.internal.bridge.MemoryAccount;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** TensorFlow's answers are written by {@code scripts/create_image_fixtures.py}. */
class ImageStepsTest {
  /** In levels. The answers have three decimals. */
  private static final double TOLERANCE = 0.002;

  static List<String> answers() throws IOException {
    return Files.readAllLines(Path.of("java", "fixtures", "image_steps.txt"));
  }

  /** The script's pattern. */
  private static BufferedImage source(int height, int width, int channels) {
    int type = channels == 1 ? BufferedImage.TYPE_BYTE_GRAY : BufferedImage.TYPE_INT_RGB;
    BufferedImage image = new BufferedImage(width, height, type);
    for (int y = 0; y < height; y++) {
      for (int x = 0; x < width; x++) {
        for (int channel = 0; channel < channels; channel++) {
          int level = 1 + (7 * y * y + 31 * x + 13 * x * y + 101 * channel) % 255;
          image.getRaster().setSample(x, y, channel, level);
        }
      }
    }
    return image;
  }

  private static Images withStep(Images images, String step) {
    String[] words = step.split(" ", -1);
    IntUnaryOperator at = position -> Integer.parseInt(words[position]);
    if (words[0].equals("centralCrop")) {
      return images.centralCrop(Double.parseDouble(words[1]));
    } else if (words[0].equals("resizeShorterSide")) {
      return images.resizeShorterSide(at.applyAsInt(1), method(words));
    }
    int first = at.applyAsInt(1);
    int second = at.applyAsInt(2);
    switch (words[0]) {
      case "resize":
        return images.resize(first, second, method(words));
      case "resizeToFit":
        return images.resizeToFit(first, second, method(words));
      case "resizeWithPad":
        return images.resizeWithPad(first, second, method(words));
      case "resizeWithCrop":
        return images.resizeWithCrop(first, second, method(words));
      case "cropOrPad":
        return images.cropOrPad(first, second);
      case "crop":
        return images.crop(first, second, at.applyAsInt(3), at.applyAsInt(4));
      case "pad":
        return images.pad(first, second, at.applyAsInt(3), at.applyAsInt(4));
      default:
        throw new AssertionError(step);
    }
  }

  /** The last two words of a step are its method, and whether that is antialiased. */
  private static ResizeMethod method(String[] words) {
    ResizeMethod method = ResizeMethod.of(words[words.length - 2]);
    return Boolean.parseBoolean(words[words.length - 1]) ? method.antialiased() : method;
  }

  private static int[] integers(String text) {
    return Arrays.stream(text.split(" ")).mapToInt(Integer::parseInt).toArray();
  }

  @ParameterizedTest
  @MethodSource("answers")
  void givesTensorFlowsAnswer(String line) {
    String[] fields = line.split(" \\| ", -1);
    int[] sizes = integers(fields[0]);
    Images images = sizes[2] == 1 ? Images.grey() : Images.rgb();
    for (String step : fields[1].split(", ", -1)) {
      images = withStep(images, step);
    }
    String kind = fields[3].split(" ", 2)[0];
    String answer = fields[3].split(" ", 2)[1];
    if (kind.equals("float32")) {
      images = images.withRange(0, 255);
    }

    try (Tensor result = images.toTensor(source(sizes[0], sizes[1], sizes[2]))) {
      long[] shape = Arrays.stream(integers(fields[2])).asLongStream().toArray();
      assertEquals(Shape.of(shape), result.shape(), line);
      if (kind.equals("crc32")) {
        ByteBuffer levels = ByteBuffer.allocate((int) result.elementCount());
        result.copyTo(levels);
        CRC32 crc = new CRC32();
        crc.update(levels.array());
        assertEquals(Long.parseLong(answer), crc.getValue(), line);
      } else if (kind.equals("uint8")) {
        assertEquals(DataType.UINT8, result.dataType());
        assertArrayEquals(integers(answer), result.toIntArray(), line);
      } else {
        double[] values =
            Arrays.stream(answer.split(" ")).mapToDouble(Double::parseDouble).toArray();
        assertArrayEquals(values, result.toDoubleArray(), TOLERANCE, line);
      }
    }
  }

  private static void assertSameResult(Images expected, Images actual) {
    BufferedImage image = source(19, 30, 3);
    assertEquals(expected.toTensor(image).shape(), actual.toTensor(image).shape());
    assertArrayEquals(
        expected.toTensor(image).toFloatArray(), actual.toTensor(image).toFloatArray());
  }

  @Test
  void theDefaultIsBilinearWithoutAntialiasing() {
    Images plain = Images.rgb().withRange(0, 1);
    ResizeMethod method = ResizeMethod.BILINEAR;
    assertSameResult(plain.resize(4, 5, method), plain.resize(4, 5));
    assertSameResult(plain.resizeToFit(4, 5, method), plain.resizeToFit(4, 5));
    assertSameResult(plain.resizeShorterSide(4, method), plain.resizeShorterSide(4));
    assertSameResult(plain.resizeWithPad(4, 5, method), plain.resizeWithPad(4, 5));
    assertSameResult(plain.resizeWithCrop(4, 5, method), plain.resizeWithCrop(4, 5));
    assertEquals(method.antialiased(), ResizeMethod.of("bilinear").antialiased());
    assertNotEquals(method, method.antialiased());
  }

  @Test
  void theRangeComesLastAndPaddingIsBlack() {
    Images signed = Images.rgb().withRange(-1, 1);
    assertSameResult(signed, signed.centralCrop(1));
    assertSameResult(Images.rgb().resizeWithPad(8, 8).withRange(-1, 1), signed.resizeWithPad(8, 8));
    assertEquals(-1, signed.resizeWithPad(8, 8).toTensor(source(2, 8, 3)).toFloatArray()[0]);
  }

  @Test
  void aBatchTakesImagesOfDifferentSizes() {
    Images shorter = Images.rgb().withRange(0, 1).resizeShorterSide(8);
    Images square = shorter.cropOrPad(6, 6);
    List<BufferedImage> images = List.of(source(20, 30, 3), source(9, 3, 1));
    Tensor batch = square.toBatch(images);
    assertEquals(Shape.of(2, 6, 6, 3), batch.shape());
    for (int i = 0; i < images.size(); i++) {
      float[] alone = square.toTensor(images.get(i)).toFloatArray();
      int start = i * alone.length;
      assertArrayEquals(
          alone, Arrays.copyOfRange(batch.toFloatArray(), start, start + alone.length));
    }
    assertRefused(IllegalArgumentException.class, () -> shorter.toBatch(images), "12x8 and 8x24");
  }

  @Test
  void badSizesAreNamed() {
    Images rgb = Images.rgb();
    BufferedImage thin = source(1, 40, 3);
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> rgb.resize(0, 5), "height 0 and width 5");
    assertRefused(bad, () -> rgb.crop(-1, 0, 1, 1), "row -1");
    assertRefused(bad, () -> rgb.centralCrop(Double.NaN), "at most 1");
    assertRefused(bad, () -> ResizeMethod.of("cubic"), "'cubic'", "bicubic");
    assertRefused(bad, () -> rgb.resizeWithPad(8, 8).toTensor(thin), "width 40 is too thin");
    assertRefused(bad, () -> rgb.crop(0, 39, 1, 2).toTensor(thin), "no box", "column 39");
    assertRefused(bad, () -> rgb.crop(0, Integer.MAX_VALUE, 1, 2).toTensor(thin), "no box");
    assertRefused(bad, () -> rgb.pad(0, 1, 1, 40).toTensor(thin), "does not fit");
  }

  @Test
  void noTensorIsLeftOpen(@TempDir Path folder) throws Exception {
    String library = "-Djava.library.path=" + System.getProperty("java.library.path");
    // With so large a young generation no collection runs, which would free what was left open.
    assertEquals("0", Jvm.run(folder, Leftovers.class, Map.of(), "-Xmn256m", library));
  }

  /** Prints the bytes that stay in use after conversions, of which one fails half-way. */
  static final class Leftovers {
    private Leftovers() {}

    public static void main(String[] arguments) {
      List<BufferedImage> images = List.of(source(400, 300, 3), source(300, 500, 3));
      Images steps = Images.rgb().resizeShorterSide(280, ResizeMethod.LANCZOS3).centralCrop(0.9);
      steps.resizeWithPad(256, 256).toBatch(images).close();
      steps.resizeWithCrop(256, 256).withRange(0, 1).toBatch(images).close();
      try {
        steps.crop(0, 0, 300, 200).toBatch(images).close();
      } catch (IllegalArgumentException expected) {
        System.out.println(MemoryAccount.HOST.live());
      }
    }
  }
}
