package dev.tenon.benchmarks;

import dev.tenon.DataType;
import dev.tenon.replay.Case;
import dev.tenon.replay.Value;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What a benchmark runs: a model, its inputs and its expected results. They are those of the last
 * run in a case file, which is a recording of TensorFlow running the model.
 */
public final class Workload {
  /** A frozen graph's file, a TensorFlow Lite file, or a SavedModel's folder. */
  public final Path model;

  public final List<Value> feeds;
  public final List<Value> fetches;
  final double tolerance;

  private Workload(Case recorded) {
    model = recorded.modelPath();
    feeds = List.copyOf(recorded.lastStep().feeds);
    // A race checks the first result, which must be numbers.
    fetches =
        recorded.lastStep().fetches.stream()
            .sorted(Comparator.comparing(fetch -> fetch.type == DataType.STRING))
            .collect(Collectors.toUnmodifiableList());
    tolerance = recorded.tolerance();
  }

  static Workload read(String folder, String name) throws IOException {
    return read(Path.of(folder, name + Case.FILE_SUFFIX));
  }

  static Workload read(Path caseFile) throws IOException {
    Workload workload = new Workload(Case.readAll(caseFile).get(0));
    if (workload.model == null || workload.fetches.isEmpty()) {
      throw new IOException(caseFile + " names no model's file, or fetches nothing");
    }
    if (workload.fetches.get(0).type == DataType.STRING) {
      throw new IOException(caseFile + " fetches only strings, and a result is checked as numbers");
    }
    return workload;
  }

  /** Returns a place for each fetch, for {@link Engine#run} to write to. */
  List<Value> blankResults() {
    return fetches.stream().map(Value::blank).collect(Collectors.toList());
  }

  public boolean isSavedModel() {
    return Files.isDirectory(model);
  }

  /** Whether it is a TensorFlow Lite file, whose feeds and fetches have its signature's keys. */
  boolean isTfLite() {
    return model.toString().endsWith(".tflite");
  }

  /** Returns the feeds with another size on one axis. */
  List<Value> feedsResized(int axis, int size) {
    return feeds.stream().map(feed -> feed.resized(axis, size)).collect(Collectors.toList());
  }

  /** The size of the files that hold the weights. */
  long weightBytes() throws IOException {
    try (Stream<Path> files = Files.walk(isSavedModel() ? model.resolve("variables") : model)) {
      return files.filter(Files::isRegularFile).mapToLong(file -> file.toFile().length()).sum();
    }
  }
}
