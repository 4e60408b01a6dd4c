package dev.tenon;

import dev.tenon.internal.bridge.Endpoint;
import dev.tenon.internal.bridge.generated.NamedEndpoint;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One of the tensors that an {@link Operation} produces. Any output can be fed or fetched. */
public final class Output {
  private final Operation operation;
  private final int index;

  Output(Operation operation, int index) {
    this.operation = operation;
    this.index = index;
  }

  /** Returns the operation that produces it. */
  public Operation operation() {
    return operation;
  }

  /** Returns its position among the operation's outputs. */
  public int index() {
    return index;
  }

  /** Returns the name by which it is fed or fetched, such as {@code split:1}. */
  public String name() {
    return operation.name() + ":" + index;
  }

  /** Returns the type of its elements. */
  public DataType dataType() {
    return operation.outputType(index);
  }

  /** Returns as much of its shape as can be inferred without running the graph. */
  public Shape shape() {
    return operation.outputShape(index);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Output
        && ((Output) other).operation.equals(operation)
        && ((Output) other).index == index;
  }

  @Override
  public int hashCode() {
    return 31 * operation.hashCode() + index;
  }

  /** Returns the {@link #name}. */
  @Override
  public String toString() {
    return name();
  }

  /** This output in the native library's form. It throws if the output is of another graph. */
  Endpoint endpointIn(Graph graph) {
    return new Endpoint(operation.nodeIn(graph), index);
  }

  /** The message for some outputs by name, which must all belong to this graph. */
  static List<NamedEndpoint> namedEndpoints(Map<String, Output> outputs, Graph graph) {
    List<NamedEndpoint> endpoints = new ArrayList<>();
    for (Map.Entry<String, Output> entry : outputs.entrySet()) {
      NamedEndpoint named = new NamedEndpoint();
      named.name = entry.getKey();
      named.output = entry.getValue().endpointIn(graph);
      endpoints.add(named);
    }
    return endpoints;
  }
}
