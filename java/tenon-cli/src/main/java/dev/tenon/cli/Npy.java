package dev.tenon.cli;

import static java.nio.ByteOrder.BIG_ENDIAN;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Map.entry;
import static java.util.stream.Collectors.joining;

import dev.tenon.DataType;
import dev.tenon.Ops;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;

/** NumPy's {@code .npy} and {@code .npz} files. An array can have 2 GB. */
final class Npy {
  private static final byte[] MAGIC = "\u0093NUMPY".getBytes(ISO_8859_1);
  private static final int ALIGNMENT = 64;
  private static final int LONGEST_HEADER = 10_000;
  private static final long MOST_BYTES = Integer.MAX_VALUE - 8;
  private static final Map<String, DataType> TYPES =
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
          entry("c8", DataType.COMPLEX64));

  private Npy() {}

  static void readArchive(Path file, InputFiles.Sink sink) throws IOException {
    try (ZipFile zip = new ZipFile(file.toFile())) {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        sink.accept(
            entry.getName().replaceFirst("\\.npy$", ""), spec -> read(zip.getInputStream(entry)));
      }
    } catch (ZipException e) {
      throw new IllegalArgumentException("it is damaged, or no .npz file: " + e.getMessage(), e);
    }
  }

  static Tensor read(InputStream file) throws IOException {
    String header = readHeader(file);
    Matcher type =
        field(header, "'descr':\\s*'([<>|=])([a-zA-Z])(\\d{0,9})'", "its type is no plain one");
    boolean isFortran =
        field(header, "'fortran_order':\\s*(True|False)", "it has no order")
            .group(1)
            .equals("True");
    String shape = field(header, "'shape':\\s*\\(([\\dL, ]*)\\)", "it has no shape").group(1);
    long[] sizes =
        Arrays.stream(shape.split("\\D+", -1))
            .filter(size -> !size.isEmpty())
            .mapToLong(Long::parseLong)
            .toArray();

    String kind = type.group(2);
    boolean isString = kind.equals("S") || kind.equals("U");
    require(
        isString || TYPES.containsKey(kind + type.group(3)),
        kind.equals("O")
            ? "it holds Python objects; save it with astype(str)"
            : "Tenon has no type " + kind + type.group(3));
    long width = Long.parseLong("0" + type.group(3)) * (kind.equals("U") ? Integer.BYTES : 1);
    double count = Arrays.stream(sizes).asDoubleStream().reduce(1, (a, b) -> a * b);
    require(count * Math.max(width, 1) <= MOST_BYTES, "its array has over 2 GB");
    byte[] data = take(file, (int) (count * width));
    boolean isBigEndian = type.group(1).equals(">");
    try (Tensor flat =
        isString
            ? strings(
                data,
                (int) count,
                kind.equals("S") ? null : Charset.forName(isBigEndian ? "UTF-32BE" : "UTF-32LE"))
            : numbers(data, TYPES.get(kind + type.group(3)), isBigEndian)) {
      if (!isFortran) {
        return Ops.reshape(flat, sizes);
      }
      int[] backwards =
          IntStream.range(0, sizes.length).map(axis -> sizes.length - 1 - axis).toArray();
      try (Tensor stored =
          Ops.reshape(flat, Arrays.stream(backwards).mapToLong(axis -> sizes[axis]).toArray())) {
        return Ops.transpose(stored, backwards);
      }
    }
  }

  static void writeArchive(Map<String, Tensor> tensors, OutputStream file) throws IOException {
    try (ZipOutputStream zip = new ZipOutputStream(file)) {
      for (Map.Entry<String, Tensor> tensor : tensors.entrySet()) {
        zip.putNextEntry(new ZipEntry(tensor.getKey() + ".npy"));
        write(tensor.getValue(), zip);
      }
    }
  }

  /** NumPy has no bfloat16, so that becomes float32. */
  static void write(Tensor tensor, OutputStream file) throws IOException {
    if (tensor.dataType() == DataType.STRING) {
      writeStrings(tensor, file);
    } else if (tensor.dataType() == DataType.BFLOAT16) {
      try (Tensor wide = Ops.cast(tensor, DataType.FLOAT32)) {
        write(wide, file);
      }
    } else {
      String type =
          TYPES.keySet().stream()
              .filter(code -> TYPES.get(code) == tensor.dataType())
              .findAny()
              .orElseThrow();
      writeHeader("<" + type, tensor.shape(), file);
      ByteBuffer part = ByteBuffer.allocate(1 << 20).order(LITTLE_ENDIAN);
      for (long done = 0; done < tensor.elementCount(); part.clear()) {
        done += tensor.copyTo(part, done);
        file.write(part.array(), 0, part.position());
      }
    }
  }

  private static String readHeader(InputStream file) throws IOException {
    require(Arrays.equals(file.readNBytes(MAGIC.length), MAGIC), "it is no .npy file");
    boolean isFirstVersion = take(file, 2)[0] == 1;
    byte[] length =
        Arrays.copyOf(take(file, isFirstVersion ? Short.BYTES : Integer.BYTES), Long.BYTES);
    long bytes = ByteBuffer.wrap(length).order(LITTLE_ENDIAN).getLong();
    require(bytes <= LONGEST_HEADER, "its header is too long");
    return new String(take(file, (int) bytes), UTF_8);
  }

  private static void writeHeader(String type, Shape shape, OutputStream file) throws IOException {
    String sizes =
        Arrays.stream(shape.toArray()).mapToObj(size -> size + ",").collect(joining(" "));
    String header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': (" + sizes + "), }";
    int before = MAGIC.length + 2 + Short.BYTES;
    header += " ".repeat(Math.floorMod(-(before + header.length() + 1), ALIGNMENT)) + "\n";
    file.write(
        ByteBuffer.allocate(before)
            .order(LITTLE_ENDIAN)
            .put(MAGIC)
            .putShort((short) 1)
            .putShort((short) header.length())
            .array());
    file.write(header.getBytes(ISO_8859_1));
  }

  /** As text if all are UTF-8, and else as bytes. */
  private static void writeStrings(Tensor tensor, OutputStream file) throws IOException {
    byte[][] strings = tensor.toByteStrings();
    for (byte[] string : strings) {
      require(
          string.length == 0 || string[string.length - 1] != 0,
          "NumPy would drop the zero that ends a string; write .json");
    }
    boolean isText = Arrays.stream(strings).allMatch(Tensors::isText);
    if (isText) {
      Arrays.setAll(
          strings, i -> new String(strings[i], UTF_8).getBytes(Charset.forName("UTF-32LE")));
    }
    int width =
        Arrays.stream(strings).mapToInt(string -> string.length).reduce(Integer.BYTES, Math::max);
    writeHeader(isText ? "<U" + width / Integer.BYTES : "|S" + width, tensor.shape(), file);
    for (byte[] string : strings) {
      file.write(Arrays.copyOf(string, width));
    }
  }

  private static Tensor numbers(byte[] data, DataType type, boolean isBigEndian) {
    ByteBuffer stored = ByteBuffer.wrap(data).order(isBigEndian ? BIG_ENDIAN : LITTLE_ENDIAN);
    ByteBuffer ordered = ByteBuffer.wrap(data).order(LITTLE_ENDIAN);
    int width = type == DataType.COMPLEX64 ? Float.BYTES : type.byteSize();
    for (int at = 0; isBigEndian && at < data.length; at += width) {
      if (width == Long.BYTES) {
        ordered.putLong(at, stored.getLong(at));
      } else if (width == Integer.BYTES) {
        ordered.putInt(at, stored.getInt(at));
      } else if (width == Short.BYTES) {
        ordered.putShort(at, stored.getShort(at));
      }
    }
    return Tensor.of(type, ordered);
  }

  /** Each is padded with zeros. With no encoding they are bytes. */
  private static Tensor strings(byte[] data, int count, Charset encoding) {
    byte[][] strings = new byte[count][];
    for (int i = 0; i < count; i++) {
      int width = data.length / count;
      String padded = new String(data, i * width, width, encoding == null ? ISO_8859_1 : encoding);
      int end = padded.length();
      while (end > 0 && padded.charAt(end - 1) == 0) {
        end--;
      }
      strings[i] = padded.substring(0, end).getBytes(encoding == null ? ISO_8859_1 : UTF_8);
    }
    return Tensor.ofByteStrings(strings);
  }

  private static byte[] take(InputStream file, int length) throws IOException {
    byte[] bytes = file.readNBytes(length);
    require(bytes.length == length, "it is truncated");
    return bytes;
  }

  private static Matcher field(String header, String pattern, String complaint) {
    Matcher field = Pattern.compile(pattern).matcher(header);
    require(field.find(), complaint);
    return field;
  }

  private static void require(boolean condition, String complaint) {
    if (!condition) {
      throw new IllegalArgumentException(complaint);
    }
  }
}
