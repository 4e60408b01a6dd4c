package org.tensorflow;

/** A node of a {@link Graph}. It is safe to share between threads. */
public final class GraphOperation extends AbstractOperation {
  final dev.tenon.Operation delegate;
  private final Graph graph;

  GraphOperation(Graph graph, dev.tenon.Operation delegate) {
    this.graph = graph;
    this.delegate = delegate;
  }

  @Override
  public String name() {
    return openDelegate().name();
  }

  @Override
  public String type() {
    return openDelegate().type();
  }

  @Override
  public int numOutputs() {
    return openDelegate().outputs().size();
  }

  @Override
  public int outputListLength(String name) {
    try {
      return openDelegate().outputListLength(name);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("Output arg '" + name + "' not found", e);
    }
  }

  @Override
  public int inputListLength(String name) {
    try {
      return openDelegate().inputListLength(name);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("Input arg '" + name + "' not found", e);
    }
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof GraphOperation && ((GraphOperation) other).delegate.equals(delegate);
  }

  @Override
  public int hashCode() {
    return delegate.hashCode();
  }

  @Override
  dev.tenon.Shape outputShape(int index) {
    graph.checkOpen();
    return outputDelegate(index).shape();
  }

  @Override
  dev.tenon.DataType outputType(int index) {
    graph.checkOpen();
    return outputDelegate(index).dataType();
  }

  @Override
  Tensor<?> outputTensor(int index) {
    throw new IllegalStateException("Graph tensors must be fetched by running a session");
  }

  /** Returns Tenon's output. It works after the graph is closed, since a session outlives that. */
  dev.tenon.Output outputDelegate(int index) {
    try {
      return delegate.output(index);
    } catch (IndexOutOfBoundsException e) {
      throw new IndexOutOfBoundsException(
          String.format(
              "invalid output index (%s) for an operation that has %s outputs",
              index, delegate.outputs().size()));
    }
  }

  /** Returns Tenon's operation, or throws as TensorFlow does once the graph is closed. */
  dev.tenon.Operation openDelegate() {
    graph.checkOpen();
    return delegate;
  }
}
