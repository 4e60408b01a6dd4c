package dev.tenon;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What tests of GPUs need. {@code scripts/with-simulated-cuda} supplies all of it. */
final class Gpus {
  static final Device FIRST = Device.parse("gpu:0");
  static final Device SECOND = Device.parse("gpu:1");

  static final boolean ON_WGPU = System.getProperty("tenon.backends", "").startsWith("wgpu");

  private static final String COUNTS = System.getenv("SIMULATED_CUDA_DIR");

  private Gpus() {}

  /**
   * Skips a test that has too few GPUs. It fails instead if there is none and {@code
   * TENON_REQUIRE_GPU} is set, or on wgpu {@code TENON_REQUIRE_WGPU}.
   */
  static void require(int count) {
    int found = Device.list().size() - 1;
    String lack = "the test needs " + count + " GPUs, and there are " + Backend.list();
    assertFalse(
        found == 0 && System.getenv(ON_WGPU ? "TENON_REQUIRE_WGPU" : "TENON_REQUIRE_GPU") != null,
        lack);
    assumeTrue(found >= count, lack);
    Backend.list().forEach(backend -> backend.gpus().forEach(Gpus::requireSound));
  }

  /** Checks a GPU before a test counts its calls, and before soft placement could hide a fault. */
  private static void requireSound(GpuInfo gpu) {
    assertEquals(Map.of(), gpu.verdict().orElseGet(gpu::check).failures());
  }

  static void requireCuda() {
    require(1);
    assumeTrue(Backend.list().get(0).isAvailable() && !ON_WGPU, "the test needs CUDA");
  }

  static void requireSimulation() {
    requireCuda();
    assumeTrue(
        COUNTS != null, "the test needs the simulated driver of scripts/with-simulated-cuda");
  }

  /** The simulated driver's counts for this process, by keys such as {@code peer 1}. */
  static Map<String, Long> counts() {
    Path file = Path.of(COUNTS, ProcessHandle.current().pid() + ".counts");
    Map<String, Long> counts = new HashMap<>();
    try {
      for (String line : Files.exists(file) ? Files.readAllLines(file) : List.<String>of()) {
        int last = line.lastIndexOf(' ');
        counts.put(line.substring(0, last), Long.valueOf(line.substring(last + 1)));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return counts;
  }

  /** How much some work adds to each count. */
  static Map<String, Long> countsOf(Runnable work) {
    Map<String, Long> before = counts();
    work.run();
    Map<String, Long> added = counts();
    added.replaceAll((key, count) -> count - before.getOrDefault(key, 0L));
    return added;
  }
}
