package org.tensorflow;

import dev.tenon.EagerResult;
import dev.tenon.EagerValue;

/** An operation that an {@link EagerSession} has run. It is safe to share between threads. */
class EagerOperation extends AbstractOperation {
  private final EagerSession session;
  private final EagerResult delegate;
  private final String type;
  private final String name;

  /** For each output, the tensor that it has given, if any. */
  private final Tensor<?>[] tensors;

  EagerOperation(EagerSession session, EagerResult delegate, String type, String name) {
    this.session = session;
    this.delegate = delegate;
    this.type = type;
    this.name = name;
    tensors = new Tensor<?>[delegate.size()];
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public String type() {
    return type;
  }

  @Override
  public int numOutputs() {
    return delegate.size();
  }

  @Override
  public int outputListLength(String name) {
    return openDelegate().outputListLength(name);
  }

  @Override
  public int inputListLength(String name) {
    return openDelegate().inputListLength(name);
  }

  @Override
  dev.tenon.Shape outputShape(int index) {
    return describedOutput(index).shape();
  }

  @Override
  dev.tenon.DataType outputType(int index) {
    return describedOutput(index).dataType();
  }

  /** Each call gives the same tensor, until that is closed. */
  @Override
  synchronized Tensor<?> outputTensor(int index) {
    EagerValue value = value(index);
    if (tensors[index] == null || tensors[index].isClosed()) {
      tensors[index] = new Tensor<>(value.tensor());
      session.attach(tensors[index]);
    }
    return tensors[index];
  }

  EagerValue value(int index) {
    return openDelegate().get(index);
  }

  /** As in TensorFlow, an output that has given its tensor knows its type and shape for ever. */
  private synchronized EagerValue describedOutput(int index) {
    EagerValue value = delegate.get(index);
    if (tensors[index] == null) {
      session.checkOpen();
    }
    return value;
  }

  private EagerResult openDelegate() {
    session.checkOpen();
    return delegate;
  }
}
