package dev.tenon;

import dev.tenon.internal.bridge.generated.QuantizationInfo;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * What the integers of a quantised tensor stand for: {@code q} means {@code scale * (q -
 * zeroPoint)}. An input or an output has one scale and one zero point. A weight may have one of
 * each for every position along an axis.
 */
public final class Quantization {
  private final float[] scales;
  private final long[] zeroPoints;
  private final int axis;

  Quantization(QuantizationInfo info) {
    scales = info.scales;
    zeroPoints = info.zeroPoints;
    axis = info.axis;
  }

  /** Returns whether there is a scale and a zero point for each position along {@link #axis}. */
  public boolean isPerChannel() {
    return scales.length > 1;
  }

  /**
   * Returns the step between two neighbouring integers.
   *
   * @throws IllegalStateException if it {@linkplain #isPerChannel differs by channel}
   */
  public float scale() {
    requirePerTensor();
    return scales[0];
  }

  /**
   * Returns the integer that stands for zero.
   *
   * @throws IllegalStateException if it {@linkplain #isPerChannel differs by channel}
   */
  public long zeroPoint() {
    requirePerTensor();
    return zeroPoints[0];
  }

  /** Returns the one scale, or that of each channel. */
  public float[] scales() {
    return scales.clone();
  }

  /** Returns the one zero point, or that of each channel. */
  public long[] zeroPoints() {
    return zeroPoints.clone();
  }

  /** Returns the axis of the channels. It means nothing unless {@link #isPerChannel}. */
  public int axis() {
    return axis;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    if (!(other instanceof Quantization)) {
      return false;
    }
    Quantization that = (Quantization) other;
    return Arrays.equals(scales, that.scales)
        && Arrays.equals(zeroPoints, that.zeroPoints)
        && (!isPerChannel() || axis == that.axis);
  }

  @Override
  public int hashCode() {
    return 31 * Arrays.hashCode(scales) + Arrays.hashCode(zeroPoints);
  }

  /** Returns text such as {@code scale 0.5, zero point -128}. */
  @Override
  public String toString() {
    return isPerChannel()
        ? scales.length + " scales along axis " + axis
        : "scale " + scale() + ", zero point " + zeroPoint();
  }

  private void requirePerTensor() {
    if (isPerChannel()) {
      throw new IllegalStateException("it has " + this + "; use scales() and zeroPoints()");
    }
  }
}
