package org.tensorflow;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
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
  final dev.tenon.Tensor delegate;
  private final DataType type;
  private boolean closed;

  Tensor(dev.tenon.Tensor delegate) {
    this.delegate = delegate;
    this.type = DataType.of(delegate.dataType());
  }

  /** Makes a tensor from a boxed scalar or a nested array; a {@code byte[]} is one string. */
  public static Tensor<?> create(Object value) {
    return fromNested(value, NestedArrays.typeOf(value));
  }

  /** Makes a tensor of a given type; with {@code UInt8.class}, bytes are numbers. */
  public static <T> Tensor<T> create(Object value, Class<T> type) {
    DataType wanted = DataType.fromClass(type);
    if (!NestedArrays.holds(value, wanted)) {
      throw illegalArgument(
          "DataType of object does not match T (expected %s, got %s)",
          wanted, NestedArrays.typeOf(value));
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
    byte[][] strings = StringEncoding.decode(data, dev.tenon.Shape.of(shape).elementCount());
    if (shape.length == 0) {
      return new Tensor<>(dev.tenon.Tensor.scalar(strings[0]));
    }
    return new Tensor<>(dev.tenon.Tensor.ofByteStrings(strings, shape));
  }

  /** Returns this tensor under the type that it is checked to have. */
  @SuppressWarnings("unchecked")
  public <U> Tensor<U> expect(Class<U> type) {
    DataType wanted = DataType.fromClass(type);
    if (wanted != this.type) {
      throw illegalArgument("Cannot cast from tensor of %s to tensor of %s", this.type, wanted);
    }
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
        : Math.toIntExact(openDelegate().elementCount() * type.byteSize());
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
    return scalar(DataType.FLOAT, "Float").floatValue();
  }

  /** Returns the value of a {@code DOUBLE} scalar. */
  public double doubleValue() {
    return scalar(DataType.DOUBLE, "Double").doubleValue();
  }

  /** Returns the value of an {@code INT32} scalar. */
  public int intValue() {
    return scalar(DataType.INT32, "Int").intValue();
  }

  /** Returns the value of an {@code INT64} scalar. */
  public long longValue() {
    return scalar(DataType.INT64, "Long").longValue();
  }

  /** Returns the value of a {@code BOOL} scalar. */
  public boolean booleanValue() {
    return scalar(DataType.BOOL, "Boolean").booleanValue();
  }

  /** Returns the value of a {@code STRING} scalar. */
  public byte[] bytesValue() {
    dev.tenon.Tensor scalar = scalar();
    if (type != DataType.STRING) {
      throw new IllegalArgumentException("Tensor is not a string/bytes scalar");
    }
    return scalar.bytesValue();
  }

  /** Fills a nested array of this tensor's type and shape, and returns it. */
  public <U> U copyTo(U destination) {
    // The checks come in TensorFlow's order, so that the same fault gives the same exception.
    int rank = numDimensions();
    if (NestedArrays.rank(destination, type) != rank) {
      throw illegalArgument(
          "cannot copy Tensor with %s dimensions into an object with %s",
          rank, NestedArrays.rank(destination, type));
    } else if (!NestedArrays.holds(destination, type)) {
      throw illegalArgument(
          "cannot copy Tensor with DataType %s into an object of type %s",
          type, destination.getClass().getName());
    }

    long[] destinationShape = NestedArrays.shape(destination, type);
    if (!Arrays.equals(destinationShape, shape())) {
      throw illegalArgument(
          "cannot copy Tensor with shape %s into object with shape %s",
          Arrays.toString(shape()), Arrays.toString(destinationShape));
    }

    checkOpen();
    if (rank == 0) {
      throw new IllegalArgumentException(
          "copyTo() is not meant for scalar Tensors, use the scalar accessor"
              + " (floatValue(), intValue() etc.) instead");
    }
    NestedArrays.copy(delegate.toNested(destination.getClass()), destination, rank);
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
    if (type != expected) {
      throw illegalArgument(
          "cannot use %s with Tensor of type %s", destination.getClass().getName(), type);
    }
    Buffer view = inNativeOrder(destination);
    openDelegate().copyTo(view);
    destination.position(view.position());
  }

  @Override
  public String toString() {
    return type + " tensor with shape " + Arrays.toString(shape());
  }

  boolean isClosed() {
    return closed;
  }

  /** Returns Tenon's tensor, or throws as TensorFlow's builders do for a closed one. */
  dev.tenon.Tensor asAttr() {
    if (closed) {
      throw new IllegalStateException("close() has been called on the Tensor");
    }
    return delegate;
  }

  private dev.tenon.Tensor openDelegate() {
    checkOpen();
    return delegate;
  }

  /** Throws for a closed tensor. The exception's odd class is the one that TensorFlow throws. */
  private void checkOpen() {
    if (closed) {
      throw new NullPointerException("close() was called on the Tensor");
    }
  }

  private static <T> Tensor<T> fromBuffer(DataType type, long[] sizes, Buffer data) {
    dev.tenon.Shape shape = dev.tenon.Shape.of(sizes);
    // A ByteBuffer counts bytes, and the other buffers count elements.
    int unitsPerElement = data instanceof ByteBuffer ? type.byteSize() : 1;
    if (data.remaining() % unitsPerElement != 0) {
      throw illegalArgument(
          "ByteBuffer with %s bytes is not compatible with a %s Tensor (%s bytes/element)",
          data.remaining(), type, unitsPerElement);
    } else if (data.remaining() / unitsPerElement != shape.elementCount()) {
      throw illegalArgument(
          "buffer with %s elements is not compatible with a Tensor with shape %s",
          data.remaining() / unitsPerElement, Arrays.toString(sizes));
    }

    Buffer view = inNativeOrder(data);
    Tensor<T> tensor = new Tensor<>(dev.tenon.Tensor.of(type.delegate, view, shape));
    data.position(view.position());
    return tensor;
  }

  /** TensorFlow copies a {@code ByteBuffer}'s bytes as they are, whatever order it declares. */
  private static Buffer inNativeOrder(Buffer buffer) {
    return buffer instanceof ByteBuffer
        ? ((ByteBuffer) buffer).duplicate().order(ByteOrder.nativeOrder())
        : buffer;
  }

  private static <T> Tensor<T> fromNested(Object value, DataType type) {
    // Measuring refuses ragged and empty arrays, as TensorFlow does.
    NestedArrays.shape(value, type);
    return new Tensor<>(dev.tenon.Tensor.fromNested(type.delegate, value));
  }

  private dev.tenon.Tensor scalar() {
    checkOpen();
    if (numDimensions() != 0) {
      throw new IllegalStateException("Tensor is not a scalar");
    }
    return delegate;
  }

  private dev.tenon.Tensor scalar(DataType expected, String name) {
    dev.tenon.Tensor scalar = scalar();
    if (type != expected) {
      throw new IllegalStateException("Tensor is not a " + name + " scalar");
    }
    return scalar;
  }

  private ByteBuffer encodedStrings() {
    return StringEncoding.encode(openDelegate().toByteStrings());
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
  private static IllegalArgumentException illegalArgument(String form, Object... arguments) {
    return new IllegalArgumentException(String.format(form, arguments));
  }
}
