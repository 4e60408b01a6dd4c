package dev.tenon.nn;

import dev.tenon.Tensor;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/**
 * Describes a dataset by its count, its types and shapes, and a digest of a bounded sample of each
 * column. Checkpoints store the text, so any change to it needs a new version of their layout.
 */
final class Fingerprint {
  /** A column that is within this and the most rows is read whole. */
  private static final int SAMPLE_BYTES = 4 << 20;

  private static final int FEWEST_ROWS = 16;
  private static final int MOST_ROWS = 1 << 16;
  private static final int DIGEST_BYTES = 8;

  private Fingerprint() {}

  /** Returns text such as {@code 70 examples of float32[4] #1f0c…, int32[] #93ab…}. */
  static String of(List<Column> columns, int[] rows) {
    return columns.stream()
        .map(column -> typeAndShape(column, rows[0]) + " #" + sampleDigest(column, rows))
        .collect(Collectors.joining(", ", rows.length + " examples of ", ""));
  }

  /** A digest of byte strings, in which their lengths keep them apart. */
  static byte[] digest(Iterable<byte[]> parts) {
    try {
      MessageDigest digest = MessageDigest.getInstance("SHA-256");
      for (byte[] part : parts) {
        digest.update(ByteBuffer.allocate(Integer.BYTES).putInt(part.length).flip());
        digest.update(part);
      }
      return Arrays.copyOf(digest.digest(), DIGEST_BYTES);
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("every JDK has SHA-256", e);
    }
  }

  private static String typeAndShape(Column column, int row) {
    try (Tensor batch = column.gather(new int[] {row})) {
      long[] sizes = batch.shape().toArray();
      return batch.dataType() + Arrays.toString(Arrays.copyOfRange(sizes, 1, sizes.length));
    }
  }

  /** The sample is spread evenly from the first row to the last. */
  private static String sampleDigest(Column column, int[] rows) {
    int affordable = SAMPLE_BYTES / Math.max(column.identify(rows[0]).length, 1);
    int count = Math.min(rows.length, Math.max(FEWEST_ROWS, Math.min(affordable, MOST_ROWS)));
    Iterable<byte[]> sample =
        () ->
            LongStream.range(0, count)
                .map(i -> i * (rows.length - 1) / Math.max(count - 1, 1))
                .mapToObj(position -> column.identify(rows[(int) position]))
                .iterator();
    return String.format(Locale.ROOT, "%016x", new BigInteger(1, digest(sample)));
  }
}
