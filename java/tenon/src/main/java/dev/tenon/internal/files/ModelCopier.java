package dev.tenon.internal.files;

import static java.util.stream.Collectors.toCollection;

import dev.tenon.internal.bridge.generated.Natives;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.JarURLConnection;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;

/**
 * Copies a model's folder, or a file and those that go with it, into a local folder. Each method
 * returns the path there that stands for the one it was given.
 */
public final class ModelCopier {
  private static final int BUFFER_BYTES = 64 << 10;

  /** What follows a checkpoint's prefix in the names of its files. */
  private static final String CHECKPOINT_SUFFIX = "\\.(meta|index|data-\\d+-of-\\d+)$";

  private final Path target;

  /** The folder of a source that is a {@link Path}. */
  private Path folder;

  /** Its numbered versions that have not been copied, newest first. */
  private final Deque<Path> versions = new ArrayDeque<>();

  private long copiedBytes;

  public ModelCopier(Path target) {
    this.target = target;
  }

  public Path copy(InputStream stream) throws IOException {
    write(stream, "stream");
    return target.resolve("stream");
  }

  /** Of a folder's numbered versions only the newest is copied; see {@link #copyNextVersion}. */
  public Path copy(Path source) throws IOException {
    if (Files.isDirectory(source)) {
      folder = source;
      copyFolder();
      return target;
    }

    folder = source.getParent();
    for (Path entry : entriesOfFolder()) {
      if (goesWith(nameOf(source), nameOf(entry))) {
        copyTree(entry);
      }
    }
    return target.resolve(nameOf(source));
  }

  private void copyFolder() throws IOException {
    Set<Path> entries = entriesOfFolder();
    Map<String, Path> subfolders = new HashMap<>();
    for (Path entry : entries) {
      if (Files.isDirectory(entry)) {
        subfolders.put(nameOf(entry), entry);
      }
    }
    for (String name : Natives.filesVersionsNewestFirst(List.copyOf(subfolders.keySet()))) {
      versions.add(subfolders.get(name));
    }

    entries.removeAll(versions);
    copyNextVersion();
    for (Path entry : entries) {
      copyTree(entry);
    }
  }

  private Set<Path> entriesOfFolder() throws IOException {
    try (Stream<Path> entries = Files.list(folder)) {
      return withoutRepeats(entries);
    }
  }

  /**
   * The file system of a jlink image lists a file twice once it has been looked up. {@code
   * distinct()} would not help, since the stream claims to be distinct already.
   */
  private static Set<Path> withoutRepeats(Stream<Path> paths) {
    return paths.collect(toCollection(LinkedHashSet::new));
  }

  /**
   * Copies the newest of the folder's versions that are left, and returns whether there was one.
   */
  boolean copyNextVersion() throws IOException {
    Path version = versions.poll();
    if (version == null) {
      return false;
    }
    // A version that is still being written may have no files yet, and copyTree makes no empty
    // folders.
    Files.createDirectory(target.resolve(nameOf(version)));
    copyTree(version);
    return true;
  }

  public Path copy(JarURLConnection source) throws IOException {
    // Closing a cached jar would close it for everyone.
    source.setUseCaches(false);
    try (JarFile jar = source.getJarFile()) {
      String path = source.getJarEntry().getName();
      String parent = path.substring(0, path.lastIndexOf('/') + 1);
      String name = path.substring(parent.length());
      for (JarEntry entry : Collections.list(jar.entries())) {
        if (!entry.isDirectory() && entry.getName().startsWith(parent)) {
          String relative = entry.getName().substring(parent.length());
          String firstSegment = relative.replaceFirst("/.*", "");
          // The name is empty if the source is a folder, whose path ends in a slash.
          if (name.isEmpty() || goesWith(name, firstSegment)) {
            write(jar.getInputStream(entry), relative);
          }
        }
      }
      return target.resolve(name);
    }
  }

  /**
   * Whether loading {@code name}, which is a file or a checkpoint's prefix, may need the entry
   * {@code other} of the same folder.
   */
  private static boolean goesWith(String name, String other) {
    if (name.startsWith("saved_model.pb")) {
      // A save that is replacing the model, or was killed doing so, has its new files in this
      // entry.
      String staged = name + Natives.filesStagedSuffix();
      return Set.of(name, staged, "variables", "assets").contains(other);
    }
    if (name.matches(".*\\.(pb|pbtxt|zip|keras|h5|hdf5|tflite)")) {
      return other.equals(name);
    }
    if (name.endsWith(".json")) {
      // A Keras config needs its weights, and any vocabularies.
      return other.equals(name) || other.equals("assets") || other.matches(".*\\.(h5|hdf5)");
    }
    // Anything else is a checkpoint. The file "checkpoint" may name any prefix in its folder.
    String prefix = name.equals("checkpoint") ? "" : name.replaceFirst(CHECKPOINT_SUFFIX, "");
    return other.startsWith(prefix) || other.endsWith(".meta") || other.equals("checkpoint");
  }

  /** Copies an entry of the source's folder, with all that it holds. */
  private void copyTree(Path entry) throws IOException {
    try (Stream<Path> files = Files.walk(entry, FileVisitOption.FOLLOW_LINKS)) {
      for (Path file : withoutRepeats(files.filter(Files::isRegularFile))) {
        try (InputStream contents = Files.newInputStream(file)) {
          write(contents, folder.relativize(file).toString());
        }
      }
    }
  }

  /** Writes one file of the copy, within the limit on the size of them all. */
  private void write(InputStream contents, String name) throws IOException {
    Path file = target.resolve(name).normalize();
    if (!file.startsWith(target.normalize())) {
      throw new IOException("'" + name + "' leads out of the model's folder");
    }
    Files.createDirectories(file.getParent());
    try (OutputStream copy = Files.newOutputStream(file, StandardOpenOption.CREATE_NEW)) {
      byte[] buffer = new byte[BUFFER_BYTES];
      for (int length = contents.read(buffer); length >= 0; length = contents.read(buffer)) {
        copiedBytes += length;
        // This throws once the copy exceeds the limit, which is the one for unpacking a zip.
        Natives.filesCheckCopiedBytes(copiedBytes);
        copy.write(buffer, 0, length);
      }
    }
  }

  /** A path's last name, without the slash that an object store may put after a folder's. */
  private static String nameOf(Path path) {
    return path.getFileName().toString().replace("/", "");
  }
}
