package dev.tenon.nn;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** A value in the description of a model: an {@link Input}, or what a layer makes of others. */
public class Symbol {
  /** Null for an input. */
  final @Nullable Layer layer;

  final List<Symbol> sources;

  Symbol(@Nullable Layer layer, List<Symbol> sources) {
    this.layer = layer;
    this.sources = sources;
  }

  /** Applies layers one after the other, and returns the last one's result. */
  public final Symbol then(Layer... layers) {
    Symbol result = this;
    for (Layer next : layers) {
      result = next.apply(result);
    }
    return result;
  }

  /** The name that the program gave this input, or the layer that makes this value; else null. */
  final @Nullable String givenName() {
    return layer == null ? ((Input) this).name : layer.givenName();
  }
}
