package dev.tenon;

import java.nio.Buffer;
import java.nio.ByteBuffer;

/** A small tensor's bytes: making, reading and closing it take no native call. */
final class HeapMemory implements Memory.Host {
  private final byte[] array;

  HeapMemory(byte[] array) {
    this.array = array;
  }

  @Override
  public void write(long position, Buffer source, long bytes) {
    Buffers.fill(ByteBuffer.wrap(array, (int) position, (int) bytes), source);
  }

  @Override
  public void read(long position, Buffer destination, long bytes) {
    Buffers.drain(ByteBuffer.wrap(array, (int) position, (int) bytes), destination);
  }

  @Override
  public void putIn(MessageWriter message) {
    message.putLong(0);
    message.putBytes(array);
  }

  @Override
  public Memory share() {
    return this;
  }

  @Override
  public void close() {}
}
