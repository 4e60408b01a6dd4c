package dev.tenon;

import dev.tenon.internal.bridge.TensorData;
import dev.tenon.internal.settings.Settings;
import dev.tenon.internal.tensor.Buffers;
import dev.tenon.internal.tensor.Elements;
import dev.tenon.internal.tensor.NestedArrays;
import dev.tenon.internal.tensor.TensorMemory;
import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.file.Path;
import java.util.Arrays;

/** Makes tensors from arrays, buffers and paths, and checks that the data fits the shape. */
final class TensorFactory {
  private TensorFactory() {}

  /** From a flat array of values. With no sizes, the tensor is a vector. */
  static Tensor fromArray(DataType type, Object values, long[] sizes) {
    int length = Array.getLength(values) / Elements.entriesPerElement(type);
    return fromValues(type, values, shapeOrVector(sizes, length));
  }

  /** From a flat array of values that fills the shape. */
  static Tensor fromValues(DataType type, Object values, Shape shape) {
    Object stored = encode(type, values, shape);
    if (type == DataType.STRING) {
      return new Tensor(type, shape, TensorData.ofStrings(shape.sizes, (byte[][]) stored));
    }
    return fromBuffer(type, Buffers.wrap(stored), shape);
  }

  static Tensor fromBuffer(DataType type, Buffer buffer, Shape shape) {
    long bytes = Buffers.remainingBytes(buffer, type);
    if (bytes != byteCount(type, shape)) {
      throw wrongByteCount(type, shape, bytes);
    }
    // A small tensor gets a Java array, and a large one native memory.
    TensorData data = allocate(type, shape, bytes);
    TensorMemory.write(data, 0, buffer, bytes);
    return new Tensor(type, shape, data);
  }

  static Tensor fromParts(DataType type, Iterable<? extends Buffer> parts, Shape shape) {
    long total = byteCount(type, shape);
    TensorData data = allocate(type, shape, total);
    try {
      long done = 0;
      for (Buffer part : parts) {
        long bytes = Buffers.remainingBytes(part, type);
        if (bytes > total - done) {
          throw wrongByteCount(type, shape, done + bytes);
        }
        TensorMemory.write(data, done, part, bytes);
        done += bytes;
      }
      if (done != total) {
        throw wrongByteCount(type, shape, done);
      }
      return new Tensor(type, shape, data);
    } catch (RuntimeException e) {
      TensorMemory.close(data);
      throw e;
    }
  }

  static Tensor fromPaths(Path[] paths, Shape shape) {
    String[] names = new String[paths.length];
    for (int i = 0; i < paths.length; i++) {
      names[i] = Settings.localPath(paths[i]).toString();
    }
    byte[][] strings = (byte[][]) encode(DataType.STRING, names, shape);
    TensorData data = TensorData.ofStrings(shape.sizes, strings);
    return new Tensor(DataType.STRING, shape, data, /* holdsPaths= */ true);
  }

  static Tensor fromNested(DataType type, Object array) {
    Class<?> leaf = NestedArrays.leaf(array.getClass(), type);
    long[] sizes = NestedArrays.sizes(array, leaf);
    long count = new Shape(sizes).elementCount();
    // The innermost arrays of complex numbers hold each one's two parts, and are no axis.
    int rank = type.isComplex() ? Math.max(sizes.length - 1, 0) : sizes.length;
    Shape shape = new Shape(Arrays.copyOf(sizes, rank));
    boolean isLarge = sizes.length > 1 && count > NestedArrays.RUN_LENGTH;
    if (!isLarge || !Elements.isBitForBit(type, leaf) || count != valueCount(type, shape)) {
      return fromValues(type, NestedArrays.flatten(array, leaf, sizes, count), shape);
    }

    // The values go straight to the tensor, without a flat copy of them all.
    TensorData data = allocate(type, shape, byteCount(type, shape));
    long leafBytes = type.byteSize() / Elements.entriesPerElement(type);
    try {
      NestedArrays.forEachRun(
          array,
          leaf,
          sizes,
          (run, position, length) ->
              TensorMemory.write(
                  data, position * leafBytes, Buffers.wrap(run), length * leafBytes));
      return new Tensor(type, shape, data);
    } catch (RuntimeException | Error e) {
      TensorMemory.close(data);
      throw e;
    }
  }

  static Tensor zeros(DataType type, Shape shape) {
    if (type != DataType.STRING) {
      return new Tensor(type, shape, allocate(type, shape, byteCount(type, shape)));
    }
    byte[][] strings = new byte[NestedArrays.arrayLength(knownCount(shape))][];
    Arrays.fill(strings, new byte[0]);
    return new Tensor(type, shape, TensorData.ofStrings(shape.sizes, strings));
  }

  static Tensor writable(DataType type, Shape shape) {
    long bytes = byteCount(type, shape);
    if (bytes > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          type.toString() + shape + " takes " + bytes + " bytes, more than a ByteBuffer can span");
    }
    NativeLibrary.load();
    TensorData data = TensorMemory.allocateWritable(type.code(), shape.sizes);
    return new Tensor(type, shape, data, TensorMemory.writableView(data));
  }

  static Tensor wrap(Device device, long pointer, DataType type, Shape shape) {
    // Counting the bytes refuses strings and unknown sizes.
    byteCount(type, shape);
    if (!device.isGpu()) {
      throw new IllegalArgumentException("only a GPU's memory can be wrapped, not the CPU's");
    }
    return new Tensor(
        type, shape, TensorMemory.wrap(device.code, pointer, type.code(), shape.sizes));
  }

  static Shape shapeOrVector(long[] sizes, long length) {
    return sizes.length == 0 ? Shape.of(length) : Shape.of(sizes);
  }

  /**
   * Checks the number of values, and converts them to the form that a tensor stores: an array of
   * primitives with the type's bits, or {@code byte[][]} for strings.
   */
  private static Object encode(DataType type, Object values, Shape shape) {
    long wanted = valueCount(type, shape);
    int given = Array.getLength(values);
    if (given != wanted) {
      throw new IllegalArgumentException(
          type.toString() + shape + " takes " + wanted + " values, not " + given);
    }
    return Elements.encode(type, values);
  }

  private static long valueCount(DataType type, Shape shape) {
    return knownCount(shape) * Elements.entriesPerElement(type);
  }

  private static TensorData allocate(DataType type, Shape shape, long bytes) {
    if (TensorMemory.isNative(bytes)) {
      NativeLibrary.load();
    }
    return TensorMemory.allocate(type.code(), shape.sizes, bytes);
  }

  /**
   * Returns the number of elements. It refuses a shape that is not fully known, or so large that
   * its size in bytes could overflow a {@code long}.
   */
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

  private static IllegalArgumentException wrongByteCount(DataType type, Shape shape, long bytes) {
    return new IllegalArgumentException(
        type.toString() + shape + " takes " + byteCount(type, shape) + " bytes, not " + bytes);
  }
}
