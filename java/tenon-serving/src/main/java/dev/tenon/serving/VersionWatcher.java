package dev.tenon.serving;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Decides which version serves: the pinned one, or else the newest in the folder that loads. After
 * the constructor, only the model's watcher thread calls the methods that look at the folder.
 */
final class VersionWatcher {
  /** A rejected version is tried again after so many looks, and then after twice as many. */
  private static final long FIRST_RETRY_LOOKS = 60;

  final ServingVersion serving;

  private final Path folder;
  private final VersionLoader loader;
  private final Listeners listeners;

  /** What the previous look found. A version that is still the same is taken to be fully copied. */
  private final Map<Long, VersionFiles> lastSeen = new HashMap<>();

  private final Map<Long, Rejection> rejections = new ConcurrentHashMap<>();
  private volatile @Nullable Long pinned;

  /** Whether the previous look failed, so that an outage is logged once. */
  private boolean isFolderUnreadable;

  /** Loads the first version on the calling thread, and throws if none can be loaded. */
  VersionWatcher(Path folder, VersionLoader loader, @Nullable Long pinned, Listeners listeners) {
    this.folder = folder;
    this.loader = loader;
    this.pinned = pinned;
    this.listeners = listeners;
    serving = new ServingVersion(pinned == null ? loadNewest() : load(filesOf(pinned)));
    listeners.inform("serving version " + serving.peek().number());
  }

  @Nullable Long pinned() {
    return pinned;
  }

  SortedMap<Long, Throwable> rejections() {
    SortedMap<Long, Throwable> causes = new TreeMap<>();
    rejections.forEach((number, rejection) -> causes.put(number, rejection.cause));
    return Collections.unmodifiableSortedMap(causes);
  }

  /** A regular look. It throws nothing, since that would end the looks that are to follow. */
  void poll() {
    try {
      look(/* isForced= */ false);
      isFolderUnreadable = false;
    } catch (RuntimeException | Error e) {
      if (!isFolderUnreadable && !isInterrupted()) {
        listeners.warn("cannot look for new versions, so the present one goes on serving", e);
      }
      isFolderUnreadable = true;
    }
  }

  /** A look that the program has asked for. It waits for no copy to end, and for no retry. */
  void refresh() {
    look(/* isForced= */ true);
  }

  void pin(long number) {
    if (number == serving.peek().number()) {
      pinned = number;
      return;
    }
    long start = System.nanoTime();
    Version version = load(filesOf(number));
    // The pin is set only once the load has succeeded, and before listeners hear of the switch.
    pinned = number;
    switchTo(version, start);
  }

  void unpin() {
    pinned = null;
    refresh();
  }

  private void look(boolean isForced) {
    NavigableMap<Long, Path> versions = versions();
    lastSeen.keySet().retainAll(versions.keySet());
    rejections.keySet().retainAll(versions.keySet());

    for (Map.Entry<Long, Path> version : versions.entrySet()) {
      long number = version.getKey();
      if (isInterrupted()) {
        return;
      }
      if (pinned != null && pinned != number) {
        continue;
      }
      VersionFiles files = VersionFiles.list(number, version.getValue());
      VersionFiles previous = lastSeen.put(number, files);
      boolean isSettled = isForced || files.equals(previous);
      VersionFiles served = serving.peek().files;
      if (files.equals(served)) {
        rejections.remove(number);
        return;
      }
      boolean isDue = isForced || (isSettled && countDownToRetry(files));
      if (isDue && tryToServe(files)) {
        return;
      }
      // The model in memory is better than an older one, whatever has happened to its files. And
      // if they are gone, the next one gets its time to settle before a still older one is tried.
      if (number == served.number || (number < served.number && !isSettled)) {
        return;
      }
    }
  }

  /** Counts one look off a rejected version's wait. Returns true if it need wait no longer. */
  private boolean countDownToRetry(VersionFiles files) {
    Rejection rejection = rejections.get(files.number);
    if (rejection == null || !rejection.files.equals(files)) {
      return true;
    }
    rejection.looksLeft--;
    return rejection.looksLeft <= 0;
  }

  private boolean tryToServe(VersionFiles files) {
    long start = System.nanoTime();
    Version version;
    try {
      version = load(files);
    } catch (Exception | Error e) {
      // It has been reported.
      return false;
    }
    switchTo(version, start);
    return true;
  }

  private void switchTo(Version version, long loadStartNanos) {
    serving.replace(version);
    Duration loading = Duration.ofNanos(System.nanoTime() - loadStartNanos);
    long millis = loading.toMillis();
    listeners.inform("serving version " + version.number() + ", loaded in " + millis + " ms");
    listeners.tell(listener -> listener.versionLoaded(version.number(), loading));
  }

  /** Loads the newest version that can be. If none can, it throws what the newest has thrown. */
  private Version loadNewest() {
    RuntimeException ofNewest = null;
    for (Map.Entry<Long, Path> version : versions().entrySet()) {
      try {
        return load(VersionFiles.list(version.getKey(), version.getValue()));
      } catch (RuntimeException e) {
        ofNewest = Objects.requireNonNullElse(ofNewest, e);
      }
    }
    throw ofNewest != null
        ? ofNewest
        : new IllegalArgumentException(
            folder + " has no versions: put the model in a subfolder with a number as its name");
  }

  /** Loads a version. A failure is reported, and thrown too. */
  private Version load(VersionFiles files) {
    try {
      Version version = loader.load(files);
      rejections.remove(files.number);
      return version;
    } catch (Exception | Error e) {
      if (!isInterrupted()) {
        reject(files, e);
      }
      throw e;
    }
  }

  private void reject(VersionFiles files, Throwable cause) {
    Rejection earlier = rejections.get(files.number);
    long looks = FIRST_RETRY_LOOKS;
    if (earlier != null && earlier.files.equals(files)) {
      looks = Math.min(2 * earlier.looks, Integer.MAX_VALUE);
    }
    rejections.put(files.number, new Rejection(files, cause, looks));

    listeners.warn("version " + files.number + " is rejected: " + cause);
    listeners.tell(listener -> listener.versionRejected(files.number, cause));
  }

  /** A pin or the closing interrupts a look. What fails then is no fault of a version's. */
  private static boolean isInterrupted() {
    return Thread.currentThread().isInterrupted();
  }

  private VersionFiles filesOf(long number) {
    NavigableMap<Long, Path> versions = versions();
    Path version = versions.get(number);
    if (version == null) {
      throw new IllegalArgumentException(
          folder + " has no version " + number + "; it has " + versions.keySet());
    }
    return VersionFiles.list(number, version);
  }

  private NavigableMap<Long, Path> versions() {
    try {
      return VersionFiles.versionsIn(folder);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot list the versions in " + folder + ": " + e, e);
    }
  }

  /** Why some files were rejected. The cause may pass, as a lack of memory or of rights does. */
  private static final class Rejection {
    final VersionFiles files;
    final Throwable cause;

    /** How many looks lie between the failure and the next try. */
    final long looks;

    long looksLeft;

    Rejection(VersionFiles files, Throwable cause, long looks) {
      this.files = files;
      this.cause = cause;
      this.looks = looks;
      this.looksLeft = looks;
    }
  }
}
