package org.tensorflow;

/** Describes one operation. It belongs to one thread, and builds once. */
public interface OperationBuilder {
  /** Adds the operation, and returns it. */
  Operation build();

  /** Adds an input that is one tensor. */
  OperationBuilder addInput(Output<?> input);

  /** Adds an input that is a list of tensors. */
  OperationBuilder addInputList(Output<?>[] inputs);

  /** Makes another operation run before this one. */
  OperationBuilder addControlInput(Operation control);

  /** Sets the device that the operation asks for. */
  OperationBuilder setDevice(String device);

  /** Sets an attribute of kind {@code string}. */
  OperationBuilder setAttr(String name, String value);

  /** Sets an attribute of kind {@code list(string)}. */
  OperationBuilder setAttr(String name, String[] value);

  /** Sets an attribute of kind {@code string}. */
  OperationBuilder setAttr(String name, byte[] value);

  /** Sets an attribute of kind {@code int}. */
  OperationBuilder setAttr(String name, long value);

  /** Sets an attribute of kind {@code list(int)}. */
  OperationBuilder setAttr(String name, long[] value);

  /** Sets an attribute of kind {@code float}. */
  OperationBuilder setAttr(String name, float value);

  /** Sets an attribute of kind {@code list(float)}. */
  OperationBuilder setAttr(String name, float[] value);

  /** Sets an attribute of kind {@code bool}. */
  OperationBuilder setAttr(String name, boolean value);

  /** Sets an attribute of kind {@code list(bool)}. */
  OperationBuilder setAttr(String name, boolean[] value);

  /** Sets an attribute of kind {@code type}. */
  OperationBuilder setAttr(String name, DataType value);

  /** Sets an attribute of kind {@code list(type)}. */
  OperationBuilder setAttr(String name, DataType[] value);

  /** Sets an attribute of kind {@code tensor}. */
  OperationBuilder setAttr(String name, Tensor<?> value);

  /** Sets an attribute of kind {@code list(tensor)}. */
  OperationBuilder setAttr(String name, Tensor<?>[] value);

  /** Sets an attribute of kind {@code shape}. */
  OperationBuilder setAttr(String name, Shape value);

  /** Sets an attribute of kind {@code list(shape)}. */
  OperationBuilder setAttr(String name, Shape[] value);
}
