package dev.tenon.internal.loader;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.logging.Log;
import dev.tenon.internal.settings.Settings;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.MalformedURLException;
import java.net.URL;
import java.util.Locale;

/** One search for the native library, which keeps a trail of where it looked. */
public final class LibrarySearch {
  static final String FILE_NAME = System.mapLibraryName("tenon_jni");

  private final String version;
  private final boolean debug;
  private final StringBuilder trail = new StringBuilder();

  /** The library must have this version. With the flag, each step is printed as it is taken. */
  public LibrarySearch(String version, boolean debug) {
    this.version = version;
    this.debug = debug;
  }

  /** Where the jar keeps the library for this machine. */
  static String resourceName() {
    String system = System.getProperty("os.name").split(" ", -1)[0].toLowerCase(Locale.ROOT);
    String processor = System.getProperty("os.arch").replace("amd64", "x86_64");
    String platform = system + (usesMusl() ? "-musl-" : "-") + processor;
    return "dev/tenon/native/" + platform + "/" + FILE_NAME;
  }

  /** Loads the library and returns its path. */
  public String load() {
    checkNotRelocated();
    String named = System.getProperty("tenon.library", "");
    File loaded = named.isEmpty() ? search() : tryFile("tenon.library", new File(named));
    if (loaded == null) {
      throw failure("could not load Tenon's native library");
    }
    return loaded.getPath();
  }

  /**
   * Throws if a shading tool has moved Tenon's classes to another package. JNI finds the library's
   * functions by names that include the original package.
   */
  private static void checkNotRelocated() {
    // The names are put together at run time, so that a shading tool does not rewrite them too.
    String root = String.join(".", "dev", "tenon");
    String subpackage = ".internal.bridge.generated";
    String actual = Natives.class.getPackageName();
    if (!actual.equals(root + subpackage)) {
      throw new UnsatisfiedLinkError(
          "Tenon's classes were relocated to "
              + actual.replace(subpackage, "")
              + ", where its native library cannot find them: shade the package "
              + root
              + " under its own name");
    }
  }

  /** Tries {@code java.library.path} and then the jar. Returns the file that loads, or null. */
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
    String resource = resourceName();
    URL packed = LibrarySearch.class.getResource("/" + resource);
    if (packed == null) {
      note("the jar: " + resource + ": no such resource");
      return null;
    }
    return tryCopies("the jar", packed);
  }

  /** Returns the file or the copy of it that loads, or null. The source is for the trail. */
  private File tryFile(String source, File candidate) {
    File file = candidate.getAbsoluteFile();
    if (!file.isFile()) {
      String problem = file.isDirectory() ? "a folder, not a file" : "no such file";
      note(source + ": " + file + ": " + problem);
      return null;
    }
    try {
      Outcome outcome = attempt(source, file);
      if (outcome == Outcome.TAKEN) {
        return tryCopies(source, file.toURI().toURL());
      }
      return outcome == Outcome.LOADED ? file : null;
    } catch (MalformedURLException e) {
      throw new AssertionError("a file has a URL", e);
    }
  }

  /** Tries numbered copies until one is found that no other class loader has taken. */
  private File tryCopies(String source, URL original) {
    try {
      LibraryCopies copies = new LibraryCopies(original.openConnection(), version);
      for (int number = 0; ; number++) {
        File copy = copies.get(number);
        Outcome outcome = attempt(source, copy);
        if (outcome == Outcome.LOADED) {
          return copy;
        }
        // A copy that has vanished was removed by another JVM, so the next one may still load.
        if (outcome == Outcome.UNUSABLE && copy.exists()) {
          break;
        }
      }
    } catch (IOException e) {
      note(source + ": cannot be copied to " + Settings.temporaryFolder() + ": " + e);
    }
    note(
        "if "
            + Settings.temporaryFolder()
            + " is read-only, full or mounted noexec, name another folder with -Dtenon.tmpdir");
    return null;
  }

  private Outcome attempt(String source, File file) {
    String place = source + ": " + file + ": ";
    String found;
    try {
      System.load(file.getPath());
      found = new String(Natives.libraryVersion(), UTF_8);
    } catch (UnsatisfiedLinkError e) {
      note(place + "cannot be used: " + e.getMessage());
      boolean isTaken = String.valueOf(e.getMessage()).contains("in another classloader");
      return isTaken ? Outcome.TAKEN : Outcome.UNUSABLE;
    } catch (IllegalCallerException e) {
      Module module = getClass().getModule();
      String name = module.isNamed() ? module.getName() : "ALL-UNNAMED";
      throw new UnsatisfiedLinkError(
          "this JVM denies Tenon native access: start it with --enable-native-access=" + name);
    }
    if (!found.equals(version)) {
      // The search ends here: a library cannot be unloaded, and it would shadow the next one.
      note(place + "version " + found);
      throw failure(file + " is Tenon " + found + ", but the jar is Tenon " + version);
    }
    note(place + "loaded");
    return Outcome.LOADED;
  }

  /**
   * Whether this JVM runs on the C library musl. There the jar's library for glibc must not be
   * chosen: with gcompat it may load, and crash later.
   */
  private static boolean usesMusl() {
    try (InputStream maps = new FileInputStream("/proc/self/maps")) {
      return new String(maps.readAllBytes(), ISO_8859_1).contains("/ld-musl-");
    } catch (IOException notLinux) {
      return false;
    }
  }

  private void note(String step) {
    trail.append("\n  ").append(step);
    if (debug) {
      Log.printStep(step);
    }
  }

  private UnsatisfiedLinkError failure(String cause) {
    if (usesMusl()) {
      note(
          "this JVM's C library is musl, as on Alpine, so it cannot use a library built for glibc");
    }
    return new UnsatisfiedLinkError(
        String.format(
            "%s. Tried:%s\nFor a library of your own, build Tenon %s on this system with `cargo"
                + " build --release`, then start Java with"
                + " -Djava.library.path=<checkout>/target/release or -Dtenon.library=<path to %s>.",
            cause, trail, version, FILE_NAME));
  }

  private enum Outcome {
    LOADED,
    /** Another class loader has this file, and a JVM gives a file to only one. */
    TAKEN,
    UNUSABLE
  }
}
