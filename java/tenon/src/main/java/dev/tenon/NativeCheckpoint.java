package dev.tenon;

/** A checkpoint's index in the native library. */
final class NativeCheckpoint extends Handle {
  NativeCheckpoint(long id) {
    super(id);
  }

  static native byte[] open(byte[] files);

  native byte[] read(long id, byte[] name);
}
