package dev.tenon.cli.formats;

import static dev.tenon.cli.formats.Npy.require;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.DataType;
import dev.tenon.Ops;
import dev.tenon.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;

/** Reads NumPy's {@code .npy} and {@code .npz} files. An array can have up to 2 GB. */
public final class NpyReader {
  /** NumPy itself refuses longer headers, unless it is told to trust the file. */
  private static final int LONGEST_HEADER = 10_000;

  /** The longest array that every JVM can allocate. */
  private static final long MOST_BYTES = Integer.MAX_VALUE - 8;

  /**
   * Finds the elements' type in the header, which is a Python dictionary such as <code>{'descr':
   * '&lt;f4', 'fortran_order': False, 'shape': (2, 3), }</code>.
   */
  private static final Pattern TYPE =
      Pattern.compile("'descr':\\s*'(?<order>[<>|=])(?<kind>[a-zA-Z])(?<size>\\d{0,9})'");

  private static final Pattern AXIS_ORDER = Pattern.compile("'fortran_order':\\s*(True|False)");

  /** Python 2 wrote an L after each size. */
  private static final Pattern SHAPE = Pattern.compile("'shape':\\s*\\(([\\dL, ]*)\\)");

  private NpyReader() {}

  /** Offers each array of a {@code .npz} file to a sink, under its name. */
  public static void readArchive(Path file, TensorSink sink) throws IOException {
    try (ZipFile zip = new ZipFile(file.toFile())) {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        String name = entry.getName().replaceFirst("\\.npy$", "");
        sink.accept(name, input -> read(zip.getInputStream(entry)));
      }
    } catch (ZipException e) {
      throw new IllegalArgumentException("it is damaged, or no .npz file: " + e.getMessage(), e);
    }
  }

  /** Reads the array of a {@code .npy} file. */
  public static Tensor read(InputStream file) throws IOException {
    String header = readHeader(file);
    Matcher type = find(TYPE, header, "its type is no plain one");
    boolean isColumnMajor = find(AXIS_ORDER, header, "it has no order").group(1).equals("True");
    long[] sizes = parseSizes(find(SHAPE, header, "it has no shape").group(1));

    try (Tensor vector = readElements(file, new ElementType(type), sizes)) {
      return isColumnMajor ? fromColumnMajor(vector, sizes) : Ops.reshape(vector, sizes);
    }
  }

  /**
   * Reads the magic bytes, the version and the header's length, and returns the header. The length
   * has two bytes in version 1 of the format, and four in later ones.
   */
  private static String readHeader(InputStream file) throws IOException {
    require(Arrays.equals(file.readNBytes(Npy.MAGIC.length), Npy.MAGIC), "it is no .npy file");
    int majorVersion = readExactly(file, Npy.VERSION_BYTES)[0];

    // The length is unsigned and little-endian, so zeros after it widen it to a long.
    byte[] lengthBytes = readExactly(file, majorVersion == 1 ? Short.BYTES : Integer.BYTES);
    long length =
        ByteBuffer.wrap(Arrays.copyOf(lengthBytes, Long.BYTES)).order(LITTLE_ENDIAN).getLong();
    require(length <= LONGEST_HEADER, "its header is too long");
    return new String(readExactly(file, (int) length), UTF_8);
  }

  private static long[] parseSizes(String tuple) {
    return Arrays.stream(tuple.split("\\D+", -1))
        .filter(size -> !size.isEmpty())
        .mapToLong(Long::parseLong)
        .toArray();
  }

  private static Tensor readElements(InputStream file, ElementType type, long[] sizes)
      throws IOException {
    // A double cannot overflow, and is exact for every count that passes the check.
    double count = 1;
    for (long size : sizes) {
      count *= size;
    }
    require(count * Math.max(type.width, 1) <= MOST_BYTES, "its array has over 2 GB");
    byte[] data = readExactly(file, (int) (count * type.width));

    if (type.numberType != null) {
      return numbers(data, type.numberType, type.isBigEndian);
    }
    if (type.isText) {
      Charset stored = Charset.forName(type.isBigEndian ? "UTF-32BE" : "UTF-32LE");
      return strings(data, (int) count, stored, UTF_8);
    }
    // ISO 8859-1 maps each byte to one character and back.
    return strings(data, (int) count, ISO_8859_1, ISO_8859_1);
  }

  private static Tensor numbers(byte[] data, DataType type, boolean isBigEndian) {
    if (isBigEndian) {
      // The two parts of a complex number keep their order.
      reverseEach(data, type.isComplex() ? type.byteSize() / 2 : type.byteSize());
    }
    return Tensor.of(type, ByteBuffer.wrap(data).order(LITTLE_ENDIAN));
  }

  /** Reverses each group of so many bytes. */
  private static void reverseEach(byte[] data, int width) {
    for (int start = 0; start < data.length; start += width) {
      for (int low = start, high = start + width - 1; low < high; low++, high--) {
        byte swapped = data[low];
        data[low] = data[high];
        data[high] = swapped;
      }
    }
  }

  /** Decodes strings of one width, drops the zeros that pad them, and encodes them again. */
  private static Tensor strings(byte[] data, int count, Charset from, Charset to) {
    byte[][] strings = new byte[count][];
    for (int i = 0; i < count; i++) {
      int width = data.length / count;
      String padded = new String(data, i * width, width, from);
      int end = padded.length();
      while (end > 0 && padded.charAt(end - 1) == 0) {
        end--;
      }
      strings[i] = padded.substring(0, end).getBytes(to);
    }
    return Tensor.ofByteStrings(strings);
  }

  /** An array in column-major order is its own transpose in row-major order. */
  private static Tensor fromColumnMajor(Tensor vector, long[] sizes) {
    int[] reversedAxes = new int[sizes.length];
    Arrays.setAll(reversedAxes, i -> sizes.length - 1 - i);
    long[] reversedSizes = new long[sizes.length];
    Arrays.setAll(reversedSizes, i -> sizes[reversedAxes[i]]);
    try (Tensor transposed = Ops.reshape(vector, reversedSizes)) {
      return Ops.transpose(transposed, reversedAxes);
    }
  }

  private static byte[] readExactly(InputStream file, int length) throws IOException {
    byte[] bytes = file.readNBytes(length);
    require(bytes.length == length, "it is truncated");
    return bytes;
  }

  private static Matcher find(Pattern field, String header, String complaint) {
    Matcher matcher = field.matcher(header);
    require(matcher.find(), complaint);
    return matcher;
  }

  /** What a header's {@code descr} says, such as {@code <f4} or {@code <U12}. */
  private static final class ElementType {
    /** Null for strings. */
    final DataType numberType;

    /** Whether strings are characters, and not bytes. */
    final boolean isText;

    final boolean isBigEndian;

    /** The bytes of one element. */
    final long width;

    ElementType(Matcher description) {
      String kind = description.group("kind");
      String size = description.group("size");
      // In NumPy's codes, O is a Python object, U is text in UTF-32, and S is a byte string.
      require(!kind.equals("O"), "it holds Python objects; save it with astype(str)");

      numberType = Npy.TYPES.get(kind + size);
      isText = kind.equals("U");
      require(numberType != null || isText || kind.equals("S"), "Tenon has no type " + kind + size);
      isBigEndian = description.group("order").equals(">");
      long units = size.isEmpty() ? 0 : Long.parseLong(size);
      width = isText ? units * Npy.BYTES_PER_CHARACTER : units;
    }
  }
}
