package dev.tenon.internal.bridge;

import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.logging.Log;
import dev.tenon.internal.settings.Settings;
import java.lang.System.Logger.Level;
import java.lang.ref.Cleaner;

/**
 * Owns one id in the native library's table of objects, and releases it when it is closed or
 * collected.
 *
 * <p>Ids are never reused, and a native call holds on to what it has looked up, so closing can race
 * with anything.
 *
 * @param <T> the kind of object, so that the compiler refuses a handle of another kind
 */
@SuppressWarnings("UnusedTypeParameter") // It only tells kinds of handles apart.
public final class Handle<T> {
  /** The one thread that cleans up after whatever was never closed. */
  public static final Cleaner CLEANER = Cleaner.create();

  private static final boolean TRACKS_LEAKS = Settings.flag("tenon.trackLeaks", false);

  public final long id;
  private final Release release;
  private final Cleaner.Cleanable cleanable;

  public Handle(long id) {
    this.id = id;
    release = new Release(id);
    cleanable = CLEANER.register(this, release);
  }

  /** Releases an id, which holds so much host memory, once its user has been collected. */
  public static void releaseAfter(Object user, long id, long bytes) {
    Release release = new Release(id);
    release.add(MemoryAccount.HOST, bytes);
    CLEANER.register(user, release);
    MemoryAccount.HOST.allocated(bytes);
  }

  /**
   * Declares host memory that closing this handle frees. The garbage collector cannot see native
   * memory, so an account sums it up, and asks for a collection when it grows.
   */
  public void holds(long bytes) {
    holds(MemoryAccount.HOST, bytes);
  }

  /** As {@link #holds(long)}, for the memory of any account. */
  public void holds(MemoryAccount account, long bytes) {
    release.add(account, bytes);
    account.allocated(bytes);
  }

  /** Declares the memory of a tensor, which its user should close. */
  public void holdsTensor(MemoryAccount account, long bytes) {
    if (TRACKS_LEAKS) {
      release.creation = new Throwable("the tensor was made here");
    }
    holds(account, bytes);
  }

  public void close() {
    release.isClosedByOwner = true;
    cleanable.clean();
  }

  /** What closing does. It must not refer to the handle, which could then never be collected. */
  private static final class Release implements Runnable {
    private final long id;
    private MemoryAccount account = MemoryAccount.HOST;
    private long bytes;
    private boolean isDone;
    private volatile boolean isClosedByOwner;

    /** Where the tensor was made. It is null unless leaks are logged. */
    private volatile Throwable creation;

    Release(long id) {
      this.id = id;
    }

    synchronized void add(MemoryAccount charged, long more) {
      account = charged;
      if (isDone) {
        // Another thread has closed the handle while the memory was being allocated.
        account.closed(more);
      } else {
        bytes += more;
      }
    }

    @Override
    public synchronized void run() {
      isDone = true;
      Natives.libraryRelease(id);
      if (isClosedByOwner) {
        account.closed(bytes);
        return;
      }

      account.collected(bytes);
      if (creation != null) {
        String message = "a tensor of " + bytes + " bytes was never closed";
        Log.logger().log(Level.WARNING, message, creation);
      }
    }
  }
}
