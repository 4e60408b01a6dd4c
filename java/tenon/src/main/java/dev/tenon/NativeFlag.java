package dev.tenon;

/** A flag in the native library, which runs look at after each step. */
final class NativeFlag extends Handle {
  private NativeFlag(long id) {
    super(id);
  }

  static NativeFlag lowered() {
    NativeLibrary.load();
    return new NativeFlag(create());
  }

  native void raise(long id);

  private static native long create();
}
