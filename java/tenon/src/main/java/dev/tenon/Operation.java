package dev.tenon;

import dev.tenon.internal.bridge.Endpoint;
import dev.tenon.internal.bridge.generated.AttrValue;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.NodeDescription;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** A node of a {@link Graph}. It is immutable, and equal to others that stand for the same node. */
public final class Operation {
  private final Graph graph;

  /** The number that the native graph knows this node by. */
  private final int node;

  private final String name;
  private final String type;
  private final String device;
  private final List<Endpoint> inputs;
  private final int[] controlInputs;
  private final int[] outputTypeCodes;

  Operation(Graph graph, int node, NodeDescription description) {
    this.graph = graph;
    this.node = node;
    name = description.name;
    type = description.op;
    device = description.device;
    inputs = description.inputs;
    controlInputs = description.controlInputs;
    outputTypeCodes = description.outputTypes;
  }

  /** Returns the name, which is unique in the graph. */
  public String name() {
    return name;
  }

  /** Returns the name of the TensorFlow op, such as {@code MatMul}. */
  public String type() {
    return type;
  }

  /** Returns the device that the graph asks for, as it is written there; usually empty. */
  public String device() {
    return device;
  }

  /** Returns the sorted names of its attributes, those with defaults in TensorFlow included. */
  public Set<String> attrNames() {
    return Collections.unmodifiableSet(new TreeSet<>(Natives.graphAttrNames(graph.handle, node)));
  }

  /**
   * Returns an attribute, or else its default, as a {@code Long}, {@code Float}, {@code Boolean},
   * {@code String}, {@code byte[]}, {@link DataType}, {@link Shape} or {@link Tensor}. A function
   * is its name. The caller closes a tensor.
   *
   * @throws IllegalArgumentException if there is none, or it is of another kind
   */
  public <T> T attr(String name, Class<T> kind) {
    Object value = readAttr(name);
    if (kind.isInstance(value)) {
      // The value was read for this call alone, so the caller takes over any tensors in it.
      return kind.cast(value);
    }
    try {
      return AttrValues.convert(name, value, kind);
    } finally {
      AttrValues.close(value);
    }
  }

  /** Returns an attribute that is a list, with elements as for {@link #attr}. */
  public <T> List<T> attrList(String name, Class<T> kind) {
    List<?> elements = attr(name, List.class);
    try {
      return AttrValues.convertList(name, elements, kind);
    } finally {
      AttrValues.close(elements);
    }
  }

  private Object readAttr(String name) {
    AttrValue value = Natives.graphFindAttr(graph.handle, node, name);
    if (value == null) {
      throw AttrValues.missing(name, attrNames());
    }
    return AttrValues.fromMessage(value);
  }

  /** Returns the outputs that this operation reads, in order. */
  public List<Output> inputs() {
    List<Output> list = new ArrayList<>();
    for (Endpoint input : inputs) {
      list.add(new Output(graph.operation(input.node), input.index));
    }
    return Collections.unmodifiableList(list);
  }

  /** Returns the operations that must run before this one, though it reads nothing of theirs. */
  public List<Operation> controlInputs() {
    List<Operation> list = new ArrayList<>();
    for (int input : controlInputs) {
      list.add(graph.operation(input));
    }
    return Collections.unmodifiableList(list);
  }

  /** Returns all the outputs. */
  public List<Output> outputs() {
    List<Output> list = new ArrayList<>();
    for (int index = 0; index < outputTypeCodes.length; index++) {
      list.add(output(index));
    }
    return Collections.unmodifiableList(list);
  }

  /**
   * Returns one output.
   *
   * @throws IndexOutOfBoundsException if there is no such output
   */
  public Output output(int index) {
    if (index < 0 || index >= outputTypeCodes.length) {
      throw new IndexOutOfBoundsException(
          this + " has " + outputTypeCodes.length + " outputs, and none at index " + index);
    }
    return new Output(this, index);
  }

  /**
   * Returns how many tensors an input of the op's definition, such as {@code values}, stands for.
   *
   * @throws IllegalArgumentException if the op has no such input
   */
  public int inputListLength(String argument) {
    return Natives.graphInputListLength(graph.handle, node, argument);
  }

  /** As {@link #inputListLength}, for an output. */
  public int outputListLength(String argument) {
    return Natives.graphOutputListLength(graph.handle, node, argument);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Operation
        && ((Operation) other).graph == graph
        && ((Operation) other).node == node;
  }

  @Override
  public int hashCode() {
    return 31 * graph.hashCode() + node;
  }

  /** Returns text such as {@code 'output' (MatMul)}. */
  @Override
  public String toString() {
    return "'" + name + "' (" + type + ")";
  }

  /** This node's number, which means nothing in any other graph. */
  int nodeIn(Graph expected) {
    if (graph != expected) {
      throw new IllegalArgumentException("operation " + this + " belongs to another graph");
    }
    return node;
  }

  DataType outputType(int index) {
    return DataType.ofCode(outputTypeCodes[index]);
  }

  Shape outputShape(int index) {
    return Shape.wrap(Natives.graphOutputShape(graph.handle, new Endpoint(node, index)));
  }
}
