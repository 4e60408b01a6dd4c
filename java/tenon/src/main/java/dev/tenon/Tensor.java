package dev.tenon;

import dev.tenon.internal.bridge.TensorData;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.tensor.Buffers;
import dev.tenon.internal.tensor.Elements;
import dev.tenon.internal.tensor.NestedArrays;
import dev.tenon.internal.tensor.TensorMemory;
import dev.tenon.internal.tensor.TensorText;
import java.nio.Buffer;
import java.nio.BufferOverflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An array of any rank, in row-major order, that threads can share. It is immutable, unless it was
 * made {@link #writable}.
 *
 * <p>The factories copy their data. Those named {@code of} make a vector when given no shape, and
 * throw {@link IllegalArgumentException} if the data does not fill the shape exactly.
 *
 * <p>Elements can be read as any Java type of their kind that holds them: {@code float16} as {@code
 * float} or {@code double}, {@code uint8} as {@code short}, {@code int} or {@code long}. An
 * unsigned integer also shares its bits with the Java integer of its size, so a {@code uint8} of
 * 255 is the {@code byte} -1. A {@code complex64} is two floats, real and imaginary, and a {@code
 * complex128} two doubles. Reading as another type throws {@link IllegalStateException}.
 *
 * <p>A {@code ByteBuffer} carries any type's raw bytes. For elements of several bytes its order
 * must be {@link ByteOrder#nativeOrder}, which a new buffer's usually is not; any other throws
 * {@link IllegalArgumentException}. Other buffers, in any order, carry the types of their size and
 * kind; a {@code ShortBuffer} also carries the bits of 16-bit floats. Buffers are used from their
 * position, which advances.
 *
 * <p>A tensor lies on the host unless it was {@linkplain #copyTo(Device) put on a GPU}. One on a
 * GPU is read like any other, and each read downloads what it asks for.
 */
public final class Tensor implements AutoCloseable {
  private final DataType type;
  private final Shape shape;
  private final long count;

  /** The elements: Java arrays for strings and small tensors, and else a native handle. */
  final TensorData data;

  /** Whether its strings were made from paths, and so let a run that is fed it use those files. */
  final boolean holdsPaths;

  /**
   * Whether {@link #close} has been called. It need not be volatile: a thread that misses a racing
   * close finds either Java arrays, which stay valid, or a handle, which the native library checks.
   */
  private boolean closed;

  /** A writable tensor's bytes. It is null for any other, and once the tensor is closed. */
  private @Nullable ByteBuffer view;

  Tensor(DataType type, Shape shape, TensorData data) {
    this(type, shape, data, /* holdsPaths= */ false);
  }

  Tensor(DataType type, Shape shape, TensorData data, ByteBuffer view) {
    this(type, shape, data);
    this.view = view;
  }

  Tensor(DataType type, Shape shape, TensorData data, boolean holdsPaths) {
    this.type = type;
    this.shape = shape;
    this.count = shape.elementCount();
    this.data = data;
    this.holdsPaths = holdsPaths;
  }

  /** Returns a {@code float32} tensor. */
  public static Tensor of(float[] data, long... shape) {
    return TensorFactory.fromArray(DataType.FLOAT32, data, shape);
  }

  /** Returns a {@code float64} tensor. */
  public static Tensor of(double[] data, long... shape) {
    return TensorFactory.fromArray(DataType.FLOAT64, data, shape);
  }

  /** Returns an {@code int8} tensor. */
  public static Tensor of(byte[] data, long... shape) {
    return TensorFactory.fromArray(DataType.INT8, data, shape);
  }

  /** Returns an {@code int16} tensor. */
  public static Tensor of(short[] data, long... shape) {
    return TensorFactory.fromArray(DataType.INT16, data, shape);
  }

  /** Returns an {@code int32} tensor. */
  public static Tensor of(int[] data, long... shape) {
    return TensorFactory.fromArray(DataType.INT32, data, shape);
  }

  /** Returns an {@code int64} tensor. */
  public static Tensor of(long[] data, long... shape) {
    return TensorFactory.fromArray(DataType.INT64, data, shape);
  }

  /** Returns a {@code bool} tensor. */
  public static Tensor of(boolean[] data, long... shape) {
    return TensorFactory.fromArray(DataType.BOOL, data, shape);
  }

  /** Returns a {@code string} tensor of text, in UTF-8. */
  public static Tensor of(String[] data, long... shape) {
    return TensorFactory.fromArray(DataType.STRING, data, shape);
  }

  /** Returns a tensor of the buffer's own type; that of a {@code ByteBuffer} is {@code int8}. */
  public static Tensor of(Buffer data, long... shape) {
    return of(Buffers.typeOf(data), data, shape);
  }

  /** Returns a {@code float16}, {@code bfloat16}, {@code float32} or {@code complex64} tensor. */
  public static Tensor of(DataType type, float[] data, long... shape) {
    return TensorFactory.fromArray(type, data, shape);
  }

  /** Returns a {@code float64} or {@code complex128} tensor. */
  public static Tensor of(DataType type, double[] data, long... shape) {
    return TensorFactory.fromArray(type, data, shape);
  }

  /** Returns a tensor of any integer type, and refuses a value that does not fit a narrower one. */
  public static Tensor of(DataType type, int[] data, long... shape) {
    return TensorFactory.fromArray(type, data, shape);
  }

  /** Returns a tensor of any type but {@code string}, from what remains in a buffer. */
  public static Tensor of(DataType type, Buffer data, long... shape) {
    long length = Buffers.remainingBytes(data, type) / type.byteSize();
    return of(type, data, TensorFactory.shapeOrVector(shape, length));
  }

  /** Returns a tensor of exactly this shape, which may be a scalar's, from a buffer. */
  public static Tensor of(DataType type, Buffer data, Shape shape) {
    return TensorFactory.fromBuffer(type, data, shape);
  }

  /** Returns a {@code string} tensor of arbitrary bytes, such as encoded images. */
  public static Tensor ofByteStrings(byte[][] data, long... shape) {
    return TensorFactory.fromArray(DataType.STRING, data, shape);
  }

  /**
   * Returns a tensor of any size from buffers that hold its elements in order. Each is copied
   * before the next is asked for, so an iterator can refill one buffer.
   */
  public static <B extends Buffer> Tensor ofParts(DataType type, Iterable<B> parts, Shape shape) {
    return TensorFactory.fromParts(type, parts, shape);
  }

  /** Returns a {@code float32} scalar. */
  public static Tensor scalar(float value) {
    return TensorFactory.fromValues(DataType.FLOAT32, new float[] {value}, Shape.scalar());
  }

  /** Returns a {@code float64} scalar. */
  public static Tensor scalar(double value) {
    return TensorFactory.fromValues(DataType.FLOAT64, new double[] {value}, Shape.scalar());
  }

  /** Returns an {@code int32} scalar. */
  public static Tensor scalar(int value) {
    return TensorFactory.fromValues(DataType.INT32, new int[] {value}, Shape.scalar());
  }

  /** Returns an {@code int64} scalar. */
  public static Tensor scalar(long value) {
    return TensorFactory.fromValues(DataType.INT64, new long[] {value}, Shape.scalar());
  }

  /** Returns a {@code bool} scalar. */
  public static Tensor scalar(boolean value) {
    return TensorFactory.fromValues(DataType.BOOL, new boolean[] {value}, Shape.scalar());
  }

  /** Returns a {@code string} scalar of text, in UTF-8. */
  public static Tensor scalar(String value) {
    return TensorFactory.fromValues(DataType.STRING, new String[] {value}, Shape.scalar());
  }

  /** Returns a {@code string} scalar of arbitrary bytes. */
  public static Tensor scalar(byte[] value) {
    return TensorFactory.fromValues(DataType.STRING, new byte[][] {value}, Shape.scalar());
  }

  /**
   * Returns a {@code string} scalar with the path of a local file, or a checkpoint's prefix. Unlike
   * text, it lets the graph read and write that file in each run that it is fed to.
   */
  public static Tensor scalar(Path path) {
    return TensorFactory.fromPaths(new Path[] {path}, Shape.scalar());
  }

  /** Returns a {@code string} tensor of paths, each as in {@link #scalar(Path)}. */
  public static Tensor of(Path[] paths, long... shape) {
    return TensorFactory.fromPaths(paths, TensorFactory.shapeOrVector(shape, paths.length));
  }

  /**
   * Returns a tensor of the type and shape of an array such as a {@code float[][]}, or of a single
   * number, boolean or string.
   *
   * @throws IllegalArgumentException if the array is ragged, or has a null row
   */
  public static Tensor fromNested(Object array) {
    return fromNested(Elements.dataType(NestedArrays.innermost(array.getClass())), array);
  }

  /**
   * Returns a tensor of a given type from a nested array. For {@code string} each innermost {@code
   * byte[]} is one element; for a complex type, each innermost pair of numbers.
   */
  public static Tensor fromNested(DataType type, Object array) {
    return TensorFactory.fromNested(type, array);
  }

  /**
   * Returns a tensor on the host with the rows of all the parts, one after another. A row is an
   * entry along the first axis. Paths become mere text.
   *
   * @throws IllegalArgumentException if their rows differ in type or shape, or there is no part
   */
  public static Tensor concat(List<Tensor> parts) {
    return TensorRows.concat(parts);
  }

  /** Returns a tensor of zeros, or of empty strings. With no shape, it is a scalar. */
  public static Tensor zeros(DataType type, long... shape) {
    return TensorFactory.zeros(type, Shape.of(shape));
  }

  /** Returns a tensor of zeros on a device, as {@link #copyTo(Device)} would put it there. */
  public static Tensor zeros(Device device, DataType type, long... shape) {
    try (Tensor zeros = zeros(type, shape)) {
      return zeros.copyTo(device);
    }
  }

  /**
   * Returns a tensor of zeros that the program fills through its {@link #buffer}, and that runs on
   * the CPU read in place. With no shape, it is a scalar.
   *
   * <p>Refill it between runs. That changes nothing else: results, variables, attributes and copies
   * keep the values that they were given. Its memory is freed by the garbage collector, once the
   * tensor is closed and its buffers are unreachable, so make one for many runs.
   *
   * @throws IllegalArgumentException for strings, or if it would take 2 GiB or more
   */
  public static Tensor writable(DataType type, long... shape) {
    return TensorFactory.writable(type, Shape.of(shape));
  }

  /**
   * Returns a tensor over GPU memory that another library allocated in the device's primary
   * context, with no copy. That library still owns it, and must keep it until the tensor is closed
   * and its runs have returned. With no shape, it is a scalar.
   */
  public static Tensor wrap(Device device, long pointer, DataType type, long... shape) {
    return TensorFactory.wrap(device, pointer, type, Shape.of(shape));
  }

  /** Returns the state of a GPU's pool for the tensors that are not a session's results. */
  public static MemoryUse memoryUse(Device device) {
    NativeLibrary.load();
    return new MemoryUse(Natives.tensorPool(device.code));
  }

  /** Returns where the elements lie. */
  public Device device() {
    return Device.ofCode(data.device);
  }

  /**
   * Returns the address of the elements on their GPU, which holds until the tensor is closed or
   * unreachable. Another library may read and write there between Tenon's calls.
   *
   * @throws IllegalStateException if the tensor is on the host
   */
  public long devicePointer() {
    checkOpen();
    if (!data.isOnGpu()) {
      throw new IllegalStateException(describe() + " is on the host, and has no device pointer");
    }
    return Natives.tensorAddress(data.handle);
  }

  /**
   * Returns a new buffer over all the bytes of a {@link #writable} tensor, in the machine's order.
   * It and its views, such as {@code asFloatBuffer()}, stay valid after the tensor is closed.
   *
   * @throws IllegalStateException if the tensor is not writable, or is closed
   */
  public ByteBuffer buffer() {
    ByteBuffer bytes = view;
    checkOpen();
    if (bytes == null) {
      throw new IllegalStateException(describe() + " is immutable; Tensor.writable makes others");
    }
    return bytes.duplicate().order(ByteOrder.nativeOrder());
  }

  /** Returns the type of the elements. */
  public DataType dataType() {
    return type;
  }

  /** Returns the shape, which is fully known. */
  public Shape shape() {
    return shape;
  }

  /** Returns the number of elements. */
  public long elementCount() {
    return count;
  }

  /** Returns the elements as floats. */
  public float[] toFloatArray() {
    return (float[]) values(float.class);
  }

  /** Returns the elements as doubles. */
  public double[] toDoubleArray() {
    return (double[]) values(double.class);
  }

  /** Returns the elements of an {@code int8} or {@code uint8} tensor. */
  public byte[] toByteArray() {
    return (byte[]) values(byte.class);
  }

  /** Returns the elements as shorts. */
  public short[] toShortArray() {
    return (short[]) values(short.class);
  }

  /** Returns the elements as ints. */
  public int[] toIntArray() {
    return (int[]) values(int.class);
  }

  /** Returns the elements as longs. */
  public long[] toLongArray() {
    return (long[]) values(long.class);
  }

  /** Returns the elements of a {@code bool} tensor. */
  public boolean[] toBooleanArray() {
    return (boolean[]) values(boolean.class);
  }

  /** Returns the elements of a {@code string} tensor, decoded as UTF-8. */
  public String[] toStringArray() {
    return (String[]) values(String.class);
  }

  /** Returns the elements of a {@code string} tensor as they are. */
  public byte[][] toByteStrings() {
    return (byte[][]) values(byte[].class);
  }

  /** Returns the only element, whatever the rank, as a float. */
  public float floatValue() {
    return ((float[]) onlyValue(float.class))[0];
  }

  /** Returns the only element as a double. */
  public double doubleValue() {
    return ((double[]) onlyValue(double.class))[0];
  }

  /** Returns the only element as an int. */
  public int intValue() {
    return ((int[]) onlyValue(int.class))[0];
  }

  /** Returns the only element as a long. */
  public long longValue() {
    return ((long[]) onlyValue(long.class))[0];
  }

  /** Returns the only element of a {@code bool} tensor. */
  public boolean booleanValue() {
    return ((boolean[]) onlyValue(boolean.class))[0];
  }

  /** Returns the only element of a {@code string} tensor, decoded as UTF-8. */
  public String stringValue() {
    return ((String[]) onlyValue(String.class))[0];
  }

  /** Returns the only element of a {@code string} tensor as it is. */
  public byte[] bytesValue() {
    return ((byte[][]) onlyValue(byte[].class))[0];
  }

  /**
   * Returns the elements as an array with one level for each axis, or a scalar as a boxed value.
   * The 16-bit floats become {@code float}, {@code uint8} and {@code uint16} become {@code int},
   * and {@code uint32} becomes {@code long}.
   */
  public Object toNested() {
    return NestedArrays.nest(values(Elements.javaType(type)), nestedSizes());
  }

  /** Returns the elements as an array of a given class, such as {@code float[][].class}. */
  public <T> T toNested(Class<T> arrayClass) {
    Class<?> leaf = NestedArrays.leaf(arrayClass, type);
    long[] sizes = nestedSizes();
    if (NestedArrays.depth(arrayClass, leaf) != sizes.length) {
      throw unreadableAs(arrayClass.getSimpleName());
    }
    @SuppressWarnings("unchecked") // Class.cast would refuse a boxed value for float.class.
    T nested = (T) NestedArrays.nest(values(leaf), sizes);
    return nested;
  }

  /**
   * Returns a complete, immutable copy on any device, to be closed separately. Strings stay on the
   * CPU.
   *
   * @throws IllegalStateException if the GPU is absent, switched off or out of memory
   */
  public Tensor copyTo(Device device) {
    checkOpen();
    if (!device.isGpu() && !data.isOnGpu()) {
      return share();
    }
    NativeLibrary.load();
    return adopt(Natives.tensorCopy(data, device.code));
  }

  /**
   * Returns a copy on the host of the rows from one index up to, but not including, another. Paths
   * become mere text.
   *
   * @throws IndexOutOfBoundsException if the first axis has no such range
   */
  public Tensor rows(long from, long to) {
    return TensorRows.rows(this, from, to);
  }

  /**
   * Copies all the elements to a buffer.
   *
   * @throws BufferOverflowException if they do not fit
   */
  public void copyTo(Buffer destination) {
    long bytes = count * type.byteSize();
    if (Buffers.remainingBytes(destination, type) < bytes) {
      throw new BufferOverflowException();
    }
    checkOpen();
    TensorMemory.read(data, 0, destination, bytes);
  }

  /**
   * Copies as many elements as fit in a buffer, starting at the one with the flat index {@code
   * first}, and returns how many. This reads a tensor of any size in parts.
   */
  public int copyTo(Buffer destination, long first) {
    long room = Buffers.remainingBytes(destination, type) / type.byteSize();
    if (first < 0 || first > count) {
      throw new IndexOutOfBoundsException(describe() + " has no element " + first);
    }
    checkOpen();
    long length = Math.min(room, count - first);
    TensorMemory.read(data, first * type.byteSize(), destination, length * type.byteSize());
    return (int) length;
  }

  /** Frees the elements, once no run uses them. The type and the shape can still be read. */
  @Override
  public void close() {
    closed = true;
    view = null;
    TensorMemory.close(data);
  }

  /**
   * Returns text such as {@code float32[2] [1.0, 2.0]}, abbreviated for a large tensor, or {@code
   * float32[2] on gpu:0}.
   */
  @Override
  public String toString() {
    if (closed) {
      return describe() + " (closed)";
    } else if (data.isOnGpu()) {
      return describe() + " on " + device();
    }
    return describe() + " " + TensorText.of(type, data, count);
  }

  boolean isClosed() {
    return closed;
  }

  boolean isWritable() {
    return view != null;
  }

  /** The present elements, to be closed separately. Only those of a writable tensor are copied. */
  Tensor share() {
    checkOpen();
    TensorData shared = TensorMemory.share(data);
    if (isWritable()) {
      TensorMemory.count(shared, count * type.byteSize());
    }
    return new Tensor(type, shape, shared, holdsPaths);
  }

  /** Takes ownership of a tensor that the native library has handed over. */
  static Tensor adopt(TensorData data) {
    Tensor tensor = new Tensor(DataType.ofCode(data.dataType), new Shape(data.sizes), data);
    TensorMemory.count(data, tensor.count * tensor.type.byteSize());
    return tensor;
  }

  static Tensor[] adoptAll(TensorData[] all) {
    Tensor[] tensors = new Tensor[all.length];
    for (int i = 0; i < tensors.length; i++) {
      tensors[i] = adopt(all[i]);
    }
    return tensors;
  }

  /** All the elements, as a flat array of a Java type. */
  private Object values(Class<?> javaType) {
    checkOpen();
    if (!Elements.isReadableAs(type, javaType)) {
      throw unreadableAs(javaType.getSimpleName());
    }
    return Elements.read(type, data, 0, count, javaType);
  }

  /** As {@link #values}, for a tensor that must have exactly one. */
  private Object onlyValue(Class<?> javaType) {
    if (count * Elements.entriesPerElement(type) != 1) {
      throw unreadableAs("one " + javaType.getSimpleName());
    }
    return values(javaType);
  }

  /** The lengths of the nested arrays. A complex element is an innermost array of its two parts. */
  private long[] nestedSizes() {
    long[] sizes = shape.toArray();
    if (type.isComplex()) {
      sizes = Arrays.copyOf(sizes, sizes.length + 1);
      sizes[sizes.length - 1] = 2;
    }
    return sizes;
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the Tensor " + describe() + " is closed");
    }
  }

  private IllegalStateException unreadableAs(String what) {
    return new IllegalStateException("cannot read " + describe() + " as " + what);
  }

  String describe() {
    return type.toString() + shape;
  }
}
