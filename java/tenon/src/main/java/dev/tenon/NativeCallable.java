package dev.tenon;

import java.lang.ref.Reference;

/** A session's call in the native library, with the devices of its fetches. */
final class NativeCallable extends NativeRunner {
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

  @Override
  native byte[] run(long id, int device, byte[] feeds);

  @Override
  native byte[] runWith(long id, int device, byte[] feeds, byte[] options);

  @Override
  native byte[] place(long id, int device, byte[] feeds);

  private static native long create(long session, byte[] description);
}
