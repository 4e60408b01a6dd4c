package org.tensorflow;

import dev.tenon.EagerCall;
import dev.tenon.EagerValue;
import java.util.Arrays;

/** Describes one operation of an {@link EagerSession}, which runs when it is built. */
final class EagerOperationBuilder implements OperationBuilder {
  private final EagerSession session;

  /** Tenon's call, which does the work. This class adds TensorFlow's exceptions. */
  private final EagerCall delegate;

  private final String type;
  private final String operationName;
  private boolean built;

  EagerOperationBuilder(EagerSession session, EagerCall delegate, String type, String name) {
    this.session = session;
    this.delegate = delegate;
    this.type = type;
    operationName = name;
  }

  @Override
  public EagerOperation build() {
    EagerCall call = openDelegate();
    built = true;
    return new EagerOperation(
        session, TensorFlowException.translating(call::run), type, operationName);
  }

  @Override
  public EagerOperationBuilder addInput(Output<?> input) {
    openDelegate().input(input.eagerValue());
    return this;
  }

  @Override
  public EagerOperationBuilder addInputList(Output<?>[] inputs) {
    openDelegate()
        .inputList(Arrays.stream(inputs).map(Output::eagerValue).toArray(EagerValue[]::new));
    return this;
  }

  @Override
  public OperationBuilder addControlInput(Operation control) {
    throw new UnsupportedOperationException(
        "Control inputs are not supported in an eager execution environment");
  }

  @Override
  public EagerOperationBuilder setDevice(String device) {
    openDelegate().device(device);
    return this;
  }

  @Override
  public EagerOperationBuilder setAttr(String name, String value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, String[] value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, byte[] value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, long value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, long[] value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, float value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, float[] value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, boolean value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, boolean[] value) {
    return set(name, value);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, DataType value) {
    return set(name, value.delegate);
  }

  @Override
  public EagerOperationBuilder setAttr(String name, DataType[] value) {
    return set(name, Arrays.stream(value).map(dataType -> dataType.delegate).toArray());
  }

  @Override
  public EagerOperationBuilder setAttr(String name, Tensor<?> value) {
    return set(name, value.asAttr());
  }

  @Override
  public EagerOperationBuilder setAttr(String name, Tensor<?>[] value) {
    throw new UnsupportedOperationException(
        "Tensor list attributes are not supported in eager mode");
  }

  @Override
  public EagerOperationBuilder setAttr(String name, Shape value) {
    return set(name, value.delegate());
  }

  @Override
  public EagerOperationBuilder setAttr(String name, Shape[] value) {
    return set(name, Arrays.stream(value).map(Shape::delegate).toArray());
  }

  private EagerOperationBuilder set(String name, Object value) {
    openDelegate().attr(name, value);
    return this;
  }

  /** Returns Tenon's call, unless the session is closed or the operation is built. */
  private EagerCall openDelegate() {
    session.checkOpen();
    if (built) {
      throw new IllegalStateException("Operation has already been built");
    }
    return delegate;
  }
}
