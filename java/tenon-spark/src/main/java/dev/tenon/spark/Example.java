package dev.tenon.spark;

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

/** One row's value for one input, flattened. */
final class Example {
  long[] shape;

  private final DataType type;
  private final List<byte[]> strings = new ArrayList<>();

  /** The other elements, each as {@link #storedAs} says. */
  private final ByteBuffer numbers;

  private Example(long[] shape, DataType type) {
    this.shape = shape;
    this.type = type;
    long bytes =
        type == DataType.STRING ? 0 : Shape.of(shape).elementCount() * storedAs(type).byteSize();
    require(bytes < Integer.MAX_VALUE, "has over 2 GB");
    numbers = ByteBuffer.allocate((int) bytes).order(ByteOrder.nativeOrder());
  }

  /** The message of an {@link IllegalArgumentException} completes "the column …". */
  static Example of(Object value, DataType type) {
    require(value != null, "is null");
    LongStream.Builder sizes = LongStream.builder();
    Object first = value;
    while (first instanceof Seq<?> items) {
      sizes.add(items.size());
      first = items.isEmpty() ? null : items.head();
    }
    if (first instanceof Vector vector) {
      sizes.add(vector.size());
    } else if (first instanceof byte[] bytes && type != DataType.STRING) {
      sizes.add(bytes.length);
    }
    Example example = new Example(sizes.build().toArray(), type);
    example.add(value, 0);
    return example;
  }

  /** Joins examples of one shape along a new first axis. */
  static Tensor stack(List<Example> examples) {
    Example first = examples.get(0);
    long[] shape =
        LongStream.concat(LongStream.of(examples.size()), Arrays.stream(first.shape)).toArray();
    if (first.type == DataType.STRING) {
      return Tensor.ofByteStrings(
          examples.stream().flatMap(each -> each.strings.stream()).toArray(byte[][]::new), shape);
    }
    List<ByteBuffer> parts =
        examples.stream()
            .map(each -> ByteBuffer.wrap(each.numbers.array()).order(ByteOrder.nativeOrder()))
            .toList();
    Tensor stored = Tensor.ofParts(storedAs(first.type), parts, Shape.of(shape));
    if (stored.dataType() == first.type) {
      return stored;
    }
    try (stored) {
      return Ops.cast(stored, first.type);
    }
  }

  private static DataType storedAs(DataType type) {
    return switch (type) {
      case FLOAT16, BFLOAT16 -> DataType.FLOAT32;
      default -> type;
    };
  }

  private void add(Object value, int axis) {
    require(value != null, "holds a null");
    if (value instanceof Seq<?> items) {
      requireLength(items.size(), axis);
      for (Iterator<?> each = items.iterator(); each.hasNext(); ) {
        Object item = each.next();
        if (type == DataType.FLOAT32 && item instanceof Float number) {
          numbers.putFloat(number);
        } else {
          add(item, axis + 1);
        }
      }
    } else if (value instanceof Vector vector) {
      requireLength(vector.size(), axis);
      for (double number : vector.toArray()) {
        addReal(number);
      }
    } else if (type == DataType.STRING) {
      strings.add((byte[]) value); // Text arrives as its bytes too.
    } else if (value instanceof byte[] bytes) {
      requireLength(bytes.length, axis);
      for (byte level : bytes) {
        addReal(Byte.toUnsignedInt(level));
      }
    } else if (value instanceof Boolean truth) {
      numbers.put((byte) (truth ? 1 : 0));
    } else if (value instanceof Long whole && !isFloat()) {
      addInteger(whole);
    } else {
      addReal(((Number) value).doubleValue());
    }
  }

  private void addReal(double number) {
    if (type == DataType.FLOAT64) {
      numbers.putDouble(number);
    } else if (isFloat()) {
      numbers.putFloat((float) number);
    } else if (number == Math.rint(number) && Math.abs(number) <= 0x1p53) {
      addInteger((long) number);
    } else {
      throw misfit(number);
    }
  }

  private void addInteger(long number) {
    int bits = type.byteSize() * Byte.SIZE;
    boolean isUnsigned =
        type == DataType.UINT8
            || type == DataType.UINT16
            || type == DataType.UINT32
            || type == DataType.UINT64;
    long beyond = number >> (isUnsigned ? Math.min(bits, Long.SIZE - 1) : bits - 1);
    if (beyond != 0 && (isUnsigned || beyond != -1)) {
      throw misfit(number);
    }
    switch (bits) {
      case Byte.SIZE -> numbers.put((byte) number);
      case Short.SIZE -> numbers.putShort((short) number);
      case Integer.SIZE -> numbers.putInt((int) number);
      default -> numbers.putLong(number);
    }
  }

  private boolean isFloat() {
    return storedAs(type) == DataType.FLOAT32 || type == DataType.FLOAT64;
  }

  private IllegalArgumentException misfit(Number number) {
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
