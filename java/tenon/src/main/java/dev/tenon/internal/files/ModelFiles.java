package dev.tenon.internal.files;

import dev.tenon.internal.bridge.Handle;
import dev.tenon.internal.bridge.generated.ModelPath;
import dev.tenon.internal.bridge.generated.Natives;
import java.io.File;
import java.io.IOException;
import java.lang.ref.Cleaner;
import java.net.JarURLConnection;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A model's files where the native library can read them. What is not a plain local file is copied
 * to a temporary folder, and a zip is unpacked there.
 */
public final class ModelFiles implements AutoCloseable {
  /** The cleanup for a model that keeps no copy. A lambda here would slow the first load. */
  public static final Cleaner.Cleanable NO_COPY =
      new Cleaner.Cleanable() {
        @Override
        public void clean() {}
      };

  private final ModelPath location = new ModelPath();

  // Each of these is null until it is needed.
  private TemporaryFolder temporary;
  private ModelCopier copier;

  public ModelFiles() {
    location.copyPrefix = "";
    location.originalPrefix = "";
  }

  /** Copies and unpacks the source as far as needed. It is called once. */
  public void fetch(ModelSource source) throws IOException {
    if (source.localPath != null) {
      location.path = Natives.filesLocalPath(source.localPath);
    } else {
      copy(source);
    }

    if (Natives.filesIsArchive(location.path)) {
      Path unpacked = createFolder("unpacked");
      Natives.filesUnpack(location, unpacked.toString());
      moveTo(unpacked, location.path.replace(location.copyPrefix, location.originalPrefix));
    }
  }

  /**
   * Copies the next older of a folder's numbered versions, and returns whether there was one. It is
   * called when the native library has found all the newer ones incomplete.
   */
  public boolean fetchOlderVersion() throws IOException {
    return copier != null && copier.copyNextVersion();
  }

  /** The file or folder for the native library to read. */
  public ModelPath location() {
    return location;
  }

  /** The size of the file, if the location is that of one. */
  public long length() {
    return new File(location.path).length();
  }

  /**
   * Hands any copy over, so that {@link #close} leaves it. It is removed by the cleanup that is
   * returned, or else when its user is collected.
   */
  public Cleaner.Cleanable keepCopyFor(Object user) {
    if (temporary == null) {
      return NO_COPY;
    }
    Cleaner.Cleanable cleanup = Handle.CLEANER.register(user, temporary::remove);
    temporary = null;
    return cleanup;
  }

  /** Removes any copy that was not handed over. */
  @Override
  public void close() {
    if (temporary != null) {
      temporary.remove();
    }
  }

  private void copy(ModelSource source) throws IOException {
    copier = new ModelCopier(createFolder("copy"));
    if (source.remotePath != null) {
      moveTo(copier.copy(source.remotePath), source.remotePath.toUri().toString());
    } else if (source.stream != null) {
      moveTo(copier.copy(source.stream), "the stream");
    } else {
      JarURLConnection jar = (JarURLConnection) source.jarEntry.openConnection();
      moveTo(copier.copy(jar), source.jarEntry.toString());
    }
  }

  private Path createFolder(String name) throws IOException {
    if (temporary == null) {
      temporary = TemporaryFolder.create();
    }
    return Files.createDirectory(temporary.path.resolve(name));
  }

  /** Makes a copy the location. Errors will call it by the name of its original. */
  private void moveTo(Path copy, String original) {
    location.path = copy.toString();
    location.copyPrefix = location.path;
    location.originalPrefix = original.replaceFirst("/$", "");
  }
}
