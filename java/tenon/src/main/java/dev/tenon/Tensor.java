package dev.tenon;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.BufferOverflowException;
import java.nio.file.Path;
import java.util.Arrays;

/**
 * An immutable array of any rank, in row-major order, that threads can share.
 *
 * <p>The factories copy their data. Those named {@code of} make a vector when given no shape, and
 * throw {@link IllegalArgumentException} if the data does not fill the shape exactly.
 *
 * <p>Elements can be read as any Java type of their kind that holds them: {@code float16} as {@code
 * float} or {@code double}, {@code uint8} as {@code short}, {@code int} or {@code long}. An
 * unsigned integer also shares its bits with the Java integer of its size, so a {@code uint8} of
 * 255 is the {@code byte} -1. A {@code complex64} is two floats, real and imaginary. Reading as
 * another type throws {@link IllegalStateException}.
 *
 * <p>A {@code ByteBuffer} carries any type's raw bytes. For elements of several bytes its order
 * must be {@link java.nio.ByteOrder#nativeOrder}, which a new buffer's usually is not; any other
 * throws {@link IllegalArgumentException}. Other buffers, in any order, carry the types of their
 * size and kind; a {@code ShortBuffer} also carries the bits of 16-bit floats. Buffers are used
 * from their position, which advances.
 *
 * <p>A tensor lies on the host unless it was {@linkplain #copyTo(Device) put on a GPU}. One on a
 * GPU is read like any other, and each read downloads what it asks for.
 */
public final class Tensor implements AutoCloseable {
  private final DataType type;
  private final Shape shape;
  private final long count;

  // One of these two holds the elements.
  private final Memory memory;
  private final byte[][] strings;

  /** Whether its strings were made from paths, and so let a run that is fed it use those files. */
  final boolean holdsPaths;

  /** Not volatile: memory guards itself against a racing close, so a late sight does no harm. */
  private boolean closed;

  private Tensor(DataType type, Shape shape, Memory memory, byte[][] strings) {
    this(type, shape, memory, strings, false);
  }

  private Tensor(DataType type, Shape shape, Memory memory, byte[][] strings, boolean holdsPaths) {
    this.type = type;
    this.shape = shape;
    this.count = shape.elementCount();
    this.memory = memory;
    this.strings = strings;
    this.holdsPaths = holdsPaths;
  }

  /** Returns a {@code float32} tensor. */
  public static Tensor of(float[] data, long... shape) {
    return ofArray(DataType.FLOAT32, data, shape);
  }

  /** Returns a {@code float64} tensor. */
  public static Tensor of(double[] data, long... shape) {
    return ofArray(DataType.FLOAT64, data, shape);
  }

  /** Returns an {@code int8} tensor. */
  public static Tensor of(byte[] data, long... shape) {
    return ofArray(DataType.INT8, data, shape);
  }

  /** Returns an {@code int16} tensor. */
  public static Tensor of(short[] data, long... shape) {
    return ofArray(DataType.INT16, data, shape);
  }

  /** Returns an {@code int32} tensor. */
  public static Tensor of(int[] data, long... shape) {
    return ofArray(DataType.INT32, data, shape);
  }

  /** Returns an {@code int64} tensor. */
  public static Tensor of(long[] data, long... shape) {
    return ofArray(DataType.INT64, data, shape);
  }

  /** Returns a {@code bool} tensor. */
  public static Tensor of(boolean[] data, long... shape) {
    return ofArray(DataType.BOOL, data, shape);
  }

  /** Returns a {@code string} tensor of text, in UTF-8. */
  public static Tensor of(String[] data, long... shape) {
    return ofArray(DataType.STRING, data, shape);
  }

  /** Returns a tensor of the buffer's own type; that of a {@code ByteBuffer} is {@code int8}. */
  public static Tensor of(Buffer data, long... shape) {
    return of(Buffers.typeOf(data), data, shape);
  }

  /** Returns a {@code float16}, {@code bfloat16}, {@code float32} or {@code complex64} tensor. */
  public static Tensor of(DataType type, float[] data, long... shape) {
    return ofArray(type, data, shape);
  }

  /** Returns a tensor of any integer type, and refuses a value that does not fit a narrower one. */
  public static Tensor of(DataType type, int[] data, long... shape) {
    return ofArray(type, data, shape);
  }

  /** Returns a tensor of any type but {@code string}, from what remains in a buffer. */
  public static Tensor of(DataType type, Buffer data, long... shape) {
    long length = Buffers.remainingBytes(data, type) / type.byteSize();
    return of(type, data, shapeOrVector(shape, length));
  }

  /** Returns a tensor of exactly this shape, which may be a scalar's, from a buffer. */
  public static Tensor of(DataType type, Buffer data, Shape shape) {
    long bytes = Buffers.remainingBytes(data, type);
    if (bytes != byteCount(type, shape)) {
      throw misfit(type, shape, bytes);
    }
    Memory.Host memory = allocate(type, shape, bytes);
    memory.write(0, data, bytes);
    return new Tensor(type, shape, memory, null);
  }

  /** Returns a {@code string} tensor of arbitrary bytes, such as encoded images. */
  public static Tensor ofByteStrings(byte[][] data, long... shape) {
    return ofArray(DataType.STRING, data, shape);
  }

  /**
   * Returns a tensor of any size from buffers that hold its elements in order. Each is copied
   * before the next is asked for, so an iterator can refill one buffer.
   */
  public static <B extends Buffer> Tensor ofParts(DataType type, Iterable<B> parts, Shape shape) {
    long total = byteCount(type, shape);
    Memory.Host memory = allocate(type, shape, total);
    try {
      long done = 0;
      for (Buffer part : parts) {
        long bytes = Buffers.remainingBytes(part, type);
        if (bytes > total - done) {
          throw misfit(type, shape, done + bytes);
        }
        memory.write(done, part, bytes);
        done += bytes;
      }
      if (done != total) {
        throw misfit(type, shape, done);
      }
      return new Tensor(type, shape, memory, null);
    } catch (RuntimeException e) {
      memory.close();
      throw e;
    }
  }

  /** Returns a {@code float32} scalar. */
  public static Tensor scalar(float value) {
    return ofValues(DataType.FLOAT32, new float[] {value}, Shape.scalar());
  }

  /** Returns a {@code float64} scalar. */
  public static Tensor scalar(double value) {
    return ofValues(DataType.FLOAT64, new double[] {value}, Shape.scalar());
  }

  /** Returns an {@code int32} scalar. */
  public static Tensor scalar(int value) {
    return ofValues(DataType.INT32, new int[] {value}, Shape.scalar());
  }

  /** Returns an {@code int64} scalar. */
  public static Tensor scalar(long value) {
    return ofValues(DataType.INT64, new long[] {value}, Shape.scalar());
  }

  /** Returns a {@code bool} scalar. */
  public static Tensor scalar(boolean value) {
    return ofValues(DataType.BOOL, new boolean[] {value}, Shape.scalar());
  }

  /** Returns a {@code string} scalar of text, in UTF-8. */
  public static Tensor scalar(String value) {
    return ofValues(DataType.STRING, new String[] {value}, Shape.scalar());
  }

  /** Returns a {@code string} scalar of arbitrary bytes. */
  public static Tensor scalar(byte[] value) {
    return ofValues(DataType.STRING, new byte[][] {value}, Shape.scalar());
  }

  /**
   * Returns a {@code string} scalar with the path of a local file, or a checkpoint's prefix. Unlike
   * text, it lets the graph read and write that file in each run that it is fed to.
   */
  public static Tensor scalar(Path path) {
    return ofPaths(new Path[] {path}, Shape.scalar());
  }

  /** Returns a {@code string} tensor of paths, each as in {@link #scalar(Path)}. */
  public static Tensor of(Path[] paths, long... shape) {
    return ofPaths(paths, shapeOrVector(shape, paths.length));
  }

  private static Tensor ofPaths(Path[] paths, Shape shape) {
    String[] names = new String[paths.length];
    Arrays.setAll(names, i -> Settings.local(paths[i]).toString());
    byte[][] strings = ofValues(DataType.STRING, names, shape).strings;
    return new Tensor(DataType.STRING, shape, null, strings, /* holdsPaths= */ true);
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
   * byte[]} is one element; for {@code complex64}, each innermost pair of floats.
   */
  public static Tensor fromNested(DataType type, Object array) {
    Class<?> leaf = NestedArrays.leaf(array.getClass(), type);
    long[] sizes = NestedArrays.sizes(array, leaf);
    Object values = NestedArrays.flatten(array, leaf, sizes);
    if (type == DataType.COMPLEX64) {
      sizes = Arrays.copyOf(sizes, Math.max(sizes.length - 1, 0));
    }
    return ofValues(type, values, new Shape(sizes));
  }

  /** Returns a tensor of zeros, or of empty strings. With no shape, it is a scalar. */
  public static Tensor zeros(DataType type, long... shape) {
    Shape sizes = Shape.of(shape);
    if (type != DataType.STRING) {
      return new Tensor(type, sizes, allocate(type, sizes, byteCount(type, sizes)), null);
    }
    byte[][] strings = new byte[NestedArrays.length(knownCount(sizes))][];
    Arrays.fill(strings, new byte[0]);
    return new Tensor(type, sizes, null, strings);
  }

  /** Returns a tensor of zeros on a device, as {@link #copyTo(Device)} would put it there. */
  public static Tensor zeros(Device device, DataType type, long... shape) {
    try (Tensor zeros = zeros(type, shape)) {
      return zeros.copyTo(device);
    }
  }

  /**
   * Returns a tensor over GPU memory that another library allocated in the device's primary
   * context, with no copy. That library still owns it, and must keep it until the tensor is closed
   * and its runs have returned. With no shape, it is a scalar.
   */
  public static Tensor wrap(Device device, long pointer, DataType type, long... shape) {
    Shape sizes = Shape.of(shape);
    byteCount(type, sizes); // Refuses strings and unknown sizes.
    return new Tensor(type, sizes, GpuMemory.wrap(device, pointer, type, sizes), null);
  }

  /** Returns the state of a GPU's pool for the tensors that are not a session's results. */
  public static MemoryUse memoryUse(Device device) {
    return GpuMemory.use(device);
  }

  /** Returns where the elements lie. */
  public Device device() {
    return memory == null ? Device.cpu() : memory.device();
  }

  /**
   * Returns the address of the elements on their GPU, which holds until the tensor is closed or
   * unreachable. Another library may read and write there between Tenon's calls.
   *
   * @throws IllegalStateException if the tensor is on the host
   */
  public long devicePointer() {
    checkOpen();
    if (!(memory instanceof GpuMemory)) {
      throw new IllegalStateException(describe() + " is on the host, and has no device pointer");
    }
    return ((GpuMemory) memory).pointer();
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
    return (float[]) values(float.class, 0, count);
  }

  /** Returns the elements as doubles. */
  public double[] toDoubleArray() {
    return (double[]) values(double.class, 0, count);
  }

  /** Returns the elements of an {@code int8} or {@code uint8} tensor. */
  public byte[] toByteArray() {
    return (byte[]) values(byte.class, 0, count);
  }

  /** Returns the elements as shorts. */
  public short[] toShortArray() {
    return (short[]) values(short.class, 0, count);
  }

  /** Returns the elements as ints. */
  public int[] toIntArray() {
    return (int[]) values(int.class, 0, count);
  }

  /** Returns the elements as longs. */
  public long[] toLongArray() {
    return (long[]) values(long.class, 0, count);
  }

  /** Returns the elements of a {@code bool} tensor. */
  public boolean[] toBooleanArray() {
    return (boolean[]) values(boolean.class, 0, count);
  }

  /** Returns the elements of a {@code string} tensor, decoded as UTF-8. */
  public String[] toStringArray() {
    return (String[]) values(String.class, 0, count);
  }

  /** Returns the elements of a {@code string} tensor as they are. */
  public byte[][] toByteStrings() {
    return (byte[][]) values(byte[].class, 0, count);
  }

  /** Returns the only element, whatever the rank, as a float. */
  public float floatValue() {
    return ((float[]) only(float.class))[0];
  }

  /** Returns the only element as a double. */
  public double doubleValue() {
    return ((double[]) only(double.class))[0];
  }

  /** Returns the only element as an int. */
  public int intValue() {
    return ((int[]) only(int.class))[0];
  }

  /** Returns the only element as a long. */
  public long longValue() {
    return ((long[]) only(long.class))[0];
  }

  /** Returns the only element of a {@code bool} tensor. */
  public boolean booleanValue() {
    return ((boolean[]) only(boolean.class))[0];
  }

  /** Returns the only element of a {@code string} tensor, decoded as UTF-8. */
  public String stringValue() {
    return ((String[]) only(String.class))[0];
  }

  /** Returns the only element of a {@code string} tensor as it is. */
  public byte[] bytesValue() {
    return ((byte[][]) only(byte[].class))[0];
  }

  /**
   * Returns the elements as an array with one level for each axis, or a scalar as a boxed value.
   * The 16-bit floats become {@code float}, {@code uint8} and {@code uint16} become {@code int},
   * and {@code uint32} becomes {@code long}.
   */
  public Object toNested() {
    return NestedArrays.nest(values(Elements.javaType(type), 0, count), nestedSizes());
  }

  /** Returns the elements as an array of a given class, such as {@code float[][].class}. */
  public <T> T toNested(Class<T> arrayClass) {
    Class<?> leaf = NestedArrays.leaf(arrayClass, type);
    long[] sizes = nestedSizes();
    if (NestedArrays.depth(arrayClass, leaf) != sizes.length) {
      throw unreadableAs(arrayClass.getSimpleName());
    }
    @SuppressWarnings("unchecked") // Class.cast would refuse a boxed value for float.class.
    T nested = (T) NestedArrays.nest(values(leaf, 0, count), sizes);
    return nested;
  }

  /**
   * Returns a complete copy on any device, to be closed separately. Strings stay on the CPU.
   *
   * @throws IllegalStateException if the GPU is absent, switched off or out of memory
   */
  public Tensor copyTo(Device device) {
    checkOpen();
    return device.isGpu() || device().isGpu() ? GpuMemory.copy(this, device) : share();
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
    memory.read(0, destination, bytes);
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
    memory.read(first * type.byteSize(), destination, length * type.byteSize());
    return (int) length;
  }

  /** Frees the elements, once no run uses them. The type and the shape can still be read. */
  @Override
  public void close() {
    closed = true;
    if (memory != null) {
      memory.close();
    }
  }

  /**
   * Returns text such as {@code float32[2] [1.0, 2.0]}, abbreviated for a large tensor, or {@code
   * float32[2] on gpu:0}.
   */
  @Override
  public String toString() {
    return describe() + " " + (closed ? "(closed)" : TensorText.of(this));
  }

  boolean isClosed() {
    return closed;
  }

  /** The same elements, to be closed separately. */
  Tensor share() {
    checkOpen();
    return new Tensor(type, shape, memory == null ? null : memory.share(), strings, holdsPaths);
  }

  /** Puts this tensor in a message, which holds only while the tensor is reachable. */
  void putIn(MessageWriter message) {
    message.putInt(type.code());
    message.putShape(shape);
    if (memory != null) {
      memory.putIn(message);
      return;
    }
    for (byte[] string : strings) {
      message.putBytes(string);
    }
  }

  /** The inverse of {@link #putIn}; the new tensor owns the id that it finds. */
  static Tensor takeFrom(MessageReader message) {
    DataType type = message.getDataType();
    Shape shape = message.getShape();
    if (type == DataType.STRING) {
      byte[][] strings = new byte[(int) shape.elementCount()][];
      for (int i = 0; i < strings.length; i++) {
        strings[i] = message.getBytes();
      }
      return new Tensor(type, shape, null, strings);
    }
    return new Tensor(type, shape, Memory.takeFrom(message, byteCount(type, shape)), null);
  }

  /** A range of the elements, as a flat array of a Java type. */
  Object values(Class<?> javaType, long first, long length) {
    checkOpen();
    if (!Elements.isReadableAs(type, javaType)) {
      throw unreadableAs(javaType.getSimpleName());
    }
    int entries = NestedArrays.length(length * Elements.entriesPerElement(type));
    Object stored;
    if (memory == null) {
      stored = Arrays.copyOfRange(strings, (int) first, (int) first + entries);
    } else {
      stored = Array.newInstance(Elements.javaType(Elements.carrier(type)), entries);
      memory.read(first * type.byteSize(), Buffers.wrap(stored), length * type.byteSize());
    }
    return Elements.decode(type, stored, javaType);
  }

  private static Tensor ofArray(DataType type, Object values, long[] shape) {
    int length = Array.getLength(values) / Elements.entriesPerElement(type);
    return ofValues(type, values, shapeOrVector(shape, length));
  }

  private static Tensor ofValues(DataType type, Object values, Shape shape) {
    long wanted = knownCount(shape) * Elements.entriesPerElement(type);
    int given = Array.getLength(values);
    if (given != wanted) {
      throw new IllegalArgumentException(
          type.toString() + shape + " takes " + wanted + " values, not " + given);
    }
    Object stored = Elements.encode(type, values);
    return type == DataType.STRING
        ? new Tensor(type, shape, null, (byte[][]) stored)
        : of(type, Buffers.wrap(stored), shape);
  }

  private static Shape shapeOrVector(long[] shape, long length) {
    return shape.length == 0 ? Shape.of(length) : Shape.of(shape);
  }

  private static long knownCount(Shape shape) {
    long count = shape.elementCount();
    if (count < 0) {
      throw new IllegalArgumentException("a tensor's shape must be fully known, unlike " + shape);
    } else if (count > Long.MAX_VALUE / Long.BYTES) {
      throw new IllegalArgumentException("shape " + shape + " is too large");
    }
    return count;
  }

  private static long byteCount(DataType type, Shape shape) {
    if (type.byteSize() < 0) {
      throw new IllegalArgumentException(type + " elements have no fixed size");
    }
    return knownCount(shape) * type.byteSize();
  }

  private static Memory.Host allocate(DataType type, Shape shape, long bytes) {
    return bytes <= Memory.MOST_HEAP_BYTES
        ? new HeapMemory(new byte[(int) bytes])
        : NativeMemory.zeros(type, shape, bytes);
  }

  private static IllegalArgumentException misfit(DataType type, Shape shape, long bytes) {
    return new IllegalArgumentException(
        type.toString() + shape + " takes " + byteCount(type, shape) + " bytes, not " + bytes);
  }

  private Object only(Class<?> javaType) {
    if (count * Elements.entriesPerElement(type) != 1) {
      throw unreadableAs("one " + javaType.getSimpleName());
    }
    return values(javaType, 0, 1);
  }

  private long[] nestedSizes() {
    long[] sizes = shape.toArray();
    if (type == DataType.COMPLEX64) {
      sizes = Arrays.copyOf(sizes, sizes.length + 1);
      sizes[sizes.length - 1] = 2;
    }
    return sizes;
  }

  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the Tensor " + describe() + " is closed");
    }
  }

  private IllegalStateException unreadableAs(String what) {
    return new IllegalStateException("cannot read " + describe() + " as " + what);
  }

  private String describe() {
    return type.toString() + shape;
  }
}
