package dev.tenon.benchmarks;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;

/** A model and the last run that a case file records for it. */
public final class Workload {
  /** A frozen graph's file, or a SavedModel's folder. */
  public final Path model;

  public final List<Value> feeds;
  public final List<Value> fetches;
  final double tolerance;

  private Workload(Path model, List<Value> feeds, List<Value> fetches, double tolerance) {
    this.model = model;
    this.feeds = List.copyOf(feeds);
    this.fetches = List.copyOf(fetches);
    this.tolerance = tolerance;
  }

  static Workload read(String folder, String name) throws IOException {
    Path file = Path.of(folder, name + ".cases.gz");
    Path model = null;
    List<Value> feeds = new ArrayList<>();
    List<Value> fetches = new ArrayList<>();
    double tolerance = 1e-4;
    try (var lines =
        new BufferedReader(
            new InputStreamReader(
                new GZIPInputStream(Files.newInputStream(file)), StandardCharsets.UTF_8))) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        String[] fields = line.split("\t", -1);
        switch (fields[0]) {
          case "graph-file":
          case "saved-model":
            model = file.resolveSibling(fields[1]);
            break;
          case "tolerance":
            tolerance = Double.parseDouble(fields[1]);
            break;
          case "case":
          case "run":
            feeds.clear();
            fetches.clear();
            break;
          case "feed":
            feeds.add(Value.parse(fields));
            break;
          case "fetch":
            fetches.add(Value.parse(fields));
            break;
          default:
            throw new IOException(file + " has a " + fields[0] + " line, which cannot be timed");
        }
      }
    }
    if (model == null || fetches.isEmpty()) {
      throw new IOException(file + " names no model, or fetches nothing");
    }
    return new Workload(model, feeds, fetches, tolerance);
  }

  public boolean isSavedModel() {
    return Files.isDirectory(model);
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
