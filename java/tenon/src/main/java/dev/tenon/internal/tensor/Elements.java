package dev.tenon.internal.tensor;

import static dev.tenon.DataType.BFLOAT16;
import static dev.tenon.DataType.BOOL;
import static dev.tenon.DataType.COMPLEX128;
import static dev.tenon.DataType.COMPLEX64;
import static dev.tenon.DataType.FLOAT16;
import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.DataType.FLOAT64;
import static dev.tenon.DataType.INT16;
import static dev.tenon.DataType.INT32;
import static dev.tenon.DataType.INT64;
import static dev.tenon.DataType.INT8;
import static dev.tenon.DataType.STRING;
import static dev.tenon.DataType.UINT16;
import static dev.tenon.DataType.UINT32;
import static dev.tenon.DataType.UINT64;
import static dev.tenon.DataType.UINT8;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.DataType;
import dev.tenon.internal.bridge.TensorData;
import java.lang.reflect.Array;
import java.util.Arrays;

/**
 * Converts flat arrays between the values that users see and the form that tensors store: an array
 * of the type's {@linkplain #carrier carrier}, or {@code byte[][]} for strings.
 */
public final class Elements {
  private Elements() {}

  /**
   * Returns a type's carrier: the type of the Java primitive whose arrays hold its bits. That of
   * float16 and of uint16 is int16, and that of a complex type is the type of its parts.
   */
  static DataType carrier(DataType type) {
    if (type == FLOAT32 || type == COMPLEX64) {
      return FLOAT32;
    } else if (type == FLOAT64 || type == COMPLEX128) {
      return FLOAT64;
    }
    switch (type.byteSize()) {
      case Long.BYTES:
        return INT64;
      case Integer.BYTES:
        return INT32;
      case Short.BYTES:
        return INT16;
      default:
        return INT8;
    }
  }

  /** The array entries that make one element. */
  public static int entriesPerElement(DataType type) {
    return type.isComplex() ? 2 : 1;
  }

  /** The Java type in which a type's values are most naturally read. */
  public static Class<?> javaType(DataType type) {
    if (type == FLOAT32 || type == FLOAT16 || type == BFLOAT16 || type == COMPLEX64) {
      return float.class;
    } else if (type == INT32 || type == UINT8 || type == UINT16) {
      return int.class;
    } else if (type == INT64 || type == UINT32 || type == UINT64) {
      return long.class;
    } else if (type == FLOAT64 || type == COMPLEX128) {
      return double.class;
    } else if (type == INT16) {
      return short.class;
    } else if (type == INT8) {
      return byte.class;
    }
    return type == BOOL ? boolean.class : String.class;
  }

  /** The type that a Java type stands for when no other is asked for. */
  public static DataType dataType(Class<?> javaType) {
    for (DataType type :
        new DataType[] {FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, BOOL, STRING}) {
      if (javaType(type) == javaType) {
        return type;
      }
    }
    throw new IllegalArgumentException(
        "a tensor holds primitive numbers, booleans or strings, not " + javaType.getName());
  }

  /** Converts values to their stored form, which may be the same array. */
  public static Object encode(DataType type, Object values) {
    Class<?> given = values.getClass().getComponentType();
    if (type == STRING && (given == String.class || given == byte[].class)) {
      return encodeStrings((Object[]) values);
    } else if (isBitForBit(type, given)) {
      return values;
    } else if (type == BOOL && given == boolean.class) {
      return encodeBooleans((boolean[]) values);
    } else if ((type == FLOAT16 || type == BFLOAT16) && given == float.class) {
      return encodeHalves(type, (float[]) values);
    } else if (isInteger(type) && isInteger(given)) {
      return encodeIntegers(type, values);
    }
    throw new IllegalArgumentException(
        "cannot make a " + type + " tensor from " + given.getSimpleName() + " values");
  }

  /** Whether {@link #read} can give every value of a type as a Java type. */
  public static boolean isReadableAs(DataType type, Class<?> wanted) {
    if (isInteger(type) && isInteger(wanted)) {
      return isBitForBit(type, wanted) || dataType(wanted).byteSize() > type.byteSize();
    }
    return wanted == javaType(type)
        || (wanted == double.class && javaType(type) == float.class)
        || (wanted == byte[].class && type == STRING);
  }

  /** A range of a tensor's elements, as a flat array of a type that it {@link #isReadableAs}. */
  public static Object read(
      DataType type, TensorData tensor, long first, long count, Class<?> wanted) {
    int entries = NestedArrays.arrayLength(count * entriesPerElement(type));
    Object stored;
    if (type == STRING) {
      stored = Arrays.copyOfRange(tensor.strings, (int) first, (int) first + entries);
    } else {
      stored = Array.newInstance(javaType(carrier(type)), entries);
      int size = type.byteSize();
      TensorMemory.read(tensor, first * size, Buffers.wrap(stored), count * size);
    }
    return decode(type, stored, wanted);
  }

  private static Object decode(DataType type, Object stored, Class<?> wanted) {
    if (isBitForBit(type, wanted)) {
      return stored;
    }
    int length = Array.getLength(stored);
    Object values = Array.newInstance(wanted, length);
    for (int i = 0; i < length; i++) {
      if (type == STRING) {
        byte[] bytes = ((byte[][]) stored)[i];
        ((Object[]) values)[i] = wanted == String.class ? new String(bytes, UTF_8) : bytes.clone();
      } else if (type == BOOL) {
        ((boolean[]) values)[i] = ((byte[]) stored)[i] != 0;
      } else if (wanted == float.class) {
        ((float[]) values)[i] = getFloat(type, stored, i);
      } else if (wanted == double.class) {
        ((double[]) values)[i] = getFloat(type, stored, i);
      } else {
        setInteger(values, i, getInteger(stored, i) & mask(type));
      }
    }
    return values;
  }

  /**
   * Whether an array of a Java type is already a type's stored form, and needs no conversion. An
   * unsigned integer shares its bits with the signed one of its size, as elsewhere in Java.
   */
  public static boolean isBitForBit(DataType type, Class<?> javaType) {
    boolean plain = isInteger(type) || type == FLOAT32 || type == FLOAT64 || type.isComplex();
    return plain && javaType == javaType(carrier(type));
  }

  private static byte[] encodeBooleans(boolean[] values) {
    byte[] bytes = new byte[values.length];
    for (int i = 0; i < values.length; i++) {
      bytes[i] = (byte) (values[i] ? 1 : 0);
    }
    return bytes;
  }

  private static short[] encodeHalves(DataType type, float[] values) {
    short[] bits = new short[values.length];
    for (int i = 0; i < values.length; i++) {
      bits[i] = type == FLOAT16 ? Halves.toFloat16(values[i]) : Halves.toBfloat16(values[i]);
    }
    return bits;
  }

  /** Refuses a value that the type cannot hold, which shows in that it reads back as another. */
  private static Object encodeIntegers(DataType type, Object values) {
    int length = Array.getLength(values);
    Object stored = Array.newInstance(javaType(carrier(type)), length);
    for (int i = 0; i < length; i++) {
      long value = getInteger(values, i);
      setInteger(stored, i, value);
      long readBack = getInteger(stored, i) & mask(type);
      if (readBack != value || (type == UINT64 && value < 0)) {
        throw new IllegalArgumentException("element " + i + ", " + value + ", is no " + type);
      }
    }
    return stored;
  }

  private static byte[][] encodeStrings(Object[] strings) {
    byte[][] stored = new byte[strings.length][];
    for (int i = 0; i < stored.length; i++) {
      Object string = strings[i];
      if (string == null) {
        throw new IllegalArgumentException("string " + i + " is null");
      }
      stored[i] =
          string instanceof String ? ((String) string).getBytes(UTF_8) : ((byte[]) string).clone();
    }
    return stored;
  }

  private static boolean isInteger(DataType type) {
    return isInteger(javaType(type));
  }

  private static boolean isInteger(Class<?> type) {
    return type == int.class || type == long.class || type == byte.class || type == short.class;
  }

  /** Undoes the sign extension of an unsigned type's carrier. */
  private static long mask(DataType type) {
    if (type == UINT8 || type == UINT16 || type == UINT32) {
      return (1L << (type.byteSize() * Byte.SIZE)) - 1;
    }
    return ~0L;
  }

  private static float getFloat(DataType type, Object stored, int i) {
    if (stored instanceof float[]) {
      return ((float[]) stored)[i];
    }
    short bits = ((short[]) stored)[i];
    return type == FLOAT16 ? Halves.fromFloat16(bits) : Halves.fromBfloat16(bits);
  }

  // getInteger and setInteger avoid reflect.Array, which makes a native call for each element.

  private static long getInteger(Object array, int i) {
    if (array instanceof int[]) {
      return ((int[]) array)[i];
    } else if (array instanceof long[]) {
      return ((long[]) array)[i];
    }
    return array instanceof byte[] ? ((byte[]) array)[i] : ((short[]) array)[i];
  }

  private static void setInteger(Object array, int i, long value) {
    if (array instanceof int[]) {
      ((int[]) array)[i] = (int) value;
    } else if (array instanceof long[]) {
      ((long[]) array)[i] = value;
    } else if (array instanceof byte[]) {
      ((byte[]) array)[i] = (byte) value;
    } else {
      ((short[]) array)[i] = (short) value;
    }
  }
}
