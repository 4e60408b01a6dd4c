package dev.tenon;

import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** Turns the keys of a {@link Signature} into the feeds and fetches of a run. */
final class SignatureCalls {
  /**
   * The size that a warm-up's input gets along an axis that the signature leaves open. The plan
   * that is prepared serves other sizes too. A model's fixed sizes are seldom 7, so this one is
   * unlikely to equal any of them by chance.
   */
  private static final long EXAMPLE_SIZE = 7;

  private SignatureCalls() {}

  /** A runner that is fed each of the signature's inputs, and fetches each output under its key. */
  static Session.Runner runner(Session session, RunNames names, Map<String, Tensor> inputs) {
    Signature signature = Objects.requireNonNull(names.signature);
    for (String key : inputs.keySet()) {
      if (!signature.inputs().containsKey(key)) {
        throw badInput(signature, "has no input '" + key + "'");
      }
    }

    Session.Runner runner = session.runner(names);
    for (String key : signature.inputs().keySet()) {
      Tensor tensor = inputs.get(key);
      if (tensor == null) {
        throw badInput(signature, "needs the input '" + key + "'");
      }
      runner.feed(key, tensor);
    }
    for (String key : signature.outputs().keySet()) {
      runner.fetch(key);
    }
    return runner;
  }

  /** Zeros that fit one of the signature's inputs. */
  static Tensor exampleInput(Signature signature, String key) {
    TensorSpec input = Objects.requireNonNull(signature.inputs().get(key));
    if (input.shape().rank() < 0) {
      throw badInput(signature, "gives '" + key + "' no rank, so pass example inputs");
    }
    long[] sizes = input.shape().toArray();
    for (int axis = 0; axis < sizes.length; axis++) {
      if (sizes[axis] < 0) {
        sizes[axis] = EXAMPLE_SIZE;
      }
    }
    return Tensor.zeros(input.dataType(), sizes);
  }

  static Set<String> missingOps(Session session, Signature signature) {
    Session.Runner runner = session.runner();
    for (TensorSpec input : signature.inputs().values()) {
      runner.assumeFed(input.name());
    }
    for (TensorSpec output : signature.outputs().values()) {
      runner.fetch(output.name());
    }
    return runner.missingOps();
  }

  private static IllegalArgumentException badInput(Signature signature, String problem) {
    return new IllegalArgumentException(
        "signature '" + signature.name() + "' " + problem + "; it takes " + signature.inputs());
  }
}
