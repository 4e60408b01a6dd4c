package org.tensorflow;

import dev.tenon.Eager;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;

/**
 * Runs each operation as it is built. Any number of threads can use it at once.
 *
 * <p>Outputs and their tensors are freed when they are no longer reachable, or when the session is
 * closed.
 */
public final class EagerSession implements ExecutionEnvironment, AutoCloseable {
  /** Null until it is first asked for. It is guarded by the class. */
  private static EagerSession defaultSession;

  private final Eager delegate;

  /** The tensors that outputs have given, which close with the session. It is also their lock. */
  private final Set<Tensor<?>> tensors = Collections.newSetFromMap(new WeakHashMap<>());

  private volatile boolean closed;

  private EagerSession(Config config) {
    delegate = new Eager(config.session());
  }

  /**
   * Makes the default session with these options.
   *
   * @throws IllegalStateException if there is one already
   */
  public static synchronized EagerSession initDefault(Options options) {
    if (defaultSession != null) {
      throw new IllegalStateException("Default eager session is already initialized");
    }
    defaultSession = options.build();
    return defaultSession;
  }

  /** Returns the session that lasts as long as the program, and makes it if there is none yet. */
  public static synchronized EagerSession getDefault() {
    return defaultSession == null ? initDefault(options()) : defaultSession;
  }

  /** Returns a new session with the default options, for the caller to close. */
  public static EagerSession create() {
    return options().build();
  }

  /** Starts to describe a session. */
  public static Options options() {
    return new Options();
  }

  /** Starts an operation, which runs when it is built. Names need not be unique. */
  @Override
  public OperationBuilder opBuilder(String type, String name) {
    checkOpen();
    return new EagerOperationBuilder(this, delegate.op(type), type, name);
  }

  /**
   * Frees all outputs, their tensors, and the variables.
   *
   * @throws IllegalStateException if this is the default session
   */
  @Override
  public void close() {
    if (isDefault(this)) {
      throw new IllegalStateException("Default eager session cannot be closed");
    }
    synchronized (tensors) {
      closed = true;
      tensors.forEach(Tensor::close);
      tensors.clear();
    }
    delegate.close();
  }

  /** Makes a tensor one that closes with the session. */
  void attach(Tensor<?> tensor) {
    synchronized (tensors) {
      if (closed) {
        tensor.close();
      } else {
        tensors.add(tensor);
      }
    }
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("Eager session has been closed");
    }
  }

  private static synchronized boolean isDefault(EagerSession session) {
    return session == defaultSession;
  }

  /** What TensorFlow does with an input on another device. Tenon always copies it silently. */
  public enum DevicePlacementPolicy {
    /** The operation fails. */
    EXPLICIT,
    /** The input is copied, with a warning. */
    WARN,
    /** The input is copied. */
    SILENT,
    /** The input is copied if it is of type {@code INT32}. */
    SILENT_FOR_INT32
  }

  /** When TensorFlow frees what is no longer reachable. Tenon always does so in the background. */
  public enum ResourceCleanupStrategy {
    /** On a thread of its own. */
    IN_BACKGROUND,
    /** Whenever an operation is started. */
    ON_SAFE_POINTS,
    /** Only when the session is closed. */
    ON_SESSION_CLOSE
  }

  /** How a session is made. */
  public static class Options {
    private byte[] configProto;

    private Options() {}

    /** Has no effect: an operation has always finished when it is built. */
    public Options async(boolean value) {
      return this;
    }

    /** Has no effect; see {@link DevicePlacementPolicy}. */
    public Options devicePlacementPolicy(DevicePlacementPolicy value) {
      return this;
    }

    /** Has no effect; see {@link ResourceCleanupStrategy}. */
    public Options resourceCleanupStrategy(ResourceCleanupStrategy value) {
      return this;
    }

    /** Sets the session's serialized {@code ConfigProto}. */
    public Options config(byte[] value) {
      configProto = value;
      return this;
    }

    /** Returns a new session, for the caller to close. */
    public EagerSession build() {
      return new EagerSession(new Config(configProto));
    }
  }
}
