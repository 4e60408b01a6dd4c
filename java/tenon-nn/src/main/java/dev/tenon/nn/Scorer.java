package dev.tenon.nn;

import static dev.tenon.nn.Checks.require;

import dev.tenon.Callable;
import dev.tenon.DataType;
import dev.tenon.Output;
import dev.tenon.Result;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;

/** Runs a tower and a loss on batches. It makes one callable for each type and shape of labels. */
final class Scorer {
  private final Model model;
  private final String scope;
  private final Loss loss;
  private final String prefix;
  private final Output output;
  private final BiConsumer<Callable.Builder, Collection<Output>> extension;
  private final Map<List<Object>, Callable> callables = new HashMap<>();
  private List<String> metricNames = List.of();

  /**
   * @param scope the trainer's, which gets the nodes of the loss
   * @param prefix that of the tower's nodes in the model's graph
   * @param extension adds feeds and targets to a callable, given the loss and the other metrics
   */
  Scorer(
      Model model,
      String scope,
      Loss loss,
      String prefix,
      Tower tower,
      BiConsumer<Callable.Builder, Collection<Output>> extension) {
    this.model = model;
    this.scope = scope;
    this.loss = loss;
    this.prefix = prefix;
    this.extension = extension;
    output = GraphOps.find(model.graph, prefix + tower.output.name());
    require(
        output.dataType() == DataType.FLOAT32,
        "a loss needs float32, but the model gives %s",
        output.dataType());
  }

  /** Returns the batch's metrics. The extra feeds are those that the extension added. */
  Map<String, Double> run(List<Tensor> inputs, Tensor labels, List<Tensor> extraFeeds) {
    Callable callable = prepare(inputs, labels);
    List<Tensor> feeds = new ArrayList<>(inputs);
    feeds.add(labels);
    feeds.addAll(extraFeeds);
    Map<String, Double> metrics = new LinkedHashMap<>();
    try (Result result = model.call(callable, feeds.toArray(new Tensor[0]))) {
      metricNames.forEach(
          name -> metrics.put(name, (double) result.get(metrics.size()).floatValue()));
    }
    return Collections.unmodifiableMap(metrics);
  }

  /** The loss comes first. They are known once a batch has been prepared. */
  List<String> metricNames() {
    return metricNames;
  }

  /** Checks a batch, and returns the callable for it. */
  Callable prepare(List<Tensor> inputs, Tensor labels) {
    long size = model.checkBatch(inputs);
    require(size > 0, "the batch is empty");
    require(labels != null, "the data has no labels");
    require(labels.dataType() != DataType.STRING, "labels must be numbers, not strings");
    require(
        labels.shape().rank() > 0 && labels.shape().size(0) == size,
        "the batch has %s examples, but its labels are %s",
        size,
        labels.shape());
    Shape shape = openShape(labels);
    Callable callable =
        callables.computeIfAbsent(
            List.of(labels.dataType(), shape), key -> build(labels.dataType(), shape));
    loss.check(labels, model.tower.output.shape());
    return callable;
  }

  private Callable build(DataType type, Shape shape) {
    GraphOps ops = new GraphOps(model.graph, scope + "/" + model.newScope("loss"));
    Output labels = ops.placeholder(type, shape);
    Map<String, Output> metrics = loss.build(ops, labels, output);
    metricNames = List.copyOf(metrics.keySet());
    Callable.Builder builder = model.fed(prefix).feed(labels.name());
    metrics.values().forEach(metric -> builder.fetch(metric.name()));
    extension.accept(builder, metrics.values());
    return builder.build();
  }

  /** Leaves open the size of the batch, and whatever else varies in the model's output. */
  private Shape openShape(Tensor labels) {
    Shape given = model.tower.output.shape();
    long[] sizes = labels.shape().toArray();
    for (int axis = 0; axis < Math.min(sizes.length, given.rank()); axis++) {
      if (axis == 0 || given.size(axis) < 0) {
        sizes[axis] = -1;
      }
    }
    return Shape.of(sizes);
  }
}
