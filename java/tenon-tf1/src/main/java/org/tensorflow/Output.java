package org.tensorflow;

/**
 * One of the tensors that an {@link Operation} gives.
 *
 * @param <T> the class of its elements
 */
public final class Output<T> implements Operand<T> {
  private final AbstractOperation operation;
  private final int index;

  Output(AbstractOperation operation, int index) {
    this.operation = operation;
    this.index = index;
  }

  /** Returns the operation that gives it. */
  public Operation op() {
    return operation;
  }

  /** Returns its position among the operation's outputs. */
  public int index() {
    return index;
  }

  /** Returns as much of its shape as can be inferred without a run. */
  public Shape shape() {
    dev.tenon.Shape shape = operation.outputShape(index);
    return new Shape(shape.rank() < 0 ? null : shape.toArray());
  }

  /** Returns the type of its elements. */
  public DataType dataType() {
    return DataType.of(operation.outputType(index));
  }

  /**
   * Returns its value, which closes with its eager session.
   *
   * @throws IllegalStateException if it belongs to a graph, or its session is closed
   */
  @SuppressWarnings("unchecked")
  public Tensor<T> tensor() {
    return (Tensor<T>) operation.outputTensor(index);
  }

  @Override
  public Output<T> asOutput() {
    return this;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Output
        && ((Output<?>) other).index == index
        && ((Output<?>) other).operation.equals(operation);
  }

  @Override
  public int hashCode() {
    return 31 * operation.hashCode() + index;
  }

  @Override
  public String toString() {
    return String.format(
        "<%s '%s:%s' shape=%s dtype=%s>",
        operation.type(), operation.name(), index, shape(), dataType());
  }

  /** Returns Tenon's output, for one that belongs to a graph. */
  dev.tenon.Output delegate() {
    if (!(operation instanceof GraphOperation)) {
      throw new IllegalArgumentException(operation + " is eager, so no graph can use its outputs");
    }
    return ((GraphOperation) operation).outputDelegate(index);
  }

  /**
   * As {@link #delegate}, but a bad index is an illegal argument, as it is to TensorFlow's builder.
   */
  dev.tenon.Output asInput() {
    try {
      return delegate();
    } catch (IndexOutOfBoundsException e) {
      throw new IllegalArgumentException(e.getMessage(), e);
    }
  }

  /** Returns Tenon's value, for an output that belongs to an eager session. */
  dev.tenon.EagerValue eagerValue() {
    if (!(operation instanceof EagerOperation)) {
      throw new IllegalArgumentException(
          operation + " belongs to a graph, so no eager operation can use its outputs");
    }
    return ((EagerOperation) operation).value(index);
  }
}
