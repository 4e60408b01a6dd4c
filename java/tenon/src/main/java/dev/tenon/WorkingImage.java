package dev.tenon;

/**
 * One image on its way through the steps of {@link Images}. Each change replaces its tensor, and
 * closes the one before.
 *
 * <p>Sizes and offsets are computed in the types and the order that TensorFlow uses, mostly in
 * float32. Exact arithmetic would now and then differ from it by a pixel.
 */
final class WorkingImage implements AutoCloseable {
  /** The highest level of a channel. */
  static final int WHITE = 255;

  /** A batch of one, with levels from 0 to 255: uint8 at first, and float32 once interpolated. */
  private Tensor pixels;

  /** Takes over a uint8 tensor of shape {@code [1, height, width, channels]}. */
  WorkingImage(Tensor pixels) {
    this.pixels = pixels;
  }

  /** The tensor stays this image's own. */
  Tensor pixels() {
    return pixels;
  }

  int height() {
    return (int) pixels.shape().size(1);
  }

  int width() {
    return (int) pixels.shape().size(2);
  }

  void resize(int height, int width, ResizeMethod method) {
    if (height < 1 || width < 1) {
      throw new IllegalArgumentException(
          this + " is too thin: in its proportions it would have " + describe(height, width));
    }
    replace(method.resize(pixels, height, width));
  }

  void resizeToFit(int height, int width, ResizeMethod method) {
    scale(Math.min((float) height / height(), (float) width / width()), method);
  }

  void resizeShorterSide(int length, ResizeMethod method) {
    scale((float) length / Math.min(height(), width()), method);
  }

  void resizeWithPad(int height, int width, ResizeMethod method) {
    float shrinkage = Math.max((float) height() / height, (float) width() / width);
    float innerHeight = height() / shrinkage;
    float innerWidth = width() / shrinkage;
    resize((int) innerHeight, (int) innerWidth, method);

    // The margins come from the sizes before those were rounded down.
    int top = (int) ((height - innerHeight) / 2);
    int left = (int) ((width - innerWidth) / 2);
    pad(top, left, height, width);
  }

  void resizeWithCrop(int height, int width, ResizeMethod method) {
    int proportionalHeight = (int) ((float) ((long) width() * height) / width);
    int proportionalWidth = (int) ((float) ((long) height() * width) / height);
    cropCentre(Math.max(proportionalHeight, 1), Math.max(proportionalWidth, 1));
    resize(height, width, method);
  }

  void cropOrPad(int height, int width) {
    cropCentre(height, width);
    pad((height - height()) / 2, (width - width()) / 2, height, width);
  }

  void centralCrop(double fraction) {
    int top = (int) ((height() - height() * fraction) / 2);
    int left = (int) ((width() - width() * fraction) / 2);
    crop(top, left, height() - 2 * top, width() - 2 * left);
  }

  void crop(int top, int left, int height, int width) {
    if (height < 1 || width < 1 || height > height() - top || width > width() - left) {
      throw new IllegalArgumentException(
          this + " has no box of " + describe(height, width) + at(top, left));
    }
    try (Tensor begin = Tensor.of(new int[] {0, top, left, 0});
        Tensor size = Tensor.of(new int[] {1, height, width, -1})) {
      replace(Ops.op("Slice").input(pixels).input(begin).input(size).run().get(0));
    }
  }

  /** Puts the image at an offset in a black one of this size. */
  void pad(int top, int left, int height, int width) {
    if (top > height - height() || left > width - width()) {
      throw new IllegalArgumentException(
          this + at(top, left) + " does not fit in " + describe(height, width));
    }
    int bottom = height - height() - top;
    int right = width - width() - left;
    try (Tensor margins = Tensor.of(new int[] {0, 0, top, bottom, left, right, 0, 0}, 4, 2)) {
      replace(Ops.op("Pad").input(pixels).input(margins).run().get(0));
    }
  }

  /** Makes the levels uint8. Cubic and Lanczos kernels overshoot, so they are also clamped. */
  void roundToLevels() {
    if (pixels.dataType() != DataType.UINT8) {
      replace(Ops.op("Round").input(pixels).run().get(0));
      replace(Ops.maximum(pixels, 0));
      replace(Ops.minimum(pixels, WHITE));
      replace(Ops.cast(pixels, DataType.UINT8));
    }
  }

  /** Makes the levels float32 in a range. In float64, a whole level gets the nearest float. */
  void scaleToRange(double black, double white) {
    replace(Ops.cast(pixels, DataType.FLOAT64));
    replace(Ops.multiply(pixels, white - black));
    replace(Ops.divide(pixels, WHITE));
    replace(Ops.add(pixels, black));
    replace(Ops.cast(pixels, DataType.FLOAT32));
  }

  @Override
  public void close() {
    pixels.close();
  }

  @Override
  public String toString() {
    return "an image of " + describe(height(), width());
  }

  /** Resizes both sides by a factor. Halves round to the even size, as in {@code tf.round}. */
  private void scale(float factor, ResizeMethod method) {
    resize((int) Math.rint(factor * height()), (int) Math.rint(factor * width()), method);
  }

  /** Keeps at most this size. An odd pixel is cut from the bottom or the right. */
  private void cropCentre(int mostHeight, int mostWidth) {
    int height = Math.min(mostHeight, height());
    int width = Math.min(mostWidth, width());
    crop((height() - height) / 2, (width() - width) / 2, height, width);
  }

  private void replace(Tensor changed) {
    pixels.close();
    pixels = changed;
  }

  static String describe(int height, int width) {
    return "height " + height + " and width " + width;
  }

  private static String at(int top, int left) {
    return " at row " + top + " and column " + left;
  }
}
