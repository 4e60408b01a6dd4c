package dev.tenon.gpucheck;

import static dev.tenon.gpucheck.Network.INPUT;
import static dev.tenon.gpucheck.Network.OUTPUT;

import dev.tenon.Callable;
import dev.tenon.Device;
import dev.tenon.Session;
import dev.tenon.SessionOptions;
import dev.tenon.Tensor;
import java.time.Duration;
import java.util.Locale;
import java.util.stream.IntStream;

/**
 * Times ResNet-50 and MiniLM on the CPU with 1, 2, 4 and more threads, up to all of its cores. It
 * is part of the GPU bundle, since a machine with a card has many cores.
 *
 * <p>{@code Scaling --small} takes small networks, and only shows that the program works.
 */
public final class Scaling {
  private static final int[] BATCHES = {1, 8};
  private static final Duration TIMED_FOR = Duration.ofMillis(500);

  private final Duration timedFor;

  private Scaling(Duration timedFor) {
    this.timedFor = timedFor;
  }

  /** Prints a tab-separated table. */
  public static void main(String[] args) {
    boolean small = args.length > 0 && args[0].equals("--small");
    Scaling scaling = new Scaling(small ? Duration.ZERO : TIMED_FOR);
    System.out.println("network\tbatch\tthreads\tms\tspeed-up");
    try (Network net = new Network()) {
      int side = small ? 32 : 224;
      ResNet.build(net, side, small ? 4 : 64);
      for (int batch : BATCHES) {
        scaling.run("resnet50\t" + batch, net, net.noise(1, batch, side, side, 3));
      }
    }
    try (Network net = new Network()) {
      int length = small ? 8 : 128;
      MiniLm.build(net, length, small ? 48 : 384);
      for (int batch : BATCHES) {
        scaling.run("minilm\t" + batch, net, net.indices(MiniLm.VOCABULARY, batch, length));
      }
    }
  }

  /** Prints a row for each count of threads, and closes the input. */
  private void run(String work, Network net, Tensor input) {
    int cores = Runtime.getRuntime().availableProcessors();
    IntStream powersOfTwo = IntStream.iterate(1, count -> count < cores, count -> 2 * count);
    SessionOptions onCpu = SessionOptions.defaults().withDevice(Device.cpu());
    double single = 0;
    try (input) {
      for (int threads : IntStream.concat(powersOfTwo, IntStream.of(cores)).toArray()) {
        try (Session session = new Session(net.graph, onCpu.withThreads(threads));
            Callable callable = session.callable().feed(INPUT).fetch(OUTPUT).build()) {
          double millis = Trial.medianMillis(callable, input, timedFor);
          single = threads == 1 ? millis : single;
          System.out.printf(
              Locale.ROOT, "%s\t%d\t%.3f\t%.1f%n", work, threads, millis, single / millis);
        }
      }
    }
  }
}
