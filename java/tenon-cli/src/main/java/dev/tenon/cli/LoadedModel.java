package dev.tenon.cli;

import static java.util.stream.Collectors.toList;

import dev.tenon.Graph;
import dev.tenon.Operation;
import dev.tenon.Output;
import dev.tenon.SavedModel;
import dev.tenon.Session;
import dev.tenon.SessionOptions;
import dev.tenon.Signature;
import dev.tenon.TenonException;
import dev.tenon.TensorSpec;
import java.io.File;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A SavedModel or a bare graph, with the inputs and the outputs that a command is about.
 *
 * <p>The key of an input or an output is its name in the signature, or else the name of its node.
 * Without a signature the likely ones are guessed: the outputs that no node reads, and the
 * placeholders that they need.
 */
final class LoadedModel implements AutoCloseable {
  /** Null for a bare graph. */
  final SavedModel saved;

  final Graph graph;
  final Session session;

  /** Null if the model has none. */
  final Signature signature;

  /** By key: those that the user names, or else the signature's, or else the likely ones. */
  final Map<String, TensorSpec> inputs;

  /** By key, and chosen in the same way as the inputs. */
  final Map<String, TensorSpec> outputs;

  /** Whether runs are the signature's: not if the user feeds nodes, or fetches others' nodes. */
  private final boolean runsSignature;

  private LoadedModel(SavedModel saved, Graph graph, Session session, ModelOptions options) {
    this.saved = saved;
    this.graph = graph;
    this.session = session;
    try {
      signature = chooseSignature(options.signature);
      // The likely inputs depend on the outputs.
      outputs = chooseOutputs(options.fetches);
      inputs = chooseInputs(options.feeds);
      runsSignature =
          signature != null
              && options.feeds.isEmpty()
              && (options.fetches.isEmpty() || areOutputsInSignature());
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  /** Loads the model as a SavedModel, or if that fails as a GraphDef. */
  static LoadedModel load(ModelOptions options) {
    SessionOptions sessionOptions = options.sessionOptions();
    SavedModel saved;
    try {
      String[] tags = options.tags.toArray(new String[0]);
      saved = SavedModel.load(options.path, sessionOptions, options.importOptions(), tags);
    } catch (IllegalArgumentException | TenonException savedModelError) {
      Graph graph = importGraph(options.path, savedModelError);
      return new LoadedModel(null, graph, new Session(graph, sessionOptions), options);
    }
    return new LoadedModel(saved, saved.graph(), saved.session(), options);
  }

  /**
   * Reads a GraphDef from a path that has failed to load as a SavedModel. If this fails too, it
   * throws the error of the format that the path looks more like.
   */
  private static Graph importGraph(String path, RuntimeException savedModelError) {
    Graph graph = new Graph();
    try {
      return graph.importGraphDef(Path.of(path));
    } catch (IllegalArgumentException | TenonException graphError) {
      graph.close();
      // The graph's error names SavedModel.load if the file holds a SavedModel or a MetaGraphDef.
      boolean looksLikeSavedModel =
          !new File(path).isFile()
              || path.matches("(?s).*saved_model\\.pb(txt)?")
              || graphError.getMessage().contains("SavedModel.load");
      throw looksLikeSavedModel ? savedModelError : graphError;
    }
  }

  Map<String, Signature> signatures() {
    return saved == null ? Map.of() : saved.signatures();
  }

  /** The keys of the inputs that must be given. A node inside a call may need only some. */
  Set<String> requiredInputs() {
    boolean areOwnNodes =
        outputs.values().stream().allMatch(it -> graph.findOperation(nodeName(it)).isPresent());
    return areOwnNodes ? inputs.keySet() : Set.of();
  }

  /** An empty collection of the inputs' tensors, for the caller to close. */
  Feeds newFeeds() {
    boolean areKeys = signature != null && signature.inputs().keySet().containsAll(inputs.keySet());
    return new Feeds(inputs, areKeys ? "signature '" + signature.name() + "': " : "");
  }

  /** A run that takes these feeds, and gives the outputs in their order. */
  Session.Runner runner(Feeds feeds) {
    if (outputs.isEmpty()) {
      throw new IllegalArgumentException("the model has no likely output: name one with --fetch");
    }
    Session.Runner runner = runsSignature ? saved.runner(signature.name()) : session.runner();
    feeds.tensors.forEach((key, tensor) -> runner.feed(inputs.get(key).name(), tensor));
    outputs.values().forEach(output -> runner.fetch(output.name()));
    return runner;
  }

  @Override
  public void close() {
    if (saved != null) {
      saved.close();
    }
    session.close();
    graph.close();
  }

  /**
   * Returns the signature of this name. For a null name it returns {@code serving_default}, or else
   * the first signature, or null if the model has none.
   */
  private Signature chooseSignature(String name) {
    Map<String, Signature> all = signatures();
    if (name == null) {
      return all.getOrDefault("serving_default", all.values().stream().findFirst().orElse(null));
    }
    if (!all.containsKey(name)) {
      throw new IllegalArgumentException(
          "the model has no signature '" + name + "'; it has " + all.keySet());
    }
    return all.get(name);
  }

  private Map<String, TensorSpec> chooseOutputs(List<String> names) {
    if (!names.isEmpty()) {
      return findAll(names, signature == null ? Map.of() : signature.outputs());
    }
    return signature != null ? signature.outputs() : byKey(LikelyEndpoints.outputs(graph));
  }

  private Map<String, TensorSpec> chooseInputs(List<String> names) {
    if (!names.isEmpty()) {
      return findAll(names, signature == null ? Map.of() : signature.inputs());
    }
    if (signature != null) {
      return signature.inputs();
    }
    List<Operation> results =
        outputs.values().stream().map(output -> outerNode(nodeName(output))).collect(toList());
    return byKey(LikelyEndpoints.inputs(graph, results));
  }

  /** Finds the tensors that the user has named, for a side of the signature with these keys. */
  private Map<String, TensorSpec> findAll(List<String> names, Map<String, TensorSpec> keys) {
    Map<String, TensorSpec> specs = new LinkedHashMap<>();
    for (String name : names) {
      TensorSpec spec = keys.containsKey(name) ? keys.get(name) : find(name);
      // A node's first output goes by the node's name, unless that is another tensor's key.
      String plain = name.replaceFirst(":0$", "");
      boolean isTaken = keys.containsKey(plain) && !keys.get(plain).name().equals(spec.name());
      specs.put(isTaken ? name : plain, spec);
    }
    return specs;
  }

  /** A key goes first, then any of the graph's own nodes, then one inside the signature's calls. */
  private TensorSpec find(String name) {
    if (signature == null) {
      return session.runner().spec(name);
    }
    boolean isKey = signature.inputs().containsKey(name) || signature.outputs().containsKey(name);
    boolean isOwnNode = graph.findOperation(name.replaceFirst(":\\d+$", "")).isPresent();
    return (isOwnNode && !isKey ? session.runner() : saved.runner(signature.name())).spec(name);
  }

  /** Whether the signature has the nodes of all the outputs. */
  private boolean areOutputsInSignature() {
    Set<String> nodes = Set.copyOf(saved.runner(signature.name()).nodeNames());
    return outputs.values().stream().map(LoadedModel::nodeName).allMatch(nodes::contains);
  }

  private static String nodeName(TensorSpec output) {
    return output.name().substring(0, output.name().lastIndexOf(':'));
  }

  /** The graph's node of this name, or else the call that such a node is inside. */
  private Operation outerNode(String name) {
    return graph
        .findOperation(name)
        .orElseGet(() -> outerNode(name.substring(0, name.lastIndexOf('/'))));
  }

  /** The key of a node's first output is the node's plain name. */
  private static Map<String, TensorSpec> byKey(List<Output> outputs) {
    Map<String, TensorSpec> specs = new LinkedHashMap<>();
    for (Output output : outputs) {
      String key = output.index() == 0 ? output.operation().name() : output.name();
      specs.put(key, TensorSpec.of(output.name(), output.dataType(), output.shape()));
    }
    return specs;
  }
}
