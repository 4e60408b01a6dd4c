package dev.tenon.nn;

import static dev.tenon.nn.Checks.require;

import dev.tenon.Callable;
import dev.tenon.DataType;
import dev.tenon.Operation;
import dev.tenon.OperationBuilder;
import dev.tenon.Output;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A training step: the gradients of a loss, and the updates, in one call. */
final class Step {
  /** How the graph's own check of the loss is told from other errors. */
  private static final String BAD_LOSS = "the training loss is not finite";

  private final Model model;
  private final String scope;
  private final Optimizer optimizer;
  private final Tower tower;
  private final String prefix;
  private final List<Weight> trainable;
  private final Scorer scorer;

  /** The optimizer's variables, by keys that are the same in every process. */
  final Map<String, String> slots = new LinkedHashMap<>();

  /** The scope is the trainer's, and gets all nodes but the tower's. */
  Step(Model model, String scope, Loss loss, Optimizer optimizer) {
    this.model = model;
    this.scope = scope;
    this.optimizer = optimizer;
    tower = new Tower(model.architecture, true);
    require(
        tower.weights.keySet().equals(model.weights().keySet()),
        "the layers declare the weights %s in training, but %s otherwise",
        tower.weights.keySet(),
        model.weights().keySet());
    trainable =
        tower.weights.values().stream().filter(Weight::isTrainable).collect(Collectors.toList());
    prefix = model.importTower(tower);
    scorer = new Scorer(model, scope, loss, prefix, tower, this::addUpdates);
    addSlots();
  }

  /** The names of the weights that a step writes. */
  List<String> written() {
    List<String> names = new ArrayList<>(tower.updates.keySet());
    trainable.forEach(weight -> names.add(weight.name));
    return names;
  }

  /** Runs the step that follows so many others, and returns the metrics from before its update. */
  Map<String, Double> run(List<Tensor> inputs, Tensor labels, long seed, long step) {
    double rate = Checks.notNegative(optimizer.schedule.rate(step), "the schedule's rate");
    List<Tensor> feeds = new ArrayList<>();
    for (int i = 0; i < tower.randomKeys.size(); i++) {
      feeds.add(Tensor.of(new long[] {Seeds.derive(seed, i), step}));
    }
    for (double setting : optimizer.rule.settings(rate, step)) {
      feeds.add(Tensor.scalar((float) setting));
    }
    try {
      return scorer.run(inputs, labels, feeds);
    } catch (IllegalArgumentException e) {
      if (String.valueOf(e.getMessage()).contains(BAD_LOSS)) {
        throw new ArithmeticException(
            "the loss is NaN or infinite at step "
                + (step + 1)
                + ", which has changed no weight;"
                + " look for NaN in the data, scale the inputs, lower the learning rate, or clip the gradients");
      }
      throw e;
    }
  }

  private void addSlots() {
    try (Tensors zeros = new Tensors()) {
      for (Weight weight : trainable) {
        for (String slot : optimizer.rule.slots()) {
          String key = weight.name + "/" + slot;
          String name = scope + "/optimizer/" + key;
          Variables.declare(model.graph, name, weight.type, weight.shape);
          model.variables.adopt(name, weight.type, weight.shape);
          zeros.put(name, Tensor.zeros(weight.type, weight.shape.toArray()));
          slots.put(key, name);
        }
      }
      model.write(zeros.byName);
    }
  }

  private void addUpdates(Callable.Builder callable, Collection<Output> metrics) {
    if (trainable.isEmpty()) {
      throw new IllegalStateException("the model has no trainable weights");
    }
    GraphOps ops = new GraphOps(model.graph, scope + "/" + model.newScope("update"));
    Output loss = metrics.iterator().next();
    List<Output> handles =
        trainable.stream().map(weight -> inTower(weight.name)).collect(Collectors.toList());
    List<Output> gradients = optimizer.clipping.apply(ops, model.graph.addGradients(loss, handles));

    // No variable changes until all that reads one is done, and the loss has proved finite.
    List<Operation> reading = new ArrayList<>();
    metrics.forEach(metric -> reading.add(metric.operation()));
    gradients.forEach(gradient -> reading.add(gradient.operation()));
    tower.updates.values().forEach(value -> reading.add(inTower(value).operation()));
    Operation ready =
        ops.builder("CheckNumerics", loss)
            .attr("message", BAD_LOSS)
            .controlInput(ops.group(reading))
            .build();

    tower.randomKeys.forEach(key -> callable.feed(prefix + key));
    List<Output> settings = new ArrayList<>();
    for (int left = optimizer.rule.settings(0, 0).length; left > 0; left--) {
      settings.add(ops.placeholder(DataType.FLOAT32, Shape.scalar()));
    }
    settings.forEach(setting -> callable.feed(setting.name()));
    for (int i = 0; i < trainable.size(); i++) {
      List<Output> variables = new ArrayList<>(List.of(handles.get(i)));
      for (String slot : optimizer.rule.slots()) {
        variables.add(GraphOps.find(model.graph, slots.get(trainable.get(i).name + "/" + slot)));
      }
      callable.target(
          optimizer.rule.update(ops, variables, gradients.get(i), settings, ready).name());
    }
    tower.updates.forEach(
        (name, value) -> {
          OperationBuilder assign = ops.builder("AssignVariableOp", inTower(name), inTower(value));
          callable.target(assign.controlInput(ready).build().name());
        });
  }

  private Output inTower(String name) {
    return GraphOps.find(model.graph, prefix + name);
  }
}
