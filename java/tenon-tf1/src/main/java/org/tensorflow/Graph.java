package org.tensorflow;

import dev.tenon.TenonException;

/** A computation, which a {@link Session} runs. It is safe to share between threads. */
public final class Graph implements AutoCloseable {
  private final dev.tenon.Graph delegate;
  private volatile boolean closed;

  /** Makes an empty graph. */
  public Graph() {
    this(new dev.tenon.Graph());
  }

  Graph(dev.tenon.Graph delegate) {
    this.delegate = delegate;
  }

  /** Adds the operations of a serialized {@code GraphDef}. */
  public void importGraphDef(byte[] graphDef) throws IllegalArgumentException {
    importGraphDef(graphDef, "");
  }

  /** Adds the operations of a serialized {@code GraphDef}, each named {@code prefix/name}. */
  public void importGraphDef(byte[] graphDef, String prefix) throws IllegalArgumentException {
    if (graphDef == null || prefix == null) {
      throw new IllegalArgumentException("graphDef and prefix cannot be null");
    }
    try {
      delegate().importGraphDef(graphDef, prefix);
    } catch (TenonException e) {
      throw new TensorFlowException(e);
    }
  }

  /** Returns the graph as a serialized {@code GraphDef}. */
  public byte[] toGraphDef() {
    return delegate().toGraphDef();
  }

  /** Gives up the graph without waiting; open sessions go on working. */
  @Override
  public void close() {
    closed = true;
    delegate.close();
  }

  dev.tenon.Graph delegate() {
    if (closed) {
      throw new IllegalStateException("close() has been called on the Graph");
    }
    return delegate;
  }
}
