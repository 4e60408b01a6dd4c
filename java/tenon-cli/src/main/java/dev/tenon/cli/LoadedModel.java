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
import java.util.regex.Pattern;

/**
 * A SavedModel or a bare graph, with the inputs and the outputs that a command is about.
 *
 * <p>The key of an input or an output is its name in the signature, or else the name of its node.
 * Without a signature the likely ones are guessed: the outputs that no node reads, and the
 * placeholders that they need.
 */
final class LoadedModel implements AutoCloseable {
  /** The colon in {@code node:1}. What follows it must fit in an int. */
  private static final Pattern BEFORE_OUTPUT_INDEX = Pattern.compile(":(?=\\d{1,9}$)");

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

  private LoadedModel(SavedModel saved, Graph graph, Session session, ModelOptions options) {
    this.saved = saved;
    this.graph = graph;
    this.session = session;
    try {
      signature = chooseSignature(options.signature);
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

  /** A run that takes these feeds, and gives the outputs in their order. */
  Session.Runner runner(Feeds feeds) {
    if (outputs.isEmpty()) {
      throw new IllegalArgumentException("the model has no likely output: name one with --fetch");
    }
    Session.Runner runner = session.runner();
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
      return byKey(findAll(names));
    }
    return signature != null ? signature.outputs() : byKey(LikelyEndpoints.outputs(graph));
  }

  private Map<String, TensorSpec> chooseInputs(List<String> names) {
    if (!names.isEmpty()) {
      return byKey(findAll(names));
    }
    if (signature != null) {
      return signature.inputs();
    }
    List<Operation> results =
        outputs.values().stream().map(output -> find(output.name()).operation()).collect(toList());
    return byKey(LikelyEndpoints.inputs(graph, results));
  }

  private List<Output> findAll(List<String> names) {
    return names.stream().map(this::find).collect(toList());
  }

  /** Finds {@code node:index}, or a node's first output by the node's name. */
  private Output find(String name) {
    String[] parts = BEFORE_OUTPUT_INDEX.split(name, 2);
    int index = parts.length > 1 ? Integer.parseInt(parts[1]) : 0;
    return graph.operation(parts[0]).output(index);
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
