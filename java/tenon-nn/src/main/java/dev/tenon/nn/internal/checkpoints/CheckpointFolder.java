package dev.tenon.nn.internal.checkpoints;

import dev.tenon.TenonException;
import dev.tenon.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The folder of a training run, with a subfolder {@code checkpoint-EPOCH} for each checkpoint. A
 * subfolder gets that name only when it is complete.
 */
public final class CheckpointFolder {
  private static final System.Logger LOG = System.getLogger("dev.tenon");

  /** Nine digits always fit an int. */
  private static final Pattern CHECKPOINT_NAME = Pattern.compile("checkpoint-([1-9]\\d{0,8})");

  /** The name of the subfolder that is being written. */
  private static final String DRAFT_NAME = "checkpoint.draft";

  /** What the names of a checkpoint's files start with. */
  private static final String FILE_PREFIX = "model";

  /** The one before the newest is kept in case that one is damaged. */
  private static final int KEPT_CHECKPOINTS = 2;

  private static final int RENAME_ATTEMPTS = 100;
  private static final long RENAME_PAUSE_NANOS = 20_000_000;

  private final Path folder;

  public CheckpointFolder(Path folder) {
    this.folder = folder;
  }

  /**
   * Hands the newest checkpoint that can be read, if there is one, to {@code restore}. That throws
   * an {@link IllegalArgumentException} if the checkpoint belongs to another run.
   */
  public void resume(Consumer<Map<String, Tensor>> restore) {
    for (Path checkpoint : checkpointsByEpoch().descendingMap().values()) {
      NamedTensors stored;
      try {
        stored = NamedTensors.read(checkpoint.resolve(FILE_PREFIX + ".index"), key -> true);
      } catch (TenonException | IllegalArgumentException e) {
        LOG.log(System.Logger.Level.WARNING, "passing over " + checkpoint + ": " + e.getMessage());
        continue;
      }

      try (stored) {
        restore.accept(stored.byName);
        LOG.log(System.Logger.Level.INFO, "resuming from " + checkpoint);
        return;
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(
            String.format(
                "cannot resume from %s: %s; give a new run a folder of its own, and to start the"
                    + " same model from these weights, first call"
                    + " model.loadWeights(Path.of(\"%s\"))",
                checkpoint, e.getMessage(), checkpoint.toString().replace("\\", "\\\\")),
            e);
      }
    }
  }

  /** Writes an epoch's checkpoint, and removes those that are too old. */
  public void save(int epoch, NamedTensors contents) {
    Path draft = folder.resolve(DRAFT_NAME);
    Path checkpoint = folder.resolve("checkpoint-" + epoch);
    try {
      deleteRecursively(draft);
      contents.write(draft.resolve(FILE_PREFIX));

      // A checkpoint of this epoch that is there already is one that could not be read.
      deleteRecursively(checkpoint);
      rename(draft, checkpoint);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot write " + checkpoint, e);
    }

    for (Path old : checkpointsByEpoch().headMap(epoch - KEPT_CHECKPOINTS, true).values()) {
      try {
        deleteRecursively(old);
      } catch (IOException e) {
        // Windows keeps a file that another program has open. The next save tries again.
        LOG.log(System.Logger.Level.WARNING, "cannot remove " + old + ": " + e);
      }
    }
  }

  /**
   * Windows denies renaming a folder while a file in it is open, and virus scanners open each new
   * file for a moment. So this tries again for a while.
   */
  private static void rename(Path from, Path to) throws IOException {
    for (int attempt = 1; ; attempt++) {
      try {
        Files.move(from, to, StandardCopyOption.ATOMIC_MOVE);
        return;
      } catch (AccessDeniedException e) {
        if (attempt == RENAME_ATTEMPTS) {
          throw e;
        }
        LockSupport.parkNanos(RENAME_PAUSE_NANOS);
      }
    }
  }

  /**
   * Lists the complete checkpoints. It also creates the folder, so that a path where none can be
   * made is noticed before training.
   */
  private NavigableMap<Integer, Path> checkpointsByEpoch() {
    NavigableMap<Integer, Path> checkpoints = new TreeMap<>();
    try {
      for (Path path : children(Files.createDirectories(folder))) {
        Matcher name = CHECKPOINT_NAME.matcher(path.getFileName().toString());
        if (name.matches()) {
          checkpoints.put(Integer.valueOf(name.group(1)), path);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot keep checkpoints in " + folder, e);
    }
    return checkpoints;
  }

  private static void deleteRecursively(Path path) throws IOException {
    if (Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS)) {
      for (Path child : children(path)) {
        deleteRecursively(child);
      }
    }
    Files.deleteIfExists(path);
  }

  private static List<Path> children(Path parent) throws IOException {
    try (Stream<Path> children = Files.list(parent)) {
      return children.collect(Collectors.toList());
    }
  }
}
