package dev.tenon.nn;

import dev.tenon.TenonException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A folder with a subfolder for each checkpoint, which gets its name only when it is whole. */
final class Checkpoints {
  private static final System.Logger LOG = System.getLogger("dev.tenon");
  private static final Pattern NAME = Pattern.compile("checkpoint-([1-9]\\d{0,8})");
  private static final String DRAFT = "checkpoint.draft";
  private static final String PREFIX = "model";
  private static final int KEPT = 2;

  private final Path folder;

  Checkpoints(Path folder) {
    this.folder = folder;
  }

  /** Restores the newest checkpoint that can be read, if there is one. */
  void resume(TrainingState state) {
    for (Path checkpoint : list().descendingMap().values()) {
      Tensors stored;
      try {
        stored = Tensors.read(checkpoint.resolve(PREFIX + ".index"), key -> true);
      } catch (TenonException | IllegalArgumentException e) {
        LOG.log(System.Logger.Level.WARNING, "passing over " + checkpoint + ": " + e.getMessage());
        continue;
      }
      try (stored) {
        state.restore(stored.byName);
        LOG.log(System.Logger.Level.INFO, "resuming from " + checkpoint);
        return;
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(
            "cannot resume from "
                + checkpoint
                + ": "
                + e.getMessage()
                + "; give a new run a folder of its own, and to start the same model from these"
                + " weights, first call model.loadWeights(Path.of(\""
                + checkpoint
                + "\"))",
            e);
      }
    }
  }

  void save(TrainingState state) {
    int epoch = state.history.epochs();
    Path draft = folder.resolve(DRAFT);
    Path checkpoint = folder.resolve("checkpoint-" + epoch);
    try {
      remove(draft);
      state.write(draft.resolve(PREFIX));
      // One that is there already was passed over.
      remove(checkpoint);
      Files.move(draft, checkpoint, StandardCopyOption.ATOMIC_MOVE);
      for (Path old : list().headMap(epoch - KEPT, true).values()) {
        remove(old);
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot write " + checkpoint, e);
    }
  }

  /** By their epochs. */
  private NavigableMap<Integer, Path> list() {
    NavigableMap<Integer, Path> checkpoints = new TreeMap<>();
    try {
      for (Path path : children(Files.createDirectories(folder))) {
        Matcher name = NAME.matcher(path.getFileName().toString());
        if (name.matches()) {
          checkpoints.put(Integer.valueOf(name.group(1)), path);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot keep checkpoints in " + folder, e);
    }
    return checkpoints;
  }

  private static void remove(Path checkpoint) throws IOException {
    if (Files.isDirectory(checkpoint, LinkOption.NOFOLLOW_LINKS)) {
      for (Path file : children(checkpoint)) {
        remove(file);
      }
    }
    Files.deleteIfExists(checkpoint);
  }

  private static List<Path> children(Path parent) throws IOException {
    try (Stream<Path> children = Files.list(parent)) {
      return children.collect(Collectors.toList());
    }
  }
}
