package dev.tenon;

import java.nio.Buffer;

/** The bytes of a tensor whose elements have a fixed size. */
interface Memory {
  /** Up to here, copying a tensor with each run is cheaper than owning native memory. */
  int MOST_HEAP_BYTES = 4096;

  /** Takes zero and the bytes themselves, or else an id, which it then owns, and its device. */
  static Memory takeFrom(MessageReader message, long bytes) {
    long id = message.getLong();
    if (id == 0) {
      return new HeapMemory(message.getBytes());
    }
    Device device = message.getDevice();
    return device.isGpu() ? GpuMemory.adopt(id, bytes, device) : NativeMemory.adopt(id, bytes);
  }

  Device device();

  /** Copies {@code bytes} from a position in this memory to a buffer, which advances. */
  void read(long position, Buffer destination, long bytes);

  /** Puts a native id, or else zero and the bytes themselves. */
  void putIn(MessageWriter message);

  /** Returns the same bytes, to be closed separately. */
  Memory share();

  void close();

  /** Memory on the host, which is written once and then read. */
  interface Host extends Memory {
    /** Copies {@code bytes} from a buffer, which advances, to a position in this memory. */
    void write(long position, Buffer source, long bytes);

    @Override
    default Device device() {
      return Device.cpu();
    }
  }
}
