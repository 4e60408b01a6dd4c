package dev.tenon.internal.bridge;

import dev.tenon.internal.bridge.generated.LayerOutputs;
import dev.tenon.internal.bridge.generated.LayerRequest;
import dev.tenon.internal.bridge.generated.NativeCallback;
import dev.tenon.internal.bridge.generated.Natives;
import java.util.List;

/**
 * What {@code native/jni/natives/custom_layer.rs} calls, during one load, to reach the Keras layers
 * that are written in Java. The native library refers to it weakly, so its owner must keep it
 * reachable.
 */
public abstract class LayerCallback {
  public final Handle<NativeCallback> handle;

  /** What a layer has thrown. Loading may run on another thread than its caller's. */
  private volatile Throwable thrown;

  @SuppressWarnings("this-escape") // Nothing calls it until a load is given the handle.
  protected LayerCallback() {
    handle = Natives.callbackRegister(this);
  }

  /** Builds one call of a layer in the request's graph, and returns its outputs there. */
  protected abstract List<Endpoint> build(LayerRequest request);

  /** What a layer has thrown, or null. */
  public final Throwable thrown() {
    return thrown;
  }

  /** Called by the native library with a {@link LayerRequest}. Returns {@link LayerOutputs}. */
  public final byte[] answer(byte[] request) {
    LayerOutputs outputs;
    try {
      outputs = LayerOutputs.ofOutputs(build(LayerRequest.read(new MessageReader(request))));
    } catch (Throwable failure) {
      thrown = failure;
      outputs = LayerOutputs.ofFailure(failure.toString());
    }
    MessageWriter writer = new MessageWriter();
    outputs.write(writer);
    return writer.array();
  }
}
