package dev.tenon.gpucheck;

import static dev.tenon.gpucheck.Network.INPUT;
import static dev.tenon.gpucheck.Network.OUTPUT;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import dev.tenon.Callable;
import dev.tenon.Device;
import dev.tenon.Result;
import dev.tenon.RunOptions;
import dev.tenon.Session;
import dev.tenon.SessionOptions;
import dev.tenon.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;

/**
 * Compares a network's results on the first GPU with the CPU's, times it and profiles it. It
 * appends rows to a tab-separated table, from which {@code time_pytorch.py} reads which networks
 * and sizes to time in PyTorch.
 */
final class Trial {
  /** What products may round their inputs to, and the error that is then allowed. */
  private enum Precision {
    FLOAT32(1e-4),
    TF32(2e-2),
    BFLOAT16(1e-1);

    /** It is relative to the largest element. */
    final double tolerance;

    Precision(double tolerance) {
      this.tolerance = tolerance;
    }

    SessionOptions set(SessionOptions options) {
      return options
          .withGpuTf32(this == TF32)
          .withPrecision(this == BFLOAT16 ? "bfloat16" : "float32");
    }
  }

  /** Enough runs to compile the kernels, and to capture a CUDA graph and replay it. */
  private static final int WARM_UPS = 4;

  private static final int FEWEST_RUNS = 3;
  private static final Duration TIMED_FOR = Duration.ofSeconds(2);
  private static final String COLUMNS =
      "network\tbatch\tsize\twidth\tprecision\tms\terror\tverdict";

  private final Device gpu = Device.gpu(0);

  /** With these, an op that the GPU cannot run fails instead of moving to the CPU. */
  private final SessionOptions strict = SessionOptions.defaults().withSoftPlacement(false);

  private final List<Precision> precisions;
  private final Path table;
  private final Path profiles;
  private final Duration timedFor;
  private boolean hasFailed;

  Trial(String backend, Path folder, boolean small) throws IOException {
    precisions = backend.equals("cuda") ? List.of(Precision.values()) : List.of(Precision.FLOAT32);
    table = folder.resolve(backend + ".tsv");
    profiles = folder.resolve(backend + "-profiles.txt");
    timedFor = small ? Duration.ZERO : TIMED_FOR;
    System.out.println(COLUMNS);
    if (!Files.exists(table)) {
      append(table, COLUMNS);
    }
  }

  boolean hasFailed() {
    return hasFailed;
  }

  /**
   * Adds a row for each precision, which starts with the columns in {@code work}. The first input
   * is the one that is timed. The second has the same shape and is run once, to catch a GPU that
   * returns an earlier run's result. This method closes both.
   */
  void run(String work, Network net, Tensor first, Tensor second) throws IOException {
    try (first;
        second;
        Session cpu = new Session(net.graph, strict.withDevice(Device.cpu()));
        Callable onCpu = cpu.callable().feed(INPUT).fetch(OUTPUT).build()) {
      Example usual = new Example(first, elements(onCpu.call(first)));
      Example fresh = new Example(second, elements(onCpu.call(second)));
      if (!(fresh.errorOf(usual.expected) > 2 * Precision.TF32.tolerance)) {
        throw new IllegalStateException("the inputs are too alike to show a stale result");
      }
      for (Precision precision : precisions) {
        try (Session session = new Session(net.graph, precision.set(strict.withDevice(gpu)))) {
          String name = precision.name().toLowerCase(Locale.ROOT);
          measure(work + "\t" + name, session, usual, fresh, precision.tolerance);
        }
      }
    } catch (RuntimeException e) {
      // The failure is only noted, since the run with the other batch size may still work.
      hasFailed = true;
      System.out.println(work + " failed: " + e);
    }
  }

  private void measure(String work, Session session, Example usual, Example fresh, double tolerance)
      throws IOException {
    // A feed from the host lands in the same buffer each time, so the last run replays the CUDA
    // graph of the others, on an input that it has not seen.
    Callable fromHost = session.callable().feed(INPUT).fetch(OUTPUT).build();
    double error = 0;
    for (int run = 0; run <= WARM_UPS; run++) {
      Example example = run < WARM_UPS ? usual : fresh;
      error = Math.max(error, example.errorOf(elements(fromHost.call(example.input))));
    }

    Callable resident = session.callable().feed(INPUT, gpu).fetch(OUTPUT, gpu).build();
    try (Tensor input = usual.input.copyTo(gpu)) {
      double millis = medianMillis(resident, input, timedFor);
      error = Math.max(error, usual.errorOf(elements(resident.call(input))));
      boolean agrees = error <= tolerance;
      hasFailed |= !agrees;
      String verdict = agrees ? "agrees" : "DIFFERS";
      String row = String.format(Locale.ROOT, "%s\t%.4f\t%.1e\t%s", work, millis, error, verdict);
      System.out.println(row);
      append(table, row);
      try (Result result = resident.call(RunOptions.defaults().withProfile(true), input)) {
        append(profiles, "== " + work + "\n" + result.profile().toTable());
      }
    }
  }

  static double medianMillis(Callable callable, Tensor input, Duration timedFor) {
    for (int run = 0; run < WARM_UPS; run++) {
      callable.call(input).close();
    }
    List<Long> nanos = new ArrayList<>();
    long end = System.nanoTime() + timedFor.toNanos();
    while (nanos.size() < FEWEST_RUNS || System.nanoTime() < end) {
      long start = System.nanoTime();
      callable.call(input).close();
      nanos.add(System.nanoTime() - start);
    }
    Collections.sort(nanos);
    return nanos.get(nanos.size() / 2) / 1e6;
  }

  private static void append(Path file, String line) throws IOException {
    Files.writeString(file, line + "\n", CREATE, APPEND);
  }

  private static float[] elements(Result result) {
    try (result) {
      return result.get(0).toFloatArray();
    }
  }

  /** An input, and the CPU's result for it. */
  private static final class Example {
    final Tensor input;
    final float[] expected;

    Example(Tensor input, float[] expected) {
      this.input = input;
      this.expected = expected;
    }

    /** Returns the largest difference over the largest expected element, or NaN if one is NaN. */
    double errorOf(float[] actual) {
      double largest = 0;
      double difference = 0;
      for (int i = 0; i < expected.length; i++) {
        largest = Math.max(largest, Math.abs(expected[i]));
        difference = Math.max(difference, Math.abs(expected[i] - actual[i]));
      }
      return difference / largest;
    }
  }
}
