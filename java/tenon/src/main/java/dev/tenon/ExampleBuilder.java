package dev.tenon;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Map;
import java.util.TreeMap;

/**
 * Builds a serialized {@code tf.train.Example}, the input of models that parse their own features.
 * A feature that is set again is replaced.
 *
 * <pre>{@code
 * Tensor examples = new ExampleBuilder().floats("age", 31).strings("city", "Oslo").toTensor();
 * }</pre>
 */
public final class ExampleBuilder {
  // The members of Feature's oneof.
  private static final int BYTES_LIST = 1;
  private static final int FLOAT_LIST = 2;
  private static final int INT64_LIST = 3;

  private final Map<String, ProtoWriter> features = new TreeMap<>();

  /** Starts a record with no features. */
  public ExampleBuilder() {}

  /** Sets a {@code float32} feature. */
  public ExampleBuilder floats(String name, float... values) {
    ByteBuffer packed = ByteBuffer.allocate(Math.multiplyExact(values.length, Float.BYTES));
    packed.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().put(values);
    return setPacked(name, FLOAT_LIST, packed.array());
  }

  /** Sets an {@code int64} feature. */
  public ExampleBuilder longs(String name, long... values) {
    ProtoWriter packed = new ProtoWriter();
    for (long value : values) {
      packed.varint(value);
    }
    return setPacked(name, INT64_LIST, packed.toByteArray());
  }

  /** Sets a {@code string} feature to text, in UTF-8. */
  public ExampleBuilder strings(String name, String... values) {
    ProtoWriter list = new ProtoWriter();
    for (String value : values) {
      list.string(1, value);
    }
    return set(name, BYTES_LIST, list);
  }

  /** Sets a {@code string} feature to arbitrary bytes, such as encoded images. */
  public ExampleBuilder bytes(String name, byte[]... values) {
    ProtoWriter list = new ProtoWriter();
    for (byte[] value : values) {
      list.bytes(1, value);
    }
    return set(name, BYTES_LIST, list);
  }

  /** Returns the record. {@link Tensor#ofByteStrings} makes a batch of several. */
  public byte[] toByteArray() {
    ProtoWriter entries = new ProtoWriter();
    features.forEach(
        (name, feature) ->
            entries.message(1, new ProtoWriter().string(1, name).message(2, feature)));
    return new ProtoWriter().message(1, entries).toByteArray();
  }

  /** Returns a batch of this one record: a {@code string} tensor of shape {@code [1]}. */
  public Tensor toTensor() {
    return Tensor.ofByteStrings(new byte[][] {toByteArray()});
  }

  private ExampleBuilder setPacked(String name, int kind, byte[] packed) {
    ProtoWriter list = new ProtoWriter();
    return set(name, kind, packed.length == 0 ? list : list.bytes(1, packed));
  }

  private ExampleBuilder set(String name, int kind, ProtoWriter list) {
    features.put(name, new ProtoWriter().message(kind, list));
    return this;
  }
}
