package dev.tenon;

import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;

/** One way to call a {@link SavedModel}: its inputs and outputs, each under a key. */
public final class Signature {
  private final String name;
  private final Map<String, TensorSpec> inputs;
  private final Map<String, TensorSpec> outputs;

  Signature(MessageReader description) {
    name = description.getString();
    inputs = specs(description);
    outputs = specs(description);
  }

  private static Map<String, TensorSpec> specs(MessageReader description) {
    Map<String, TensorSpec> specs = new TreeMap<>();
    for (int i = description.getInt(); i > 0; i--) {
      specs.put(description.getString(), new TensorSpec(description));
    }
    return Collections.unmodifiableMap(specs);
  }

  /** Returns the name, such as {@code serving_default}. */
  public String name() {
    return name;
  }

  /** Returns the inputs, sorted by key. */
  public Map<String, TensorSpec> inputs() {
    return inputs;
  }

  /** Returns the outputs, sorted by key. */
  public Map<String, TensorSpec> outputs() {
    return outputs;
  }

  /** Returns text such as {@code serving_default: {x=float32[?, 3]} -> {y=float32[?]}}. */
  @Override
  public String toString() {
    return name + ": " + inputs + " -> " + outputs;
  }
}
