package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.awt.image.BufferedImage;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ImagesTest {
  private static BufferedImage image(int type, int... pixels) {
    BufferedImage image = new BufferedImage(pixels.length, 1, type);
    image.setRGB(0, 0, pixels.length, 1, pixels, 0, pixels.length);
    return image;
  }

  @Test
  void readsEveryType() {
    for (int type = BufferedImage.TYPE_INT_RGB; type <= BufferedImage.TYPE_BYTE_INDEXED; type++) {
      Tensor extremes = Images.rgb().toTensor(image(type, 0xff000000, 0xffffffff));
      assertEquals(
          "uint8[1, 2, 3] [[[0, 0, 0], [255, 255, 255]]]", extremes.toString(), "type " + type);
      if (type < BufferedImage.TYPE_BYTE_GRAY) {
        BufferedImage colours = image(type, 0xffff0000, 0xff0000ff);
        assertArrayEquals(
            new int[] {255, 0, 0, 0, 0, 255}, Images.rgb().toTensor(colours).toIntArray());
        assertArrayEquals(new int[] {76, 29}, Images.grey().toTensor(colours).toIntArray());
      }
    }
  }

  @Test
  void greyKeepsItsStoredLevels() {
    BufferedImage bytes = new BufferedImage(2, 2, BufferedImage.TYPE_BYTE_GRAY);
    bytes.getRaster().setSample(1, 1, 0, 100);
    assertArrayEquals(
        new int[] {100, 100, 100},
        Images.rgb().toTensor(bytes.getSubimage(1, 1, 1, 1)).toIntArray());
    BufferedImage shorts = new BufferedImage(1, 1, BufferedImage.TYPE_USHORT_GRAY);
    shorts.getRaster().setSample(0, 0, 0, 100 * 257);
    assertEquals(100, Images.grey().toTensor(shorts).intValue());
    Tensor levels = Tensor.of(DataType.UINT8, new int[] {1, 100, 200, 3, 4, 5}, 2, 3);
    Tensor back = Images.grey().toTensor(Images.grey().toImage(levels));
    assertEquals(Shape.of(2, 3, 1), back.shape());
    assertArrayEquals(levels.toIntArray(), back.toIntArray());
  }

  @Test
  void scalesBatchesAndClamps() {
    Images signed = Images.rgb().withRange(-1, 1);
    BufferedImage image = image(BufferedImage.TYPE_INT_ARGB, 0x80ff0033);
    Tensor batch = signed.toBatch(List.of(image, image));
    assertEquals(Shape.of(2, 1, 1, 3), batch.shape());
    assertArrayEquals(new float[] {1, -1, -0.6f, 1, -1, -0.6f}, batch.toFloatArray());
    assertEquals(
        0xffff0033, signed.toImage(Tensor.of(new float[] {9, -9, -0.6f}, 1, 1, 1, 3)).getRGB(0, 0));
    assertRefused(IllegalArgumentException.class, () -> signed.toImage(batch), "[2, 1, 1, 3]");
    BufferedImage wide = image(BufferedImage.TYPE_INT_RGB, 0, 0);
    assertRefused(
        IllegalArgumentException.class, () -> signed.toBatch(List.of(image, wide)), "1x1", "2x1");
    assertRefused(IllegalArgumentException.class, () -> signed.withRange(1, 1), "range");
  }

  @Test
  void otherProgramsNeedOnlyTheBaseModule(@TempDir Path folder) throws Exception {
    String library = "-Djava.library.path=" + System.getProperty("java.library.path");
    assertEquals(
        "9.0", Jvm.run(folder, Square.class, Map.of(), "--limit-modules=java.base", library));
  }

  static final class Square {
    private Square() {}

    public static void main(String[] arguments) {
      try (Graph graph = new Graph().importGraphDef(Path.of("graph.pb"));
          Session session = new Session(graph)) {
        Tensor x = Tensor.of(new float[] {3, 0, 0, 3}, 2, 2);
        System.out.println(
            session.runner().feed("input", x).fetch("output").run().get(0).toFloatArray()[0]);
      }
    }
  }
}
