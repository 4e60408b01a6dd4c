package dev.tenon;

import dev.tenon.internal.bridge.Endpoint;
import dev.tenon.internal.bridge.LayerCallback;
import dev.tenon.internal.bridge.generated.LayerRequest;
import dev.tenon.internal.bridge.generated.LoadRequest;
import dev.tenon.internal.bridge.generated.LoadedModel;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.SuppliedLayers;
import java.lang.ref.Reference;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Lets the native library call the {@link CustomLayer}s of one load. */
final class CustomLayerAdapter extends LayerCallback {
  private final Map<String, CustomLayer> layers;

  private CustomLayerAdapter(Map<String, CustomLayer> layers) {
    this.layers = layers;
  }

  /** Loads a model with these layers. What one of them throws is the cause of the error. */
  static LoadedModel load(LoadRequest request, Map<String, CustomLayer> layers) {
    CustomLayerAdapter adapter = new CustomLayerAdapter(layers);
    request.layers = new SuppliedLayers();
    request.layers.names = List.copyOf(layers.keySet());
    request.layers.callback = adapter.handle;
    try {
      return Natives.modelLoad(request);
    } catch (TenonException e) {
      throw adapter.thrown() == null ? e : new TenonException(e.getMessage(), adapter.thrown());
    } finally {
      adapter.handle.close();
      Reference.reachabilityFence(adapter);
    }
  }

  @Override
  protected List<Endpoint> build(LayerRequest request) {
    try (Graph graph = new Graph(request.graph)) {
      CustomLayer layer = Objects.requireNonNull(layers.get(request.suppliedAs));
      return graph.endpointsOf(layer.build(new LayerCall(request, graph)));
    }
  }
}
