package dev.tenon.serving;

import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;

/** A model's listeners and its log. */
final class Listeners {
  private static final System.Logger LOGGER = System.getLogger("dev.tenon.serving");

  private final String modelName;
  private final List<ServingListener> all = new CopyOnWriteArrayList<>();

  Listeners(String modelName) {
    this.modelName = modelName;
  }

  void add(ServingListener listener) {
    all.add(listener);
  }

  void tell(Consumer<ServingListener> news) {
    for (ServingListener listener : all) {
      try {
        news.accept(listener);
      } catch (RuntimeException | Error e) {
        // A faulty listener must not cost a caller its answer.
        warn("a listener has failed", e);
      }
    }
  }

  void inform(String message) {
    LOGGER.log(Level.INFO, modelName + ": " + message);
  }

  void warn(String message) {
    LOGGER.log(Level.WARNING, modelName + ": " + message);
  }

  void warnUnbatched(String signature, String reason) {
    warn("calls of signature '" + signature + "' run one by one, since " + reason);
  }

  void warn(String message, Throwable cause) {
    LOGGER.log(Level.WARNING, modelName + ": " + message, cause);
  }
}
