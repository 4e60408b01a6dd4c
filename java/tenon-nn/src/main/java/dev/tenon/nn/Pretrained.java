package dev.tenon.nn;

import static dev.tenon.nn.Checks.require;

import dev.tenon.DataType;
import dev.tenon.Device;
import dev.tenon.Graph;
import dev.tenon.ImportOptions;
import dev.tenon.Operation;
import dev.tenon.OperationBuilder;
import dev.tenon.Output;
import dev.tenon.Result;
import dev.tenon.SavedModel;
import dev.tenon.Signature;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;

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
  private static final Set<String> VARIABLES = Set.of("VarHandleOp", "Variable", "VariableV2");

  /** The signature's keys, in the order of {@link #inputs}. */
  private final List<String> keys;

  private final List<TensorSpec> inputs;
  private final String output;

  /** The functions and the versions of its GraphDef. */
  private final Proto rest;

  private final Map<String, Proto> nodes;
  private final Set<String> learned;
  private final Map<String, Tensor> values = new LinkedHashMap<>();

  /** The keys and the values of each table. */
  private final Map<String, Result> tables = new LinkedHashMap<>();

  private Pretrained(SavedModel model, Signature signature, String output) {
    keys = List.copyOf(signature.denseInputs().keySet());
    inputs = List.copyOf(signature.denseInputs().values());
    this.output = output;
    Proto metaGraph = Proto.parse(model.metaGraphDef());
    Proto graph = metaGraph.message(/* graph_def */ 2);
    List<String> given = new ArrayList<>();
    inputs.forEach(input -> given.add(GraphDefs.nodeOf(input.name())));
    rest = graph.without(GraphDefs.NODE);
    nodes = GraphDefs.needed(graph, output, given);
    require(
        Collections.disjoint(nodes.keySet(), assetPaths(metaGraph, graph)),
        "the model reads an asset file in each call, and a layer can only take those that fill tables");
    learned = TrainableVariables.of(metaGraph, nodes.values());
    nodes.forEach(
        (name, node) -> {
          String op = node.string(GraphDefs.OP);
          if (VARIABLES.contains(op)) {
            values.put(name, model.weight(name));
          } else if (op.contains("HashTable")) {
            tables.put(name, contents(model, name, node));
          }
        });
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
        listed != null || model.graph().findOperation(GraphDefs.nodeOf(output)).isPresent(),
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
    // A single value that is left over can only be meant for the key that is.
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
    String scope = context.freeName(".graph");
    Tower.Builder tower = context.tower();
    byte[] graphDef = graphDef(context.scope, given);
    context.graph.importGraphDef(graphDef, scope, ImportOptions.defaults().withClearDevices(true));
    // Takes the scope's name, in case the layer is applied again.
    context.graph.opBuilder("NoOp", scope).build();

    for (int i = 0; i < inputs.size(); i++) {
      tower.splices.put(scope + "/" + GraphDefs.nodeOf(inputs.get(i).name()), given.get(i).name());
    }
    values.forEach(
        (name, value) -> {
          boolean isLearned = learned.contains(name) && value.dataType() == DataType.FLOAT32;
          Initializer saved = (shape, random) -> value.copyTo(Device.cpu());
          Weight weight = context.declare(name, isLearned, saved, value.dataType(), value.shape());
          boolean isHandle = nodes.get(name).string(GraphDefs.OP).equals("VarHandleOp");
          Output own = isHandle ? tower.handle(weight) : tower.value(weight);
          tower.splices.put(scope + "/" + name, own.name());
        });
    if (!context.isTraining()) {
      tables.forEach(
          (name, contents) -> {
            Output table = GraphOps.find(context.graph, scope + "/" + name);
            OperationBuilder fill = context.builder(tableOp("LookupTableImport", table), table);
            contents.forEach(column -> fill.input(context.constant(column)));
            tower.tableFillers.add(fill.build());
          });
    }
    return GraphOps.find(context.graph, scope + "/" + output);
  }

  /** Its nodes, after placeholders that have the shapes of what the layer is given. */
  private byte[] graphDef(String layerName, List<Output> given) {
    Proto graph = rest.without(GraphDefs.NODE);
    try (Graph placeholders = new Graph()) {
      for (int i = 0; i < inputs.size(); i++) {
        TensorSpec input = inputs.get(i);
        Output x = given.get(i);
        boolean fits = input.shape().rank() < 0 || Checks.agree(input.shape(), x.shape());
        require(fits && x.dataType() == input.dataType(), "it takes %s", inputs);
        GraphOps.placeholder(placeholders, GraphDefs.nodeOf(input.name()), x.dataType(), x.shape());
      }
      Proto.parse(placeholders.toGraphDef())
          .messages(GraphDefs.NODE)
          .forEach(node -> graph.add(GraphDefs.NODE, node));
    }
    nodes.forEach(
        (name, node) -> {
          Consumer<Map<String, Proto>> edit =
              attrs -> {
                // It may name nodes that are left out.
                attrs.remove("_class");
                if (tables.containsKey(name)) {
                  attrs.put("shared_name", new Proto().add(/* s */ 2, layerName + "/" + name));
                }
              };
          graph.add(GraphDefs.NODE, GraphDefs.withAttrs(node, edit));
        });
    return graph.toByteArray();
  }

  private static Signature signature(SavedModel model, String name) {
    Map<String, Signature> all = model.signatures();
    require(
        all.containsKey(name), "the model has no signature '%s'; it has %s", name, all.keySet());
    return all.get(name);
  }

  /** The nodes that stand for the paths of assets, and the variables that they are assigned to. */
  private static Set<String> assetPaths(Proto metaGraph, Proto graph) {
    Set<String> paths = new HashSet<>();
    for (Proto asset : metaGraph.messages(/* asset_file_def */ 6)) {
      paths.add(GraphDefs.nodeOf(asset.message(/* tensor_info */ 1).string(/* name */ 1)));
    }
    for (Proto node : graph.messages(GraphDefs.NODE)) {
      List<String> inputs = node.strings(GraphDefs.INPUT);
      if (node.string(GraphDefs.OP).equals("AssignVariableOp") && paths.contains(inputs.get(1))) {
        paths.add(inputs.get(0));
      }
    }
    return paths;
  }

  private static Result contents(SavedModel model, String name, Proto node) {
    Output table = GraphOps.find(model.graph(), name);
    Operation export =
        new GraphOps(model.graph(), name)
            .builder(tableOp("LookupTableExport", table), table)
            .attr("Tkeys", typeAttr(node, "key_dtype"))
            .attr("Tvalues", typeAttr(node, "value_dtype"))
            .build();
    return model.session().runner().fetch(export.output(0)).fetch(export.output(1)).run();
  }

  private static String tableOp(String stem, Output table) {
    return table.operation().type().endsWith("V2") ? stem + "V2" : stem;
  }

  private static DataType typeAttr(Proto node, String name) {
    long code = node.map(GraphDefs.ATTR).get(name).number(/* type */ 6);
    return Stream.of(DataType.values())
        .filter(type -> type.code() == code)
        .findFirst()
        .orElse(DataType.OTHER);
  }
}
