package dev.tenon;

import java.lang.ref.Reference;

/** A session's call in the native library, with the devices of its fetches. */
final class NativeCallable extends Handle {
  private NativeCallable(long id) {
    super(id);
  }

  static NativeCallable open(NativeSession session, MessageWriter description) {
    try {
      return new NativeCallable(create(session.id, description.array()));
    } finally {
      Reference.reachabilityFence(session);
    }
  }

  native byte[] run(long id, int device, byte[] feeds);

  native byte[] place(long id, int device, byte[] feeds);

  private static native long create(long session, byte[] description);
}
