package dev.tenon;

import static java.util.stream.Collectors.toList;

import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.net.JarURLConnection;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;

/**
 * Copies a model's folder, or a file and those that go with it, into a local folder. Each method
 * returns the path there that stands for the one it was given.
 */
final class Copies {
  private static final String CHECKPOINT_SUFFIX = "\\.(meta|index|data-\\d+-of-\\d+)$";

  private Copies() {}

  static Path from(Path source, Path target) throws IOException {
    boolean whole = Files.isDirectory(source);
    Path folder = whole ? source : source.getParent();
    List<Path> chosen;
    try (Stream<Path> entries = Files.list(folder)) {
      chosen =
          entries.filter(at -> whole || goesWith(nameOf(source), nameOf(at))).collect(toList());
    }
    for (Path entry : whole ? withoutOldVersions(chosen) : chosen) {
      try (Stream<Path> files = Files.walk(entry, FileVisitOption.FOLLOW_LINKS)) {
        for (Path file : files.filter(Files::isRegularFile).collect(toList())) {
          write(Files.newInputStream(file), target, folder.relativize(file).toString());
        }
      }
    }
    return whole ? target : target.resolve(nameOf(source));
  }

  static Path from(JarURLConnection source, Path target) throws IOException {
    // Closing a cached jar would close it for everyone.
    source.setUseCaches(false);
    try (JarFile jar = source.getJarFile()) {
      String path = source.getJarEntry().getName();
      String folder = path.substring(0, path.lastIndexOf('/') + 1);
      String name = path.substring(folder.length());
      for (JarEntry entry : Collections.list(jar.entries())) {
        if (!entry.isDirectory() && entry.getName().startsWith(folder)) {
          String relative = entry.getName().substring(folder.length());
          if (name.isEmpty() || goesWith(name, relative.replaceFirst("/.*", ""))) {
            write(jar.getInputStream(entry), target, relative);
          }
        }
      }
      return target.resolve(name);
    }
  }

  /** Whether reading a file, or a checkpoint's prefix, may take another entry of its folder. */
  private static boolean goesWith(String name, String other) {
    if (name.startsWith("saved_model.pb")) {
      return Set.of(name, "variables", "assets").contains(other);
    }
    if (name.matches(".*\\.(pb|pbtxt|zip)")) {
      return other.equals(name);
    }
    String prefix = name.equals("checkpoint") ? "" : name.replaceFirst(CHECKPOINT_SUFFIX, "");
    return other.startsWith(prefix) || other.endsWith(".meta") || other.equals("checkpoint");
  }

  private static List<Path> withoutOldVersions(List<Path> entries) {
    List<Path> versions =
        entries.stream()
            .filter(entry -> nameOf(entry).matches("\\d+") && Files.isDirectory(entry))
            .sorted(Comparator.comparing(entry -> new BigInteger(nameOf(entry))))
            .collect(toList());
    Set<Path> old = Set.copyOf(versions.subList(0, Math.max(versions.size() - 1, 0)));
    return entries.stream().filter(entry -> !old.contains(entry)).collect(toList());
  }

  private static void write(InputStream contents, Path folder, String name) throws IOException {
    try (contents) {
      Path file = folder.resolve(name).normalize();
      if (!file.startsWith(folder.normalize())) {
        throw new IOException("'" + name + "' leads out of the model's folder");
      }
      Files.createDirectories(file.getParent());
      Files.copy(contents, file);
    }
  }

  /** An object store may end a folder's name with a slash. */
  private static String nameOf(Path path) {
    return path.getFileName().toString().replace("/", "");
  }
}
