package dev.tenon;

import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * A model in TensorFlow's SavedModel format, with its variables restored, ready to be called from
 * any number of threads. The {@linkplain dev.tenon package's page} has an example.
 */
public final class SavedModel implements AutoCloseable {
  private static final String DEFAULT_SIGNATURE = "serving_default";

  private final Graph graph;
  private final Session session;
  private final Map<String, Signature> signatures;

  private SavedModel(MessageReader description, SessionOptions options) {
    graph = new Graph(new NativeGraph(description.getLong()));
    session = new Session(graph, new NativeSession(description.getLong()), options);
    Map<String, Signature> byName = new TreeMap<>();
    for (int i = description.getInt(); i > 0; i--) {
      Signature signature = new Signature(description);
      byName.put(signature.name(), signature);
    }
    signatures = Collections.unmodifiableMap(byName);
  }

  /**
   * Loads the model in a folder. Its variables are restored on the CPU, whatever the device.
   *
   * @param tags which of the folder's graphs to load, such as {@code serve}; none are needed if it
   *     has only one
   * @throws TenonException if a file is missing or corrupt, or no graph has these tags
   */
  public static SavedModel load(Path folder, String... tags) {
    return load(folder, SessionOptions.defaults(), tags);
  }

  /** Loads the model in a folder, as {@link #load(Path, String...)} does. */
  public static SavedModel load(String folder, String... tags) {
    return load(folder, SessionOptions.defaults(), tags);
  }

  /** Loads the model in a folder, with options for its session. */
  public static SavedModel load(Path folder, SessionOptions options, String... tags) {
    return load(folder.toFile().getPath(), options, tags);
  }

  /** Loads the model in a folder, with options for its session. */
  public static SavedModel load(String folder, SessionOptions options, String... tags) {
    return load(folder, options, ImportOptions.defaults(), tags);
  }

  /** Loads the model in a folder, with options for its session and for its device fields. */
  public static SavedModel load(
      Path folder, SessionOptions options, ImportOptions importOptions, String... tags) {
    return load(folder.toFile().getPath(), options, importOptions, tags);
  }

  /** Loads the model in a folder, with options for its session and for its device fields. */
  public static SavedModel load(
      String folder, SessionOptions options, ImportOptions importOptions, String... tags) {
    NativeLibrary.load();
    MessageWriter message = new MessageWriter();
    message.putString(folder);
    message.putInt(tags.length);
    for (String tag : tags) {
      message.putString(tag);
    }
    importOptions.putIn(message);
    options.putIn(message);
    importOptions.startup.putIn(message);
    return new SavedModel(new MessageReader(read(message.array())), options);
  }

  /** Returns the signatures, sorted by name. */
  public Map<String, Signature> signatures() {
    return signatures;
  }

  /** Calls the model's only signature, or else {@code serving_default}. */
  public Result call(Map<String, Tensor> inputs) {
    return call(inputs, RunOptions.defaults());
  }

  /** As {@link #call(Map)}, with a deadline, a cancellation or a profile. */
  public Result call(Map<String, Tensor> inputs, RunOptions options) {
    boolean single = signatures.size() == 1;
    return call(
        single ? signatures.keySet().iterator().next() : DEFAULT_SIGNATURE, inputs, options);
  }

  /**
   * Calls a signature with a tensor for each of its input keys, and returns one for each of its
   * output keys.
   *
   * @throws IllegalArgumentException if the signature or a key is unknown, or an input is missing
   *     or has the wrong type or shape
   */
  public Result call(String signature, Map<String, Tensor> inputs) {
    return call(signature, inputs, RunOptions.defaults());
  }

  /** As {@link #call(String, Map)}, with a deadline, a cancellation or a profile. */
  public Result call(String signature, Map<String, Tensor> inputs, RunOptions options) {
    Signature called = signature(signature);
    for (String key : inputs.keySet()) {
      if (!called.inputs().containsKey(key)) {
        throw badInput(called, "has no input '" + key + "'");
      }
    }
    Session.Runner runner = session.runner();
    for (Map.Entry<String, TensorSpec> input : called.inputs().entrySet()) {
      Tensor tensor = inputs.get(input.getKey());
      if (tensor == null) {
        throw badInput(called, "needs the input '" + input.getKey() + "'");
      }
      runner.feed(input.getValue().name(), tensor);
    }
    for (Map.Entry<String, TensorSpec> output : called.outputs().entrySet()) {
      runner.fetchAs(output.getKey(), output.getValue().name());
    }
    return runner.run(options);
  }

  /**
   * Returns the ops that a signature may need and lacks, as {@link Session.Runner#missingOps} does.
   */
  public Set<String> missingOps(String signature) {
    Signature asked = signature(signature);
    Session.Runner runner = session.runner();
    asked.inputs().values().forEach(input -> runner.assumeFed(input.name()));
    asked.outputs().values().forEach(output -> runner.fetch(output.name()));
    return runner.missingOps();
  }

  /** Returns the model's graph, which is closed with the model. */
  public Graph graph() {
    return graph;
  }

  /**
   * Returns the serialized {@code MetaGraphDef} that was loaded. Each call serializes it anew.
   *
   * @throws IllegalStateException if the model's graph is closed
   */
  public byte[] metaGraphDef() {
    return graph.handle.exportMetaGraph(graph.handle.id);
  }

  /** Returns the session that holds the model's variables, which is closed with the model. */
  public Session session() {
    return session;
  }

  /** Closes the session and the graph. */
  @Override
  public void close() {
    session.close();
    graph.close();
  }

  private Signature signature(String name) {
    Signature signature = signatures.get(name);
    if (signature == null) {
      throw new IllegalArgumentException(
          "the model has no signature '" + name + "'; it has " + signatures.keySet());
    }
    return signature;
  }

  private static IllegalArgumentException badInput(Signature signature, String problem) {
    return new IllegalArgumentException(
        "signature '" + signature.name() + "' " + problem + "; it takes " + signature.inputs());
  }

  private static native byte[] read(byte[] request);
}
