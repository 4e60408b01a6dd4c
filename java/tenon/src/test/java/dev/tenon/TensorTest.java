package dev.tenon;

import static dev.tenon.DataType.BFLOAT16;
import static dev.tenon.DataType.COMPLEX128;
import static dev.tenon.DataType.COMPLEX64;
import static dev.tenon.DataType.FLOAT16;
import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.DataType.INT32;
import static dev.tenon.DataType.INT8;
import static dev.tenon.DataType.RESOURCE;
import static dev.tenon.DataType.STRING;
import static dev.tenon.DataType.UINT16;
import static dev.tenon.DataType.UINT32;
import static dev.tenon.DataType.UINT64;
import static dev.tenon.DataType.UINT8;
import static dev.tenon.Fixtures.assertRefused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.BufferOverflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TensorTest {
  @Test
  void holdsEachJavaType() {
    assertArrayEquals(new float[] {1, -2}, Tensor.of(new float[] {1, -2}).toFloatArray());
    assertArrayEquals(new double[] {1e300}, Tensor.of(new double[] {1e300}).toDoubleArray());
    assertArrayEquals(new byte[] {-128, 1}, Tensor.of(new byte[] {-128, 1}).toByteArray());
    assertArrayEquals(new short[] {-300, 1}, Tensor.of(new short[] {-300, 1}).toShortArray());
    assertArrayEquals(new int[] {-1, 7}, Tensor.of(new int[] {-1, 7}).toIntArray());
    assertArrayEquals(new long[] {1L << 40}, Tensor.of(new long[] {1L << 40}).toLongArray());
    boolean[] truths = {true, false};
    assertArrayEquals(truths, Tensor.of(truths).toBooleanArray());
    String[] words = {"", "naïve 🙂", "a\0b"};
    assertArrayEquals(words, Tensor.of(words).toStringArray());
    byte[][] blobs = {{-1, -2}, {}};
    assertArrayEquals(blobs, Tensor.ofByteStrings(blobs).toByteStrings());
  }

  @Test
  void isAVectorUnlessGivenAShape() {
    assertEquals(Shape.of(6), Tensor.of(new int[6]).shape());
    assertEquals(Shape.of(2, 3), Tensor.of(new int[6], 2, 3).shape());
    assertEquals(Shape.of(1), Tensor.of(IntBuffer.allocate(1)).shape());
    assertEquals(Shape.scalar(), Tensor.of(INT32, IntBuffer.allocate(1), Shape.scalar()).shape());
  }

  @Test
  void hasScalars() {
    assertEquals(Shape.scalar(), Tensor.scalar(1.5f).shape());
    assertEquals(1.5f, Tensor.scalar(1.5f).floatValue());
    assertEquals(0.1, Tensor.scalar(0.1).doubleValue());
    assertEquals(-3, Tensor.scalar(-3).intValue());
    assertEquals(1L << 40, Tensor.scalar(1L << 40).longValue());
    assertTrue(Tensor.scalar(true).booleanValue());
    assertArrayEquals("é".getBytes(UTF_8), Tensor.scalar("é").bytesValue());
    assertEquals("é", Tensor.scalar("é".getBytes(UTF_8)).stringValue());
    assertEquals(4, Tensor.of(new int[] {4}, 1, 1).intValue());
    assertRefused(IllegalStateException.class, Tensor.of(new int[2])::intValue, "int32[2]");
  }

  @Test
  void convertsTypesThatJavaLacks() {
    Tensor pixels = Tensor.of(UINT8, new int[] {0, 128, 255});
    assertArrayEquals(new int[] {0, 128, 255}, pixels.toIntArray());
    assertArrayEquals(new byte[] {0, -128, -1}, pixels.toByteArray());
    assertEquals(65535, Tensor.of(UINT16, new int[] {65535}).longValue());
    assertEquals(4294967295L, Tensor.of(UINT32, new int[] {-1}).longValue());
    assertEquals(-5, Tensor.of(INT8, new int[] {-5}).intValue());
    assertEquals(0.333251953125, Tensor.of(FLOAT16, new float[] {1 / 3f}).doubleValue());
    assertEquals(171 / 512f, Tensor.fromNested(BFLOAT16, 1 / 3f).floatValue());

    Tensor complex = Tensor.of(COMPLEX64, new float[] {1, 2, 3, -4});
    assertEquals(Shape.of(2), complex.shape());
    float[][] pairs = complex.toNested(float[][].class);
    assertArrayEquals(new float[][] {{1, 2}, {3, -4}}, pairs);
    assertEquals(
        "complex64[2] [1.0+2.0i, 3.0-4.0i]", Tensor.fromNested(COMPLEX64, pairs).toString());

    double[][] precise = {{0.1, 1e300}, {3, -4}};
    Tensor wide = Tensor.of(COMPLEX128, new double[] {0.1, 1e300, 3, -4});
    assertArrayEquals(precise, wide.toNested(double[][].class));
    assertEquals(
        "complex128[2] [0.1+1.0E300i, 3.0-4.0i]",
        Tensor.fromNested(COMPLEX128, precise).toString());
  }

  @Test
  void refusesValuesThatDoNotFit() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> Tensor.of(new float[3], 2, 2), "float32[2, 2]", "4", "3");
    assertRefused(bad, () -> Tensor.of(new float[3], -1, 3), "[?, 3]");
    assertRefused(bad, () -> Tensor.of(UINT8, new int[] {1, 256}), "256", "uint8");
    assertRefused(bad, () -> Tensor.of(UINT16, new int[] {-1}), "-1", "uint16");
    assertRefused(bad, () -> Tensor.of(UINT64, new int[] {-1}), "-1", "uint64");
    assertRefused(bad, () -> Tensor.of(INT8, new int[] {128}), "128", "int8");
    assertRefused(bad, () -> Tensor.of(INT32, new float[1]), "int32", "float");
    assertRefused(bad, () -> Tensor.of(COMPLEX64, new float[3]), "complex64");
    assertRefused(bad, () -> Tensor.of(RESOURCE, new int[1]), "resource");
    assertRefused(bad, () -> Tensor.of(new String[] {"a", null}), "string 1 is null");
    assertRefused(bad, () -> Tensor.zeros(RESOURCE), "resource");
    assertRefused(bad, () -> Tensor.zeros(FLOAT32, 1L << 31, 1L << 31), "too large");
    assertRefused(IllegalStateException.class, () -> Tensor.zeros(INT8, 1L << 57), "allocate");
  }

  @Test
  void refusesReadsThatWouldLoseValues() {
    assertRefused(IllegalStateException.class, Tensor.scalar(1L)::toIntArray, "int64[]", "int");
    assertThrows(IllegalStateException.class, Tensor.scalar(1.0)::toFloatArray);
    assertThrows(IllegalStateException.class, Tensor.scalar(1)::toFloatArray);
    assertThrows(IllegalStateException.class, Tensor.scalar(1f)::toStringArray);
    assertThrows(IllegalStateException.class, () -> Tensor.of(new int[2]).toNested(int[][].class));
  }

  @Test
  void nests() {
    int[][][] cube = {{{1, 2}, {3, 4}, {5, 6}}};
    Tensor tensor = Tensor.fromNested(cube);
    assertEquals(Shape.of(1, 3, 2), tensor.shape());
    assertArrayEquals(new int[] {1, 2, 3, 4, 5, 6}, tensor.toIntArray());
    assertArrayEquals(cube, (int[][][]) tensor.toNested());
    assertEquals(6, tensor.toNested(long[][][].class)[0][2][1]);
    String[][] words = {{"a"}, {"b"}};
    assertArrayEquals(words, Tensor.fromNested(words).toNested(String[][].class));
    assertEquals(Shape.of(2), Tensor.fromNested(STRING, new byte[][] {{1}, {2, 3}}).shape());
    assertEquals(2.5, Tensor.fromNested(2.5).toNested());
  }

  @Test
  void refusesBadNesting() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> Tensor.fromNested(new int[][] {{1, 2}, {3}}), "ragged", "[1]");
    assertRefused(bad, () -> Tensor.fromNested(new int[][] {{}, {3}}), "ragged", "[1]");
    assertRefused(bad, () -> Tensor.fromNested(new int[][][] {{{1}, null}}), "[0, 1] is null");
    assertRefused(bad, () -> Tensor.fromNested(new int[][] {null, {1}}), "[0] is null");
    assertRefused(bad, () -> Tensor.fromNested(new Float[] {1f}), "Float");
    assertRefused(bad, () -> Tensor.fromNested(List.of(1)), "primitive");
    assertRefused(bad, () -> Tensor.fromNested(COMPLEX64, new float[2][3]), "complex64");
  }

  @ParameterizedTest
  @CsvSource({"FLOAT32,3", "INT32,1", "INT8,8", "FLOAT64,3", "FLOAT32,70000", "COMPLEX64,2"})
  void takesALargeNestedArrayInParts(DataType type, int width) {
    long[] sizes = {7, 400_000 / width, width};
    ByteBuffer bytes = ByteBuffer.allocate((int) Shape.of(sizes).elementCount() * Double.BYTES);
    Random random = new Random(1);
    // With these bytes no float is a NaN, whose bits need not survive.
    while (bytes.hasRemaining()) {
      bytes.put((byte) random.nextInt(100));
    }
    long[] shape = type == COMPLEX64 ? Arrays.copyOf(sizes, 2) : sizes;
    bytes.flip().limit((int) Shape.of(shape).elementCount() * type.byteSize());

    try (Tensor flat = Tensor.of(type, bytes.order(ByteOrder.nativeOrder()), shape);
        Tensor nested = Tensor.fromNested(type, flat.toNested())) {
      assertEquals(flat.shape(), nested.shape());
      ByteBuffer copy = ByteBuffer.allocate(bytes.limit()).order(ByteOrder.nativeOrder());
      nested.copyTo(copy);
      assertEquals(bytes.rewind(), copy.rewind());
    }
  }

  @Test
  void namesTheFirstBadRowOfALargeArray() {
    float[][][] images = new float[9][100_000][3];
    images[8][5] = null;
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> Tensor.fromNested(images), "row [8, 5] is null");
    images[4][70_001] = new float[4];
    assertRefused(bad, () -> Tensor.fromNested(images), "row [4, 70001] has length 4, not 3");
  }

  @Test
  void mayBeEmpty() {
    Tensor empty = Tensor.fromNested(new float[2][0]);
    assertEquals(Shape.of(2, 0), empty.shape());
    assertArrayEquals(new float[2][0], empty.toNested(float[][].class));
    assertEquals("float32[2, 0] []", empty.toString());
    assertArrayEquals(new String[0], Tensor.zeros(STRING, 0, 5).toStringArray());
    assertArrayEquals(new String[] {"", ""}, Tensor.zeros(STRING, 2).toStringArray());
  }

  @Test
  void sharesNothingWithItsCaller() {
    byte[] bytes = {1};
    Tensor numbers = Tensor.of(bytes);
    Tensor string = Tensor.scalar(bytes);
    bytes[0] = 2;
    numbers.toByteArray()[0] = 3;
    string.bytesValue()[0] = 3;
    assertEquals(1, numbers.intValue());
    assertArrayEquals(new byte[] {1}, string.bytesValue());
  }

  /** The two lengths lie on the heap and in native memory. */
  @ParameterizedTest
  @ValueSource(ints = {5, 5000})
  void copiesFromAndToEveryKindOfBuffer(int length) {
    int[] ints = IntStream.range(0, length).toArray();
    int bytes = Integer.BYTES * (length + 1);
    for (IntBuffer buffer :
        List.of(
            IntBuffer.allocate(length + 1),
            ByteBuffer.allocate(bytes).order(ByteOrder.BIG_ENDIAN).asIntBuffer(),
            ByteBuffer.allocateDirect(bytes).order(ByteOrder.LITTLE_ENDIAN).asIntBuffer())) {
      Tensor.of(ints).copyTo(buffer.put(-1));
      assertEquals(length - 1, buffer.get(length));
      IntBuffer source = buffer.flip().position(1).asReadOnlyBuffer();
      assertArrayEquals(ints, Tensor.of(source).toIntArray());
      assertFalse(source.hasRemaining());
    }
    ByteBuffer raw = ByteBuffer.allocate(bytes).order(ByteOrder.nativeOrder());
    Tensor.of(ints).copyTo(raw);
    assertEquals(1, raw.getInt(Integer.BYTES));
    assertArrayEquals(ints, Tensor.of(INT32, raw.flip()).toIntArray());
  }

  @Test
  void refusesUnfitBuffers() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    Tensor pair = Tensor.of(new float[2]);
    assertRefused(bad, () -> pair.copyTo(IntBuffer.allocate(2)), "int32", "float32");
    assertThrows(BufferOverflowException.class, () -> pair.copyTo(FloatBuffer.allocate(1)));
    assertThrows(IndexOutOfBoundsException.class, () -> pair.copyTo(FloatBuffer.allocate(1), 3));
    assertRefused(
        bad, () -> Tensor.of(FLOAT32, ByteBuffer.allocate(7).order(ByteOrder.nativeOrder())), "7");
    assertRefused(bad, () -> Tensor.of(STRING, ByteBuffer.allocate(8)), "string");
    assertRefused(bad, () -> Tensor.of(CharBuffer.allocate(1)), "no numbers");
    for (int length : new int[] {1, 3}) {
      List<IntBuffer> parts = List.of(IntBuffer.allocate(length));
      assertRefused(bad, () -> Tensor.ofParts(INT32, parts, Shape.of(2)), "8 bytes");
    }
  }

  @Test
  @SuppressWarnings("StreamToIterable") // Tensor.ofParts iterates once.
  void writesAndReadsOverTwoGibibytesInParts() {
    int partLength = 1 << 20;
    int partCount = 2049;
    ByteBuffer part = ByteBuffer.allocate(partLength);
    Stream<ByteBuffer> parts =
        IntStream.range(0, partCount).mapToObj(i -> part.clear().putInt(0, i));
    try (Tensor huge = Tensor.ofParts(UINT8, parts::iterator, Shape.of(partCount, partLength))) {
      for (int i : new int[] {1, 2047, 2048}) {
        assertEquals(partLength, huge.copyTo(part.clear(), (long) i * partLength));
        assertEquals(i, part.getInt(0));
      }
      assertEquals(3, huge.copyTo(part.clear(), huge.elementCount() - 3));
      assertRefused(IllegalStateException.class, huge::toByteArray, "copyTo");
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {5, 5000})
  void isDescribedButNotReadOnceClosed(int length) {
    Tensor tensor = Tensor.zeros(FLOAT32, length);
    tensor.close();
    tensor.close();
    assertEquals("float32[" + length + "] (closed)", tensor.toString());
    assertRefused(IllegalStateException.class, tensor::toFloatArray, "closed");
    assertRefused(
        IllegalStateException.class, () -> tensor.copyTo(FloatBuffer.allocate(length)), "closed");
  }

  @Test
  void printsBriefly() {
    assertEquals(
        "int32[2, 2] [[1, 2], [3, 4]]", Tensor.of(new int[] {1, 2, 3, 4}, 2, 2).toString());
    assertEquals("string[] \"a\\x0a\\\"\"", Tensor.scalar("a\n\"").toString());
    assertEquals(
        "uint64[1] [18446744073709551615]",
        Tensor.of(UINT64, LongBuffer.wrap(new long[] {-1})).toString());
    assertEquals(
        "int32[5000] [0, 1, 2, ..., 4997, 4998, 4999]",
        Tensor.of(IntStream.range(0, 5000).toArray()).toString());
    assertTrue(Tensor.zeros(INT8, 5, 5, 5, 5, 5, 5, 5, 5).toString().length() < 500);
    assertTrue(Tensor.scalar(new byte[10_000]).toString().length() < 500);
  }
}
