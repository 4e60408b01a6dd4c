package dev.tenon.internal.logging;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger.Level;

/** Where Tenon's messages go, from Java and from the native library. */
public final class Log {
  static final String NAME = "dev.tenon";

  /**
   * Makes the object whose {@link #write} the native library calls. The library holds it for good,
   * which also keeps Tenon's class loader from being unloaded.
   */
  public Log() {}

  /**
   * Returns Tenon's logger. It is not kept in a static field, since the first call starts Java's
   * logging, which takes longer than a first run.
   */
  public static System.Logger logger() {
    return System.getLogger(NAME);
  }

  /**
   * Logs text that would otherwise be printed, if the program has set up logging.
   *
   * @return false if the caller is to print it: there is no such setup, or a handler has thrown
   */
  public static boolean offer(Level level, String text) {
    try {
      if (!LoggingSetup.exists()) {
        return false;
      }
      // A record has no line end. This form of log takes no pattern, so braces stay as they are.
      logger().log(level, withoutLineEnd(text));
      return true;
    } catch (RuntimeException e) {
      return false;
    }
  }

  /** Prints a step of the start-up, for {@code -Ddev.tenon.NativeLibrary.DEBUG=1}. */
  public static void printStep(String step) {
    System.err.println("dev.tenon.NativeLibrary: " + step);
  }

  /** Called by the native library, with a level of Rust's {@code log}: 1 is an error, and so on. */
  public void write(int level, byte[] message) {
    logger().log(levelOf(level), new String(message, UTF_8));
  }

  /** Called by the native library, to {@link #offer} what a graph prints. */
  public boolean offerPrinted(int level, byte[] text) {
    return offer(levelOf(level), new String(text, UTF_8));
  }

  private static Level levelOf(int rustLevel) {
    Level[] levels = {Level.ERROR, Level.WARNING, Level.INFO, Level.DEBUG, Level.TRACE};
    return levels[rustLevel - 1];
  }

  private static String withoutLineEnd(String text) {
    int length = text.endsWith("\r\n") ? 2 : text.endsWith("\n") ? 1 : 0;
    return text.substring(0, text.length() - length);
  }
}
