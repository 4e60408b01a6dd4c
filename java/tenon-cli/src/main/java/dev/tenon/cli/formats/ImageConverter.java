package dev.tenon.cli.formats;

import dev.tenon.DataType;
import dev.tenon.Images;
import dev.tenon.Ops;
import dev.tenon.ResizeMethod;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import dev.tenon.nn.ImageFiles;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.imageio.ImageIO;

/** Turns image files into tensors with their channels last, and such tensors into image files. */
public final class ImageConverter {
  private static final int GREY = 1;
  private static final int RGB = 3;

  /** As a height or a width, it keeps the file's own. */
  private static final int ANY_SIZE = -1;

  private static final Pattern RANGE =
      Pattern.compile("(?<black>-?\\d+(\\.\\d+)?),(?<white>-?\\d+(\\.\\d+)?)");

  private final String range;
  private final ImageFit fit;
  private final ResizeMethod method;

  /** Takes the floats for black and white, such as {@code -1,1}. They are checked when used. */
  public ImageConverter(String range, ImageFit fit, ResizeMethod method) {
    this.range = range;
    this.fit = fit;
    this.method = method;
  }

  /** Reads an image, with the height, the width and the channels that an input asks for. */
  public Tensor read(Path file, TensorSpec input) {
    if (input.dataType() != DataType.INT8) {
      return readPixels(file, input);
    }
    // A quantised model's input spans int8 from black to white.
    try (Tensor unsigned = readPixels(file, input);
        Tensor wide = Ops.cast(unsigned, DataType.INT32);
        Tensor signed = Ops.add(wide, Byte.MIN_VALUE)) {
      return Ops.cast(signed, DataType.INT8);
    }
  }

  /** Floats span the range, and integers are uint8. */
  private Tensor readPixels(Path file, TensorSpec input) {
    Shape shape = input.shape();
    DataType type = input.dataType();
    int rank = shape.rank();
    if (rank < 0) {
      return images(RGB, type).toBatch(List.of(load(file)));
    }

    if (rank == 3 && shape.size(2) > RGB) {
      // The last axis is too long to be the channels, so the input is [batch, height, width]: a
      // batch of grey images, as for MNIST.
      try (Tensor withChannel =
          readAtSize(file, images(GREY, type), shape.size(1), shape.size(2))) {
        // This gives [height, width]. The caller adds the axis of the batch.
        return Ops.reshape(withChannel, withChannel.shape().size(0), -1);
      }
    }

    boolean hasImageRank = rank == 3 || rank == 4;
    if (!hasImageRank || shape.size(rank - 1) == 2 || shape.size(rank - 1) > RGB) {
      throw new IllegalArgumentException(
          "it is no .npy, .npz, .json or .csv file, and "
              + input
              + " is no image with its channels last");
    }
    Images images = images(shape.size(rank - 1), type);
    return readAtSize(file, images, shape.size(rank - 3), shape.size(rank - 2));
  }

  private Tensor readAtSize(Path file, Images images, long wantedHeight, long wantedWidth) {
    BufferedImage image = load(file);
    if (wantedHeight == ANY_SIZE && wantedWidth == ANY_SIZE) {
      return images.toTensor(image);
    }
    int height = wantedHeight == ANY_SIZE ? image.getHeight() : (int) wantedHeight;
    int width = wantedWidth == ANY_SIZE ? image.getWidth() : (int) wantedWidth;
    switch (fit) {
      case CROP:
        return images.resizeWithCrop(height, width, method).toTensor(image);
      case PAD:
        return images.resizeWithPad(height, width, method).toTensor(image);
      default:
        return images.resize(height, width, method).toTensor(image);
    }
  }

  /** Writes one grey or RGB image, in a format that Java knows by this name. */
  void write(Tensor tensor, String format, OutputStream file) throws IOException {
    // A single string is an image that the model has encoded itself.
    if (tensor.dataType() == DataType.STRING && tensor.elementCount() == 1) {
      file.write(tensor.toByteStrings()[0]);
      return;
    }

    long[] sizes = withoutBatchOfOne(tensor.shape().toArray());
    long channels = sizes.length == 3 ? sizes[2] : GREY;
    boolean hasImageRank = sizes.length == 2 || sizes.length == 3;
    if (!hasImageRank || (channels != GREY && channels != RGB)) {
      throw new IllegalArgumentException(
          tensor.dataType().toString() + tensor.shape() + " is not one grey or RGB image");
    }

    DataType type = Elements.isFloat(tensor.dataType()) ? DataType.FLOAT32 : DataType.UINT8;
    try (Tensor shaped = Ops.reshape(tensor, sizes[0], sizes[1], channels);
        Tensor pixels = Elements.castExactly(shaped, type, "the image is " + tensor.dataType())) {
      if (!ImageIO.write(images(channels, type).toImage(pixels), format, file)) {
        throw new IOException("Java cannot write this image as " + format);
      }
    }
  }

  /**
   * Drops a leading batch axis of size 1. Three axes are [height, width, channels], unless the last
   * is too long to be the channels: then they are [batch, height, width].
   */
  private static long[] withoutBatchOfOne(long[] sizes) {
    boolean hasBatchAxis = sizes.length == 4 || (sizes.length > 2 && sizes[2] > RGB);
    return hasBatchAxis && sizes[0] == 1 ? Arrays.copyOfRange(sizes, 1, sizes.length) : sizes;
  }

  /** Returns an image upright and over white, at its own size. */
  private static BufferedImage load(Path file) {
    return ImageFiles.read(file, ANY_SIZE, ANY_SIZE);
  }

  /** The conversion for a type and so many channels. An unknown number of them is taken for RGB. */
  private Images images(long channels, DataType type) {
    Matcher ends = RANGE.matcher(range);
    if (!ends.matches()) {
      throw new IllegalArgumentException(
          "--image-range must be like -1,1 or 0,255, not '" + range + "'");
    }
    Images images = channels == GREY ? Images.grey() : Images.rgb();
    if (!Elements.isFloat(type)) {
      return images;
    }
    float black = Float.parseFloat(ends.group("black"));
    float white = Float.parseFloat(ends.group("white"));
    return images.withRange(black, white);
  }
}
