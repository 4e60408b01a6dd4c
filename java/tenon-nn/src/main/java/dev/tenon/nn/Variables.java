package dev.tenon.nn;

import static dev.tenon.nn.Checks.require;

import dev.tenon.Callable;
import dev.tenon.DataType;
import dev.tenon.Device;
import dev.tenon.Graph;
import dev.tenon.OperationBuilder;
import dev.tenon.Output;
import dev.tenon.Result;
import dev.tenon.Session;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The variables of a model's session: its weights, and the state of its trainers' optimizers. */
final class Variables {
  private final Graph graph;
  private final Session session;
  private final Map<String, TensorSpec> specs = new ConcurrentHashMap<>();

  Variables(Graph graph, Session session) {
    this.graph = graph;
    this.session = session;
  }

  /** Adds a variable's handle under its name, and returns the output that reads it. */
  static Output declare(Graph graph, String name, DataType type, Shape shape) {
    OperationBuilder handle = graph.opBuilder("VarHandleOp", name).attr("shared_name", name);
    Output variable = handle.attr("dtype", type).attr("shape", shape).build().output(0);
    OperationBuilder read = graph.opBuilder("ReadVariableOp", reader(name));
    return read.input(variable).attr("dtype", type).build().output(0);
  }

  static String reader(String name) {
    return name + "/Read";
  }

  /** Takes charge of a variable that has been declared. */
  void adopt(String name, DataType type, Shape shape) {
    Output value = GraphOps.placeholder(graph, name + "/Value", type, shape);
    Output handle = graph.operation(name).output(0);
    graph.opBuilder("AssignVariableOp", name + "/Write").input(handle).input(value).build();
    specs.put(name, TensorSpec.of(name, type, shape));
  }

  /** Frees the variables and the plans under a scope. Any thread may call this. */
  synchronized void discard(String scope) {
    specs.keySet().removeIf(name -> name.startsWith(scope + "/"));
    try {
      session.discard(scope + "/");
    } catch (IllegalStateException closed) {
      // Closing the model has freed them.
    }
  }

  /** The present values, on the host. */
  Tensors read(Collection<String> names) {
    return read(names, Device.cpu());
  }

  private Tensors read(Collection<String> names, Device device) {
    Tensors values = new Tensors();
    if (!names.isEmpty()) {
      Callable.Builder fetches = session.callable();
      names.forEach(name -> fetches.fetch(reader(name), device));
      try (Callable callable = fetches.build()) {
        Result result = on(device, callable::call);
        names.forEach(name -> values.put(name, result.get(values.byName.size())));
      }
    }
    return values;
  }

  /** A variable lies where the value that it was last given does. Strings stay on the host. */
  synchronized void moveTo(Device device) {
    List<String> names = new ArrayList<>(specs.keySet());
    names.removeIf(name -> specs.get(name).dataType() == DataType.STRING);
    try (Tensors values = read(names, device)) {
      write(values.byName, device);
    }
  }

  /** Writes all the values, or none if one does not fit. The device is as for {@link #on}. */
  void write(Map<String, Tensor> values, Device device) {
    Session.Runner runner = session.runner();
    values.forEach(
        (name, value) -> {
          TensorSpec spec = specs.get(name);
          require(
              value.dataType() == spec.dataType() && value.shape().equals(spec.shape()),
              "'%s' is %s, not %s%s",
              name,
              spec,
              value.dataType(),
              value.shape());
          runner.feed(name + "/Value", value).target(name + "/Write");
        });
    if (!values.isEmpty()) {
      on(device, runner::run).close();
    }
  }

  /** Does some work with a current device, or with the thread's own if that is null. */
  static <T> T on(Device device, Supplier<T> work) {
    if (device == null) {
      return work.get();
    }
    Device.Scope scope = device.makeCurrent();
    try {
      return work.get();
    } finally {
      scope.close();
    }
  }
}
