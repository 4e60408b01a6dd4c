package dev.tenon;

import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.constant;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** When Tenon asks for a garbage collection. Untouched zeros take no real memory. */
@Timeout(120)
class CollectionsTest {
  private static final int TENSOR_BYTES = 16 << 20;
  private static final int BURST = 40;

  @TempDir Path folder;

  private long run(Class<?> program) throws Exception {
    String library = "-Dtenon.library=" + NativeLibrary.load();
    // The heap is so calm that only System.gc() collects.
    return Long.parseLong(
        Jvm.run(folder, program, Map.of(), library, "-XX:+UseSerialGC", "-Xmn256m"));
  }

  private static void closedBurst() {
    List<Tensor> tensors = new ArrayList<>();
    for (int i = 0; i < BURST; i++) {
      tensors.add(Tensor.zeros(DataType.INT8, TENSOR_BYTES));
    }
    tensors.forEach(Tensor::close);
  }

  private static long collections() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionCount)
        .sum();
  }

  /** Prints the collections during all bursts but the first. */
  static final class Bursts {
    public static void main(String[] args) {
      closedBurst();
      long before = collections();
      for (int i = 1; i < 10; i++) {
        closedBurst();
      }
      System.out.println(collections() - before);
    }
  }

  @Test
  void burstsThatAreClosedCauseNone() throws Exception {
    assertEquals(0, run(Bursts.class));
  }

  /** Prints the most tensors that were live. */
  static final class Forgetting {
    public static void main(String[] args) {
      closedBurst();
      long most = 0;
      for (int i = 0; i < 10 * BURST; i++) {
        Tensor.zeros(DataType.INT8, TENSOR_BYTES);
        most = Math.max(most, NativeBytes.HOST.live() / TENSOR_BYTES);
      }
      System.out.println(most);
    }
  }

  @Test
  void forgottenTensorsHardlyExceedAnEarlierBurst() throws Exception {
    long most = run(Forgetting.class);
    assertTrue(most < 1.5 * BURST, most + " tensors");
  }

  /** Prints how many runs fit in a limit that is smaller than an earlier burst. */
  static final class ForgettingResults {
    public static void main(String[] args) {
      closedBurst();
      SessionOptions options = Fixtures.on(Device.cpu()).withMemoryLimit(32L * TENSOR_BYTES);
      try (Graph graph = new Graph();
          Session session = new Session(graph, options)) {
        Output size = Fixtures.placeholder(graph, "size", DataType.INT32, Shape.of(1));
        apply(graph, "Fill", "ones", size, constant(graph, "one", Tensor.scalar(1f)));
        Tensor count = Tensor.of(new int[] {TENSOR_BYTES / Float.BYTES});
        int runs = 0;
        for (; runs < BURST; runs++) {
          session.runner().feed(size, count).fetch("ones").run();
        }
        System.out.println(runs);
      }
    }
  }

  @Test
  void forgottenResultsAreCollectedBeforeASessionsLimit() throws Exception {
    assertEquals(BURST, run(ForgettingResults.class));
  }
}
