package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/**
 * Packs a native call's arguments into one array, since each object that JNI touches costs as much
 * as a small kernel. Numbers are in native order; a list or a string starts with its length. The
 * other end is {@code native/jni/message.rs}.
 */
final class MessageWriter {
  /** The longest array that every JVM can make. */
  static final int MOST_ARRAY_LENGTH = Integer.MAX_VALUE - 8;

  private ByteBuffer buffer = allocate(128);

  private static ByteBuffer allocate(int capacity) {
    return ByteBuffer.allocate(capacity).order(ByteOrder.nativeOrder());
  }

  private ByteBuffer withRoom(int bytes) {
    if (buffer.remaining() < bytes) {
      long needed = (long) buffer.position() + bytes;
      if (needed > MOST_ARRAY_LENGTH) {
        throw new IllegalArgumentException("one call takes at most 2 GiB of strings");
      }
      long capacity = Math.max(needed + 64, 2L * buffer.capacity());
      buffer = allocate((int) Math.min(capacity, MOST_ARRAY_LENGTH)).put(buffer.flip());
    }
    return buffer;
  }

  void putInt(int value) {
    withRoom(Integer.BYTES).putInt(value);
  }

  void putLong(long value) {
    withRoom(Long.BYTES).putLong(value);
  }

  void putFloat(float value) {
    withRoom(Float.BYTES).putFloat(value);
  }

  void putDouble(double value) {
    withRoom(Double.BYTES).putDouble(value);
  }

  void putFlag(boolean value) {
    putInt(value ? 1 : 0);
  }

  void putBytes(byte[] bytes) {
    putInt(bytes.length);
    withRoom(bytes.length).put(bytes);
  }

  void putString(String text) {
    putBytes(text.getBytes(UTF_8));
  }

  void putShape(Shape shape) {
    putInt(shape.rank());
    for (int axis = 0; axis < shape.rank(); axis++) {
      putLong(shape.size(axis));
    }
  }

  void putEndpoint(Endpoint endpoint) {
    putInt(endpoint.node);
    putInt(endpoint.index);
  }

  void putRequest(List<Port> feeds, List<Port> fetches, List<Integer> targets) {
    putEndpoints(feeds);
    putEndpoints(fetches);
    putInt(targets.size());
    for (int target : targets) {
      putInt(target);
    }
  }

  private void putEndpoints(List<Port> ports) {
    putInt(ports.size());
    for (Port port : ports) {
      putEndpoint(port.endpoint);
    }
  }

  /** Appends all that another writer holds. */
  void putAll(MessageWriter other) {
    withRoom(other.buffer.position()).put(other.array(), 0, other.buffer.position());
  }

  /** The message, followed by unused bytes that its reader never reaches. */
  @SuppressWarnings("ByteBufferBackingArray") // The buffer is allocated here, so has no offset.
  byte[] array() {
    return buffer.array();
  }
}
