package dev.tenon;

import static dev.tenon.WorkingImage.WHITE;

import java.awt.color.ColorSpace;
import java.awt.image.BufferedImage;
import java.awt.image.ColorModel;

/** Reads the levels of a {@link BufferedImage} of any type, a row at a time. */
final class ImagePixels {
  private final BufferedImage image;
  private final int channels;

  /** A row of RGB pixels, with a byte for each channel. */
  private final int[] packed;

  private final byte[] levels;

  /** Reads one grey channel, or three for RGB. */
  ImagePixels(BufferedImage image, int channels) {
    this.image = image;
    this.channels = channels;
    packed = new int[image.getWidth()];
    levels = new byte[Math.multiplyExact(image.getWidth(), channels)];
  }

  /** Returns a row's unsigned levels, in an array that the next call fills again. */
  byte[] row(int y) {
    readPacked(y);
    int next = 0;
    for (int pixel : packed) {
      int red = (pixel >> 16) & WHITE;
      int green = (pixel >> 8) & WHITE;
      int blue = pixel & WHITE;
      if (channels == 1) {
        levels[next++] = (byte) luma(red, green, blue);
      } else {
        levels[next++] = (byte) red;
        levels[next++] = (byte) green;
        levels[next++] = (byte) blue;
      }
    }
    return levels;
  }

  /** ITU-R BT.601's 0.299 R + 0.587 G + 0.114 B, rounded to the nearest level. */
  private static int luma(int red, int green, int blue) {
    return (299 * red + 587 * green + 114 * blue + 500) / 1000;
  }

  private void readPacked(int y) {
    ColorModel colours = image.getColorModel();
    if (colours.getColorSpace().getType() != ColorSpace.TYPE_GRAY) {
      image.getRGB(0, y, packed.length, 1, packed, 0, packed.length);
      return;
    }
    // getRGB would brighten a grey image, so its stored levels are read from the raster.
    Object pixel = null;
    float[] components = new float[colours.getNumComponents()];
    for (int x = 0; x < packed.length; x++) {
      pixel = image.getRaster().getDataElements(x, y, pixel);
      int level = Math.round(colours.getNormalizedComponents(pixel, components, 0)[0] * WHITE);
      int grey = Math.max(0, Math.min(level, WHITE));
      packed[x] = grey << 16 | grey << 8 | grey;
    }
  }
}
