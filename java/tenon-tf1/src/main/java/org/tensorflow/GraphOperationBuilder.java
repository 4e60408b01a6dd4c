package org.tensorflow;

import java.util.Arrays;
import java.util.function.Function;
import java.util.function.IntFunction;

/** Describes one operation of a {@link Graph}. */
public final class GraphOperationBuilder implements OperationBuilder {
  private final Graph graph;
  private final dev.tenon.OperationBuilder delegate;
  private boolean built;

  GraphOperationBuilder(Graph graph, String type, String name) {
    this.graph = graph;
    delegate = graph.delegate().opBuilder(type, name);
  }

  @Override
  public GraphOperation build() {
    dev.tenon.OperationBuilder builder = unbuilt();
    built = true;
    return new GraphOperation(graph, TensorFlowException.translating(builder::build));
  }

  @Override
  public GraphOperationBuilder addControlInput(Operation control) {
    if (!(control instanceof GraphOperation)) {
      throw new IllegalArgumentException(
          "Only GraphOperation instances can be used as control inputs");
    }
    unbuilt().controlInput(((GraphOperation) control).delegate);
    return this;
  }

  @Override
  public GraphOperationBuilder addInput(Output<?> input) {
    unbuilt().input(input.asInput());
    return this;
  }

  @Override
  public GraphOperationBuilder addInputList(Output<?>[] inputs) {
    unbuilt().inputList(map(inputs, Output::asInput, dev.tenon.Output[]::new));
    return this;
  }

  @Override
  public GraphOperationBuilder setDevice(String device) {
    unbuilt().device(device);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, String value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, String[] value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, byte[] value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, long value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, long[] value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, float value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, float[] value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, boolean value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, boolean[] value) {
    unbuilt().attr(name, value);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, DataType value) {
    unbuilt().attr(name, value.delegate);
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, DataType[] value) {
    unbuilt().attr(name, map(value, type -> type.delegate, dev.tenon.DataType[]::new));
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, Tensor<?> value) {
    unbuilt().attr(name, open(value));
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, Tensor<?>[] value) {
    unbuilt().attr(name, map(value, GraphOperationBuilder::open, dev.tenon.Tensor[]::new));
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, Shape value) {
    unbuilt().attr(name, value.delegate());
    return this;
  }

  @Override
  public GraphOperationBuilder setAttr(String name, Shape[] value) {
    unbuilt().attr(name, map(value, Shape::delegate, dev.tenon.Shape[]::new));
    return this;
  }

  private dev.tenon.OperationBuilder unbuilt() {
    graph.checkOpen();
    if (built) {
      throw new IllegalStateException("Operation has already been built");
    }
    return delegate;
  }

  private static dev.tenon.Tensor open(Tensor<?> tensor) {
    if (tensor.isClosed()) {
      throw new IllegalStateException("close() has been called on the Tensor");
    }
    return tensor.delegate;
  }

  private static <A, B> B[] map(A[] values, Function<A, B> convert, IntFunction<B[]> newArray) {
    return Arrays.stream(values).map(convert).toArray(newArray);
  }
}
