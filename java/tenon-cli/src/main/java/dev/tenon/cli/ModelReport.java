package dev.tenon.cli;

import static java.util.stream.Collectors.joining;

import dev.tenon.DataType;
import dev.tenon.Operation;
import dev.tenon.Output;
import dev.tenon.Quantization;
import dev.tenon.Session;
import dev.tenon.Signature;
import dev.tenon.TensorSpec;
import java.io.PrintWriter;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/** What {@code tenon inspect} finds out about a model, as text or as JSON. */
final class ModelReport {
  /** Constants of other types are taken for shapes, indices or text, and not for weights. */
  private static final Set<DataType> WEIGHT_TYPES =
      Set.of(
          DataType.FLOAT32,
          DataType.FLOAT64,
          DataType.FLOAT16,
          DataType.BFLOAT16,
          DataType.INT8,
          DataType.UINT8);

  private final LoadedModel model;

  /** The nodes that a run needs, or the main graph's if no run could be planned. */
  private final RunGraph graph;

  /** Java code that runs the model, for the user to copy. */
  private final String snippet;

  private final Map<String, TensorSpec> weights;
  private final Set<String> unsupportedOps;

  ModelReport(LoadedModel model, RunGraph graph, String snippet) {
    this.model = model;
    this.graph = graph;
    this.snippet = snippet;
    weights = findWeights(model);
    unsupportedOps = findUnsupportedOps(model);
  }

  /** Prints the report for a reader, with up to so many of the largest weights. */
  void print(String path, int mostWeights, PrintWriter out) {
    Long version = version();
    out.println(path + ": " + format() + (version == null ? "" : ", version " + version));
    printInputsAndOutputs(out);
    printOps(out);
    printWeights(mostWeights, out);
    out.printf("%nIn Java, with dev.tenon.*:%n%s", snippet);
  }

  Map<String, Object> toJson() {
    Map<String, Object> signatures = new LinkedHashMap<>();
    model.signatures().forEach((name, signature) -> signatures.put(name, toJson(signature)));

    Map<String, Object> report = new LinkedHashMap<>();
    report.put("format", format());
    report.put("version", version());
    report.put("signatures", signatures);
    report.put("inputs", toJson(model.inputs));
    report.put("outputs", toJson(model.outputs));
    report.put("ops", graph.opCounts());
    report.put("unsupportedOps", unsupportedOps);
    report.put("placementProblem", graph.problem);
    report.put("weights", toJson(weights));
    report.put("parameters", parameterCount());
    report.put("java", snippet);
    return report;
  }

  private static Map<String, Object> toJson(Signature signature) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("inputs", toJson(signature.inputs()));
    object.put("outputs", toJson(signature.outputs()));
    return object;
  }

  private static Map<String, Object> toJson(Map<String, TensorSpec> specs) {
    Map<String, Object> object = new LinkedHashMap<>();
    specs.forEach((key, spec) -> object.put(key, toJson(spec)));
    return object;
  }

  private static Map<String, Object> toJson(TensorSpec spec) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("node", spec.name());
    object.put("type", spec.dataType().toString());
    object.put("shape", spec.shape().rank() < 0 ? null : spec.shape().toArray());
    spec.quantization().ifPresent(quantization -> object.put("quantization", toJson(quantization)));
    return object;
  }

  private static Map<String, Object> toJson(Quantization quantization) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("scales", quantization.scales());
    object.put("zeroPoints", quantization.zeroPoints());
    object.put("axis", quantization.isPerChannel() ? quantization.axis() : null);
    return object;
  }

  private void printInputsAndOutputs(PrintWriter out) {
    for (Map.Entry<String, Signature> named : model.signatures().entrySet()) {
      out.printf("%nSignature %s%n", named.getKey());
      printSpecs(named.getValue().inputs(), named.getValue().outputs(), out);
    }
    if (model.signature == null) {
      out.printf("%nLikely inputs and outputs%n");
      printSpecs(model.inputs, model.outputs, out);
    }
  }

  private static void printSpecs(
      Map<String, TensorSpec> inputs, Map<String, TensorSpec> outputs, PrintWriter out) {
    inputs.forEach((key, spec) -> out.printf("  input  %s: %s%n", key, describe(spec)));
    outputs.forEach((key, spec) -> out.printf("  output %s: %s%n", key, describe(spec)));
  }

  private static String describe(TensorSpec spec) {
    return spec + spec.quantization().map(quantization -> ", " + quantization).orElse("");
  }

  private void printOps(PrintWriter out) {
    String counts =
        graph.opCounts().entrySet().stream()
            .map(op -> op.getKey() + " " + op.getValue())
            .collect(joining(", "));
    out.printf("%nOps, in %d nodes:%n  %s%n", graph.nodes.size(), counts);

    String unsupported = unsupportedOps.isEmpty() ? "none" : String.join(", ", unsupportedOps);
    out.println("Unsupported ops: " + unsupported);
    if (graph.problem != null) {
      out.println(
          "These are the main graph's nodes, since no run could be planned: " + graph.problem);
    }
  }

  private void printWeights(int mostWeights, PrintWriter out) {
    out.printf("%nWeights: %d, with %d parameters%n", weights.size(), parameterCount());
    Comparator<TensorSpec> bySize = Comparator.comparingLong(spec -> spec.shape().elementCount());
    weights.entrySet().stream()
        .sorted(Map.Entry.comparingByValue(bySize.reversed()))
        .limit(mostWeights)
        .forEach(weight -> out.printf("  %s: %s%n", weight.getKey(), weight.getValue()));
    if (weights.size() > mostWeights) {
      out.println("  and " + (weights.size() - mostWeights) + " more, which --weights lists");
    }
  }

  private String format() {
    return model.saved == null ? "GraphDef" : model.saved.format();
  }

  /** Null unless the model was chosen among numbered versions. */
  private Long version() {
    if (model.saved == null || model.saved.version().isEmpty()) {
      return null;
    }
    return model.saved.version().getAsLong();
  }

  /** A weight whose shape is not fully known counts as none. */
  private long parameterCount() {
    return weights.values().stream()
        .mapToLong(weight -> Math.max(weight.shape().elementCount(), 0))
        .sum();
  }

  /** The variables; or in a frozen graph, the constants that are more than a number or a shape. */
  private static Map<String, TensorSpec> findWeights(LoadedModel model) {
    if (model.saved != null && !model.saved.weights().isEmpty()) {
      return model.saved.weights();
    }
    Map<String, TensorSpec> weights = new TreeMap<>();
    for (Operation node : model.graph.operations()) {
      if (!node.type().equals("Const")) {
        continue;
      }
      Output value = node.output(0);
      if (WEIGHT_TYPES.contains(value.dataType()) && value.shape().rank() > 0) {
        weights.put(node.name(), TensorSpec.of(value.name(), value.dataType(), value.shape()));
      }
    }
    return weights;
  }

  /**
   * The ops that Tenon lacks and that any signature needs; or without signatures, that the outputs
   * need.
   */
  private static Set<String> findUnsupportedOps(LoadedModel model) {
    Set<String> ops = new TreeSet<>();
    if (model.signature == null) {
      Session.Runner runner = model.session.runner();
      model.outputs.values().forEach(output -> runner.fetch(output.name()));
      ops.addAll(runner.missingOps());
    }
    for (String signature : model.signatures().keySet()) {
      ops.addAll(model.saved.missingOps(signature));
    }
    return ops;
  }
}
