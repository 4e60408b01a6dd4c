package dev.tenon;

import static dev.tenon.Fixtures.assertMatrix;
import static dev.tenon.Fixtures.assertMentions;
import static dev.tenon.Fixtures.matrix;
import static dev.tenon.Fixtures.on;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How CUDA shares a process with other libraries and with the JVM, on the simulated driver. */
@Timeout(300)
class CudaNeighboursTest {
  @TempDir Path folder;

  /** Repeats runs of two sizes, does something between them, and prints what was captured. */
  static final class Repeating {
    private Repeating() {}

    public static void main(String[] args) {
      try (Graph graph = Fixtures.product();
          Session session = new Session(graph, on(Gpus.FIRST));
          Tensor resident = matrix(2, 1).copyTo(Gpus.FIRST)) {
        Map<String, Long> before = Gpus.countsOf(() -> repeat(session, 4));
        switch (System.getProperty("tenon.test.between")) {
          case "pointer":
            System.out.print(resident.devicePointer() == 0 ? "null " : "");
            break;
          case "wrap":
            Tensor.wrap(Gpus.FIRST, 0, DataType.FLOAT32, 0).close();
            break;
          default:
            resident.toFloatArray();
        }
        Map<String, Long> after = Gpus.countsOf(() -> repeat(session, 8));
        System.out.println(describe(before) + " then " + describe(after));
      }
    }

    private static void repeat(Session session, int side) {
      for (int value = 1; value <= 5; value++) {
        Session.Runner runner = session.runner().feed("x", matrix(side, value)).fetch("y");
        assertMatrix(side, (float) side * value * value, runner.run());
      }
    }

    private static String describe(Map<String, Long> counts) {
      boolean wasReplayed = counts.get("graph_launches 0") >= 3;
      return wasReplayed ? "replayed" : counts.get("captures 0") + " captured";
    }
  }

  @ParameterizedTest
  @CsvSource({
    "read, true, 0, replayed then replayed",
    "pointer, true, 0, replayed then 0 captured",
    "wrap, true, 0, replayed then 0 captured",
    "read, false, 0, 0 captured then 0 captured",
    "read, true, 1, 1 captured then 0 captured"
  })
  void capturingStopsAtTheFirstSignOfAnotherLibrary(
      String between, boolean graphs, String breaksCaptures, String expected) throws Exception {
    Gpus.requireSimulation();
    Map<String, String> environment = Map.of("SIMULATED_CUDA_BREAK_CAPTURES", breaksCaptures);
    String[] settings = {"test.between=" + between, "cuda.graphs=" + graphs};
    assertEquals(expected, Jvm.runWithTenon(folder, Repeating.class, environment, settings));
  }

  /** Starts with another library's memory. */
  static final class Wrapping {
    private Wrapping() {}

    public static void main(String[] args) {
      Tensor.wrap(Gpus.FIRST, 0, DataType.FLOAT32, 0).close();
      Map<String, Long> counts = Gpus.counts();
      System.out.println(counts.get("captures 0") + " captured, " + (counts.get("gemms 0") > 0));
    }
  }

  @Test
  void aCheckThatWrappingStartsCapturesNothing() throws Exception {
    Gpus.requireSimulation();
    Map<String, String> environment = Map.of("XDG_CACHE_HOME", folder.resolve("cache").toString());
    assertEquals("0 captured, true", Jvm.runWithTenon(folder, Wrapping.class, environment));
    // That verdict says nothing of graphs, so a process that uses them checks again.
    Map<String, String> stale = new HashMap<>(environment);
    stale.put("SIMULATED_CUDA_FAIL", "cuGraphLaunch:0");
    assertMentions(Jvm.runWithTenon(folder, Repeating.class, stale), "failed its check");
  }

  /** Sends itself a signal while NVRTC compiles. */
  static final class Signalled {
    private Signalled() {}

    public static void main(String[] args) throws Exception {
      Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("the hook ran")));
      Thread checking = new Thread(() -> Backend.list().get(0).gpus().get(0).check());
      checking.start();
      Fixtures.await(Signalled::isCompilerAsleep);
      String kill = "kill -TERM " + ProcessHandle.current().pid();
      new ProcessBuilder("sh", "-c", kill).start().waitFor();
      checking.join();
    }

    private static boolean isCompilerAsleep() {
      for (File task : new File("/proc/self/task").listFiles()) {
        try {
          if (Files.readString(task.toPath().resolve("stat")).contains("(tenon-nvrtc) S")) {
            return true;
          }
        } catch (IOException ended) {
          // That thread is gone.
        }
      }
      return false;
    }
  }

  @Test
  void aSignalDuringACompilationRunsTheShutdownHooks() throws Exception {
    Gpus.requireSimulation();
    Map<String, String> environment =
        Map.of(
            "SIMULATED_CUDA_DELAY",
            "nvrtcCompileProgram:3600000",
            "XDG_CACHE_HOME",
            folder.resolve("cache").toString());
    assertMentions(Jvm.runWithTenon(folder, Signalled.class, environment), "the hook ran");
  }
}
