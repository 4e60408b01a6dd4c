package dev.tenon.cli;

import dev.tenon.Result;
import dev.tenon.Tensor;
import dev.tenon.cli.formats.FileFormat;
import dev.tenon.cli.formats.JsonTensorWriter;
import dev.tenon.cli.formats.OutputFiles;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code tenon run}. */
@Command(name = "run", description = "Runs a model once, and prints or writes its outputs.")
final class RunCommand extends Subcommand {
  @Mixin private ModelOptions options;
  @Mixin private InputOptions inputs;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "[NAME=]FILE",
      description =
          "An .npz, .json, .csv or .tsv file for all outputs, or a .npy or image file for one.")
  private List<String> destinations = new ArrayList<>();

  @Option(
      names = "--keep",
      paramLabel = "COLUMN",
      split = ",",
      description = "Columns of a CSV input, such as an id, to copy to a CSV output.")
  private List<String> keptColumns = new ArrayList<>();

  @Option(
      names = "--exact-text",
      description = "In a CSV output, put no apostrophe before text that starts like a formula.")
  private boolean writesExactText;

  @Override
  void run(PrintWriter out) throws IOException {
    try (LoadedModel model = LoadedModel.load(options);
        Feeds feeds = model.newFeeds()) {
      // A mistake in the destinations is reported before the run, which may be long.
      Map<Path, Set<String>> keysByFile = parseDestinations(model.outputs.keySet());
      require(
          keptColumns.isEmpty() || keysByFile.keySet().stream().anyMatch(RunCommand::isTable),
          "--keep needs an --output that ends in .csv or .tsv");
      for (String name : keptColumns) {
        require(!model.outputs.containsKey(name), "--keep " + name + " has an output's name");
      }

      String columns = inputs.readInto(feeds, keptColumns);
      for (String key : model.requiredInputs()) {
        String complaint = "Missing --input " + key + "=SOURCE, of " + model.inputs.get(key);
        require(feeds.has(key), complaint + columns);
      }

      try (Result result = model.runner(feeds).run()) {
        Map<String, Tensor> outputs = new LinkedHashMap<>();
        int position = 0;
        for (String key : model.outputs.keySet()) {
          outputs.put(key, result.get(position++));
        }
        writeFiles(outputs, keysByFile, feeds);
        print(outputs, out);
      }
    }
  }

  private void writeFiles(
      Map<String, Tensor> outputs, Map<Path, Set<String>> keysByFile, Feeds feeds)
      throws IOException {
    for (Map.Entry<Path, Set<String>> file : keysByFile.entrySet()) {
      Map<String, Tensor> chosen = new LinkedHashMap<>();
      if (isTable(file.getKey())) {
        keptColumns.forEach(name -> chosen.put(name, feeds.keptColumns.get(name)));
      }
      file.getValue().forEach(key -> chosen.put(key, outputs.get(key)));
      write(file.getKey(), chosen);
    }
  }

  private void write(Path file, Map<String, Tensor> tensors) throws IOException {
    if (isTable(file)) {
      OutputFiles.writeTable(
          file, tensors, /* marksFormulas= */ !writesExactText, text -> note(file + ": " + text));
    } else {
      OutputFiles.writeTensors(file, tensors, inputs::images);
    }
  }

  private static boolean isTable(Path file) {
    return FileFormat.of(file.toString()) == FileFormat.CSV;
  }

  private void print(Map<String, Tensor> outputs, PrintWriter out) throws IOException {
    if (json) {
      JsonTensorWriter.write(outputs, out);
    } else {
      outputs.forEach((key, tensor) -> out.println(key + ": " + tensor));
    }
  }

  /** Returns each file to write, with the keys of the outputs that go into it. */
  private Map<Path, Set<String>> parseDestinations(Set<String> allKeys) {
    Map<Path, Set<String>> keysByFile = new LinkedHashMap<>();
    for (String destination : destinations) {
      String file = destination;
      Set<String> keys = allKeys;

      // An equals sign after a slash is part of a path, unless an output has just that name.
      String[] parts = destination.split("=", 2);
      if (parts.length == 2 && (allKeys.contains(parts[0]) || !parts[0].contains("/"))) {
        String key = parts[0];
        require(
            allKeys.contains(key), "There is no output '" + key + "'; the model gives " + allKeys);
        file = parts[1];
        keys = Set.of(key);
      }

      FileFormat format = FileFormat.of(file);
      require(
          format != FileFormat.OTHER,
          file + " must end in .npy, .npz, .json, .csv, .tsv, .png, .jpg, .bmp or .gif");
      require(
          format.holdsSeveral() || keys.size() == 1,
          file + " holds one output: say which of " + allKeys + ", as in NAME=" + file);
      require(!keysByFile.containsKey(Path.of(file)), file + " is named twice");
      keysByFile.put(Path.of(file), keys);
    }
    return keysByFile;
  }
}
