package dev.tenon.nn;

import static dev.tenon.nn.Checks.require;

import dev.tenon.DataType;
import dev.tenon.Output;
import java.util.List;
import java.util.Locale;

/**
 * A step of a model. {@link Layers} has the usual ones; for another, implement {@link #build}.
 *
 * <p>A layer is a description, and each {@link Model} has the values of its weights. A layer that
 * is applied twice in one model shares its weights.
 */
public abstract class Layer {
  /** The stem of the name, unless one is given. */
  final String kind;

  private String name;
  private boolean trainable = true;
  private boolean built;

  /** Makes a layer that is named after its class: {@code my_layer} for {@code MyLayer}. */
  protected Layer() {
    String words = getClass().getSimpleName().replaceAll("([a-z0-9])([A-Z])", "$1_$2");
    kind = words.matches("[A-Za-z]\\w*") ? words.toLowerCase(Locale.ROOT) : "layer";
  }

  Layer(String kind) {
    this.kind = kind;
  }

  /**
   * Adds the ops that compute the layer's result. It is called once for predictions and once for
   * each trainer, and must declare the same weights each time.
   *
   * @throws IllegalArgumentException if the inputs do not suit the layer
   */
  protected abstract Output build(LayerContext context, List<Output> inputs);

  /** Returns what this layer makes of these values. */
  public final Symbol apply(Symbol... inputs) {
    require(inputs.length > 0, "a layer needs an input");
    return new Symbol(this, arrange(List.of(inputs)));
  }

  /** Puts the values that the layer is applied to in the order that {@link #build} takes them. */
  List<Symbol> arrange(List<Symbol> given) {
    return given;
  }

  /** Sets the name, in place of one such as {@code dense_1}, and returns this layer. */
  public final Layer named(String name) {
    checkUnbuilt();
    this.name = Checks.name(name);
    return this;
  }

  /**
   * Freezes or thaws the weights for the {@link Trainer}s that are made from now on, and returns
   * this layer.
   */
  public final Layer trainable(boolean trainable) {
    this.trainable = trainable;
    return this;
  }

  /** Returns whether a new trainer would change the weights. */
  public final boolean isTrainable() {
    return trainable;
  }

  /** Null if the model chooses it. */
  final String givenName() {
    return name;
  }

  final void markBuilt() {
    built = true;
  }

  final void checkUnbuilt() {
    if (built) {
      throw new IllegalStateException("a layer cannot be changed once it is in a model");
    }
  }

  static Output only(List<Output> inputs) {
    require(inputs.size() == 1, "it takes one input");
    return inputs.get(0);
  }

  static Output onlyFloats(List<Output> inputs) {
    Output x = only(inputs);
    require(x.dataType() == DataType.FLOAT32, "it takes float32, which a rescaling layer gives");
    return x;
  }

  static Output onlyImages(List<Output> inputs) {
    Output x = onlyFloats(inputs);
    require(x.shape().rank() == 4, "it takes [batch, height, width, channels]");
    return x;
  }
}
