package org.tensorflow;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Steps through the fields of a protocol buffer. A field of another form than asked reads as zero.
 */
final class ProtoReader {
  private final ByteBuffer rest;
  private final String kind;

  private int field;
  private long number;
  private ByteBuffer content;

  /** The kind names the message in errors. Null is an empty message. */
  ProtoReader(byte[] message, String kind) {
    this(ByteBuffer.wrap(message == null ? new byte[0] : message), kind);
  }

  private ProtoReader(ByteBuffer message, String kind) {
    rest = message.order(ByteOrder.LITTLE_ENDIAN);
    this.kind = kind;
  }

  /** Moves to the next field, if there is one. */
  boolean next() {
    if (!rest.hasRemaining()) {
      return false;
    }
    long tag = varint();
    field = (int) (tag >>> 3);
    number = 0;
    content = take(0);
    require(field > 0);
    switch ((int) tag & 7) {
      case 0:
        number = varint();
        break;
      case 1:
        number = take(Long.BYTES).getLong();
        break;
      case 2:
        content = take(varint());
        break;
      case 5:
        number = take(Integer.BYTES).getInt();
        break;
      default:
        require(false);
    }
    return true;
  }

  int field() {
    return field;
  }

  long number() {
    return number;
  }

  String string() {
    return UTF_8.decode(content).toString();
  }

  ProtoReader message() {
    return new ProtoReader(content, kind);
  }

  private long varint() {
    long value = 0;
    for (int shift = 0; ; shift += 7) {
      require(shift < Long.SIZE && rest.hasRemaining());
      byte next = rest.get();
      value |= (next & 0x7fL) << shift;
      if (next >= 0) {
        return value;
      }
    }
  }

  private ByteBuffer take(long length) {
    require(length >= 0 && length <= rest.remaining());
    ByteBuffer taken = rest.slice().limit((int) length).order(rest.order());
    rest.position(rest.position() + (int) length);
    return taken;
  }

  private void require(boolean condition) {
    if (!condition) {
      throw new IllegalArgumentException("Unparseable " + kind);
    }
  }
}
