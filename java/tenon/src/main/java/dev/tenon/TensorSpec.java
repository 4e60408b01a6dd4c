package dev.tenon;

import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** What is known of a weight, or of an input or output such as a {@link Signature}'s. */
public final class TensorSpec {
  private final String name;
  private final DataType type;
  private final Shape shape;

  TensorSpec(MessageReader description) {
    this(description.getString(), description.getDataType(), description.getShape());
  }

  private TensorSpec(String name, DataType type, Shape shape) {
    this.name = Objects.requireNonNull(name, "name");
    this.type = Objects.requireNonNull(type, "type");
    this.shape = Objects.requireNonNull(shape, "shape");
  }

  /** Describes an output of a {@link CustomOp}. */
  public static TensorSpec of(String name, DataType type, Shape shape) {
    return new TensorSpec(name, type, shape);
  }

  static Map<String, TensorSpec> byKey(MessageReader description) {
    Map<String, TensorSpec> specs = new TreeMap<>();
    for (int i = description.getInt(); i > 0; i--) {
      specs.put(description.getString(), new TensorSpec(description));
    }
    return Collections.unmodifiableMap(specs);
  }

  /** Returns its name, which for a model is that of its {@link Output} in the graph. */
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
