package dev.tenon;

import dev.tenon.internal.bridge.generated.LoadRequest;
import dev.tenon.internal.bridge.generated.LoadedModel;
import dev.tenon.internal.bridge.generated.NamedTensor;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.files.ModelFiles;
import dev.tenon.internal.files.ModelSource;
import dev.tenon.internal.settings.Settings;
import java.io.InputStream;
import java.lang.ref.Cleaner;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * A model with its variables restored, ready to be called from any number of threads. It comes from
 * TensorFlow's SavedModel format, from a MetaGraph and its checkpoint, or from a file of Keras or
 * of TensorFlow Lite. The {@linkplain dev.tenon package's page} has an example.
 */
public final class SavedModel implements AutoCloseable {
  private static final String DEFAULT_SIGNATURE = "serving_default";

  private final String format;
  private final Graph graph;
  private final Session session;
  private final Map<String, Signature> signatures;

  /** For each signature, the names that its runs use. */
  private final Map<String, RunNames> runNames = new TreeMap<>();

  private final Map<String, TensorSpec> weights;
  private final OptionalLong version;
  private final boolean isResettable;

  /** Removes the temporary copy of the files, if there is one. */
  private final Cleaner.Cleanable keptCopy;

  /**
   * The names of the saver's two outputs: a save feeds the checkpoint's prefix to the first, and
   * fetches the second. They are empty if the model has no saver.
   */
  private final String saverPrefix;

  private final String saverResult;

  /** Lets one save run at a time, since two of a sharded saver would share their scratch files. */
  private final Object saving = new Object();

  private SavedModel(
      LoadedModel loaded, SessionOptions options, ImportOptions imports, ModelFiles files) {
    isResettable = imports.resettable();
    format = loaded.format;
    graph = new Graph(loaded.graph);
    session = new Session(graph, loaded.session, options);
    Map<String, Signature> byName = new TreeMap<>();
    for (int position = 0; position < loaded.signatures.size(); position++) {
      Signature signature = new Signature(loaded.signatures.get(position));
      byName.put(signature.name(), signature);
      runNames.put(signature.name(), new RunNames(session, signature, position));
    }
    signatures = Collections.unmodifiableMap(byName);
    weights = TensorSpec.byKey(loaded.weights);
    saverPrefix = loaded.saverPrefix;
    saverResult = loaded.saverResult;
    version = loaded.version == null ? OptionalLong.empty() : OptionalLong.of(loaded.version);

    // The session may read asset files later, so a temporary copy must last as long as it does.
    keptCopy = loaded.hasAssets ? files.keepCopyFor(session.handle) : ModelFiles.NO_COPY;
  }

  /**
   * Loads a model. Its variables are restored on the CPU, whatever the device.
   *
   * @param path on any file system: a SavedModel's folder or the {@code saved_model.pb} or {@code
   *     .pbtxt} in it; a folder of numbered versions, of which the newest complete one is taken; a
   *     checkpoint with a {@code .meta} file; a {@code .keras}, {@code .h5} or {@code .tflite}
   *     file; a Keras config in JSON; or a zip of any of these
   * @param tags which of the model's graphs to load, such as {@code serve}; none are needed if it
   *     has only one
   * @throws IllegalArgumentException if it is in another format; the message says which
   * @throws UnsupportedOperationException if a Keras or TensorFlow Lite file has layers or
   *     operators that Tenon lacks; it lists them all
   * @throws TenonException if a file is missing or corrupt, or no graph has these tags
   * @throws IncompleteModelException if none of the numbered versions is complete
   */
  public static SavedModel load(Path path, String... tags) {
    return load(path, SessionOptions.defaults(), tags);
  }

  /** As {@link #load(Path, String...)}, for a local path or a {@code file:} URI. */
  public static SavedModel load(String path, String... tags) {
    return load(path, SessionOptions.defaults(), tags);
  }

  /** Loads a model, with options for its session. */
  public static SavedModel load(Path path, SessionOptions options, String... tags) {
    return load(path, options, ImportOptions.defaults(), tags);
  }

  /** Loads a local model, with options for its session. */
  public static SavedModel load(String path, SessionOptions options, String... tags) {
    return load(path, options, ImportOptions.defaults(), tags);
  }

  /** Loads a model, with options for its session and for the import. */
  public static SavedModel load(
      Path path, SessionOptions options, ImportOptions importOptions, String... tags) {
    return loadFrom(ModelSource.of(path), options, importOptions, tags);
  }

  /** Loads a local model, with options for its session and for the import. */
  public static SavedModel load(
      String path, SessionOptions options, ImportOptions importOptions, String... tags) {
    return loadFrom(ModelSource.of(path), options, importOptions, tags);
  }

  /** Loads a model's one file, or its zip. The stream is read to its end, and stays open. */
  public static SavedModel load(InputStream stream, String... tags) {
    return load(stream, SessionOptions.defaults(), ImportOptions.defaults(), tags);
  }

  /** Loads a stream, with options for its session and for the import. */
  public static SavedModel load(
      InputStream stream, SessionOptions options, ImportOptions importOptions, String... tags) {
    return loadFrom(ModelSource.of(stream), options, importOptions, tags);
  }

  /** Loads a model's folder or file that is named as for {@link Class#getResource}. */
  public static SavedModel loadResource(Class<?> owner, String name, String... tags) {
    return loadResource(owner, name, SessionOptions.defaults(), ImportOptions.defaults(), tags);
  }

  /** Loads a resource, with options for its session and for the import. */
  public static SavedModel loadResource(
      Class<?> owner,
      String name,
      SessionOptions options,
      ImportOptions importOptions,
      String... tags) {
    return loadFrom(ModelReader.resource(owner, name), options, importOptions, tags);
  }

  private static SavedModel loadFrom(
      ModelSource source, SessionOptions options, ImportOptions imports, String[] tags) {
    RunOptions.checkNotInterrupted();
    LoadRequest request = new LoadRequest();
    request.tags = Arrays.asList(tags);
    request.devices = imports.forSavedModel();
    request.resettable = imports.resettable();
    Path weightsFile = imports.weights();
    if (weightsFile == null) {
      return loadFrom(source, request, options, imports);
    }
    // The weights may need a local copy too, which lasts while the model is loaded.
    return new ModelReader<SavedModel>() {
      @Override
      SavedModel read(ModelFiles weights) {
        request.weights = weights.location();
        return loadFrom(source, request, options, imports);
      }
    }.readFrom(ModelSource.of(weightsFile));
  }

  private static SavedModel loadFrom(
      ModelSource source, LoadRequest request, SessionOptions options, ImportOptions imports) {
    // The reader copies or unpacks the source into local files if need be, and then calls read.
    return new ModelReader<SavedModel>() {
      @Override
      SavedModel read(ModelFiles files) {
        request.path = files.location();
        request.session = options.toMessage();
        request.stop = imports.startup().stopConditions();
        LoadedModel loaded =
            imports.layers().isEmpty()
                ? Natives.modelLoad(request)
                : CustomLayerAdapter.load(request, imports.layers());
        return new SavedModel(loaded, options, imports, files);
      }
    }.readFrom(source);
  }

  /**
   * Writes a model to a local folder, in place of any that is there. If the process is killed at
   * any moment, {@link #load(Path, String...)} gives the old model or the new one.
   *
   * <p>{@link SavedModelWriter} makes that message from a graph.
   *
   * @param savedModel a serialized {@code SavedModel} message
   * @param variables the tensors that its saver restores, by their keys in the checkpoint
   */
  public static void write(Path folder, byte[] savedModel, Map<String, Tensor> variables) {
    NativeLibrary.load();
    String path = Settings.localPath(folder).toString();
    List<Tensor> hostCopies = new ArrayList<>();
    try {
      List<NamedTensor> sorted = new ArrayList<>();
      for (Map.Entry<String, Tensor> entry : new TreeMap<>(variables).entrySet()) {
        Tensor copy = entry.getValue().copyTo(Device.cpu());
        hostCopies.add(copy);
        NamedTensor variable = new NamedTensor();
        variable.name = entry.getKey();
        variable.tensor = copy.data;
        sorted.add(variable);
      }
      Natives.modelWrite(path, savedModel, sorted);
    } finally {
      hostCopies.forEach(Tensor::close);
    }
  }

  /**
   * Returns the format that it was loaded from: {@code SavedModel}, which includes a checkpoint
   * with its graph, {@code Keras} or {@code TensorFlow Lite}.
   */
  public String format() {
    return format;
  }

  /** Returns the number of the version that was chosen, if the path led to numbered versions. */
  public OptionalLong version() {
    return version;
  }

  /** Returns the signatures, sorted by name. */
  public Map<String, Signature> signatures() {
    return signatures;
  }

  /** Returns the type and the shape of each variable, sorted by name. */
  public Map<String, TensorSpec> weights() {
    return weights;
  }

  /**
   * Returns the sorted names of the variables that the model marks as trainable, unlike its moving
   * averages and counters. Each call works them out anew.
   */
  public Set<String> trainableWeights() {
    return sortedSet(Natives.modelTrainableVariables(graph.handle));
  }

  /** Returns the sorted names of the outputs that loading has fed the paths of its asset files. */
  public Set<String> assetOutputs() {
    return sortedSet(Natives.modelAssetOutputs(graph.handle));
  }

  /**
   * Returns the present value of a variable.
   *
   * @throws IllegalArgumentException if it is not among the {@link #weights}
   */
  public Tensor weight(String name) {
    return session.runner().fetch(named(weights, "weight", name).name()).run().get(0);
  }

  /**
   * Runs the model's own saver, which writes its variables and mutable tables to local files whose
   * names start with this prefix. A checkpoint that is there is replaced whole or not at all.
   *
   * @throws IllegalStateException if the model was exported without a saver
   */
  public void saveCheckpoint(Path prefix) {
    if (saverResult.isEmpty()) {
      throw new IllegalStateException("the model was exported without a saver");
    }
    synchronized (saving) {
      session.runner().feed(saverPrefix, Tensor.scalar(prefix)).fetch(saverResult).run().close();
    }
  }

  /** Calls the model's only signature, or else {@code serving_default}. */
  public Result call(Map<String, Tensor> inputs) {
    return call(inputs, RunOptions.defaults());
  }

  /** As {@link #call(Map)}, with a deadline, a cancellation or a profile. */
  public Result call(Map<String, Tensor> inputs, RunOptions options) {
    return call(defaultSignature(), inputs, options);
  }

  /**
   * Calls a signature with a tensor for each of its input keys, and returns one for each of its
   * output keys. A string is only text: to name a file, feed {@link Tensor#scalar(Path)}.
   *
   * @throws IllegalArgumentException if the signature or a key is unknown, or an input is missing
   *     or has the wrong type or shape; the message names the signature and the key
   */
  public Result call(String signature, Map<String, Tensor> inputs) {
    return call(signature, inputs, RunOptions.defaults());
  }

  /** As {@link #call(String, Map)}, with a deadline, a cancellation or a profile. */
  public Result call(String signature, Map<String, Tensor> inputs, RunOptions options) {
    return SignatureCalls.runner(session, namesOf(signature), inputs).run(options);
  }

  /** Starts a run of the signature that {@link #call(Map)} calls; see {@link #runner(String)}. */
  public Session.Runner runner() {
    return runner(defaultSignature());
  }

  /**
   * Starts to describe a run of a part of a signature, such as its layers before the last.
   *
   * <pre>{@code
   * model.runner("serving_default").feed("image", image).fetch("pool/Mean").run()
   * }</pre>
   *
   * <p>It takes the keys of the signature's inputs and outputs, and then the names of its nodes, as
   * any {@link Session.Runner} does. The graph's other nodes do not count. Errors name the
   * signature and its keys, and a string is only text, as in {@link #call(String, Map)}.
   *
   * @throws IllegalArgumentException if the signature is unknown
   */
  public Session.Runner runner(String signature) {
    return session.runner(namesOf(signature));
  }

  /** Starts to describe a {@link Callable}, with the names that {@link #runner(String)} takes. */
  public Callable.Builder callable(String signature) {
    return new Callable.Builder(session, namesOf(signature));
  }

  /**
   * Puts the model back as it was just after loading, all at once: its variables, such as the
   * states of recurrent layers, its tables, queues and iterators, and its seeded random streams. It
   * reads no file, and weights that have not changed stay as they were prepared.
   *
   * <p>Other threads may go on calling. A call that is under way finishes on the old state, and its
   * changes are dropped. The reset waits for one that updates variables.
   *
   * @throws IllegalStateException if the model is closed, or {@link ImportOptions#withResettable}
   *     was turned off
   * @throws java.util.concurrent.CancellationException if the thread is interrupted; nothing is
   *     reset then
   */
  public void reset() {
    session.checkOpen();
    if (!isResettable) {
      throw new IllegalStateException(
          "the model cannot be reset, since it was loaded with ImportOptions.withResettable(false)");
    }
    RunOptions.checkNotInterrupted();
    Natives.sessionReset(session.handle);
  }

  /** Prepares the signature that {@link #call(Map)} calls, as {@link #warmUp(String)} does. */
  public void warmUp() {
    warmUp(defaultSignature());
  }

  /**
   * Does the work of a signature's first call: it optimises the graph and packs the weights, for
   * inputs of any size. Nothing is run, so no variable changes.
   *
   * @throws IllegalArgumentException if the signature is unknown, or leaves an input's rank open
   * @throws UnsupportedOperationException if ops are needed that Tenon lacks; it lists them all
   */
  public void warmUp(String signature) {
    Signature called = signature(signature);
    Map<String, Tensor> examples = new HashMap<>();
    try {
      for (String key : called.inputs().keySet()) {
        examples.put(key, SignatureCalls.exampleInput(called, key));
      }
      warmUp(signature, examples);
    } finally {
      examples.values().forEach(Tensor::close);
    }
  }

  /**
   * Prepares a signature for inputs like these, without running it. Their sizes also decide whether
   * the work is enough for a GPU, if no device is asked for.
   */
  public void warmUp(String signature, Map<String, Tensor> examples) {
    // Asking for the placement prepares the plan, and runs nothing.
    SignatureCalls.runner(session, namesOf(signature), examples).placement();
  }

  /**
   * Makes the calls in a file of TensorFlow Serving's warm-up requests, which a model keeps as
   * {@code assets.extra/tf_serving_warmup_requests}, and returns their number. Their changes to
   * variables, tables and random streams are dropped. Requests to predict, classify and regress
   * count, and any others are skipped.
   *
   * @param signatures if any are given, the requests for all others are skipped too
   * @throws TenonException if the file is missing or damaged, has more than 1,000 records, or a
   *     call fails; the message names the record
   */
  public int replayWarmUp(Path file, String... signatures) {
    return WarmUpRequests.replay(this, file, List.of(signatures));
  }

  /**
   * Returns the ops that a signature may need and lacks, as {@link Session.Runner#missingOps} does.
   */
  public Set<String> missingOps(String signature) {
    return SignatureCalls.missingOps(session, signature(signature));
  }

  /** Returns the model's graph, which is closed with the model. */
  public Graph graph() {
    return graph;
  }

  /**
   * Returns the serialized {@code MetaGraphDef} that was loaded, or that a file in another format
   * was translated to. Each call serializes it anew.
   *
   * @throws IllegalStateException if the model's graph is closed
   */
  public byte[] metaGraphDef() {
    return Natives.graphExportMetaGraph(graph.handle);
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
    keptCopy.clean();
  }

  /** Calls a signature, and keeps neither its results nor its changes. */
  void dryRun(String signature, Map<String, Tensor> inputs) {
    SignatureCalls.runner(session, namesOf(signature), inputs).dryRun().run().close();
  }

  private String defaultSignature() {
    return signatures.size() == 1 ? signatures.keySet().iterator().next() : DEFAULT_SIGNATURE;
  }

  private static <T> T named(Map<String, T> all, String what, String name) {
    T found = all.get(name);
    if (found == null) {
      throw new IllegalArgumentException(
          "the model has no " + what + " '" + name + "'; it has " + all.keySet());
    }
    return found;
  }

  private Signature signature(String name) {
    return named(signatures, "signature", name);
  }

  private RunNames namesOf(String signature) {
    return named(runNames, "signature", signature);
  }

  private static Set<String> sortedSet(List<String> names) {
    return Collections.unmodifiableSet(new TreeSet<>(names));
  }
}
