package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** The process's back ends and GPUs. The native methods need the library loaded. */
final class NativeMachine {
  private static final String LIMITS = "tenon.limit.";
  private static final String SWITCHED_OFF = "GPUs are not looked for, since tenon.gpu is false";

  private NativeMachine() {}

  /** Hands a library that has just been loaded its settings. Nothing is looked for unasked. */
  static void start(boolean debug) {
    boolean gpus = Settings.flag("tenon.gpu", true);
    boolean logInit = Settings.flag("tenon.logInit", false);
    MessageWriter message = new MessageWriter();
    String backends = System.getProperty("tenon.backends", "cuda,wgpu,cpu");
    message.putString(backends.toLowerCase(Locale.ROOT));
    message.putString(System.getProperty("tenon.cuda.path", ""));
    message.putFlag(Settings.flag("tenon.cuda.graphs", true));
    message.putFlag(Settings.flag("tenon.wgpu.allowSoftware", false));
    message.putString(System.getProperty("os.name") + " " + System.getProperty("os.version"));
    message.putDouble(Settings.amount("tenon.gpu.checkTimeout", 0));
    message.putFlag(gpus);
    putLimits(message);
    configure(message.array());
    boolean isManaged =
        System.getProperty("com.sun.management.jmxremote") != null
            || System.getProperty("com.sun.management.jmxremote.port") != null;
    if (Settings.flag("tenon.jmx", isManaged)) {
      Management.register();
    }
    if (debug) {
      printSearch(gpus);
    }
    if (logInit) {
      logFindings(gpus);
    }
  }

  /** The library knows their names and their defaults. */
  private static void putLimits(MessageWriter message) {
    List<String> properties = new ArrayList<>();
    for (String property : System.getProperties().stringPropertyNames()) {
      if (property.startsWith(LIMITS)) {
        properties.add(property);
      }
    }
    message.putInt(properties.size());
    for (String property : properties) {
      message.putString(property.substring(LIMITS.length()));
      message.putLong((long) Settings.amount(property, 0));
    }
  }

  private static void printSearch(boolean gpus) {
    if (!gpus) {
      NativeLibrary.printStep(SWITCHED_OFF);
      return;
    }
    for (Backend backend : Backend.listOf(survey())) {
      for (String step : backend.trail()) {
        NativeLibrary.printStep(backend.name() + ": " + step);
      }
      NativeLibrary.printStep(backend.toString());
    }
  }

  private static void logFindings(boolean gpus) {
    StringBuilder text = new StringBuilder("Tenon ").append(Tenon.buildInfoOfLoadedLibrary());
    if (gpus) {
      for (Backend backend : Backend.listOf(survey())) {
        text.append("\n  ").append(backend);
      }
    } else {
      text.append("\n  ").append(SWITCHED_OFF);
    }
    NativeLibrary.logger().log(Level.INFO, text.toString());
  }

  static int parseDevice(String name) {
    NativeLibrary.load();
    return parseDevice(name.getBytes(UTF_8));
  }

  static native byte[] survey();

  static native void requireGpu(int number);

  static native long liveBytes(boolean onGpus);

  /** Throws if a model may not fill a temporary folder with so many bytes. */
  static native void checkCopied(long bytes);

  static native boolean gpusEnabled();

  static native void setGpusEnabled(boolean enabled);

  private static native void configure(byte[] settings);

  private static native int parseDevice(byte[] name);
}
