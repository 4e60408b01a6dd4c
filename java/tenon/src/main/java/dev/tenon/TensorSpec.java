package dev.tenon;

/** What a {@link Signature} says of one input or output. */
public final class TensorSpec {
  private final String name;
  private final DataType type;
  private final Shape shape;

  TensorSpec(MessageReader description) {
    name = description.getString();
    type = description.getDataType();
    shape = description.getShape();
  }

  /** Returns the name of its {@link Output} in the model's graph. */
  public String name() {
    return name;
  }

  /** Returns the type of its elements. */
  public DataType dataType() {
    return type;
  }

  /** Returns its shape, in which sizes such as that of a batch may be unknown. */
  public Shape shape() {
    return shape;
  }

  /** Returns text such as {@code float32[?, 3]}. */
  @Override
  public String toString() {
    return type.toString() + shape;
  }
}
