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

  /** Whether runs are the signature's. They are not if the user has named nodes to feed. */
  private final boolean runsSignature;

  private LoadedModel(SavedModel saved, Graph graph, Session session, ModelOptions options) {
    this.saved = saved;
    this.graph = graph;
    this.session = session;
    try {
      signature = chooseSignature(options.signature);
      runsSignature = signature != null && options.feeds.isEmpty();
      // The likely inputs depend on the outputs.
      outputs = chooseOutputs(options.fetches);
      inputs = chooseInputs(options.feeds);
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

  /** Finds the tensors that the user has named. A node of the graph goes before one of the keys. */
  private Map<String, TensorSpec> findAll(List<String> names, Map<String, TensorSpec> keys) {
    Session.Runner runner = signature == null ? session.runner() : saved.runner(signature.name());
    Map<String, TensorSpec> specs = new LinkedHashMap<>();
    for (String name : names) {
      TensorSpec spec = keys.get(name);
      if (graph.findOperation(name).isPresent()) {
        spec = runner.spec(name + ":0");
      } else if (spec == null) {
        spec = runner.spec(name);
      }
      specs.put(name.replaceFirst(":0$", ""), spec);
    }
    return specs;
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
