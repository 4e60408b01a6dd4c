package dev.tenon;

import java.lang.ref.Cleaner;

/**
 * Owns one id in the native library's table of objects.
 *
 * <p>Ids are never reused, and a native call holds on to what it has looked up, so closing can race
 * with anything. Subclasses declare their native methods on the instance: JNI keeps a receiver
 * reachable, which stops the cleaner from releasing the id in mid-call.
 */
abstract class Handle {
  static final Cleaner CLEANER = Cleaner.create();

  private static final boolean TRACKS_LEAKS = Settings.flag("tenon.trackLeaks", false);

  final long id;
  private final Release release;
  private final Cleaner.Cleanable cleanable;

  Handle(long id) {
    this(id, NativeBytes.HOST);
  }

  Handle(long id, NativeBytes account) {
    this.id = id;
    release = new Release(id, account);
    cleanable = CLEANER.register(this, release);
  }

  /** Declares native memory that closing this handle frees. */
  final void holds(long bytes) {
    release.add(bytes);
    release.account.allocated(bytes);
  }

  /** As {@link #holds}, for what a user should close. */
  final void holdsTensor(long bytes) {
    if (TRACKS_LEAKS) {
      release.birth = new Throwable("the tensor was made here");
    }
    holds(bytes);
  }

  public final void close() {
    release.isClosed = true;
    cleanable.clean();
  }

  static native void release(long id);

  private static final class Release implements Runnable {
    private final long id;
    private final NativeBytes account;
    private long bytes;
    private boolean done;

    /** Whether the owner released this, and not the cleaner. */
    private volatile boolean isClosed;

    /** Null unless leaks of this are logged. */
    private volatile Throwable birth;

    Release(long id, NativeBytes account) {
      this.id = id;
      this.account = account;
    }

    synchronized void add(long more) {
      if (done) {
        account.closed(more);
      } else {
        bytes += more;
      }
    }

    @Override
    public synchronized void run() {
      done = true;
      release(id);
      if (isClosed) {
        account.closed(bytes);
        return;
      }
      account.collected(bytes);
      if (birth != null) {
        String message = "a tensor of " + bytes + " bytes was never closed";
        NativeLibrary.logger().log(System.Logger.Level.WARNING, message, birth);
      }
    }
  }
}
