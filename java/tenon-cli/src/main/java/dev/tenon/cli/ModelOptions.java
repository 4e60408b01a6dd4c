package dev.tenon.cli;

import dev.tenon.Device;
import dev.tenon.ImportOptions;
import dev.tenon.SessionOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The part of a command line that says which model to load, and how. */
final class ModelOptions {
  @Parameters(
      index = "0",
      paramLabel = "MODEL",
      description =
          "A SavedModel, a .keras, .h5 or .tflite file, a Keras config in JSON, a frozen graph, a checkpoint with a .meta file, or a zip of one.")
  String path;

  @Option(
      names = "--tags",
      split = ",",
      paramLabel = "TAG",
      description = "The SavedModel's graph, if it has several.")
  List<String> tags = new ArrayList<>();

  @Option(
      names = "--weights-file",
      paramLabel = "FILE",
      description = "The weights of a Keras config, unless they lie beside it.")
  Path weightsFile;

  @Option(
      names = "--signature",
      paramLabel = "NAME",
      description = "By default the only one, or serving_default.")
  String signature;

  @Option(
      names = "--feed",
      paramLabel = "NODE",
      description = "A node to feed, instead of the signature's inputs or those guessed.")
  List<String> feeds = new ArrayList<>();

  @Option(
      names = "--fetch",
      paramLabel = "NODE",
      description = "A node to fetch, instead of the signature's outputs or those guessed.")
  List<String> fetches = new ArrayList<>();

  @Option(names = "--device", paramLabel = "DEVICE", description = "auto, cpu, gpu or gpu:N.")
  private String device;

  @Option(
      names = "--threads",
      paramLabel = "N",
      description = "CPU threads; by default, all cores.")
  private Integer threads;

  ImportOptions importOptions() {
    ImportOptions options = ImportOptions.defaults().withResettable(false);
    return weightsFile == null ? options : options.withWeights(weightsFile);
  }

  SessionOptions sessionOptions() {
    // With saver prefixes, a string that is fed may name a checkpoint for the graph's saver to read
    // or write. That is allowed only if the user has chosen the fed nodes with --feed.
    SessionOptions options = SessionOptions.defaults().withSaverPrefixes(!feeds.isEmpty());
    if ("auto".equals(device)) {
      options = options.withAutoDevice();
    } else if (device != null) {
      options = options.withDevice(Device.parse(device));
    }
    if (threads != null) {
      options = options.withThreads(threads);
    }
    return options;
  }
}
