package dev.tenon;

import dev.tenon.internal.files.ModelFiles;
import dev.tenon.internal.files.ModelSource;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URISyntaxException;
import java.net.URL;

/**
 * Reads a {@code T}, such as a graph or a checkpoint, from a model's files, wherever they are. The
 * native library reads only local files, so {@link #readFrom} first copies or unpacks any other
 * source, and then calls the subclass's {@link #read}.
 *
 * <p>This is a class to extend and not a function, since linking a JVM's first lambda takes longer
 * than loading a small model.
 */
abstract class ModelReader<T> {
  /** The source of a model that is named as for {@link Class#getResource}. */
  static ModelSource resource(Class<?> owner, String name) {
    URL url = ModelSource.findResource(owner, name);
    if (url == null) {
      String hint =
          name.startsWith("/") ? "" : "; start the name with / unless it is in its package";
      throw new TenonException(owner.getName() + " has no resource '" + name + "'" + hint);
    }
    try {
      return ModelSource.of(url);
    } catch (IOException | URISyntaxException e) {
      throw new TenonException("cannot read " + url, e);
    }
  }

  /**
   * Reads the files, which are local by now. Of a folder of numbered versions that had to be
   * copied, only the newest is there at first. If this throws {@link IncompleteModelException}, the
   * next older version is copied too, and this is called again.
   */
  abstract T read(ModelFiles files);

  /**
   * Makes the files local, and reads them. A temporary copy is then removed, unless {@link #read}
   * has kept it with {@link ModelFiles#keepCopyFor}.
   */
  final T readFrom(ModelSource source) {
    NativeLibrary.load();
    try (ModelFiles files = new ModelFiles()) {
      files.fetch(source);
      return readNewestComplete(files);
    } catch (IOException | UncheckedIOException e) {
      throw new TenonException(
          "cannot copy the model's files (-Dtenon.tmpdir says where to): " + e, e);
    }
  }

  /** An older version is copied only once the newer ones have turned out to be incomplete. */
  private T readNewestComplete(ModelFiles files) throws IOException {
    while (true) {
      try {
        return read(files);
      } catch (IncompleteModelException e) {
        if (!files.fetchOlderVersion()) {
          throw e;
        }
      }
    }
  }
}
