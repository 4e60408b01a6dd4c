package dev.tenon.internal.files;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.FileSystemAlreadyExistsException;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Where a user has said that a model is. Exactly one of the four fields is not null. */
public final class ModelSource {
  /**
   * What {@link #findResource} appends to a name, in turn. The name alone may find nothing: a jar
   * need not have entries for its folders, and a checkpoint's prefix is no file.
   */
  private static final List<String> RESOURCE_SUFFIXES =
      List.of("", "/saved_model.pb", "/saved_model.pbtxt", ".index");

  /**
   * A path on the default file system, or a {@code file:} URI. It is kept as a string, which
   * reaches the native library as it is, whereas a {@link Path} holds only what the locale can
   * encode.
   */
  final String localPath;

  /** An absolute path on any other file system than the default one. */
  final Path remotePath;

  final InputStream stream;
  final URL jarEntry;

  private ModelSource(String localPath, Path remotePath, InputStream stream, URL jarEntry) {
    this.localPath = localPath;
    this.remotePath = remotePath;
    this.stream = stream;
    this.jarEntry = jarEntry;
  }

  public static ModelSource of(String path) {
    return new ModelSource(Objects.requireNonNull(path, "path"), null, null, null);
  }

  public static ModelSource of(Path path) {
    if (path.getFileSystem().equals(FileSystems.getDefault())) {
      return of(path.toString());
    }
    return new ModelSource(null, path.toAbsolutePath().normalize(), null, null);
  }

  public static ModelSource of(InputStream stream) {
    return new ModelSource(null, null, Objects.requireNonNull(stream, "stream"), null);
  }

  public static ModelSource of(URL url) throws IOException, URISyntaxException {
    switch (url.getProtocol()) {
      case "jar":
        return new ModelSource(null, null, null, url);
      case "file":
        // File refuses a URI with a host, which is how Windows names a network share.
        URI file = url.toURI();
        return file.getAuthority() == null ? of(new File(file).getPath()) : of(Path.of(file));
      case "jrt":
        // Java 11 would turn this URL of a jlink image into a path that lacks the top folder.
        URI image = URI.create("jrt:/");
        return of(FileSystems.getFileSystem(image).getPath("/modules", url.toURI().getPath()));
      case "resource":
        return of(inNativeImage(url.toURI()));
      default:
        return of(Path.of(url.toURI()));
    }
  }

  /**
   * The resources of a GraalVM native image have one file system, which somebody has to open first.
   * It then stays open, since other threads may be using it.
   */
  private static Path inNativeImage(URI resource) throws IOException {
    try {
      return FileSystems.newFileSystem(resource.resolve("/"), Map.of())
          .provider()
          .getPath(resource);
    } catch (FileSystemAlreadyExistsException e) {
      return Path.of(resource);
    }
  }

  /** The URL of a model that is named as for {@link Class#getResource}, or null. */
  public static URL findResource(Class<?> owner, String name) {
    String stem = name.endsWith("/") ? name.substring(0, name.length() - 1) : name;
    for (String suffix : RESOURCE_SUFFIXES) {
      URL url = owner.getResource(stem + suffix);
      if (url != null) {
        return url;
      }
    }
    return null;
  }
}
