package dev.tenon;

import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.loader.EngineSetup;
import dev.tenon.internal.loader.LibrarySearch;
import dev.tenon.internal.logging.Log;
import dev.tenon.internal.settings.Settings;
import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;

/**
 * Loads Tenon's native library, which happens by itself on first use.
 *
 * <p>The library is the file named by the system property {@code tenon.library}; else the first on
 * {@code java.library.path}; else the copy in the jar. With {@code
 * -Ddev.tenon.NativeLibrary.DEBUG=1} or {@code -Dorg.tensorflow.NativeLibrary.DEBUG=1}, each step
 * of finding it and the GPUs is printed to standard error.
 *
 * <p>The library logs to the {@link System.Logger} named {@code dev.tenon}: from {@code INFO} up,
 * or from {@code DEBUG} up with that flag. If the environment variable {@code TENON_LOG} holds a
 * filter such as {@code debug}, it logs to standard error instead.
 */
public final class NativeLibrary {
  private static final String SWITCHED_OFF = "GPUs are not looked for, since tenon.gpu is false";

  /** The loaded library's file. It is null until the library is both loaded and set up. */
  private static volatile @Nullable String path;

  private NativeLibrary() {}

  /**
   * Loads the library unless it is loaded, and returns its full path.
   *
   * @throws UnsatisfiedLinkError if there is none of this version; the message lists each place
   *     that was tried, and what to do
   * @throws IllegalArgumentException if {@code tenon.backends}, {@code tenon.gpu} or {@code
   *     tenon.logInit}, which are read now, has a bad value
   */
  public static String load() {
    String loaded = path;
    return loaded != null ? loaded : loadOnce();
  }

  private static synchronized String loadOnce() {
    if (path == null) {
      boolean debug =
          isOn("dev.tenon.NativeLibrary.DEBUG") || isOn("org.tensorflow.NativeLibrary.DEBUG");
      String loaded = new LibrarySearch(Tenon.VERSION, debug).load();
      start(debug);
      path = loaded;
    }
    return path;
  }

  /**
   * Sets up a library that has just been loaded. Nothing here may call {@link #load}, which would
   * start to load it again, since {@link #path} is not set yet.
   */
  private static void start(boolean debug) {
    Natives.libraryStartLogging(new Log(), debug);
    boolean gpusEnabled = Settings.flag("tenon.gpu", true);
    boolean logInit = Settings.flag("tenon.logInit", false);
    EngineSetup.configure(gpusEnabled);

    boolean isManaged =
        System.getProperty("com.sun.management.jmxremote") != null
            || System.getProperty("com.sun.management.jmxremote.port") != null;
    if (Settings.flag("tenon.jmx", isManaged)) {
      NativeMemoryBean.register();
    }

    if (debug) {
      printGpuSearch(gpusEnabled);
    }
    if (logInit) {
      logBuildAndBackends(gpusEnabled);
    }
  }

  private static boolean isOn(String property) {
    String value = System.getProperty(property, "0");
    return !value.equals("0") && !value.equalsIgnoreCase("false");
  }

  private static void printGpuSearch(boolean gpusEnabled) {
    if (!gpusEnabled) {
      Log.printStep(SWITCHED_OFF);
      return;
    }
    for (Backend backend : Backend.survey()) {
      for (String step : backend.trail()) {
        Log.printStep(backend.name() + ": " + step);
      }
      Log.printStep(backend.toString());
    }
  }

  private static void logBuildAndBackends(boolean gpusEnabled) {
    StringBuilder text = new StringBuilder("Tenon ").append(Tenon.buildInfoOfLoadedLibrary());
    if (gpusEnabled) {
      for (Backend backend : Backend.survey()) {
        text.append("\n  ").append(backend);
      }
    } else {
      text.append("\n  ").append(SWITCHED_OFF);
    }
    Log.logger().log(Level.INFO, text.toString());
  }
}
