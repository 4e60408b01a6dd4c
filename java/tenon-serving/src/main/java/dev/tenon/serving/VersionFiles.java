package dev.tenon.serving;

import java.io.IOException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileVisitOption;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The files of one version at one moment. Two listings are equal unless a file has been added,
 * removed or written between them.
 */
final class VersionFiles {
  /** Any 18 digits fit a {@code long}. */
  private static final Pattern NUMBER = Pattern.compile("[0-9]{1,18}");

  private static final String WARM_UP_REQUESTS = "assets.extra/tf_serving_warmup_requests";

  final long number;
  final Path folder;

  /** Each file with its size, time and real path, or with the reason why they are unknown. */
  private final Map<Path, List<?>> stamps = new TreeMap<>();

  private VersionFiles(long number, Path folder) {
    this.number = number;
    this.folder = folder;
  }

  /** The subfolders whose names are numbers, the newest first. */
  static NavigableMap<Long, Path> versionsIn(Path folder) throws IOException {
    NavigableMap<Long, Path> versions = new TreeMap<>(Comparator.reverseOrder());
    try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder)) {
      for (Path entry : entries) {
        // An object store's folders have a slash at the end of their names.
        String name = entry.getFileName().toString().replace("/", "");
        if (NUMBER.matcher(name).matches() && Files.isDirectory(entry)) {
          versions.merge(Long.valueOf(name), entry, VersionFiles::firstByName);
        }
      }
    } catch (DirectoryIteratorException e) {
      throw new IOException(e.getCause());
    }
    return versions;
  }

  static VersionFiles list(long number, Path folder) {
    VersionFiles files = new VersionFiles(number, folder);
    Set<FileVisitOption> throughLinks = Set.of(FileVisitOption.FOLLOW_LINKS);
    try {
      Files.walkFileTree(folder, throughLinks, Integer.MAX_VALUE, files.new Stamper());
    } catch (IOException e) {
      files.noteUnreadable(folder, e);
    }
    return files;
  }

  /** The file of warm-up requests. Like the model itself, it may lie in a subfolder. */
  Optional<Path> warmUpRequests() {
    return stamps.keySet().stream().filter(file -> file.endsWith(WARM_UP_REQUESTS)).findFirst();
  }

  boolean hasChanged() {
    return !equals(list(number, folder));
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof VersionFiles && stamps.equals(((VersionFiles) other).stamps);
  }

  @Override
  public int hashCode() {
    return stamps.hashCode();
  }

  /** Of {@code 7} and {@code 007}, the same one is always taken. */
  private static Path firstByName(Path one, Path other) {
    return one.compareTo(other) <= 0 ? one : other;
  }

  /** Files come and go while a version is copied. If one matters, loading will say so. */
  private void noteUnreadable(Path file, IOException cause) {
    stamps.put(file, List.of(cause.getClass()));
  }

  private final class Stamper extends SimpleFileVisitor<Path> {
    @Override
    public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) throws IOException {
      // Reproducible images give all files one time, so a link's new target must count too.
      stamps.put(
          file, List.of(attributes.size(), attributes.lastModifiedTime(), file.toRealPath()));
      return FileVisitResult.CONTINUE;
    }

    @Override
    public FileVisitResult visitFileFailed(Path file, IOException cause) {
      noteUnreadable(file, cause);
      return FileVisitResult.CONTINUE;
    }
  }
}
