package dev.tenon;

import java.lang.ref.Reference;
import java.util.concurrent.CancellationException;

/** An object in the native library that runs what a message describes. */
abstract class NativeRunner extends Handle {
  NativeRunner(long id) {
    super(id);
  }

  /** Replies with the fetches and any profile; or if the options are null, with the placement. */
  final MessageReader perform(int device, MessageWriter message, RunOptions options) {
    if (options == null) {
      return new MessageReader(place(id, device, message.array()));
    }
    checkNotInterrupted();
    if (options.arePlain()) {
      return new MessageReader(run(id, device, message.array()));
    }
    try {
      return new MessageReader(runWith(id, device, message.array(), options.message()));
    } finally {
      Reference.reachabilityFence(options);
    }
  }

  /** The native library asks only now and then, which a small run may never reach. */
  static void checkNotInterrupted() {
    if (Thread.currentThread().isInterrupted()) {
      throw new CancellationException("the run's thread was interrupted");
    }
  }

  abstract byte[] run(long id, int device, byte[] message);

  abstract byte[] runWith(long id, int device, byte[] message, byte[] options);

  abstract byte[] place(long id, int device, byte[] message);
}
