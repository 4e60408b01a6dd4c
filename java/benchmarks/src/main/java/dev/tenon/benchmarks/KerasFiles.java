package dev.tenon.benchmarks;

import static dev.tenon.benchmarks.Figures.decimals;
import static dev.tenon.benchmarks.Figures.median;

import dev.tenon.Device;
import dev.tenon.SavedModel;
import dev.tenon.SessionOptions;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/**
 * Times image models from their Keras files, beside their own SavedModel exports, on the CPU.
 *
 * <p>Usage: {@code KerasFiles FILE...}. The export of {@code name.keras} is the folder {@code
 * name}, as {@code scripts/make_keras_applications.py --export} writes them.
 */
public final class KerasFiles {
  private static final int WARM_UPS = 5;
  private static final int FEWEST_ROUNDS = 15;
  private static final Duration TIMED_FOR = Duration.ofSeconds(2);
  private static final int WHITE = 255;

  private KerasFiles() {}

  /** Prints a row for each file. */
  public static void main(String[] files) throws InterruptedException {
    System.out.println(
        "| File | Its ms | The export's ms | Ratio | Load, ms | The export's load |");
    System.out.println("|---|--:|--:|--:|--:|--:|");
    for (String file : files) {
      Figures.print(file.replaceFirst(".*/", ""), () -> compare(file));
    }
  }

  private static String compare(String path) {
    try (Loaded file = new Loaded(path);
        Loaded export = new Loaded(path.substring(0, path.lastIndexOf('.')))) {
      double roundMillis = 0;
      for (int run = 0; run < WARM_UPS; run++) {
        roundMillis = file.timeCall() + export.timeCall();
      }

      // The two take turns, so that noise hits both alike.
      int rounds = Math.max(FEWEST_ROUNDS, (int) (TIMED_FOR.toMillis() / roundMillis));
      double[] fileMillis = new double[rounds];
      double[] exportMillis = new double[rounds];
      double[] ratios = new double[rounds];
      for (int round = 0; round < rounds; round++) {
        fileMillis[round] = file.timeCall();
        exportMillis[round] = export.timeCall();
        ratios[round] = fileMillis[round] / exportMillis[round];
      }
      return String.join(
          " | ",
          decimals(median(fileMillis), 2),
          decimals(median(exportMillis), 2),
          decimals(median(ratios), 3),
          decimals(file.loadMillis, 0),
          decimals(export.loadMillis, 0));
    }
  }

  /** A model, and an image to call it on. */
  private static final class Loaded implements AutoCloseable {
    final double loadMillis;
    private final SavedModel model;
    private final Map<String, Tensor> inputs = new HashMap<>();

    Loaded(String path) {
      long start = System.nanoTime();
      model = SavedModel.load(path, SessionOptions.defaults().withDevice(Device.cpu()));
      loadMillis = millisSince(start);
      model.signatures().get("serving_default").inputs().forEach(this::addImage);
    }

    double timeCall() {
      long start = System.nanoTime();
      model.call("serving_default", inputs).close();
      return millisSince(start);
    }

    @Override
    public void close() {
      inputs.values().forEach(Tensor::close);
      model.close();
    }

    private void addImage(String key, TensorSpec input) {
      long[] sizes = input.shape().toArray();
      sizes[0] = 1;
      float[] pixels = new float[(int) (sizes[1] * sizes[2] * sizes[3])];
      Random random = new Random(0);
      for (int i = 0; i < pixels.length; i++) {
        pixels[i] = WHITE * random.nextFloat();
      }
      inputs.put(key, Tensor.of(pixels, sizes));
    }

    private static double millisSince(long startNanos) {
      return (System.nanoTime() - startNanos) / 1e6;
    }
  }
}
