package dev.tenon.internal.logging;

import java.util.logging.ConsoleHandler;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;

/**
 * Tells whether the program has set up logging. It looks anew each time, since a framework may do
 * that after Tenon's first run.
 */
final class LoggingSetup {
  private LoggingSetup() {}

  /** Whether Tenon's logger is anything but the JDK's default, which writes to the console. */
  static boolean exists() {
    Module backEnd = System.LoggerFinder.getLoggerFinder().getClass().getModule();
    if (backEnd == Object.class.getModule()) {
      // The JDK's stand-in, for a runtime without java.logging.
      return false;
    }
    return !"java.logging".equals(backEnd.getName()) || JavaUtilLogging.isSetUp();
  }

  /** A class of its own, so that it is loaded only where the module java.logging is. */
  private static final class JavaUtilLogging {
    private static final String[] SETUP_PROPERTIES = {
      "java.util.logging.config.file", "java.util.logging.config.class", "java.util.logging.manager"
    };

    static boolean isSetUp() {
      for (String property : SETUP_PROPERTIES) {
        if (System.getProperty(property) != null) {
          return true;
        }
      }

      Logger logger = Logger.getLogger(Log.NAME);
      for (; logger.getParent() != null; logger = logger.getParent()) {
        if (logger.getHandlers().length > 0 || logger.getLevel() != null) {
          return true;
        }
      }
      return !isDefaultRoot(logger);
    }

    private static boolean isDefaultRoot(Logger root) {
      Handler[] handlers = root.getHandlers();
      return Level.INFO.equals(root.getLevel())
          && handlers.length == 1
          && handlers[0].getClass() == ConsoleHandler.class
          && handlers[0].getFormatter().getClass() == SimpleFormatter.class;
    }
  }
}
