package dev.tenon.cli.formats;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Map.entry;

import dev.tenon.DataType;
import java.util.Map;

/**
 * What the reader and the writer of NumPy's files share.
 *
 * <p>A {@code .npy} file has the magic bytes, a major and a minor version, the length of its
 * header, the header, and then the elements. The header is a Python dictionary such as <code>
 * {'descr': '&lt;f4', 'fortran_order': False, 'shape': (2, 3), }</code>. A {@code .npz} file is a
 * zip of such files.
 */
final class Npy {
  static final byte[] MAGIC = "\u0093NUMPY".getBytes(ISO_8859_1);

  /** One for the major version, and one for the minor. */
  static final int VERSION_BYTES = 2;

  /** NumPy stores text in UTF-32. */
  static final int BYTES_PER_CHARACTER = 4;

  /** NumPy's codes for numbers: a letter for the kind, and the bytes of an element. */
  static final Map<String, DataType> TYPES =
      Map.ofEntries(
          entry("f2", DataType.FLOAT16),
          entry("f4", DataType.FLOAT32),
          entry("f8", DataType.FLOAT64),
          entry("i1", DataType.INT8),
          entry("i2", DataType.INT16),
          entry("i4", DataType.INT32),
          entry("i8", DataType.INT64),
          entry("u1", DataType.UINT8),
          entry("u2", DataType.UINT16),
          entry("u4", DataType.UINT32),
          entry("u8", DataType.UINT64),
          entry("b1", DataType.BOOL),
          entry("c8", DataType.COMPLEX64),
          entry("c16", DataType.COMPLEX128));

  private Npy() {}

  static void require(boolean condition, String complaint) {
    if (!condition) {
      throw new IllegalArgumentException(complaint);
    }
  }
}
