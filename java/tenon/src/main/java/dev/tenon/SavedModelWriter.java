package dev.tenon;

import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.NewAsset;
import dev.tenon.internal.bridge.generated.NewModel;
import dev.tenon.internal.bridge.generated.NewSignature;
import dev.tenon.internal.bridge.generated.NewVariable;
import dev.tenon.internal.settings.Settings;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Writes a {@link Graph} as a SavedModel, which Tenon and every version of TensorFlow load.
 *
 * <pre>{@code
 * new SavedModelWriter(graph)
 *     .signature("serving_default", Map.of("x", input), Map.of("y", output))
 *     .variable(graph.operation("kernel"), kernelValue, true)
 *     .write(Path.of("model"));
 * }</pre>
 *
 * <p>The file gets a saver for the variables, and the graph does not change. A writer belongs to
 * one thread. Its methods throw {@link IllegalArgumentException} for an output or an operation of
 * another graph.
 */
public final class SavedModelWriter {
  private final Graph graph;
  private final Map<String, NewSignature> signatures = new TreeMap<>();

  /** The variables to save, by the numbers that the native graph knows their nodes by. */
  private final Map<Integer, NewVariable> variables = new LinkedHashMap<>();

  private final Map<Output, NewAsset> assets = new LinkedHashMap<>();
  private List<String> tags = List.of("serve");

  /** The number of the node that loading runs last, or null if there is none. */
  private @Nullable Integer initOp;

  /** Starts a model with all the operations that the graph has when it is written. */
  public SavedModelWriter(Graph graph) {
    this.graph = Objects.requireNonNull(graph, "graph");
  }

  /** Sets the tags that a loader asks for, in place of {@code serve}. */
  public SavedModelWriter tags(String... tags) {
    this.tags = List.of(tags);
    return this;
  }

  /**
   * Adds a way to call the model, or replaces that of the same name. Its types and shapes are those
   * of the outputs.
   *
   * @param name loaders look for {@code serving_default} first
   * @param inputs the outputs that a call feeds, by their keys
   * @param outputs the outputs that a call fetches, by their keys
   */
  public SavedModelWriter signature(
      String name, Map<String, Output> inputs, Map<String, Output> outputs) {
    NewSignature signature = new NewSignature();
    signature.name = Objects.requireNonNull(name, "name");
    // They are sorted, so that one model always has the same bytes.
    signature.inputs = Output.namedEndpoints(new TreeMap<>(inputs), graph);
    signature.outputs = Output.namedEndpoints(new TreeMap<>(outputs), graph);
    signatures.put(name, signature);
    return this;
  }

  /**
   * Has loading restore a variable. Its key in the checkpoint is its operation's name.
   *
   * @param variable a {@code VarHandleOp}, a {@code VariableV2} or a {@code Variable}
   * @param value on any device; the caller still owns it, and keeps it open until {@link #write}
   * @param trainable whether fine-tuning should change it, as it should not a moving average
   */
  public SavedModelWriter variable(Operation variable, Tensor value, boolean trainable) {
    NewVariable added = new NewVariable();
    added.node = variable.nodeIn(graph);
    added.value = value.isWritable() ? value.share().data : value.data;
    added.isTrainable = trainable;
    variables.put(added.node, added);
    return this;
  }

  /** Has loading run an operation after it has restored the variables, as a rule to fill tables. */
  public SavedModelWriter initOp(Operation operation) {
    initOp = operation.nodeIn(graph);
    return this;
  }

  /**
   * Copies a local file into the model's assets, under its own name. Loading feeds the copy's path
   * to a string output, for the {@link #initOp} to read.
   */
  public SavedModelWriter asset(Output path, Path file) {
    NewAsset asset = new NewAsset();
    asset.output = path.endpointIn(graph);
    asset.file = Settings.localPath(file).toString();
    assets.put(path, asset);
    return this;
  }

  /**
   * Writes the model to a local folder, in place of any that is there. If the process is killed at
   * any moment, {@link SavedModel#load(Path, String...)} gives the old model or the new one.
   *
   * @throws IllegalArgumentException if a variable is none or its value does not fit it, or two
   *     assets have the same name
   * @throws TenonException if an asset is missing
   */
  public void write(Path folder) {
    NewModel model = new NewModel();
    model.tags = tags;
    model.signatures = new ArrayList<>(signatures.values());
    model.variables = new ArrayList<>(variables.values());
    model.initOp = initOp;
    model.assets = new ArrayList<>(assets.values());
    Natives.modelWriteGraph(graph.handle, Settings.localPath(folder).toString(), model);
  }
}
