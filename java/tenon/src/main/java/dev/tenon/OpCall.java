package dev.tenon;

import dev.tenon.internal.eager.EagerSession;
import dev.tenon.internal.eager.OpGraphBuilder;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Describes an immediate call of any op; see {@link Ops#op}. It belongs to one thread, and can be
 * run again.
 *
 * <pre>{@code
 * Result parts = Ops.op("Split").input(Tensor.scalar(0)).input(x).attr("num_split", 2).run();
 * }</pre>
 *
 * <p>Inputs are given in the order of the op's definition in TensorFlow. Attributes that have a
 * default, or that follow from the inputs' types and number, can be left out.
 */
public final class OpCall {
  private static final int NO_LIST = -1;

  private final String type;
  private final List<Tensor> tensors = new ArrayList<>();

  /** For each input, the length of its list, or {@link #NO_LIST} if it is one tensor. */
  private final List<Integer> lengths = new ArrayList<>();

  private final Map<String, Object> attrs = new HashMap<>();
  private @Nullable Device device;

  OpCall(String type) {
    this.type = Objects.requireNonNull(type, "type");
  }

  /** Adds an input that is one tensor. The caller still owns it. */
  public OpCall input(Tensor input) {
    tensors.add(Objects.requireNonNull(input, "input"));
    lengths.add(NO_LIST);
    return this;
  }

  /** Adds an input that is a list of tensors, such as the values of {@code ConcatV2}. */
  public OpCall inputList(Tensor... list) {
    tensors.addAll(List.of(list));
    lengths.add(list.length);
    return this;
  }

  /**
   * Sets an attribute to an {@code int}, {@code long}, {@code float}, {@code double}, {@code
   * boolean}, {@link String}, {@link DataType} or {@link Shape}, or to an array or list of them.
   *
   * @throws IllegalArgumentException if the value is of another kind, or seeds a stateful op
   */
  public OpCall attr(String name, Object value) {
    Object frozen = freeze(name, Objects.requireNonNull(value, name));
    if ((name.equals("seed") || name.equals("seed2")) && !frozen.equals(0L)) {
      throw new IllegalArgumentException(
          type
              + " cannot follow a seed, since direct operations keep no state; use a stateless op,"
              + " such as StatelessRandomUniform, whose seed is an input");
    }
    attrs.put(name, frozen);
    return this;
  }

  /** Runs the op on this device and leaves its results there, wherever its inputs lie. */
  public OpCall on(Device device) {
    this.device = Objects.requireNonNull(device, "device");
    return this;
  }

  /**
   * Runs the op, and returns all its outputs in order.
   *
   * @throws IllegalArgumentException if the op is unknown, or its inputs or attributes do not fit
   * @throws UnsupportedOperationException if Tenon lacks the op
   */
  public Result run() {
    // The op's nodes are built once and cached, by its type, its inputs' types, the device and this
    // variant, which holds all else that the nodes depend on.
    Object variant = List.of(List.copyOf(lengths), Map.copyOf(attrs));
    return EagerSession.run(type, variant, device, this::build, tensors.toArray(new Tensor[0]));
  }

  /** Adds the op's node, which reads a placeholder for each tensor, to the graph that runs it. */
  private Operation build(OpGraphBuilder nodes) {
    OperationBuilder node = nodes.node(type);
    int next = 0;
    for (int length : lengths) {
      if (length == NO_LIST) {
        node.input(nodes.input(next++));
      } else {
        Output[] list = new Output[length];
        for (int i = 0; i < length; i++) {
          list[i] = nodes.input(next++);
        }
        node.inputList(list);
      }
    }
    for (Map.Entry<String, Object> attr : attrs.entrySet()) {
      node.set(attr.getKey(), listToArray(attr.getValue()));
    }
    return node.build();
  }

  /** The value in a form that cannot change and has {@code equals}, as a cache's key needs. */
  private Object freeze(String name, Object value) {
    Object array = listToArray(value);
    if (!array.getClass().isArray()) {
      return freezeOne(name, value);
    }
    Object[] items = new Object[Array.getLength(array)];
    for (int i = 0; i < items.length; i++) {
      items[i] = freezeOne(name, Array.get(array, i));
    }
    return List.of(items);
  }

  /** An array for a list, and any other value as it is. */
  private static Object listToArray(Object value) {
    return value instanceof List ? ((List<?>) value).toArray() : value;
  }

  private Object freezeOne(String name, Object value) {
    if (value instanceof Integer || value instanceof Long) {
      return ((Number) value).longValue();
    } else if (value instanceof Float || value instanceof Double) {
      return ((Number) value).floatValue();
    } else if (value instanceof Boolean
        || value instanceof String
        || value instanceof DataType
        || value instanceof Shape) {
      return value;
    }
    throw new IllegalArgumentException(
        "the attribute '" + name + "' of " + type + " cannot be a " + value.getClass().getName());
  }
}
