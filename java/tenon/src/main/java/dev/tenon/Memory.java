package dev.tenon;

import java.nio.Buffer;

/** The bytes of a tensor whose elements have a fixed size. They are written once, then read. */
interface Memory {
  /** Up to here, copying a tensor with each run is cheaper than owning native memory. */
  int MOST_HEAP_BYTES = 4096;

  /** Copies {@code bytes} from a buffer, which advances, to a position in this memory. */
  void write(long position, Buffer source, long bytes);

  /** Copies {@code bytes} from a position in this memory to a buffer, which advances. */
  void read(long position, Buffer destination, long bytes);

  /** Puts a native id, or else zero and the bytes themselves. */
  void putIn(MessageWriter message);

  /** Returns the same bytes, to be closed separately. */
  Memory share();

  void close();
}
