package dev.tenon;

import java.lang.ref.Reference;

/** A session in the native library. */
final class NativeSession extends NativeRunner {
  NativeSession(long id) {
    super(id);
  }

  static NativeSession open(NativeGraph graph, SessionOptions options) {
    MessageWriter message = new MessageWriter();
    options.putIn(message);
    try {
      return new NativeSession(create(graph.id, message.array()));
    } finally {
      Reference.reachabilityFence(graph);
    }
  }

  @Override
  native byte[] run(long id, int device, byte[] request);

  @Override
  native byte[] runWith(long id, int device, byte[] request, byte[] options);

  @Override
  native byte[] place(long id, int device, byte[] request);

  native void discard(long id, long graph, byte[] prefix);

  /** What a session may hold on the host unless its options set a limit. */
  static native long defaultMemoryLimit();

  native byte[] describePool(long id, int device);

  private static native long create(long graph, byte[] options);
}
