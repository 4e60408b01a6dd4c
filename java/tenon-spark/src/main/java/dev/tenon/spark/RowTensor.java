package dev.tenon.spark;

import static java.util.stream.Collectors.toList;

import dev.tenon.DataType;
import dev.tenon.Ops;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.ml.linalg.Vector;
import scala.collection.Iterator;
import scala.collection.Seq;

/**
 * One row's value for one input: a shape, and the elements in row-major order.
 *
 * <p>It lives on the Java heap, so that only whole batches cross into native code. The message of
 * each {@link IllegalArgumentException} here completes the sentence "the column …".
 */
final class RowTensor {
  /** A double holds every integer up to this one exactly. */
  private static final double LARGEST_EXACT_INTEGER = 0x1p53;

  private final DataType type;
  private long[] shape;
  private final List<byte[]> strings = new ArrayList<>();

  /** The elements of any other type, each as {@link #storedAs} says. */
  private final ByteBuffer numbers;

  private RowTensor(long[] shape, DataType type) {
    this.shape = shape;
    this.type = type;
    long bytes =
        type == DataType.STRING ? 0 : Shape.of(shape).elementCount() * storedAs(type).byteSize();
    require(bytes < Integer.MAX_VALUE, "has over 2 GB");
    numbers = ByteBuffer.allocate((int) bytes).order(ByteOrder.nativeOrder());
  }

  /** Converts a value as Spark gives it: a scalar, a vector, bytes, or nested arrays of those. */
  static RowTensor of(Object value, DataType type) {
    require(value != null, "is null");
    RowTensor tensor = new RowTensor(shapeOf(value, type), type);
    tensor.add(value, 0);
    return tensor;
  }

  /** Joins tensors of one shape along a new first axis. */
  static Tensor stack(List<RowTensor> rows) {
    DataType type = rows.get(0).type;
    long[] shape =
        LongStream.concat(LongStream.of(rows.size()), Arrays.stream(rows.get(0).shape)).toArray();
    if (type == DataType.STRING) {
      byte[][] strings = rows.stream().flatMap(row -> row.strings.stream()).toArray(byte[][]::new);
      return Tensor.ofByteStrings(strings, shape);
    }

    List<ByteBuffer> parts = rows.stream().map(RowTensor::numbersFromStart).collect(toList());
    Tensor stored = Tensor.ofParts(storedAs(type), parts, Shape.of(shape));
    if (stored.dataType() == type) {
      return stored;
    }
    try (stored) {
      return Ops.cast(stored, type);
    }
  }

  long[] shape() {
    return shape;
  }

  /** Takes a shape with the same number of elements. */
  void reshape(long[] newShape) {
    shape = newShape;
  }

  /** Takes the shape from the first item at each depth. {@link #add} checks the other items. */
  private static long[] shapeOf(Object value, DataType type) {
    LongStream.Builder sizes = LongStream.builder();
    Object first = value;
    while (first instanceof Seq) {
      Seq<?> items = (Seq<?>) first;
      sizes.add(items.size());
      first = items.isEmpty() ? null : items.head();
    }
    if (first instanceof Vector) {
      sizes.add(((Vector) first).size());
    } else if (first instanceof byte[] && type != DataType.STRING) {
      sizes.add(((byte[]) first).length);
    }
    return sizes.build().toArray();
  }

  /**
   * The type in which a row's numbers are kept. Java has no half-precision floats, so those are
   * kept as float32, and {@link #stack} casts the whole batch.
   */
  private static DataType storedAs(DataType type) {
    return type == DataType.FLOAT16 || type == DataType.BFLOAT16 ? DataType.FLOAT32 : type;
  }

  /** A buffer with a position of its own, since one row may be in a batch several times. */
  private ByteBuffer numbersFromStart() {
    return ByteBuffer.wrap(numbers.array()).order(ByteOrder.nativeOrder());
  }

  /** Appends the elements of a value that has the axes from this one on. */
  private void add(Object value, int axis) {
    require(value != null, "holds a null");
    if (value instanceof Seq) {
      addArray((Seq<?>) value, axis);
    } else if (value instanceof Vector) {
      Vector vector = (Vector) value;
      requireLength(vector.size(), axis);
      for (double number : vector.toArray()) {
        addReal(number);
      }
    } else if (type == DataType.STRING) {
      // A string column arrives as bytes too: it is cast to binary before the rows are read.
      strings.add((byte[]) value);
    } else if (value instanceof byte[]) {
      // For numbers, a binary column is a row of unsigned bytes, such as pixels.
      byte[] bytes = (byte[]) value;
      requireLength(bytes.length, axis);
      for (byte unsigned : bytes) {
        addReal(Byte.toUnsignedInt(unsigned));
      }
    } else if (value instanceof Boolean) {
      numbers.put((byte) ((Boolean) value ? 1 : 0));
    } else if (value instanceof Long && !isFloat()) {
      // A long skips addReal, since a double cannot hold every long exactly.
      addInteger((Long) value);
    } else {
      addReal(((Number) value).doubleValue());
    }
  }

  private void addArray(Seq<?> items, int axis) {
    requireLength(items.size(), axis);
    for (Iterator<?> each = items.iterator(); each.hasNext(); ) {
      Object item = each.next();
      // The most common case skips the tests in add.
      if (type == DataType.FLOAT32 && item instanceof Float) {
        numbers.putFloat((Float) item);
      } else {
        add(item, axis + 1);
      }
    }
  }

  private void addReal(double number) {
    if (type == DataType.FLOAT64) {
      numbers.putDouble(number);
    } else if (isFloat()) {
      numbers.putFloat((float) number);
    } else if (number == Math.rint(number) && Math.abs(number) <= LARGEST_EXACT_INTEGER) {
      addInteger((long) number);
    } else {
      throw outOfRange(number);
    }
  }

  private void addInteger(long number) {
    int bits = type.byteSize() * Byte.SIZE;
    if (!(isUnsigned() ? fitsUnsigned(number, bits) : fitsSigned(number, bits))) {
      throw outOfRange(number);
    }
    if (bits == Byte.SIZE) {
      numbers.put((byte) number);
    } else if (bits == Short.SIZE) {
      numbers.putShort((short) number);
    } else if (bits == Integer.SIZE) {
      numbers.putInt((int) number);
    } else {
      numbers.putLong(number);
    }
  }

  private static boolean fitsUnsigned(long number, int bits) {
    return number >= 0 && (bits == Long.SIZE || (number >> bits) == 0);
  }

  /** The sign bit and all bits above it must be equal. */
  private static boolean fitsSigned(long number, int bits) {
    long upperBits = number >> (bits - 1);
    return upperBits == 0 || upperBits == -1;
  }

  private boolean isFloat() {
    return storedAs(type) == DataType.FLOAT32 || type == DataType.FLOAT64;
  }

  private boolean isUnsigned() {
    return type == DataType.UINT8
        || type == DataType.UINT16
        || type == DataType.UINT32
        || type == DataType.UINT64;
  }

  private IllegalArgumentException outOfRange(Number number) {
    return new IllegalArgumentException("holds " + number + ", which is no " + type);
  }

  private void requireLength(int length, int axis) {
    require(axis < shape.length && length == shape[axis], "holds arrays of different lengths");
  }

  private static void require(boolean condition, String complaint) {
    if (!condition) {
      throw new IllegalArgumentException(complaint);
    }
  }
}
