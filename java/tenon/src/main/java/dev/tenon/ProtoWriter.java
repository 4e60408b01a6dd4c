package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;

/** Writes a protocol buffer, field by field. */
final class ProtoWriter {
  private static final int VARINT = 0;
  private static final int DELIMITED = 2;

  private final ByteArrayOutputStream out = new ByteArrayOutputStream();

  ProtoWriter number(int field, long value) {
    return varint(field << 3 | VARINT).varint(value);
  }

  ProtoWriter bytes(int field, byte[] value) {
    varint(field << 3 | DELIMITED).varint(value.length);
    out.writeBytes(value);
    return this;
  }

  ProtoWriter string(int field, String value) {
    return bytes(field, value.getBytes(UTF_8));
  }

  ProtoWriter message(int field, ProtoWriter value) {
    return bytes(field, value.toByteArray());
  }

  /** A number with no tag, as in a packed list. */
  ProtoWriter varint(long value) {
    for (; (value & ~0x7fL) != 0; value >>>= 7) {
      out.write((int) value | 0x80);
    }
    out.write((int) value);
    return this;
  }

  byte[] toByteArray() {
    return out.toByteArray();
  }
}
