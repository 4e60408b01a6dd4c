package dev.tenon.cli;

import static java.util.stream.Collectors.joining;

import dev.tenon.TensorSpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Writes Java that runs a model on zeros and prints its outputs, for the user to start from. It is
 * one {@code try} statement, whose resources are the model, the inputs and the result.
 */
final class Snippet {
  private final LoadedModel model;
  private final ModelOptions options;

  /** Whether the code calls a signature by its keys, or else feeds and fetches nodes. */
  private final boolean callsSignature;

  private final List<String> resources = new ArrayList<>();

  /** For each input, the two arguments that pass it, such as {@code "x", input1}. */
  private final List<String> feedArguments = new ArrayList<>();

  /** For each output, its name as a literal. */
  private final List<String> outputNames = new ArrayList<>();

  private Snippet(LoadedModel model, ModelOptions options) {
    this.model = model;
    this.options = options;
    callsSignature =
        model.signature != null && options.feeds.isEmpty() && options.fetches.isEmpty();
  }

  static String of(LoadedModel model, ModelOptions options, GeneratedInputs generated) {
    return new Snippet(model, options).write(generated);
  }

  private String write(GeneratedInputs generated) {
    declareModel();
    for (Map.Entry<String, TensorSpec> input : model.inputs.entrySet()) {
      String key = input.getKey();
      declareInput(key, input.getValue(), generated.shapeOf(key, input.getValue()));
    }
    model.outputs.forEach((key, output) -> outputNames.add(nameLiteral(key, output)));
    resources.add("Result result = " + (callsSignature ? signatureCall() : runnerCall()));

    StringBuilder code = new StringBuilder("try (" + String.join(";\n    ", resources) + ") {\n");
    for (String output : outputNames) {
      code.append("  System.out.println(result.get(" + output + "));\n");
    }
    return code.append("}\n").toString();
  }

  private void declareModel() {
    String path = literal(options.path);
    if (model.saved == null) {
      resources.add("Graph graph = new Graph().importGraphDef(Path.of(" + path + "))");
      resources.add("Session session = new Session(graph)");
    } else {
      String tags = options.tags.stream().map(tag -> ", " + literal(tag)).collect(joining());
      resources.add("SavedModel model = SavedModel.load(" + path + weightsArguments() + tags + ")");
    }
  }

  private String weightsArguments() {
    if (options.weightsFile == null) {
      return "";
    }
    String file = "Path.of(" + literal(options.weightsFile.toString()) + ")";
    return ", SessionOptions.defaults(), ImportOptions.defaults().withWeights(" + file + ")";
  }

  private void declareInput(String key, TensorSpec input, long[] sizes) {
    String variable = "input" + (feedArguments.size() + 1);
    String type = "DataType." + input.dataType().name();
    String shape = Arrays.stream(sizes).mapToObj(size -> ", " + size).collect(joining());
    resources.add("Tensor " + variable + " = Tensor.zeros(" + type + shape + ")");
    feedArguments.add(nameLiteral(key, input) + ", " + variable);
  }

  private String signatureCall() {
    String entries =
        feedArguments.stream().map(feed -> "Map.entry(" + feed + ")").collect(joining(", "));
    return "model.call(" + literal(model.signature.name()) + ", Map.ofEntries(" + entries + "))";
  }

  private String runnerCall() {
    StringBuilder call = new StringBuilder(model.saved == null ? "session" : "model.session()");
    call.append(".runner()");
    feedArguments.forEach(feed -> call.append(".feed(" + feed + ")"));
    outputNames.forEach(output -> call.append(".fetch(" + output + ")"));
    return call.append(".run()").toString();
  }

  private String nameLiteral(String key, TensorSpec spec) {
    return literal(callsSignature ? key : spec.name());
  }

  /**
   * Quotes text as a Java string literal. A model's names are untrusted, so whatever could end the
   * literal is escaped.
   */
  private static String literal(String text) {
    StringBuilder literal = new StringBuilder("\"");
    for (int i = 0; i < text.length(); i++) {
      char character = text.charAt(i);
      if (character < ' ') {
        literal.append(String.format("\\%03o", (int) character));
      } else if (character == '"' || character == '\\') {
        literal.append('\\').append(character);
      } else {
        literal.append(character);
      }
    }
    return literal.append('"').toString();
  }
}
