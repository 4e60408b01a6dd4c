package dev.tenon.replay;

import dev.tenon.DataType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Base64;
import java.util.Locale;

/** A tensor that is fed or fetched, on the Java heap. */
public final class Value {
  /** Added to the scale of an error, so that a tensor of zeros has some tolerance too. */
  private static final double LEAST_SCALE = 0.01;

  /** The name of the graph's output. */
  public final String name;

  public final DataType type;
  public final long[] shape;

  /** The little-endian elements, unless they are strings. */
  public final byte[] bytes;

  /** The elements in row-major order, if they are strings. */
  public final byte[][] strings;

  private Value(String name, DataType type, long[] shape, byte[] bytes, byte[][] strings) {
    this.name = name;
    this.type = type;
    this.shape = shape;
    this.bytes = bytes;
    this.strings = strings;
  }

  static Value ofNumbers(String name, DataType type, long[] shape, byte[] bytes) {
    return new Value(name, type, shape, bytes, new byte[0][]);
  }

  static Value ofStrings(String name, long[] shape, byte[][] strings) {
    return new Value(name, DataType.STRING, shape, new byte[0], strings);
  }

  /** Reads the fields of a case file's feed or fetch line. */
  static Value parse(String name, String typeName, String sizes, String data) {
    DataType type = DataType.valueOf(typeName.toUpperCase(Locale.ROOT));
    long[] shape =
        Arrays.stream(sizes.split(",", -1))
            .filter(size -> !size.isEmpty())
            .mapToLong(Long::parseLong)
            .toArray();
    if (type != DataType.STRING) {
      return ofNumbers(name, type, shape, Base64.getDecoder().decode(data));
    }

    // A tensor of no strings and one of a single empty string both have empty data, so the shape
    // has to say how many there are.
    long count = Arrays.stream(shape).reduce(1, Math::multiplyExact);
    byte[][] strings =
        Arrays.stream(data.split(",", -1))
            .limit(count)
            .map(Base64.getDecoder()::decode)
            .toArray(byte[][]::new);
    return ofStrings(name, shape, strings);
  }

  /** Returns a view of {@link #bytes}. */
  public ByteBuffer buffer() {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Returns a place for elements of the same type and shape. */
  public Value blank() {
    return new Value(name, type, shape, new byte[bytes.length], new byte[strings.length][]);
  }

  /** Changes the size of an axis, and fills the new shape by repeating the numbers. */
  public Value resized(int axis, int size) {
    long[] newShape = shape.clone();
    newShape[axis] = size;
    byte[] repeated = new byte[Math.toIntExact(bytes.length / shape[axis] * size)];
    for (int at = 0; at < repeated.length; at += bytes.length) {
      System.arraycopy(bytes, 0, repeated, at, Math.min(bytes.length, repeated.length - at));
    }
    return ofNumbers(name, type, newShape, repeated);
  }

  /**
   * Compares a result with this value. A float may be off by the tolerance times the sum of its own
   * size, its tensor's mean size and 0.01. All else must be exact.
   *
   * @throws AssertionError if they differ
   */
  public void check(Value actual, double tolerance) {
    if (actual.type != type) {
      throw new AssertionError(name + " has the type " + actual.type + ", not " + type);
    }
    if (!Arrays.equals(actual.shape, shape)) {
      throw new AssertionError(
          name + " has shape " + Arrays.toString(actual.shape) + ", not " + Arrays.toString(shape));
    }
    if (!Arrays.deepEquals(actual.strings, strings)) {
      throw new AssertionError(name + " has other strings");
    }
    if (type == DataType.FLOAT32 || type == DataType.FLOAT64) {
      checkFloats(actual.floats(), tolerance);
    } else if (!Arrays.equals(actual.bytes, bytes)) {
      throw new AssertionError(name + " differs at byte " + Arrays.mismatch(actual.bytes, bytes));
    }
  }

  private void checkFloats(double[] actual, double tolerance) {
    double[] expected = floats();
    double meanSize =
        Arrays.stream(expected).filter(Double::isFinite).map(Math::abs).average().orElse(0);
    for (int i = 0; i < expected.length; i++) {
      double allowedError = tolerance * (Math.abs(expected[i]) + meanSize + LEAST_SCALE);
      boolean matches =
          Double.isFinite(expected[i])
              ? Math.abs(actual[i] - expected[i]) <= allowedError
              : Double.compare(actual[i], expected[i]) == 0;
      if (!matches) {
        throw new AssertionError(name + "[" + i + "] is " + actual[i] + ", not " + expected[i]);
      }
    }
  }

  private double[] floats() {
    boolean isSingle = type == DataType.FLOAT32;
    double[] floats = new double[bytes.length / (isSingle ? Float.BYTES : Double.BYTES)];
    ByteBuffer buffer = buffer();
    for (int i = 0; i < floats.length; i++) {
      floats[i] = isSingle ? buffer.getFloat() : buffer.getDouble();
    }
    return floats;
  }
}
