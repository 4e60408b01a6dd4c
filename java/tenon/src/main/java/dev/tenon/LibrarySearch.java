package dev.tenon;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.Locale;

/** One search for the native library, which keeps a trail of where it looked. */
final class LibrarySearch {
  private static final String FILE_NAME = System.mapLibraryName("tenon_jni");

  private final String version;
  private final boolean debug;
  private final StringBuilder trail = new StringBuilder();

  LibrarySearch(String version, boolean debug) {
    this.version = version;
    this.debug = debug;
  }

  /** Where the jar keeps the library for this machine. */
  static String resourceName() {
    String system = System.getProperty("os.name").split(" ", -1)[0].toLowerCase(Locale.ROOT);
    String processor = System.getProperty("os.arch").replace("amd64", "x86_64");
    return "dev/tenon/native/" + system + "-" + processor + "/" + FILE_NAME;
  }

  /** Loads the library and returns its path. */
  String load() {
    String named = System.getProperty("tenon.library", "");
    File loaded = named.isEmpty() ? search() : tryFile("tenon.library", new File(named));
    if (loaded == null) {
      throw failure("could not load Tenon's native library");
    }
    return loaded.getPath();
  }

  private File search() {
    note("tenon.library: not set");
    for (String folder :
        System.getProperty("java.library.path", "").split(File.pathSeparator, -1)) {
      if (!folder.isEmpty()) {
        File loaded = tryFile("java.library.path", new File(folder, FILE_NAME));
        if (loaded != null) {
          return loaded;
        }
      }
    }
    return tryJar();
  }

  private File tryJar() {
    String resource = resourceName();
    try (InputStream content = LibrarySearch.class.getResourceAsStream("/" + resource)) {
      if (content == null) {
        note("the jar: " + resource + ": no such resource");
        return null;
      }
      File folder = Files.createTempDirectory("tenon").toFile();
      File copy = new File(folder, FILE_NAME);
      folder.deleteOnExit();
      copy.deleteOnExit();
      Files.copy(content, copy.toPath());
      return tryFile("the jar", copy);
    } catch (IOException e) {
      note("the jar: " + resource + ": cannot be copied to java.io.tmpdir: " + e);
      return null;
    }
  }

  private File tryFile(String source, File candidate) {
    File file = candidate.getAbsoluteFile();
    String place = source + ": " + file + ": ";
    if (!file.isFile()) {
      note(place + (file.isDirectory() ? "a folder, not a file" : "no such file"));
      return null;
    }
    String found;
    try {
      System.load(file.getPath());
      found = NativeLibrary.version();
    } catch (UnsatisfiedLinkError e) {
      note(place + "cannot be used: " + e.getMessage());
      return null;
    }
    if (!found.equals(version)) {
      // The search ends here: a library cannot be unloaded, and it would shadow the next one.
      note(place + "version " + found);
      throw failure(file + " is Tenon " + found + ", but the jar is Tenon " + version);
    }
    note(place + "loaded");
    return file;
  }

  private void note(String step) {
    trail.append("\n  ").append(step);
    if (debug) {
      NativeLibrary.printStep(step);
    }
  }

  private UnsatisfiedLinkError failure(String cause) {
    return new UnsatisfiedLinkError(
        String.format(
            "%s. Tried:%s\nBuild Tenon %s with `cargo build --release`, then start Java with"
                + " -Djava.library.path=<checkout>/target/release or -Dtenon.library=<path to %s>.",
            cause, trail, version, FILE_NAME));
  }
}
