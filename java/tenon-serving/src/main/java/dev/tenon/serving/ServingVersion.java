package dev.tenon.serving;

/** The version that new runs get. Replacing it waits for no run, and no run waits for it. */
final class ServingVersion {
  private volatile Version current;

  /** Guarded by this object's monitor, which no run takes. */
  private boolean isClosed;

  ServingVersion(Version first) {
    current = first;
  }

  /** The version at this moment. It may be closed at any time, so runs {@link #borrow} it. */
  Version peek() {
    return current;
  }

  /** Returns the version for a run, which must release it. It is not called after closing. */
  Version borrow() {
    while (true) {
      Version version = current;
      // This fails only if the version has just been replaced, and its last run has ended.
      if (version.tryRetain()) {
        return version;
      }
    }
  }

  /** Switches to a version. The old one is freed when its last run ends. */
  synchronized void replace(Version next) {
    Version old = current;
    current = next;
    (isClosed ? next : old).release();
  }

  /** Frees the version. It is called once, when no run is under way or still to come. */
  synchronized void close() {
    isClosed = true;
    current.release();
  }
}
