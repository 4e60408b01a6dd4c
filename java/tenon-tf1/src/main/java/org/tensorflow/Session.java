package org.tensorflow;

import dev.tenon.Result;
import dev.tenon.TenonException;
import java.util.ArrayList;
import java.util.List;

/** Runs a {@link Graph}, from any number of threads. */
public final class Session implements AutoCloseable {
  private final dev.tenon.Session delegate;
  private volatile boolean closed;

  /** Opens a session. */
  public Session(Graph graph) {
    this(new dev.tenon.Session(graph.delegate()));
  }

  Session(dev.tenon.Session delegate) {
    this.delegate = delegate;
  }

  /** Starts to describe a run. */
  public Runner runner() {
    return new Runner();
  }

  /** Frees the session, once the runs under way have finished. */
  @Override
  public void close() {
    closed = true;
    delegate.close();
  }

  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException("run() cannot be called on the Session after close()");
    }
  }

  /** What one run is given, returns, and runs for effect. Outputs are named {@code op[:index]}. */
  public final class Runner {
    private final dev.tenon.Session.Runner runner = delegate.runner();
    private final List<Tensor<?>> fed = new ArrayList<>(4);

    /** Uses a tensor in place of an output. */
    public Runner feed(String operation, Tensor<?> tensor) {
      checkOpen();
      runner.feed(operation, tensor.delegate());
      fed.add(tensor);
      return this;
    }

    /** Uses a tensor in place of an output. */
    public Runner feed(String operation, int index, Tensor<?> tensor) {
      return feed(operation + ":" + index, tensor);
    }

    /** Adds an output to the results. */
    public Runner fetch(String operation) {
      checkOpen();
      runner.fetch(operation);
      return this;
    }

    /** Adds an output to the results. */
    public Runner fetch(String operation, int index) {
      return fetch(operation + ":" + index);
    }

    /** Runs an operation for its effect alone. */
    public Runner addTarget(String operation) {
      checkOpen();
      runner.target(operation);
      return this;
    }

    /** Returns the fetched tensors in order; the caller closes them. */
    public List<Tensor<?>> run() {
      checkOpen();
      for (Tensor<?> tensor : fed) {
        tensor.checkOpen();
      }
      try {
        return wrap(runner.run());
      } catch (TenonException e) {
        throw new TensorFlowException(e);
      }
    }
  }

  private static List<Tensor<?>> wrap(Result result) {
    List<Tensor<?>> tensors = new ArrayList<>(result.size());
    try {
      for (int i = 0; i < result.size(); i++) {
        tensors.add(new Tensor<>(result.get(i)));
      }
    } catch (IllegalArgumentException unrecognizedType) {
      result.close();
      throw unrecognizedType;
    }
    return tensors;
  }
}
