package dev.tenon.nn;

import static dev.tenon.nn.Checks.require;

import dev.tenon.Callable;
import dev.tenon.Device;
import dev.tenon.Graph;
import dev.tenon.Result;
import dev.tenon.SavedModel;
import dev.tenon.Session;
import dev.tenon.SessionOptions;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Layers and the values of their weights. A {@link Trainer} trains it.
 *
 * <pre>{@code
 * try (Model model =
 *     Model.sequential(Input.of(784), Layers.dense(256, Activation.RELU), Layers.dense(10))) {
 *   new Trainer(model, Loss.crossEntropy(), Optimizer.adam(1e-3)).fit(data, 5);
 *   model.export(Path.of("classifier"));
 * }
 * }</pre>
 *
 * <p>Any number of threads can {@link #predict} at once. All else is for one thread at a time.
 */
public final class Model implements AutoCloseable {
  final Architecture architecture;
  final Tower tower;
  final Graph graph;
  final Session session;
  final Variables variables;

  private final Callable predict;
  private final Map<String, TensorSpec> weights = new LinkedHashMap<>();
  private final boolean deviceIsFixed;

  /** By the digests of the training towers' GraphDefs. */
  private final Map<ByteBuffer, String> towerPrefixes = new HashMap<>();

  /** Written to replace weights, and read by a prediction that takes several runs. */
  private final ReadWriteLock replacing = new ReentrantReadWriteLock();

  /** Null while each call uses its thread's. */
  private volatile Device device;

  private int scopes;

  private Model(Architecture architecture, SessionOptions options) {
    this.architecture = architecture;
    tower = new Tower(architecture, false);
    deviceIsFixed = options.device().isPresent();
    graph = new Graph().importGraphDef(tower.graphDef);
    // A pretrained base must not take its input for the name of a checkpoint.
    session = new Session(graph, options.withSaverPrefixes(false));
    variables = new Variables(graph, session);
    try {
      for (Weight weight : tower.weights.values()) {
        variables.adopt(weight.name, weight.type, weight.shape);
        weights.put(weight.name, TensorSpec.of(weight.name, weight.type, weight.shape));
      }
      tower.fillTables.ifPresent(fill -> session.runner().target(fill).run().close());
      predict = fed("").fetch(tower.output.name()).build();
      initialize(0);
    } catch (RuntimeException e) {
      close();
      throw e;
    }
    architecture.symbols.stream().filter(s -> s.layer != null).forEach(s -> s.layer.markBuilt());
  }

  /**
   * Returns a model that applies layers one after the other.
   *
   * @throws IllegalArgumentException if a layer cannot take what it is given
   */
  public static Model sequential(Input input, Layer... layers) {
    return of(input, input.then(layers));
  }

  /** Returns the model that computes a value from one input. */
  public static Model of(Input input, Symbol output) {
    return of(List.of(input), output);
  }

  /** Returns the model that computes a value from inputs, which it takes in this order. */
  public static Model of(List<Input> inputs, Symbol output) {
    return of(inputs, output, SessionOptions.defaults());
  }

  /** As {@link #of(List, Symbol)}, with options for threads, placement and custom ops. */
  public static Model of(List<Input> inputs, Symbol output, SessionOptions options) {
    return new Model(new Architecture(inputs, output), options);
  }

  /**
   * Gives all the weights their first values again, and returns this model. A new model has those
   * of the seed 0.
   */
  public Model initialize(long seed) {
    try (Tensors values = new Tensors()) {
      tower.weights.forEach((name, weight) -> values.put(name, weight.draw(seed)));
      write(values.byName);
    }
    return this;
  }

  /**
   * Computes the output for one batch. The caller closes the inputs and the result.
   *
   * @throws IllegalArgumentException if an input is missing, or has the wrong type or shape
   */
  public Tensor predict(Tensor... inputs) {
    checkBatch(List.of(inputs));
    return call(predict, inputs).get(0);
  }

  /** Computes the outputs for all of the data, in order. The caller closes them. */
  public Tensor predict(Dataset data, int batchSize) {
    List<Tensor> parts = new ArrayList<>();
    // All the batches must meet the same weights.
    replacing.readLock().lock();
    try {
      Batching.forEach(
          data, batchSize, batch -> parts.add(predict(batch.inputs.toArray(new Tensor[0]))));
      return Batching.join(parts);
    } finally {
      replacing.readLock().unlock();
      parts.forEach(Tensor::close);
    }
  }

  /** Returns the type and the shape of each weight, by names such as {@code dense_1/kernel}. */
  public Map<String, TensorSpec> weights() {
    return Collections.unmodifiableMap(weights);
  }

  /** Returns the present value of one of the {@link #weights}, on the host. */
  public Tensor weight(String name) {
    return variables.read(List.of(known(name))).byName.get(name);
  }

  /** Replaces one of the {@link #weights} by a tensor of its type and shape. */
  public void setWeight(String name, Tensor value) {
    write(Map.of(known(name), value));
  }

  /**
   * Writes the weights as a TensorFlow checkpoint, to local files that start with this prefix. One
   * that is there is replaced whole or not at all.
   */
  public void saveWeights(Path prefix) {
    try (Tensors values = variables.read(weights.keySet())) {
      values.write(prefix);
    }
  }

  /**
   * Reads the weights from what {@link #saveWeights} or {@link #export} wrote, or from one of a
   * trainer's checkpoints. A prediction on another thread uses all the old weights or all the new.
   *
   * @throws IllegalArgumentException if one is missing or has another shape; none changes then
   */
  public void loadWeights(Path path) {
    try (Tensors values = Tensors.read(path, weights::containsKey)) {
      for (String name : weights.keySet()) {
        require(values.byName.containsKey(name), "%s lacks the weight '%s'", path, name);
      }
      write(values.byName);
    }
  }

  /**
   * Writes a SavedModel to a local folder, and replaces any that is there whole or not at all. Its
   * signature {@code serving_default} takes the inputs by their names, and gives {@code output}.
   */
  public void export(Path folder) {
    try (Tensors values = variables.read(weights.keySet())) {
      SavedModel.write(folder, Export.savedModel(tower), values.byName);
    }
  }

  /**
   * Moves the weights and the optimizers' state to a device, where all later work runs. Until then
   * each call uses {@linkplain Device#makeCurrent its thread's device}. A listener may call this.
   *
   * @throws IllegalStateException if the device cannot be used, or the model's options name one
   */
  public void moveTo(Device device) {
    Objects.requireNonNull(device, "device");
    if (deviceIsFixed) {
      throw new IllegalStateException("the model's SessionOptions fix its device");
    }
    variables.moveTo(device);
    this.device = device;
  }

  /** Returns the device that the model was {@linkplain #moveTo moved to}, if it was. */
  public Optional<Device> device() {
    return Optional.ofNullable(device);
  }

  /** Returns a table of the layers, with their outputs' shapes and their numbers of parameters. */
  public String summary() {
    return Summary.of(architecture, tower);
  }

  /** Frees the weights, and the state of the model's trainers. */
  @Override
  public void close() {
    session.close();
    graph.close();
  }

  /** A scope that no node has. No layer's name starts with a dot. */
  String newScope(String purpose) {
    return "." + purpose + "_" + ++scopes;
  }

  /**
   * Returns the prefix of a training tower's nodes in the graph. Nodes cannot be removed, and may
   * hold a pretrained base's constants, so trainers with equal towers share one.
   */
  String importTower(Tower training) {
    return towerPrefixes.computeIfAbsent(
        ByteBuffer.wrap(Fingerprint.digest(List.of(training.graphDef))),
        digest -> {
          String prefix = newScope("training") + "/";
          graph.importGraphDef(training.graphDef, prefix);
          return prefix;
        });
  }

  /** Starts a callable that is fed the inputs of the tower whose nodes have this prefix. */
  Callable.Builder fed(String prefix) {
    Callable.Builder builder = session.callable();
    tower.inputs.forEach(input -> builder.feed(prefix + input.name()));
    return builder;
  }

  Result call(Callable callable, Tensor... feeds) {
    return Variables.on(device, () -> callable.call(feeds));
  }

  void write(Map<String, Tensor> values) {
    replacing.writeLock().lock();
    try {
      variables.write(values, device);
    } finally {
      replacing.writeLock().unlock();
    }
  }

  /** Returns the number of examples. */
  long checkBatch(List<Tensor> batch) {
    require(
        batch.size() == tower.inputs.size(),
        "the model takes the inputs %s, but got %s tensors",
        tower.inputs,
        batch.size());
    for (int i = 0; i < batch.size(); i++) {
      TensorSpec input = tower.inputs.get(i);
      Shape shape = batch.get(i).shape();
      require(
          batch.get(i).dataType() == input.dataType() && Checks.agree(shape, input.shape()),
          "the model's input '%s' is %s, but the batch is %s%s",
          input.name(),
          input,
          batch.get(i).dataType(),
          shape);
      Shape first = batch.get(0).shape();
      require(
          shape.size(0) == first.size(0),
          "the inputs %s and %s differ in their examples",
          first,
          shape);
    }
    return batch.get(0).shape().size(0);
  }

  private String known(String name) {
    require(
        weights.containsKey(name),
        "the model has no weight '%s'; it has %s",
        name,
        weights.keySet());
    return name;
  }
}
