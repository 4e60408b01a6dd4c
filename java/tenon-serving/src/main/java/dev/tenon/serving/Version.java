package dev.tenon.serving;

import dev.tenon.SavedModel;
import java.util.concurrent.atomic.AtomicInteger;

/** A loaded version, which its last user closes. Being the serving one counts as one use. */
final class Version {
  final SavedModel model;

  /** Its files as they were when it was loaded. */
  final VersionFiles files;

  final Unsplittable unsplittable = new Unsplittable();

  private final AtomicInteger users = new AtomicInteger(1);

  Version(SavedModel model, VersionFiles files) {
    this.model = model;
    this.files = files;
  }

  long number() {
    return files.number;
  }

  /** Adds a user, and returns true, unless the last one has left. */
  boolean tryRetain() {
    return users.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0;
  }

  void release() {
    if (users.decrementAndGet() == 0) {
      model.close();
    }
  }
}
