package dev.tenon;

import dev.tenon.internal.bridge.generated.LayerRequest;
import dev.tenon.internal.bridge.generated.NamedAttr;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * What a {@link CustomLayer} is given: the layer's settings, and a small graph in which to build
 * it. The graph is closed once the layer has returned.
 */
public final class LayerCall {
  private final String name;
  private final String className;
  private final String config;
  private final Map<String, Object> arguments = new TreeMap<>();
  private final Graph graph;
  private final List<Output> inputs;
  private final List<Output> weights;

  /** What follows the name of the next operation. */
  private int nextNumber;

  LayerCall(LayerRequest request, Graph graph) {
    name = request.name;
    className = request.className;
    config = request.config;
    for (NamedAttr argument : request.arguments) {
      arguments.put(argument.name, AttrValues.fromMessage(argument.value));
    }
    this.graph = graph;
    inputs = graph.outputsAt(request.inputs);
    weights = graph.outputsAt(request.weights);
  }

  /** Returns the layer's name in the model. */
  public String name() {
    return name;
  }

  /** Returns the name of its Python class, or of its function if it is an activation. */
  public String className() {
    return className;
  }

  /** Returns what the layer's {@code get_config} gave, as JSON. */
  public String config() {
    return config;
  }

  /** Returns the keys that {@link #argument} and {@link #argumentList} can read. */
  public Set<String> argumentNames() {
    return Collections.unmodifiableSet(arguments.keySet());
  }

  /**
   * Returns an entry of the config, or a keyword argument of this call, as a {@code Long}, {@code
   * Float}, {@code Boolean} or {@code String}. As in Python, an integer also serves as a float.
   *
   * @throws IllegalArgumentException if there is none, or it is of another kind
   */
  public <T> T argument(String key, Class<T> kind) {
    if (!arguments.containsKey(key)) {
      throw AttrValues.missing(key, argumentNames());
    }
    return convert(key, arguments.get(key), kind);
  }

  /** Returns an entry that is a list or a tuple, with elements as for {@link #argument}. */
  public <T> List<T> argumentList(String key, Class<T> kind) {
    List<T> list = new ArrayList<>();
    for (Object element : argument(key, List.class)) {
      list.add(convert(key, element, kind));
    }
    return Collections.unmodifiableList(list);
  }

  /** Returns the tensors and the constants that the layer is called on, in order. */
  public List<Output> inputs() {
    return inputs;
  }

  /**
   * Returns the only input.
   *
   * @throws IllegalStateException if there are several
   */
  public Output input() {
    if (inputs.size() != 1) {
      throw new IllegalStateException("the layer '" + name + "' has " + inputs.size() + " inputs");
    }
    return inputs.get(0);
  }

  /** Returns the values of its weights, in the order in which the file has them. */
  public List<Output> weights() {
    return weights;
  }

  /** Returns the graph that the inputs and the weights belong to. */
  public Graph graph() {
    return graph;
  }

  /** Adds an op that needs no attributes, such as {@code Mul}, and returns its first output. */
  public Output op(String type, Output... operands) {
    OperationBuilder builder = opBuilder(type);
    for (Output operand : operands) {
      builder.input(operand);
    }
    return builder.build().output(0);
  }

  /** Starts to describe any op, under a name that is free. */
  public OperationBuilder opBuilder(String type) {
    String free;
    do {
      free = type + "_" + nextNumber++;
    } while (graph.findOperation(free).isPresent());
    return graph.opBuilder(type, free);
  }

  /** Adds a constant. The tensor stays the caller's. */
  public Output constant(Tensor value) {
    return opBuilder("Const")
        .attr("dtype", value.dataType())
        .attr("value", value)
        .build()
        .output(0);
  }

  /** Adds a float32 scalar. */
  public Output constant(float value) {
    return constant(Tensor.scalar(value));
  }

  /** Adds an int32 scalar, such as an axis. */
  public Output constant(int value) {
    return constant(Tensor.scalar(value));
  }

  private static <T> T convert(String key, Object value, Class<T> kind) {
    boolean widens = kind == Float.class && value instanceof Long;
    return widens ? kind.cast(((Long) value).floatValue()) : AttrValues.convert(key, value, kind);
  }
}
