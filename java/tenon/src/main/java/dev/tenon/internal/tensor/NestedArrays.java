package dev.tenon.internal.tensor;

import dev.tenon.DataType;
import dev.tenon.internal.bridge.MessageWriter;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** Converts between arrays of arrays and flat arrays in row-major order. */
public final class NestedArrays {
  /** A run of so many leaves stays in the cache while it is filled and handed on. */
  public static final int RUN_LENGTH = 1 << 15;

  /** So many leaves take about a millisecond, which is worth another thread. */
  private static final int LEAVES_PER_PART = 1 << 20;

  /** Takes some leaves of an array of arrays. */
  public interface RunConsumer {
    /** The flat array starts with so many leaves, from this position in row-major order on. */
    void accept(Object run, long position, int length);
  }

  private NestedArrays() {}

  /** The class of the innermost values; that of a boxed scalar is its primitive. */
  public static Class<?> innermost(Class<?> type) {
    if (!type.isArray()) {
      // MethodType is the JDK's one public way from a box, such as Float, to its primitive.
      return MethodType.methodType(type).unwrap().returnType();
    }
    while (type.isArray()) {
      type = type.getComponentType();
    }
    return type;
  }

  /**
   * The class of a leaf, which is one entry of the flat array. For byte strings that is a whole
   * {@code byte[]}.
   */
  public static Class<?> leaf(Class<?> nested, DataType type) {
    Class<?> innermost = innermost(nested);
    boolean byteStrings = type == DataType.STRING && innermost == byte.class && nested.isArray();
    return byteStrings ? byte[].class : innermost;
  }

  /** The levels of array around the leaves. */
  public static int depth(Class<?> nested, Class<?> leaf) {
    int depth = 0;
    for (Class<?> type = nested; type != leaf && type.isArray(); type = type.getComponentType()) {
      depth++;
    }
    return depth;
  }

  /** The sizes along the first row of each level. Levels under an empty one have size 0. */
  public static long[] sizes(Object nested, Class<?> leaf) {
    long[] sizes = new long[depth(nested.getClass(), leaf)];
    Object row = nested;
    for (int axis = 0; axis < sizes.length && row != null; axis++) {
      sizes[axis] = Array.getLength(row);
      row = sizes[axis] > 0 ? Array.get(row, 0) : null;
    }
    return sizes;
  }

  /** Copies the leaves to a flat array, and refuses rows that are null or not of these sizes. */
  public static Object flatten(Object nested, Class<?> leaf, long[] sizes, long count) {
    Object flat = Array.newInstance(leaf, arrayLength(count));
    if (sizes.length == 0) {
      Array.set(flat, 0, nested);
    } else {
      new Flattener(sizes, flat, (all, position, length) -> {}).flatten(nested, 0, (int) sizes[0]);
    }
    return flat;
  }

  /**
   * Like {@link #flatten}, but hands the leaves on in runs of about {@link #RUN_LENGTH}. Reading
   * millions of small arrays is bound by one core's speed of memory, so a large array is shared
   * with the common pool, and the consumer must be safe to call from several threads.
   */
  public static void forEachRun(Object nested, Class<?> leaf, long[] sizes, RunConsumer consumer) {
    int width = (int) sizes[sizes.length - 1];
    int runLength = Math.max(RUN_LENGTH / width, 1) * width;
    long count = Arrays.stream(sizes).reduce(1, Math::multiplyExact);
    long rows = sizes[0];
    int parts = (int) Math.max(1, Math.min(rows, count / LEAVES_PER_PART));

    // Errors are passed as values, so that the first one wins and reaches the caller as it is.
    IntFunction<RuntimeException> flattenPart =
        part -> {
          try {
            new Flattener(sizes, Array.newInstance(leaf, runLength), consumer)
                .flatten(nested, (int) (rows * part / parts), (int) (rows * (part + 1) / parts));
            return null;
          } catch (RuntimeException e) {
            return e;
          }
        };
    for (Object error : IntStream.range(0, parts).parallel().mapToObj(flattenPart).toArray()) {
      if (error != null) {
        throw (RuntimeException) error;
      }
    }
  }

  /** The inverse of {@link #flatten}. */
  public static Object nest(Object flat, long[] sizes) {
    if (sizes.length == 0) {
      return Array.get(flat, 0);
    }
    int[] lengths = new int[sizes.length];
    for (int axis = 0; axis < sizes.length; axis++) {
      lengths[axis] = arrayLength(sizes[axis]);
    }
    Object nested = Array.newInstance(flat.getClass().getComponentType(), lengths);
    scatter(flat, 0, nested, sizes.length);
    return nested;
  }

  /** A count as the length of an array. */
  public static int arrayLength(long count) {
    if (count > MessageWriter.MAX_ARRAY_LENGTH) {
      throw new IllegalStateException(
          count + " values do not fit in an array: use Tensor.ofParts and Tensor.copyTo");
    }
    return (int) count;
  }

  /** Fills a row from an offset in the flat array, and returns the offset after its leaves. */
  private static int scatter(Object flat, int offset, Object row, int depth) {
    if (depth == 1) {
      int length = Array.getLength(row);
      System.arraycopy(flat, offset, row, 0, length);
      return offset + length;
    }
    for (Object inner : (Object[]) row) {
      offset = scatter(flat, offset, inner, depth - 1);
    }
    return offset;
  }
}
