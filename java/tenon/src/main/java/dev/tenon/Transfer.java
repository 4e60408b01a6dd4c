package dev.tenon;

/** A copy between devices that a run makes. See {@link Session.Runner#transfers}. */
public final class Transfer {
  private final String name;
  private final DataType dataType;
  private final Shape shape;
  private final Device from;
  private final Device to;

  Transfer(MessageReader description) {
    name = description.getString();
    dataType = description.getDataType();
    shape = description.getShape();
    from = description.getDevice();
    to = description.getDevice();
  }

  /** Returns the name of the node whose output is copied. */
  public String name() {
    return name;
  }

  /** Returns the type of the elements. */
  public DataType dataType() {
    return dataType;
  }

  /** Returns as much of the shape as holds for all feeds of these ranks. */
  public Shape shape() {
    return shape;
  }

  /** Returns where the value is. */
  public Device from() {
    return from;
  }

  /** Returns where it is needed. */
  public Device to() {
    return to;
  }

  /** Returns text such as {@code input: float32[2, 2] from cpu:0 to gpu:0}. */
  @Override
  public String toString() {
    return name + ": " + dataType + shape + " from " + from + " to " + to;
  }
}
