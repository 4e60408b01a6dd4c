package dev.tenon;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Counts the native memory behind handles. The collector cannot see it, and would let forgotten
 * tensors fill the machine while the heap is calm, so its growth prompts a collection.
 *
 * <p>A full collection stalls the whole process, and only a collection can tell a forgotten tensor
 * from one in use. So growth is taken for forgetting only where it exceeds all that the program has
 * been seen to close, or where memory is nearly out.
 */
final class NativeBytes {
  static final NativeBytes HOST = new NativeBytes(false);

  /** Counted apart, since a GPU is full long before a host that holds much has doubled its use. */
  static final NativeBytes GPU = new NativeBytes(true);

  private static final long FREE_GROWTH = 256L << 20;
  private static final double NEARLY_FULL = 0.75;
  private static final long CLEANER_PAUSE_NANOS = 10_000_000;

  private final boolean isOnGpus;
  private final AtomicLong live = new AtomicLong();

  // A lost update of these three only shifts the next collection.

  /** The least that was live since the last collection. */
  private volatile long floor;

  /** The most that was live before an allocation, less what has been found forgotten since. */
  private volatile long peak;

  /** The furthest that closing has taken the live bytes below their peak. */
  private volatile long largestBurst;

  private NativeBytes(boolean isOnGpus) {
    this.isOnGpus = isOnGpus;
  }

  /** Collects if forgotten results might be what takes a session to a limit of its own. */
  static void keepWithinLimits(SessionOptions session) {
    if (session.memoryLimit() > 0) {
      HOST.keepWithin(session.memoryLimit());
    }
    if (session.gpuMemoryLimit() < Long.MAX_VALUE) {
      GPU.keepWithin(session.gpuMemoryLimit());
    }
  }

  long live() {
    return live.get();
  }

  void allocated(long bytes) {
    // The newest block is left out: one huge tensor is neither a burst nor a sign of forgetting.
    long earlier = live.getAndAdd(bytes);
    if (earlier > peak) {
      peak = earlier;
    }
    if (hasDoubled(earlier) && (earlier - floor > largestBurst || isHostNearlyFull())) {
      collect();
    }
  }

  /** Takes off bytes that their owner has closed. */
  void closed(long bytes) {
    long burst = peak - subtract(bytes);
    if (burst > largestBurst) {
      largestBurst = burst;
    }
  }

  /** Takes off bytes that their owner forgot, which count against the bursts that it has closed. */
  void collected(long bytes) {
    peak = Math.max(peak - bytes, subtract(bytes));
    largestBurst = Math.max(largestBurst - bytes, 0);
  }

  private long subtract(long bytes) {
    long now = live.addAndGet(-bytes);
    if (now < floor) {
      floor = now;
    }
    return now;
  }

  /** Waiting for this keeps collections rare for a program that needs all that it holds. */
  private boolean hasDoubled(long bytes) {
    return bytes > 2 * floor + FREE_GROWTH;
  }

  private void keepWithin(long limit) {
    if (hasDoubled(live.get()) && isNear(limit)) {
      collect();
    }
  }

  private boolean isHostNearlyFull() {
    return !isOnGpus && isNear(NativeSession.defaultMemoryLimit());
  }

  private boolean isNear(long limit) {
    return NativeMachine.liveBytes(isOnGpus) > NEARLY_FULL * limit;
  }

  private void collect() {
    floor = live.get();
    System.gc();
    awaitCleaner();
  }

  /** It frees on a thread of its own, which a program that goes on allocating would outrun. */
  private void awaitCleaner() {
    long before;
    do {
      before = live.get();
      LockSupport.parkNanos(CLEANER_PAUSE_NANOS);
    } while (live.get() < before);
  }
}
