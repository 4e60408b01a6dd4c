package org.tensorflow;

import java.util.Arrays;
import java.util.function.Function;
import java.util.function.IntFunction;

/** Describes one operation of a {@link Graph}. */
public final class GraphOperationBuilder implements OperationBuilder {
  private final Graph graph;

  /** Tenon's builder, which does the work. This class adds TensorFlow's exceptions. */
  private final dev.tenon.OperationBuilder delegate;

  private boolean built;

  GraphOperationBuilder(Graph graph, String type, String name) {
    this.graph = graph;
    delegate = graph.delegate().opBuilder(type, name);
  }

  @Override
  public GraphOperation build() {
    dev.tenon.OperationBuilder builder = openDelegate();
    built = true;
    return new GraphOperation(graph, TensorFlowException.translating(builder::build));
  }

  @Override
  public GraphOperationBuilder addControlInput(Operation control) {
    if (!(control instanceof GraphOperation)) {
      throw new IllegalArgumentException(
          "Only GraphOperation instances can be used as control inputs");
    }
    openDelegate().controlInput(((GraphOperation) control).delegate);
    return this;
  }

  @Override
  public GraphOperationBuilder addInput(Output<?> input) {
    openDelegate().input(input.asInput());
    return this;
  }

  @Override
  public GraphOperationBuilder addInputList(Output<?>[] inputs) {
    openDelegate().inputList(map(inputs, Output::asInput, dev.tenon.Output[]::new));
    return this;
  }

  @Override
  public GraphOperationBuilder setDevice(String device) {
    openDelegate().device(device);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, String value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, String[] value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, byte[] value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, long value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, long[] value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, float value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, float[] value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, boolean value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, boolean[] value) {
    openDelegate().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, DataType value) {
    openDelegate().attr(name, value.delegate);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, DataType[] value) {
    openDelegate().attr(name, map(value, type -> type.delegate, dev.tenon.DataType[]::new));
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, Tensor<?> value) {
    openDelegate().attr(name, value.asAttr());
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, Tensor<?>[] value) {
    openDelegate().attr(name, map(value, Tensor::asAttr, dev.tenon.Tensor[]::new));
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, Shape value) {
    openDelegate().attr(name, value.delegate());
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, Shape[] value) {
    openDelegate().attr(name, map(value, Shape::delegate, dev.tenon.Shape[]::new));
    return this;
  }

  /** Returns Tenon's builder, unless the graph is closed or the operation is built. */
  private dev.tenon.OperationBuilder openDelegate() {
    graph.checkOpen();
    if (built) {
      throw new IllegalStateException("Operation has already been built");
    }
    return delegate;
  }

  private static <A, B> B[] map(A[] values, Function<A, B> convert, IntFunction<B[]> newArray) {
    return Arrays.stream(values).map(convert).toArray(newArray);
  }
}
