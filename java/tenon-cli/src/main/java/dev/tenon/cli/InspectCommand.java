package dev.tenon.cli;

import static dev.tenon.cli.Json.object;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;

import dev.tenon.DataType;
import dev.tenon.Operation;
import dev.tenon.Output;
import dev.tenon.Session;
import dev.tenon.TensorSpec;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "inspect",
    description = "Shows a model's inputs, outputs, ops and weights, and Java that runs it.")
final class InspectCommand extends Subcommand {
  private static final int WEIGHTS_SHOWN = 10;
  private static final Set<DataType> WEIGHT_TYPES =
      Set.of(
          DataType.FLOAT32,
          DataType.FLOAT64,
          DataType.FLOAT16,
          DataType.BFLOAT16,
          DataType.INT8,
          DataType.UINT8);

  @Mixin private ModelOptions options;
  @Mixin private GeneratedInputs generated;

  @Option(
      names = "--dot",
      paramLabel = "FILE",
      description = "Write a Graphviz drawing, coloured by device.")
  private Path drawing;

  @Option(names = "--weights", description = "List every weight, and not only the largest.")
  private boolean allWeights;

  @Override
  void run(PrintWriter out) throws IOException {
    try (LoadedModel model = LoadedModel.load(options)) {
      RunGraph run = RunGraph.of(model, generated);
      Map<String, Long> ops =
          run.nodes.stream().collect(groupingBy(node -> node.type, TreeMap::new, counting()));
      Map<String, TensorSpec> weights = weights(model);
      Set<String> unsupported = unsupported(model);
      String snippet = Snippet.of(model, options, generated);
      if (drawing != null) {
        OutputFiles.write(drawing, file -> file.write(run.toDot().getBytes(UTF_8)));
      }
      if (json) {
        Map<String, Object> signatures = new LinkedHashMap<>();
        model
            .signatures()
            .forEach(
                (name, each) ->
                    signatures.put(
                        name,
                        object(
                            "inputs", toJson(each.inputs()), "outputs", toJson(each.outputs()))));
        Json.write(
            object(
                "format",
                format(model),
                "version",
                version(model),
                "signatures",
                signatures,
                "inputs",
                toJson(model.inputs),
                "outputs",
                toJson(model.outputs),
                "ops",
                ops,
                "unsupportedOps",
                unsupported,
                "placementProblem",
                run.problem,
                "weights",
                toJson(weights),
                "parameters",
                parameters(weights),
                "java",
                snippet),
            out);
        return;
      }
      Long version = version(model);
      out.println(
          options.path + ": " + format(model) + (version == null ? "" : ", version " + version));
      printInterface(model, out);
      out.printf(
          "%nOps, in %d nodes:%n  %s%n",
          run.nodes.size(),
          ops.entrySet().stream()
              .map(op -> op.getKey() + " " + op.getValue())
              .collect(joining(", ")));
      out.println(
          "Unsupported ops: " + (unsupported.isEmpty() ? "none" : String.join(", ", unsupported)));
      if (run.problem != null) {
        out.println(
            "These are the main graph's nodes, since no run could be planned: " + run.problem);
      }
      printWeights(weights, out);
      out.printf("%nIn Java, with dev.tenon.*:%n%s", snippet);
    }
  }

  private static String format(LoadedModel model) {
    return model.saved == null ? "GraphDef" : "SavedModel";
  }

  /** Null unless it was chosen among numbered versions. */
  private static Long version(LoadedModel model) {
    boolean isChosen = model.saved != null && model.saved.version().isPresent();
    return isChosen ? Long.valueOf(model.saved.version().getAsLong()) : null;
  }

  private static void printInterface(LoadedModel model, PrintWriter out) {
    model
        .signatures()
        .forEach(
            (name, signature) -> {
              out.printf("%nSignature %s%n", name);
              print("input ", signature.inputs(), out);
              print("output", signature.outputs(), out);
            });
    if (model.signature == null) {
      out.printf("%nLikely inputs and outputs%n");
      print("input ", model.inputs, out);
      print("output", model.outputs, out);
    }
  }

  private static void print(String role, Map<String, TensorSpec> specs, PrintWriter out) {
    specs.forEach((key, spec) -> out.printf("  %s %s: %s%n", role, key, spec));
  }

  private void printWeights(Map<String, TensorSpec> weights, PrintWriter out) {
    out.printf("%nWeights: %d, with %d parameters%n", weights.size(), parameters(weights));
    weights.entrySet().stream()
        .sorted(Comparator.comparingLong(weight -> -weight.getValue().shape().elementCount()))
        .limit(allWeights ? Long.MAX_VALUE : WEIGHTS_SHOWN)
        .forEach(weight -> out.printf("  %s: %s%n", weight.getKey(), weight.getValue()));
    if (!allWeights && weights.size() > WEIGHTS_SHOWN) {
      out.println("  and " + (weights.size() - WEIGHTS_SHOWN) + " more, which --weights lists");
    }
  }

  /** The variables; or in a frozen graph, the constants that are more than a number or a shape. */
  private static Map<String, TensorSpec> weights(LoadedModel model) {
    if (model.saved != null && !model.saved.weights().isEmpty()) {
      return model.saved.weights();
    }
    Map<String, TensorSpec> weights = new TreeMap<>();
    for (Operation node : model.graph.operations()) {
      if (node.type().equals("Const") && WEIGHT_TYPES.contains(node.output(0).dataType())) {
        Output value = node.output(0);
        if (value.shape().rank() > 0) {
          weights.put(node.name(), TensorSpec.of(value.name(), value.dataType(), value.shape()));
        }
      }
    }
    return weights;
  }

  private static long parameters(Map<String, TensorSpec> weights) {
    return weights.values().stream()
        .mapToLong(weight -> Math.max(weight.shape().elementCount(), 0))
        .sum();
  }

  private static Set<String> unsupported(LoadedModel model) {
    Session.Runner runner = model.session.runner();
    model.outputs.values().forEach(output -> runner.fetch(output.name()));
    Set<String> ops = new TreeSet<>(model.signature == null ? runner.missingOps() : Set.of());
    model.signatures().keySet().forEach(name -> ops.addAll(model.saved.missingOps(name)));
    return ops;
  }

  private static Map<String, Object> toJson(Map<String, TensorSpec> specs) {
    Map<String, Object> described = new LinkedHashMap<>();
    specs.forEach(
        (key, spec) -> {
          long[] shape = spec.shape().rank() < 0 ? null : spec.shape().toArray();
          described.put(
              key, object("node", spec.name(), "type", spec.dataType().toString(), "shape", shape));
        });
    return described;
  }
}
