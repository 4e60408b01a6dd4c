package dev.tenon.nn;

import dev.tenon.Output;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** An activation function. All but {@link #SOFTMAX} apply to each element on its own. */
public enum Activation {
  /** Changes nothing. */
  LINEAR(null),
  /** The larger of x and 0. */
  RELU("Relu"),
  /** {@link #RELU}, but at most 6. */
  RELU6("Relu6"),
  /** The larger of x and 0.2 x. */
  LEAKY_RELU("LeakyRelu"),
  /** x if it is positive, else exp(x) - 1. */
  ELU("Elu"),
  /** {@link #ELU}, scaled to keep the variance. */
  SELU("Selu"),
  /** x times the normal distribution function of x, in the exact form. */
  GELU(null),
  /** x times its {@link #SIGMOID}, also known as swish. */
  SILU(null),
  /** 1 / (1 + exp(-x)). */
  SIGMOID("Sigmoid"),
  /** The hyperbolic tangent. */
  TANH("Tanh"),
  /** log(1 + exp(x)). */
  SOFTPLUS("Softplus"),
  /** Probabilities over the last axis. */
  SOFTMAX("Softmax");

  /** The TensorFlow op that computes it, or null if it needs no op or several. */
  private final @Nullable String op;

  Activation(@Nullable String op) {
    this.op = op;
  }

  /** Adds the function's ops, for a layer of your own. */
  public Output apply(GraphOps ops, Output x) {
    switch (this) {
      case LINEAR:
        return x;
      case GELU:
        // x / 2 * (1 + erf(x / sqrt(2)))
        Output erf = ops.apply("Erf", ops.apply("Mul", x, ops.scalar(Math.sqrt(0.5))));
        Output half = ops.apply("Mul", x, ops.scalar(0.5));
        return ops.apply("Mul", half, ops.apply("AddV2", erf, ops.scalar(1)));
      case SILU:
        return ops.apply("Mul", x, SIGMOID.apply(ops, x));
      default:
        return ops.apply(Objects.requireNonNull(op), x);
    }
  }
}
