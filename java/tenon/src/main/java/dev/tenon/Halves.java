package dev.tenon;

/** Converts the two 16-bit floats to and from {@code float}, rounding to the nearest even. */
final class Halves {
  private static final float LEAST_FLOAT16 = 0x1p-24f;
  private static final float LEAST_NORMAL_FLOAT16 = 0x1p-14f;

  /** Halfway from the largest float16 to the next power of two. */
  private static final float FLOAT16_OVERFLOW = 65520f;

  /** The difference of the two exponent biases, in a float16's exponent field. */
  private static final int REBIAS = (127 - 15) << 10;

  private Halves() {}

  static short toBfloat16(float value) {
    // This form of the bits has one NaN, which rounding leaves a NaN.
    return (short) roundOff(Float.floatToIntBits(value), 16);
  }

  static float fromBfloat16(short bits) {
    return Float.intBitsToFloat(bits << 16);
  }

  static short toFloat16(float value) {
    float size = Math.abs(value);
    int magnitude;
    if (Float.isNaN(value)) {
      magnitude = 0x7e00;
    } else if (size >= FLOAT16_OVERFLOW) {
      magnitude = 0x7c00;
    } else if (size < LEAST_NORMAL_FLOAT16) {
      magnitude = (int) Math.rint(size / LEAST_FLOAT16);
    } else {
      magnitude = roundOff(Float.floatToIntBits(size), 13) - REBIAS;
    }
    return (short) (((Float.floatToIntBits(value) >>> 16) & 0x8000) | magnitude);
  }

  static float fromFloat16(short bits) {
    int magnitude = bits & 0x7fff;
    float size;
    if (magnitude >= 0x7c00) {
      size = magnitude == 0x7c00 ? Float.POSITIVE_INFINITY : Float.NaN;
    } else if (magnitude < 0x400) {
      size = magnitude * LEAST_FLOAT16;
    } else {
      size = Float.intBitsToFloat((magnitude + REBIAS) << 13);
    }
    return bits < 0 ? -size : size;
  }

  private static int roundOff(int bits, int dropped) {
    int odd = (bits >>> dropped) & 1;
    return (bits + (1 << (dropped - 1)) - 1 + odd) >>> dropped;
  }
}
