package dev.tenon;

import java.util.List;

/**
 * A Keras layer whose Python code Tenon cannot run, written again from TensorFlow's ops: a {@code
 * Lambda}, a custom layer or a custom activation. Give it to {@link ImportOptions#withLayer}.
 *
 * <pre>{@code
 * CustomLayer gain = call -> List.of(call.op("Mul", call.input(), call.weights().get(0)));
 * }</pre>
 *
 * <p>Unlike a {@link CustomOp}, it is called only while the model loads. The operations that it
 * builds are then fused, placed on GPUs and differentiated like any others.
 */
@FunctionalInterface
public interface CustomLayer {
  /**
   * Builds one call of the layer, and returns its outputs. It may be called on another thread than
   * the one that loads. What it throws becomes the cause of a {@link TenonException}.
   */
  List<Output> build(LayerCall call);
}
