package org.tensorflow;

import dev.tenon.Shape;
import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.util.Arrays;

/**
 * An array of any rank.
 *
 * @param <T> the class that {@link DataType#fromClass} maps to its type
 */
@SuppressWarnings("UnusedTypeParameter") // TensorFlow's signatures carry it for callers.
public final class Tensor<T> implements AutoCloseable {
  private final dev.tenon.Tensor delegate;
  private final DataType type;
  private boolean closed;

  Tensor(dev.tenon.Tensor delegate) {
    this.delegate = delegate;
    this.type = DataType.of(delegate.dataType());
  }

  /** Makes a tensor from a boxed scalar or a nested array; a {@code byte[]} is one string. */
  public static Tensor<?> create(Object value) {
    return fromNested(value, typeOf(value));
  }

  /** Makes a tensor of a given type; with {@code UInt8.class}, bytes are numbers. */
  public static <T> Tensor<T> create(Object value, Class<T> type) {
    DataType wanted = DataType.fromClass(type);
    if (!holds(value, wanted)) {
      throw new IllegalArgumentException(value.getClass().getSimpleName() + " is not " + wanted);
    }
    return fromNested(value, wanted);
  }

  /** Makes a tensor from what remains in a buffer. */
  public static Tensor<Integer> create(long[] shape, IntBuffer data) {
    return fromBuffer(DataType.INT32, shape, data);
  }

  /** Makes a tensor from what remains in a buffer. */
  public static Tensor<Float> create(long[] shape, FloatBuffer data) {
    return fromBuffer(DataType.FLOAT, shape, data);
  }

  /** Makes a tensor from what remains in a buffer. */
  public static Tensor<Double> create(long[] shape, DoubleBuffer data) {
    return fromBuffer(DataType.DOUBLE, shape, data);
  }

  /** Makes a tensor from what remains in a buffer. */
  public static Tensor<Long> create(long[] shape, LongBuffer data) {
    return fromBuffer(DataType.INT64, shape, data);
  }

  /** Makes a tensor from raw bytes, in the machine's order. */
  public static <T> Tensor<T> create(Class<T> type, long[] shape, ByteBuffer data) {
    if (type != String.class) {
      return fromBuffer(DataType.fromClass(type), shape, data);
    }
    byte[][] strings = StringEncoding.decode(data, Shape.of(shape).elementCount());
    return new Tensor<>(
        shape.length == 0
            ? dev.tenon.Tensor.scalar(strings[0])
            : dev.tenon.Tensor.ofByteStrings(strings, shape));
  }

  /** Returns this tensor under the type that it is checked to have. */
  @SuppressWarnings("unchecked")
  public <U> Tensor<U> expect(Class<U> type) {
    requireType(DataType.fromClass(type));
    return (Tensor<U>) this;
  }

  /** Frees the elements. The type and the shape can still be read. */
  @Override
  public void close() {
    closed = true;
    delegate.close();
  }

  /** Returns the type of the elements. */
  public DataType dataType() {
    return type;
  }

  /** Returns the rank. */
  public int numDimensions() {
    return delegate.shape().rank();
  }

  /** Returns the bytes that {@link #writeTo(ByteBuffer)} writes; throws rather than overflow. */
  public int numBytes() {
    return type == DataType.STRING
        ? encodedStrings().remaining()
        : Math.toIntExact(delegate().elementCount() * type.byteSize());
  }

  /** Returns the number of elements; throws rather than overflow. */
  public int numElements() {
    return Math.toIntExact(delegate.elementCount());
  }

  /** Returns the size of each axis. */
  public long[] shape() {
    return delegate.shape().toArray();
  }

  /** Returns the value of a {@code FLOAT} scalar. */
  public float floatValue() {
    return scalar(DataType.FLOAT).floatValue();
  }

  /** Returns the value of a {@code DOUBLE} scalar. */
  public double doubleValue() {
    return scalar(DataType.DOUBLE).doubleValue();
  }

  /** Returns the value of an {@code INT32} scalar. */
  public int intValue() {
    return scalar(DataType.INT32).intValue();
  }

  /** Returns the value of an {@code INT64} scalar. */
  public long longValue() {
    return scalar(DataType.INT64).longValue();
  }

  /** Returns the value of a {@code BOOL} scalar. */
  public boolean booleanValue() {
    return scalar(DataType.BOOL).booleanValue();
  }

  /** Returns the value of a {@code STRING} scalar. */
  public byte[] bytesValue() {
    checkOpen();
    requireType(DataType.STRING);
    return scalar(DataType.STRING).bytesValue();
  }

  /** Fills a nested array of this tensor's type and shape, and returns it. */
  public <U> U copyTo(U destination) {
    checkOpen();
    Class<?> arrayClass = destination.getClass();
    if (numDimensions() == 0 || !holds(destination, type) || rank(arrayClass) != numDimensions()) {
      throw new IllegalArgumentException(
          "cannot copy " + this + " to " + arrayClass.getSimpleName());
    }
    copyRows(delegate.toNested(arrayClass), destination, numDimensions());
    return destination;
  }

  /** Appends the elements of an {@code INT32} tensor to a buffer. */
  public void writeTo(IntBuffer destination) {
    writeTo(DataType.INT32, destination);
  }

  /** Appends the elements of a {@code FLOAT} tensor to a buffer. */
  public void writeTo(FloatBuffer destination) {
    writeTo(DataType.FLOAT, destination);
  }

  /** Appends the elements of a {@code DOUBLE} tensor to a buffer. */
  public void writeTo(DoubleBuffer destination) {
    writeTo(DataType.DOUBLE, destination);
  }

  /** Appends the elements of an {@code INT64} tensor to a buffer. */
  public void writeTo(LongBuffer destination) {
    writeTo(DataType.INT64, destination);
  }

  /** Appends the raw bytes, in the machine's order, to a buffer. */
  public void writeTo(ByteBuffer destination) {
    if (type == DataType.STRING) {
      destination.put(encodedStrings());
    } else {
      writeTo(type, destination);
    }
  }

  private void writeTo(DataType expected, Buffer destination) {
    requireType(expected);
    delegate().copyTo(destination);
  }

  @Override
  public String toString() {
    return type + " tensor with shape " + Arrays.toString(shape());
  }

  dev.tenon.Tensor delegate() {
    checkOpen();
    return delegate;
  }

  void checkOpen() {
    if (closed) {
      throw new NullPointerException("close() was called on the Tensor");
    }
  }

  private static <T> Tensor<T> fromBuffer(DataType type, long[] shape, Buffer data) {
    return new Tensor<>(dev.tenon.Tensor.of(type.delegate, data, Shape.of(shape)));
  }

  private static <T> Tensor<T> fromNested(Object value, DataType type) {
    Tensor<T> tensor = new Tensor<>(dev.tenon.Tensor.fromNested(type.delegate, value));
    if (tensor.delegate.elementCount() == 0) {
      throw new IllegalArgumentException("cannot create Tensors with a 0 dimension");
    }
    return tensor;
  }

  private static DataType typeOf(Object value) {
    Class<?> element = value.getClass();
    while (element.isArray()) {
      element = element.getComponentType();
    }
    if (element == float.class || value instanceof Float) {
      return DataType.FLOAT;
    } else if (element == double.class || value instanceof Double) {
      return DataType.DOUBLE;
    } else if (element == int.class || value instanceof Integer) {
      return DataType.INT32;
    } else if (element == long.class || value instanceof Long) {
      return DataType.INT64;
    } else if (element == boolean.class || value instanceof Boolean) {
      return DataType.BOOL;
    } else if (element == byte.class) {
      return DataType.STRING;
    } else if (value instanceof Byte) {
      return DataType.UINT8;
    }
    throw new IllegalArgumentException("cannot create Tensors of " + value.getClass().getName());
  }

  private static boolean holds(Object value, DataType type) {
    DataType own = typeOf(value);
    return own == type || (own == DataType.STRING && type == DataType.UINT8);
  }

  /** The rank of the tensors of this type that an array holds. */
  private int rank(Class<?> arrayClass) {
    int rank = type == DataType.STRING ? -1 : 0;
    for (Class<?> level = arrayClass; level.isArray(); level = level.getComponentType()) {
      rank++;
    }
    return rank;
  }

  private void copyRows(Object from, Object to, int depth) {
    int length = Array.getLength(from);
    if (to == null || length == 0 || Array.getLength(to) != length) {
      throw new IllegalArgumentException("cannot copy " + this + " to an empty or unequal array");
    }
    if (depth == 1) {
      System.arraycopy(from, 0, to, 0, length);
      return;
    }
    for (int i = 0; i < length; i++) {
      copyRows(((Object[]) from)[i], ((Object[]) to)[i], depth - 1);
    }
  }

  private dev.tenon.Tensor scalar(DataType expected) {
    checkOpen();
    if (type != expected || numDimensions() != 0) {
      throw new IllegalStateException(this + " is not a " + expected + " scalar");
    }
    return delegate;
  }

  private void requireType(DataType expected) {
    if (type != expected) {
      throw new IllegalArgumentException(this + " is not " + expected);
    }
  }

  private ByteBuffer encodedStrings() {
    return StringEncoding.encode(delegate().toByteStrings());
  }
}
