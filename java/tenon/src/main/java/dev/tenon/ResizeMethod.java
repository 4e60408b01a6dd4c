package dev.tenon;

import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * How {@link Images} computes the pixels of a resized image: the {@code method} and the {@code
 * antialias} of {@code tf.image.resize}. As there, the centres of pixels lie at half-integers, and
 * no method is antialiased unless that is asked for.
 *
 * <pre>{@code
 * Images.rgb().resize(224, 224, ResizeMethod.BICUBIC.antialiased())
 * }</pre>
 */
public final class ResizeMethod {
  /** Linear interpolation, which is the default. */
  public static final ResizeMethod BILINEAR = withOp("bilinear", "ResizeBilinear", "triangle");

  /** The nearest pixel, as masks of classes need. Antialiasing does not change it. */
  public static final ResizeMethod NEAREST = withOp("nearest", "ResizeNearestNeighbor", null);

  /** Keys's cubic kernel, which is also known as Catmull-Rom. */
  public static final ResizeMethod BICUBIC = withOp("bicubic", "ResizeBicubic", "keyscubic");

  /** The mean over the area that a new pixel covers. Antialiasing does not change it. */
  public static final ResizeMethod AREA = withOp("area", "ResizeArea", null);

  /** The Lanczos kernel of radius 3. */
  public static final ResizeMethod LANCZOS3 = withKernel("lanczos3");

  /** The Lanczos kernel of radius 5. */
  public static final ResizeMethod LANCZOS5 = withKernel("lanczos5");

  /** A Gaussian kernel, with a standard deviation of half a pixel. */
  public static final ResizeMethod GAUSSIAN = withKernel("gaussian");

  /** The cubic kernel of Mitchell and Netravali. */
  public static final ResizeMethod MITCHELL_CUBIC = withKernel("mitchellcubic");

  private static final List<ResizeMethod> ALL =
      List.of(BILINEAR, NEAREST, BICUBIC, AREA, LANCZOS3, LANCZOS5, GAUSSIAN, MITCHELL_CUBIC);

  private final String name;

  /** The op that is made for this method, or null. None of those ops antialiases. */
  private final @Nullable String op;

  /** This method's {@code kernel_type} in the op {@code ScaleAndTranslate}, or null. */
  private final @Nullable String kernel;

  private final boolean isAntialiased;

  private ResizeMethod(
      String name, @Nullable String op, @Nullable String kernel, boolean isAntialiased) {
    this.name = name;
    this.op = op;
    this.kernel = kernel;
    this.isAntialiased = isAntialiased;
  }

  private static ResizeMethod withOp(String name, String op, @Nullable String kernel) {
    return new ResizeMethod(name, op, kernel, /* isAntialiased= */ false);
  }

  private static ResizeMethod withKernel(String name) {
    return new ResizeMethod(name, /* op= */ null, /* kernel= */ name, /* isAntialiased= */ false);
  }

  /**
   * Returns the method that TensorFlow has this name for, such as {@code lanczos3}.
   *
   * @throws IllegalArgumentException if there is none
   */
  public static ResizeMethod of(String name) {
    for (ResizeMethod method : ALL) {
      if (method.name.equals(name)) {
        return method;
      }
    }
    throw new IllegalArgumentException("there is no resize method '" + name + "', only " + ALL);
  }

  /** Returns this method with a kernel that widens as an image shrinks, so every pixel counts. */
  public ResizeMethod antialiased() {
    return kernel == null ? this : new ResizeMethod(name, op, kernel, /* isAntialiased= */ true);
  }

  /** Resizes a batch of images. The result is {@code float32}, but {@link #NEAREST} keeps types. */
  Tensor resize(Tensor images, int height, int width) {
    try (Tensor size = Tensor.of(new int[] {height, width})) {
      if (op == null || isAntialiased) {
        return scaleAndTranslate(images, size, height, width);
      }
      OpCall call = Ops.op(op).input(images).input(size);
      // ResizeArea samples no points, and so lacks the attribute.
      return (equals(AREA) ? call : call.attr("half_pixel_centers", true)).run().get(0);
    }
  }

  private Tensor scaleAndTranslate(Tensor images, Tensor size, int height, int width) {
    float rowScale = (float) height / images.shape().size(1);
    float columnScale = (float) width / images.shape().size(2);
    try (Tensor scale = Tensor.of(new float[] {rowScale, columnScale});
        Tensor translation = Tensor.zeros(DataType.FLOAT32, 2)) {
      return Ops.op("ScaleAndTranslate")
          .input(images)
          .input(size)
          .input(scale)
          .input(translation)
          .attr("kernel_type", Objects.requireNonNull(kernel))
          .attr("antialias", isAntialiased)
          .run()
          .get(0);
    }
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof ResizeMethod
        && name.equals(((ResizeMethod) other).name)
        && isAntialiased == ((ResizeMethod) other).isAntialiased;
  }

  @Override
  public int hashCode() {
    return toString().hashCode();
  }

  /** Returns text such as {@code bicubic} or {@code antialiased bicubic}. */
  @Override
  public String toString() {
    return isAntialiased ? "antialiased " + name : name;
  }
}
