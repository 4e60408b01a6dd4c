package dev.tenon;

import java.util.Locale;

/** The type of a tensor's elements. */
public enum DataType {
  /** IEEE single precision. */
  FLOAT32(1, 4),
  /** IEEE double precision. */
  FLOAT64(2, 8),
  /** IEEE half precision. */
  FLOAT16(19, 2),
  /** The upper 16 bits of a {@link #FLOAT32}. */
  BFLOAT16(14, 2),
  /** A signed 8-bit integer. */
  INT8(6, 1),
  /** A signed 16-bit integer. */
  INT16(5, 2),
  /** A signed 32-bit integer. */
  INT32(3, 4),
  /** A signed 64-bit integer. */
  INT64(9, 8),
  /** An unsigned 8-bit integer. */
  UINT8(4, 1),
  /** An unsigned 16-bit integer. */
  UINT16(17, 2),
  /** An unsigned 32-bit integer. */
  UINT32(22, 4),
  /** An unsigned 64-bit integer. */
  UINT64(23, 8),
  /** True or false, in one byte. */
  BOOL(10, 1),
  /** Any sequence of bytes. Java strings are stored as UTF-8. */
  STRING(7, -1),
  /** Two {@link #FLOAT32}: the real part, then the imaginary. */
  COMPLEX64(8, 8),
  /** Two {@link #FLOAT64}: the real part, then the imaginary. */
  COMPLEX128(18, 16),
  /** A variable or a table. An {@link Output} can have this type; a {@link Tensor} cannot. */
  RESOURCE(20, -1),
  /** A list or another object. An {@link Output} can have this type; a {@link Tensor} cannot. */
  VARIANT(21, -1),
  /** Any other type that an {@link Output} has, or one that is not known. */
  OTHER(0, -1);

  // This is cached, since values() copies its array at each call.
  private static final DataType[] ALL = values();

  private final int code;
  private final int byteSize;

  DataType(int code, int byteSize) {
    this.code = code;
    this.byteSize = byteSize;
  }

  static DataType ofCode(int code) {
    for (DataType type : ALL) {
      if (type.code == code) {
        return type;
      }
    }
    return OTHER;
  }

  /** Returns the type's number in TensorFlow's files, or 0 for {@link #OTHER}. */
  public int code() {
    return code;
  }

  /** Returns the bytes in one element, or -1 if the type has no fixed size. */
  public int byteSize() {
    return byteSize;
  }

  /** Returns whether an element is a complex number. */
  public boolean isComplex() {
    return this == COMPLEX64 || this == COMPLEX128;
  }

  /** Returns the name in lower case, as in {@code float32}. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
