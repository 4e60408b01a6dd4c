package dev.tenon.internal.eager;

import dev.tenon.DataType;
import dev.tenon.Graph;
import dev.tenon.OperationBuilder;
import dev.tenon.Output;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.util.List;

/**
 * Adds the few nodes of one immediate operation to the graph of the {@link EagerSession}.
 *
 * <p>The nodes read a placeholder for each input tensor, so later calls can run them on other
 * tensors of the same types.
 */
public final class OpGraphBuilder {
  /** Beyond this, a double cannot tell neighbouring integers apart. */
  private static final double MAX_EXACT_INTEGER = 0x1p53;

  private final Graph graph;

  /** What the names of the nodes start with. */
  private final String scope;

  private final Tensor[] inputs;
  private final Output[] feeds;
  private int nodeCount;

  OpGraphBuilder(Graph graph, String scope, Tensor[] inputs) {
    this.graph = graph;
    this.scope = scope;
    this.inputs = inputs;
    this.feeds = new Output[inputs.length];
  }

  /** A number as a scalar of a type, which must be able to hold it unless it is a float. */
  public static Tensor scalar(DataType type, double value) {
    switch (type) {
      case FLOAT32:
        return Tensor.scalar((float) value);
      case FLOAT64:
        return Tensor.scalar(value);
      case FLOAT16:
      case BFLOAT16:
        return Tensor.fromNested(type, (float) value);
      case COMPLEX64:
        return Tensor.fromNested(type, new float[] {(float) value, 0});
      case COMPLEX128:
        return Tensor.fromNested(type, new double[] {value, 0});
      default:
        if (value != Math.rint(value) || Math.abs(value) > MAX_EXACT_INTEGER) {
          throw new IllegalArgumentException(value + " is no exact " + type);
        }
        return Tensor.fromNested(type, (long) value);
    }
  }

  /** The placeholder of an input, which takes any shape. */
  public Output input(int index) {
    return input(index, Shape.unknown());
  }

  /** The placeholder of an input; the first call sets its shape. */
  public Output input(int index, Shape shape) {
    if (feeds[index] == null) {
      OperationBuilder builder = graph.opBuilder("Placeholder", scope + "/input" + index);
      builder.attr("dtype", inputs[index].dataType()).attr("shape", shape);
      feeds[index] = builder.build().output(0);
    }
    return feeds[index];
  }

  /** The placeholders of all inputs. */
  public List<Output> feeds() {
    for (int i = 0; i < feeds.length; i++) {
      input(i);
    }
    return List.of(feeds);
  }

  /** Starts a node, for the caller to add attributes and build. */
  public OperationBuilder node(String type, Output... operands) {
    OperationBuilder builder = graph.opBuilder(type, scope + "/" + nodeCount++);
    for (Output operand : operands) {
      builder.input(operand);
    }
    return builder;
  }

  /** Adds a node, and returns its first output. */
  public Output apply(String type, Output... operands) {
    return node(type, operands).build().output(0);
  }

  /** Adds a binary op whose second operand is a number of the type of x. */
  public Output apply(String type, Output x, double number) {
    return apply(type, x, constant(scalar(x.dataType(), number)));
  }

  public Output cast(Output x, DataType type) {
    return node("Cast", x).attr("DstT", type).build().output(0);
  }

  /** The mean over the last axis, which is kept. */
  public Output rowMean(Output x) {
    return node("Mean", x, constant(Tensor.scalar(-1))).attr("keep_dims", true).build().output(0);
  }

  private Output constant(Tensor value) {
    return node("Const").attr("dtype", value.dataType()).attr("value", value).build().output(0);
  }
}
