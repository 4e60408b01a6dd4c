package dev.tenon;

import static dev.tenon.WorkingImage.WHITE;

import dev.tenon.internal.tensor.Elements;
import dev.tenon.internal.tensor.NestedArrays;
import java.awt.image.BufferedImage;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Converts between images of any type and tensors of shape {@code [height, width, channels]}. It is
 * immutable, and the only class of Tenon that needs the module {@code java.desktop}.
 *
 * <pre>{@code
 * Images imageNet = Images.rgb().resizeShorterSide(256).cropOrPad(224, 224).withRange(-1, 1);
 * Tensor batch = imageNet.toBatch(List.of(ImageIO.read(first), ImageIO.read(second)));
 * }</pre>
 *
 * <p>Each channel has 256 levels, and alpha is dropped. A grey image keeps its stored levels, as in
 * TensorFlow; {@link BufferedImage#getRGB} would brighten them.
 *
 * <p>The methods that resize, crop and pad each add a <em>step</em>. {@link #toTensor} and {@link
 * #toBatch} apply the steps in order, on the CPU, with TensorFlow's sizes, offsets and values.
 * Steps work on levels from 0 to 255, and nothing is rounded between them. The range comes last,
 * wherever {@link #withRange} is called, so padding is always black.
 *
 * <p>A {@code float32} result is neither rounded nor clamped, like that of {@code tf.image.resize}.
 * A {@code uint8} result is rounded, with halves to even, and clamped, like Keras's.
 *
 * <p>A step throws {@link IllegalArgumentException} for a size below 1 or a negative offset.
 */
public final class Images {
  private final int channels;
  private final DataType type;
  private final float black;
  private final float white;
  private final List<Consumer<WorkingImage>> steps;

  private Images(
      int channels, DataType type, float black, float white, List<Consumer<WorkingImage>> steps) {
    this.channels = channels;
    this.type = type;
    this.black = black;
    this.white = white;
    this.steps = steps;
  }

  /** Returns a converter for {@code uint8} tensors with red, green and blue channels. */
  public static Images rgb() {
    return new Images(3, DataType.UINT8, 0, WHITE, List.of());
  }

  /** Returns a converter for {@code uint8} tensors with one channel, the luma of ITU-R BT.601. */
  public static Images grey() {
    return new Images(1, DataType.UINT8, 0, WHITE, List.of());
  }

  /** Returns a converter for {@code float32} tensors in which black and white are these values. */
  public Images withRange(float black, float white) {
    if (!Float.isFinite(white - black) || black == white) {
      throw new IllegalArgumentException(black + " to " + white + " is no range");
    }
    return new Images(channels, DataType.FLOAT32, black, white, steps);
  }

  /** As {@link #resize(int, int, ResizeMethod)}, bilinearly. */
  public Images resize(int height, int width) {
    return resize(height, width, ResizeMethod.BILINEAR);
  }

  /** Adds a step that stretches an image to a size, as {@code tf.image.resize} does. */
  public Images resize(int height, int width, ResizeMethod method) {
    checkSize(height, width);
    Objects.requireNonNull(method, "method");
    return then(image -> image.resize(height, width, method));
  }

  /** As {@link #resizeToFit(int, int, ResizeMethod)}, bilinearly. */
  public Images resizeToFit(int height, int width) {
    return resizeToFit(height, width, ResizeMethod.BILINEAR);
  }

  /**
   * Adds a step that makes an image as large as fits in a size, in its own proportions, as {@code
   * tf.image.resize} does with {@code preserve_aspect_ratio=True}.
   */
  public Images resizeToFit(int height, int width, ResizeMethod method) {
    checkSize(height, width);
    Objects.requireNonNull(method, "method");
    return then(image -> image.resizeToFit(height, width, method));
  }

  /** As {@link #resizeShorterSide(int, ResizeMethod)}, bilinearly. */
  public Images resizeShorterSide(int length) {
    return resizeShorterSide(length, ResizeMethod.BILINEAR);
  }

  /**
   * Adds a step that gives an image's shorter side a length. The other side keeps its proportion,
   * and is rounded as by {@link #resizeToFit}.
   */
  public Images resizeShorterSide(int length, ResizeMethod method) {
    checkSize(length, length);
    Objects.requireNonNull(method, "method");
    return then(image -> image.resizeShorterSide(length, method));
  }

  /** As {@link #resizeWithPad(int, int, ResizeMethod)}, bilinearly. */
  public Images resizeWithPad(int height, int width) {
    return resizeWithPad(height, width, ResizeMethod.BILINEAR);
  }

  /**
   * Adds a step that resizes an image in its own proportions, and fills the rest of a size with
   * black, as {@code tf.image.resize_with_pad} does.
   */
  public Images resizeWithPad(int height, int width, ResizeMethod method) {
    checkSize(height, width);
    Objects.requireNonNull(method, "method");
    return then(image -> image.resizeWithPad(height, width, method));
  }

  /** As {@link #resizeWithCrop(int, int, ResizeMethod)}, bilinearly. */
  public Images resizeWithCrop(int height, int width) {
    return resizeWithCrop(height, width, ResizeMethod.BILINEAR);
  }

  /**
   * Adds a step that resizes the largest central part that has the proportions of a size, as Keras
   * does with {@code crop_to_aspect_ratio=True}.
   */
  public Images resizeWithCrop(int height, int width, ResizeMethod method) {
    checkSize(height, width);
    Objects.requireNonNull(method, "method");
    return then(image -> image.resizeWithCrop(height, width, method));
  }

  /**
   * Adds a step that keeps a size at the centre, and pads a side that is shorter with black, as
   * {@code tf.image.resize_with_crop_or_pad} does. It scales nothing.
   */
  public Images cropOrPad(int height, int width) {
    checkSize(height, width);
    return then(image -> image.cropOrPad(height, width));
  }

  /**
   * Adds a step that keeps a fraction of each side, as {@code tf.image.central_crop} does.
   *
   * @throws IllegalArgumentException unless the fraction is above 0 and at most 1
   */
  public Images centralCrop(double fraction) {
    if (!(fraction > 0 && fraction <= 1)) {
      throw new IllegalArgumentException(
          "the fraction to keep must be above 0 and at most 1, not " + fraction);
    }
    return then(image -> image.centralCrop(fraction));
  }

  /** Adds a step that keeps a box, as {@code tf.image.crop_to_bounding_box} does. */
  public Images crop(int top, int left, int height, int width) {
    checkOffset(top, left);
    checkSize(height, width);
    return then(image -> image.crop(top, left, height, width));
  }

  /**
   * Adds a step that puts an image at an offset in a black one of a size, as {@code
   * tf.image.pad_to_bounding_box} does.
   */
  public Images pad(int top, int left, int height, int width) {
    checkOffset(top, left);
    checkSize(height, width);
    return then(image -> image.pad(top, left, height, width));
  }

  /**
   * Returns a tensor of shape {@code [height, width, channels]}.
   *
   * @throws IllegalArgumentException if a step's box does not fit, or a step leaves no pixels
   */
  public Tensor toTensor(BufferedImage image) {
    Converted only = convert(image);
    return Tensor.of(type, only.elements, only.height, only.width, channels);
  }

  /**
   * Returns a tensor of shape {@code [images, height, width, channels]}.
   *
   * @throws IllegalArgumentException if there are no images, if they differ in size after the
   *     steps, or as {@link #toTensor} does
   */
  public Tensor toBatch(List<BufferedImage> images) {
    if (images.isEmpty()) {
      throw new IllegalArgumentException("a batch needs at least one image");
    }
    // One image is converted at a time, so that a batch needs no second copy on the heap.
    BufferedImage[] all = images.toArray(new BufferedImage[0]);
    Converted first = convert(all[0]);
    IntFunction<ByteBuffer> part = i -> i == 0 ? first.elements : convertLike(first, all[i]);
    Shape shape = Shape.of(all.length, first.height, first.width, channels);
    return Tensor.ofParts(type, parts(all.length, part), shape);
  }

  /**
   * Returns the image in a tensor of integers or floats, whose values are clamped to the range. The
   * tensor may be a batch of one, and a grey one need have no axis for its channel. The steps play
   * no part.
   *
   * @throws IllegalArgumentException if it has another shape
   */
  public BufferedImage toImage(Tensor tensor) {
    long[] sizes = imageSizes(tensor);
    double[] values =
        Elements.isReadableAs(tensor.dataType(), double.class)
            ? tensor.toDoubleArray()
            : Arrays.stream(tensor.toLongArray()).asDoubleStream().toArray();
    for (int i = 0; i < values.length; i++) {
      long level = Math.round((values[i] - black) / (white - black) * WHITE);
      values[i] = (double) Math.max(0, Math.min(level, WHITE));
    }
    int height = (int) sizes[0];
    int width = (int) sizes[1];
    int imageType = channels == 1 ? BufferedImage.TYPE_BYTE_GRAY : BufferedImage.TYPE_INT_RGB;
    BufferedImage image = new BufferedImage(width, height, imageType);
    image.getRaster().setPixels(0, 0, width, height, values);
    return image;
  }

  /** The height, the width and the channels of a tensor that {@link #toImage} takes. */
  private long[] imageSizes(Tensor tensor) {
    long[] sizes = tensor.shape().toArray();
    int rank = sizes.length;
    boolean lacksChannelAxis = channels == 1 && rank > 0 && (rank == 2 || sizes[rank - 1] != 1);
    if (lacksChannelAxis) {
      sizes = Arrays.copyOf(sizes, rank + 1);
      sizes[rank] = 1;
    }

    boolean isBatchOfOne = sizes.length == 4 && sizes[0] == 1;
    if (isBatchOfOne) {
      sizes = Arrays.copyOfRange(sizes, 1, sizes.length);
    }

    if (sizes.length != 3 || sizes[2] != channels || tensor.elementCount() == 0) {
      throw new IllegalArgumentException(
          "an image has the shape [height, width, " + channels + "], not " + tensor.shape());
    }
    return sizes;
  }

  private Images then(Consumer<WorkingImage> step) {
    List<Consumer<WorkingImage>> longer = new ArrayList<>(steps);
    longer.add(step);
    return new Images(channels, type, black, white, longer);
  }

  private static void checkSize(int height, int width) {
    if (height < 1 || width < 1) {
      throw new IllegalArgumentException(
          "an image cannot have " + WorkingImage.describe(height, width));
    }
  }

  private static void checkOffset(int top, int left) {
    if (top < 0 || left < 0) {
      throw new IllegalArgumentException(
          "a box cannot start at row " + top + " and column " + left);
    }
  }

  private ByteBuffer convertLike(Converted first, BufferedImage image) {
    Converted other = convert(image);
    if (other.height != first.height || other.width != first.width) {
      throw new IllegalArgumentException(
          String.format(
              "a batch cannot have images of %sx%s and %sx%s; end with a step that gives them one size, such as resize",
              first.width, first.height, other.width, other.height));
    }
    return other.elements;
  }

  private Converted convert(BufferedImage image) {
    return steps.isEmpty() ? copyAsItIs(image) : applySteps(image);
  }

  /** This runs no op, so it needs no session and no tensors in between. */
  private Converted copyAsItIs(BufferedImage image) {
    ImagePixels pixels = new ImagePixels(image, channels);
    ByteBuffer elements = allocate(image.getHeight(), image.getWidth());
    for (int y = 0; y < image.getHeight(); y++) {
      byte[] levels = pixels.row(y);
      if (type == DataType.UINT8) {
        elements.put(levels);
      } else {
        for (byte level : levels) {
          double aboveBlack = ((double) white - black) * Byte.toUnsignedInt(level) / WHITE;
          elements.putFloat((float) (black + aboveBlack));
        }
      }
    }
    return new Converted(image.getHeight(), image.getWidth(), elements.flip());
  }

  private Converted applySteps(BufferedImage source) {
    ImagePixels pixels = new ImagePixels(source, channels);
    Iterable<ByteBuffer> rows = parts(source.getHeight(), y -> ByteBuffer.wrap(pixels.row(y)));
    Shape shape = Shape.of(1, source.getHeight(), source.getWidth(), channels);

    try (WorkingImage image = new WorkingImage(Tensor.ofParts(DataType.UINT8, rows, shape))) {
      for (Consumer<WorkingImage> step : steps) {
        step.accept(image);
      }
      if (type == DataType.UINT8) {
        image.roundToLevels();
      } else {
        image.scaleToRange(black, white);
      }
      ByteBuffer elements = allocate(image.height(), image.width());
      image.pixels().copyTo(elements);
      return new Converted(image.height(), image.width(), elements.rewind());
    }
  }

  private ByteBuffer allocate(int height, int width) {
    long bytes = (long) height * width * channels * type.byteSize();
    return ByteBuffer.allocate(NestedArrays.arrayLength(bytes)).order(ByteOrder.nativeOrder());
  }

  /** The parts of a tensor, each of which is made only when it is asked for. */
  private static Iterable<ByteBuffer> parts(int count, IntFunction<ByteBuffer> part) {
    return () -> IntStream.range(0, count).mapToObj(part).iterator();
  }

  /** An image after the steps, as elements of the converter's type. */
  private static final class Converted {
    final int height;
    final int width;
    final ByteBuffer elements;

    Converted(int height, int width, ByteBuffer elements) {
      this.height = height;
      this.width = width;
      this.elements = elements;
    }
  }
}
