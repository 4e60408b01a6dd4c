package dev.tenon.benchmarks;

import dev.tenon.Result;
import dev.tenon.SavedModel;
import dev.tenon.Tensor;
import dev.tenon.nn.Activation;
import dev.tenon.nn.Input;
import dev.tenon.nn.Layers;
import dev.tenon.nn.Model;
import dev.tenon.serving.Response;
import dev.tenon.serving.ServedModel;
import dev.tenon.serving.ServingOptions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.LongStream;

/**
 * Measures {@code tenon-serving} beside plain calls of a {@link SavedModel}. Each caller sends one
 * row to a dense network with 21 MB of weights, reads its result, and at once sends the next.
 */
public final class Serving {
  private static final int FEATURES = 1024;
  private static final int[] CALLERS = {1, 8, 64};
  private static final int MAX_BATCH_ROWS = 32;
  private static final Duration MAX_BATCH_DELAY = Duration.ofMillis(2);

  /** The ways to call take short turns, so that noise hits all alike. */
  private static final int TURNS = 5;

  private static final long TURN_NANOS = 1_000_000_000;

  private Serving() {}

  /** Takes a folder to write the network to. */
  public static void main(String[] args) {
    Path versions = Path.of(args[0]);
    writeNetwork(versions.resolve("1"));
    ServingOptions batching =
        ServingOptions.defaults().withBatching(MAX_BATCH_ROWS, MAX_BATCH_DELAY);
    try (SavedModel plain = SavedModel.load(versions);
        ServedModel unbatched = ServedModel.open(versions);
        ServedModel batched = ServedModel.open(versions, batching)) {
      Map<String, Function<Map<String, Tensor>, float[]>> ways = new LinkedHashMap<>();
      ways.put("`SavedModel.call`", inputs -> read(plain.call(inputs)));
      ways.put("served", inputs -> read(unbatched.call(inputs)));
      ways.put("served, batched", inputs -> read(batched.call(inputs)));

      System.out.println("| Callers | Way | Calls a second | Median, ms | 99th percentile, ms |");
      System.out.println("|--:|---|--:|--:|--:|");
      for (int callers : CALLERS) {
        race(ways, callers);
      }
    }
  }

  private static void writeNetwork(Path folder) {
    try (Model network =
        Model.sequential(
            Input.of(FEATURES),
            Layers.dense(2048, Activation.RELU),
            Layers.dense(1024, Activation.RELU),
            Layers.dense(1024, Activation.RELU),
            Layers.dense(10))) {
      network.export(folder);
    }
  }

  private static void race(Map<String, Function<Map<String, Tensor>, float[]>> ways, int callers) {
    Map<String, Tally> tallies = new LinkedHashMap<>();
    // The first turn only warms the code up.
    ways.values().forEach(call -> new Tally().takeTurn(call, callers));
    for (int turn = 0; turn < TURNS; turn++) {
      ways.forEach(
          (way, call) -> tallies.computeIfAbsent(way, key -> new Tally()).takeTurn(call, callers));
    }
    tallies.forEach((way, tally) -> System.out.println("| " + callers + " | " + way + tally.row()));
  }

  private static float[] read(Result result) {
    try (result) {
      return result.get("output").toFloatArray();
    }
  }

  private static float[] read(Response response) {
    try (response) {
      return response.get("output").toFloatArray();
    }
  }

  /** The latencies of one way's calls, and the time that its turns have taken. */
  private static final class Tally {
    private final LongStream.Builder latencies = LongStream.builder();
    private long totalNanos;

    void takeTurn(Function<Map<String, Tensor>, float[]> call, int callers) {
      long start = System.nanoTime();
      List<CompletableFuture<LongStream>> threads = new ArrayList<>();
      for (int i = 0; i < callers; i++) {
        float[] row = randomRow(i);
        threads.add(
            CompletableFuture.supplyAsync(
                () -> callUntil(start + TURN_NANOS, call, row), task -> new Thread(task).start()));
      }
      threads.forEach(CompletableFuture::join);
      totalNanos += System.nanoTime() - start;
      threads.forEach(thread -> thread.join().forEach(latencies));
    }

    String row() {
      long[] sorted = latencies.build().sorted().toArray();
      long perSecond = Math.round(sorted.length * 1e9 / totalNanos);
      String median = Figures.decimals(sorted[sorted.length / 2] / 1e6, 2);
      String tail = Figures.decimals(sorted[(int) (sorted.length * 0.99)] / 1e6, 2);
      return " | " + perSecond + " | " + median + " | " + tail + " |";
    }

    private static LongStream callUntil(
        long endNanos, Function<Map<String, Tensor>, float[]> call, float[] row) {
      LongStream.Builder latencies = LongStream.builder();
      for (long start = System.nanoTime(); start < endNanos; start = System.nanoTime()) {
        try (Tensor input = Tensor.of(row, 1, FEATURES)) {
          float[] unused = call.apply(Map.of("input", input));
        }
        latencies.add(System.nanoTime() - start);
      }
      return latencies.build();
    }

    private static float[] randomRow(long seed) {
      Random random = new Random(seed);
      float[] row = new float[FEATURES];
      for (int i = 0; i < FEATURES; i++) {
        row[i] = (float) random.nextGaussian();
      }
      return row;
    }
  }
}
