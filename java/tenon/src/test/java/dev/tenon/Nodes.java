package dev.tenon;

import java.util.List;

/** Adds nodes under names of its own choosing. */
final class Nodes {
  final Graph graph;
  private int count;

  Nodes(Graph graph) {
    this.graph = graph;
  }

  OperationBuilder builder(String type, Output... inputs) {
    OperationBuilder builder = graph.opBuilder(type, type + "_" + count++);
    for (Output input : inputs) {
      builder.input(input);
    }
    return builder;
  }

  Output apply(String type, Output... inputs) {
    return builder(type, inputs).build().output(0);
  }

  Operation effect(String type, Output... inputs) {
    return builder(type, inputs).build();
  }

  Output constant(Tensor value) {
    return Fixtures.constant(graph, "Const_" + count++, value);
  }

  Output ints(int... values) {
    return constant(Tensor.of(values, values.length));
  }

  Output floats(float value, int... shape) {
    return apply("Fill", ints(shape), constant(Tensor.scalar(value)));
  }

  /** The handle of a float32 variable. */
  Output variable(long... shape) {
    return builder("VarHandleOp")
        .attr("dtype", DataType.FLOAT32)
        .attr("shape", Shape.of(shape))
        .build()
        .output(0);
  }

  Output read(Output variable, Operation... after) {
    return after(builder("ReadVariableOp", variable).attr("dtype", DataType.FLOAT32), after);
  }

  Output rows(Output variable, Output indices, Operation... after) {
    OperationBuilder gather = builder("ResourceGather", variable, indices);
    return after(gather.attr("dtype", DataType.FLOAT32), after);
  }

  /** A loop that counts to the placeholder {@code limit}, once some operations have run. */
  Output countAfter(Operation... after) {
    Output limit = Fixtures.placeholder(graph, "limit", DataType.INT64, Shape.scalar());
    Output zero = after(builder("Identity", constant(Tensor.scalar(0L))), after);
    return graph
        .whileLoop(
            List.of(zero, limit),
            (test, now) -> Fixtures.apply(test, "Less", "less", now.get(0), now.get(1)),
            (body, now) -> List.of(Fixtures.increment(body, now.get(0)), now.get(1)),
            "loop")
        .get(0);
  }

  private static Output after(OperationBuilder builder, Operation... operations) {
    for (Operation operation : operations) {
      builder.controlInput(operation);
    }
    return builder.build().output(0);
  }
}
