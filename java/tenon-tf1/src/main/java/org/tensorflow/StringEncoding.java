package org.tensorflow;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * How TensorFlow 1's C API lays out a string tensor: an 8-byte offset for each element, then the
 * elements, each after its length as a varint. Offsets count from the end of their table.
 */
final class StringEncoding {
  private StringEncoding() {}

  static ByteBuffer encode(byte[][] strings) {
    long table = (long) Long.BYTES * strings.length;
    long size = table;
    for (byte[] string : strings) {
      int lengthBits = Integer.SIZE - Integer.numberOfLeadingZeros(string.length | 1);
      size += (lengthBits + 6L) / 7 + string.length;
    }
    ByteBuffer out = ByteBuffer.allocate(Math.toIntExact(size)).order(ByteOrder.nativeOrder());
    out.position((int) table);
    for (int i = 0; i < strings.length; i++) {
      out.putLong(Long.BYTES * i, out.position() - table);
      int length = strings[i].length;
      for (; length >= 0x80; length >>>= 7) {
        out.put((byte) (length | 0x80));
      }
      out.put((byte) length).put(strings[i]);
    }
    return out.flip();
  }

  /** Consumes the buffer. */
  static byte[][] decode(ByteBuffer source, long count) {
    ByteBuffer in = source.slice().order(ByteOrder.nativeOrder());
    require(count >= 0 && count <= in.limit() / Long.BYTES);
    byte[][] strings = new byte[(int) count][];
    int table = Long.BYTES * strings.length;
    for (int i = 0; i < strings.length; i++) {
      long offset = in.getLong(Long.BYTES * i);
      require(offset >= 0 && offset < in.limit() - table);
      long length = varint(in.position(table + (int) offset));
      require(length <= in.remaining());
      strings[i] = new byte[(int) length];
      in.get(strings[i]);
    }
    source.position(source.limit());
    return strings;
  }

  private static long varint(ByteBuffer in) {
    long value = 0;
    for (int shift = 0; ; shift += 7) {
      require(in.hasRemaining() && shift < Integer.SIZE);
      byte next = in.get();
      value |= (next & 0x7fL) << shift;
      if (next >= 0) {
        return value;
      }
    }
  }

  private static void require(boolean condition) {
    if (!condition) {
      throw new IllegalArgumentException(
          "the buffer is not an encoded STRING tensor of this shape");
    }
  }
}
