package dev.tenon.nn;

import static dev.tenon.nn.internal.support.Checks.require;

import dev.tenon.Output;
import dev.tenon.SavedModel;
import dev.tenon.Signature;
import dev.tenon.TensorSpec;
import dev.tenon.nn.internal.graph.Nodes;
import dev.tenon.nn.internal.pretrained.PretrainedGraph;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * A SavedModel as a layer, such as the base under a new head. It is frozen until {@link
 * #trainable(boolean)} thaws it, and always computes as it was exported: its dropout stays off, and
 * its moving averages stay as they are.
 *
 * <p>The layer has its own copy of the graph, the variables and the lookup tables, so the
 * SavedModel may be closed at once.
 *
 * <p>Several inputs are bound by name, never by position. {@link #apply(Symbol...)} matches the
 * names of inputs and layers with the signature's keys, and throws {@link IllegalArgumentException}
 * if they leave more than one open. {@link #apply(Map)} takes any values.
 */
public final class Pretrained extends Layer {
  /** The keys of the signature's inputs, in the order that the graph takes them. */
  private final List<String> keys;

  private final PretrainedGraph graph;

  private Pretrained(SavedModel model, Signature signature, String output) {
    keys = List.copyOf(signature.denseInputs().keySet());
    graph = new PretrainedGraph(model, List.copyOf(signature.denseInputs().values()), output);
    trainable(false);
  }

  /**
   * Returns the only signature, or else {@code serving_default}, as a layer.
   *
   * @throws IllegalArgumentException unless it has one output
   */
  public static Pretrained of(SavedModel model) {
    Set<String> names = model.signatures().keySet();
    String name = names.size() == 1 ? names.iterator().next() : "serving_default";
    Set<String> outputs = signature(model, name).denseOutputs().keySet();
    require(outputs.size() == 1, "choose one of the outputs %s of signature '%s'", outputs, name);
    return of(model, name, outputs.iterator().next());
  }

  /**
   * Returns a part of a signature as a layer.
   *
   * @param output one of the signature's keys, or else the name of any output in the model's graph
   */
  public static Pretrained of(SavedModel model, String signature, String output) {
    Signature chosen = signature(model, signature);
    TensorSpec listed = chosen.denseOutputs().get(output);
    require(
        listed != null || model.graph().findOperation(Nodes.nodeOf(output)).isPresent(),
        "'%s' is neither among the outputs %s nor in the graph",
        output,
        chosen.denseOutputs().keySet());
    return new Pretrained(model, chosen, listed == null ? output : listed.name());
  }

  /**
   * Returns what this layer makes of a value for each of the signature's input keys.
   *
   * @throws IllegalArgumentException if a key is missing or unknown
   */
  public Symbol apply(Map<String, ? extends Symbol> values) {
    require(
        values.keySet().equals(Set.copyOf(keys)),
        "the pretrained model takes the inputs %s, not %s",
        keys,
        values.keySet());
    return new Symbol(
        this, keys.stream().map(values::get).collect(Collectors.toUnmodifiableList()));
  }

  @Override
  List<Symbol> arrange(List<Symbol> given) {
    require(
        given.size() == keys.size(),
        "the pretrained model takes the inputs %s, but got %s values",
        keys,
        given.size());

    Map<String, Symbol> bound = new HashMap<>();
    List<Symbol> unbound = new ArrayList<>();
    for (Symbol value : given) {
      String name = value.givenName();
      if (name != null && keys.contains(name)) {
        require(bound.put(name, value) == null, "two values are named '%s': %s", name, howToBind());
      } else {
        unbound.add(value);
      }
    }

    // If one value is left over, then so is one key, and they must belong together.
    require(
        unbound.size() <= 1,
        "cannot tell which value is which of the pretrained model's inputs %s: %s",
        keys,
        howToBind());
    return keys.stream()
        .map(key -> bound.containsKey(key) ? bound.get(key) : unbound.get(0))
        .collect(Collectors.toUnmodifiableList());
  }

  private String howToBind() {
    String pairs =
        keys.stream().map(key -> '"' + key + "\", ...").collect(Collectors.joining(", "));
    return "call apply(Map.of(" + pairs + ")), or name each Input after its key";
  }

  @Override
  protected Output build(LayerContext context, List<Output> given) {
    return graph.build(context.layerScope, given);
  }

  private static Signature signature(SavedModel model, String name) {
    Map<String, Signature> all = model.signatures();
    require(
        all.containsKey(name), "the model has no signature '%s'; it has %s", name, all.keySet());
    return Objects.requireNonNull(all.get(name));
  }
}
