package dev.tenon.spark;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Reads a model's files into a zip in memory, from any of Hadoop's file systems. */
final class ModelArchive {
  private ModelArchive() {}

  /** Reads a file that is a zip already, or is all of a model. */
  static ChunkedBytes read(FileSystem files, Path file) throws IOException {
    ChunkedBytes zip = new ChunkedBytes();
    copy(files, file, zip);
    return zip;
  }

  /** Zips the contents of a model's folder. */
  static ChunkedBytes zipModel(FileSystem files, Path folder) throws IOException {
    return zip(files, folder, "");
  }

  /**
   * Zips one numbered version of a model, and keeps its folder, such as {@code 3/}, in the zip.
   * Only inside such a folder does the loader report missing files as a version that is still being
   * written, and not as damage.
   */
  static ChunkedBytes zipVersion(FileSystem files, Path version) throws IOException {
    return zip(files, version, version.getName() + "/");
  }

  /** Returns a folder's numbered versions, newest first. A folder that is a model has none. */
  static List<Path> versions(FileSystem files, Path folder) throws IOException {
    List<Path> versions = new ArrayList<>();
    for (FileStatus entry : files.listStatus(folder)) {
      String name = entry.getPath().getName();
      if (name.startsWith("saved_model.pb")) {
        return List.of();
      }
      if (entry.isDirectory() && name.matches("\\d+")) {
        versions.add(entry.getPath());
      }
    }
    Comparator<Path> byNumber = Comparator.comparing(path -> new BigInteger(path.getName()));
    versions.sort(byNumber.reversed());
    return versions;
  }

  private static ChunkedBytes zip(FileSystem files, Path folder, String prefix) throws IOException {
    ChunkedBytes zip = new ChunkedBytes();
    try (ZipOutputStream archive = new ZipOutputStream(zip)) {
      // Weights hardly shrink.
      archive.setLevel(Deflater.NO_COMPRESSION);
      if (!prefix.isEmpty()) {
        // The folder gets an entry of its own, since it may have no files yet.
        archive.putNextEntry(new ZipEntry(prefix));
      }
      addFolder(files, folder, prefix, archive);
    }
    return zip;
  }

  private static void addFolder(
      FileSystem files, Path folder, String prefix, ZipOutputStream archive) throws IOException {
    for (FileStatus entry : files.listStatus(folder)) {
      String name = prefix + entry.getPath().getName();
      if (entry.isDirectory()) {
        addFolder(files, entry.getPath(), name + "/", archive);
      } else {
        archive.putNextEntry(new ZipEntry(name));
        copy(files, entry.getPath(), archive);
      }
    }
  }

  private static void copy(FileSystem files, Path file, OutputStream to) throws IOException {
    try (InputStream contents = files.open(file)) {
      contents.transferTo(to);
    }
  }
}
