package dev.tenon.cli.formats;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.Tensor;
import java.io.BufferedOutputStream;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Writes a command's files. One that exists already is replaced whole or not at all. */
public final class OutputFiles {
  private OutputFiles() {}

  /** Writes the bytes of a file. */
  private interface Contents {
    void writeTo(OutputStream file) throws IOException;
  }

  /** Writes text as UTF-8. */
  public static void writeText(Path path, String text) throws IOException {
    replace(path, file -> file.write(text.getBytes(UTF_8)));
  }

  /**
   * Writes tensors in the format of the file's name. If that holds one tensor, it is the first. A
   * table is for {@link #writeTable}.
   *
   * @param images called only for an image, since that needs the optional module java.desktop
   */
  public static void writeTensors(
      Path path, Map<String, Tensor> tensors, Supplier<ImageConverter> images) throws IOException {
    String name = path.toString();
    Tensor first = tensors.values().iterator().next();
    switch (FileFormat.of(name)) {
      case NPZ:
        replace(path, file -> NpyWriter.writeArchive(tensors, file));
        break;
      case NPY:
        replace(path, file -> NpyWriter.write(first, file));
        break;
      case JSON:
        replace(path, file -> writeJson(tensors, file));
        break;
      default:
        replace(path, file -> images.get().write(first, FileFormat.extension(name), file));
    }
  }

  /**
   * Writes tensors as a .csv or .tsv file.
   *
   * @param marksFormulas whether text that a spreadsheet would run gets an apostrophe in front
   * @param notes is told if any did
   */
  public static void writeTable(
      Path path, Map<String, Tensor> tensors, boolean marksFormulas, Consumer<String> notes)
      throws IOException {
    CsvTensorWriter table = new CsvTensorWriter(tensors, marksFormulas);
    char separator = FileFormat.extension(path.toString()).equals("tsv") ? '\t' : ',';
    replace(
        path,
        file -> table.write(new BufferedWriter(new OutputStreamWriter(file, UTF_8)), separator));
    table.noteMarks(notes);
  }

  private static void writeJson(Map<String, Tensor> tensors, OutputStream file) throws IOException {
    try (Writer text = new OutputStreamWriter(file, UTF_8)) {
      JsonTensorWriter.write(tensors, text);
    }
  }

  /**
   * Writes a temporary file and renames it to the path. It lies in the same folder, since a move is
   * atomic only within one file system.
   */
  private static void replace(Path path, Contents contents) throws IOException {
    if (Files.isDirectory(path)) {
      throw new IOException(path + " is a folder, and no file");
    }
    Path folder = Files.createDirectories(path.toAbsolutePath().getParent());
    Path temporary = folder.resolve(".tenon-" + UUID.randomUUID());
    try {
      try (OutputStream file =
          new BufferedOutputStream(
              Files.newOutputStream(temporary, StandardOpenOption.CREATE_NEW))) {
        contents.writeTo(file);
      }
      Files.move(temporary, path, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(temporary);
    }
  }
}
