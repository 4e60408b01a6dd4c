package dev.tenon.benchmarks;

import dev.tenon.DataType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.Locale;
import java.util.stream.IntStream;

/** A numeric tensor that is fed or fetched, on the Java heap. */
public final class Value {
  public final String name;
  public final DataType type;
  public final long[] shape;
  public final byte[] bytes;

  private Value(String name, DataType type, long[] shape, byte[] bytes) {
    this.name = name;
    this.type = type;
    this.shape = shape;
    this.bytes = bytes;
  }

  /** Reads the fields of a case file's feed or fetch line. */
  static Value parse(String[] fields) {
    DataType type = DataType.valueOf(fields[2].toUpperCase(Locale.ROOT));
    if (type == DataType.STRING) {
      throw new IllegalArgumentException(fields[1] + " holds strings; only numbers are timed");
    }
    long[] shape =
        Arrays.stream(fields[3].split(","))
            .filter(size -> !size.isEmpty())
            .mapToLong(Long::parseLong)
            .toArray();
    return new Value(fields[1], type, shape, Base64.getDecoder().decode(fields[4]));
  }

  public ByteBuffer buffer() {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Returns zeros of the same type and shape. */
  Value blank() {
    return new Value(name, type, shape, new byte[bytes.length]);
  }

  /** Changes the size of an axis, and fills the new shape by repeating the elements. */
  Value resized(int axis, int size) {
    long[] newShape = shape.clone();
    newShape[axis] = size;
    byte[] repeated = new byte[Math.toIntExact(bytes.length / shape[axis] * size)];
    for (int at = 0; at < repeated.length; at += bytes.length) {
      System.arraycopy(bytes, 0, repeated, at, Math.min(bytes.length, repeated.length - at));
    }
    return new Value(name, type, newShape, repeated);
  }

  /** Throws unless {@code actual} matches: float32 within the tolerance, other types exactly. */
  void check(Value actual, double tolerance) {
    if (!(type == DataType.FLOAT32
        ? isNear(actual, tolerance)
        : Arrays.equals(bytes, actual.bytes))) {
      throw new IllegalStateException(name + " differs from the case's result");
    }
  }

  private boolean isNear(Value actual, double tolerance) {
    FloatBuffer want = buffer().asFloatBuffer();
    FloatBuffer got = actual.buffer().asFloatBuffer();
    double scale =
        IntStream.range(0, want.limit()).mapToDouble(i -> Math.abs(want.get(i))).average().orElse(0)
            + 0.01;
    return IntStream.range(0, want.limit())
        .allMatch(
            i -> Math.abs(got.get(i) - want.get(i)) <= tolerance * (Math.abs(want.get(i)) + scale));
  }
}
