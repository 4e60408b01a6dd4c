package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.JarURLConnection;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * A model's files where the native library can read them. What is not a plain local file is copied
 * to a temporary folder, and a zip is unpacked there.
 */
final class ModelFiles {
  /** The file or folder to read. */
  private String path;

  /** What the paths of the copies start with, and what the user knows that as; for messages. */
  private String copy = "";

  private String original = "";
  private TemporaryFolder temporary;
  private Copies copies;
  private boolean kept;

  private ModelFiles() {}

  /** Where a model is. */
  interface Source {
    void fetchInto(ModelFiles files) throws IOException;
  }

  /** A string reaches the native library as it is, whereas a Path is limited by the locale. */
  static Source at(String path) {
    Objects.requireNonNull(path, "path");
    return files -> files.path = path;
  }

  static Source at(Path path) {
    if (path.getFileSystem().equals(FileSystems.getDefault())) {
      return at(path.toString());
    }
    Path absolute = path.toAbsolutePath().normalize();
    return files -> files.copied(files.copies().from(absolute), absolute.toUri());
  }

  static Source in(InputStream stream) {
    Objects.requireNonNull(stream, "stream");
    return files -> files.copied(files.copies().from(stream), "the stream");
  }

  static Source resource(Class<?> owner, String name) {
    // A jar need not have entries for its folders, and a checkpoint's prefix is no file.
    URL url =
        Stream.of("", "/saved_model.pb", "/saved_model.pbtxt", ".index")
            .map(suffix -> owner.getResource(name.replaceFirst("/$", "") + suffix))
            .filter(Objects::nonNull)
            .findFirst()
            .orElseThrow(() -> missingResource(owner, name));
    if (url.getProtocol().equals("jar")) {
      return files -> {
        JarURLConnection jar = (JarURLConnection) url.openConnection();
        files.copied(files.copies().from(jar), url);
      };
    }
    try {
      boolean local = url.getProtocol().equals("file");
      return local ? at(new File(url.toURI()).getPath()) : at(Path.of(url.toURI()));
    } catch (URISyntaxException e) {
      throw new TenonException("cannot read " + url, e);
    }
  }

  /** Reads from the files, and then removes any copy that the reader has not {@link #keep kept}. */
  static <T> T read(Source source, Function<ModelFiles, T> reader) {
    NativeLibrary.load();
    ModelFiles files = new ModelFiles();
    try {
      source.fetchInto(files);
      if (isArchive(files.path.getBytes(UTF_8))) {
        Path unpacked = files.folder("unpacked");
        unpack(files.message().array(), unpacked.toString().getBytes(UTF_8));
        files.copied(unpacked, files.path.replace(files.copy, files.original));
      }
      return files.readNewestComplete(reader);
    } catch (IOException | UncheckedIOException e) {
      throw new TenonException(
          "cannot copy the model's files (-Dtenon.tmpdir says where to): " + e, e);
    } finally {
      if (files.temporary != null && !files.kept) {
        files.temporary.remove();
      }
    }
  }

  /** Keeps any copy until the result is run or the user of the files is collected. */
  Runnable keep(Object user) {
    kept = true;
    return temporary == null ? () -> {} : Handle.CLEANER.register(user, temporary::remove)::clean;
  }

  /** Starts a native call's message. */
  MessageWriter message() {
    MessageWriter message = new MessageWriter();
    message.putString(path);
    message.putString(copy);
    message.putString(original);
    return message;
  }

  /** The size of the file, if the path is that of one. */
  long length() {
    return new File(path).length();
  }

  /** An older version is copied only once the newer ones have turned out to be incomplete. */
  private <T> T readNewestComplete(Function<ModelFiles, T> reader) throws IOException {
    while (true) {
      try {
        return reader.apply(this);
      } catch (IncompleteModelException e) {
        if (copies == null || !copies.addNextVersion()) {
          throw e;
        }
      }
    }
  }

  private Copies copies() throws IOException {
    copies = new Copies(folder("copy"));
    return copies;
  }

  private Path folder(String name) throws IOException {
    if (temporary == null) {
      temporary = TemporaryFolder.create();
    }
    return Files.createDirectory(temporary.path.resolve(name));
  }

  private void copied(Path local, Object source) {
    path = local.toString();
    copy = path;
    original = source.toString().replaceFirst("/$", "");
  }

  private static TenonException missingResource(Class<?> owner, String name) {
    String hint = name.startsWith("/") ? "" : "; start the name with / unless it is in its package";
    return new TenonException(owner.getName() + " has no resource '" + name + "'" + hint);
  }

  private static native boolean isArchive(byte[] path);

  private static native void unpack(byte[] files, byte[] folder);
}
