package dev.tenon;

import static dev.tenon.Fixtures.assertMentions;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** What a whole process finds and prints, on a Linux machine whose only adapter is in software. */
@Timeout(300)
class WgpuProcessTest {
  @TempDir static Path folder;

  /** Squares a matrix, and prints where, and whether a Vulkan driver is loaded. */
  static final class Program {
    private Program() {}

    public static void main(String[] args) throws IOException {
      try (Graph graph = Fixtures.product();
          Session session = new Session(graph)) {
        Session.Runner runner = session.runner().feed("x", Fixtures.matrix(2, 3)).fetch("y");
        System.out.println(runner.run().get(0) + " on " + runner.placement().get(0).device());
        System.out.println(
            "driver loaded: " + Files.readString(Path.of("/proc/self/maps")).contains("vulkan"));
      }
    }
  }

  @BeforeAll
  static void requireSoftwareAdapter() throws Exception {
    boolean isThere =
        Files.exists(Path.of("/proc/self/maps"))
            && Backend.list().stream()
                .anyMatch(backend -> backend.fix().orElse("").contains("allowSoftware"))
            && program(Map.of(), "gpu.minFlops=0", "wgpu.allowSoftware").contains("gpu:0");
    if (!isThere) {
      assertNull(System.getenv("TENON_REQUIRE_WGPU"), Backend.list().toString());
    }
    assumeTrue(isThere, "the test needs lavapipe alone");
  }

  private static String program(Map<String, String> environment, String... settings)
      throws Exception {
    List<String> all = new ArrayList<>(List.of(settings));
    all.add("backends=wgpu,cpu");
    return Jvm.runWithTenon(folder, Program.class, environment, all.toArray(new String[0]));
  }

  private static String printed(String device, boolean driver) {
    return "float32[2, 2] [[18.0, 18.0], [18.0, 18.0]] on " + device + "\ndriver loaded: " + driver;
  }

  @Test
  void aSoftwareAdapterIsTakenOnlyIfAllowed() throws Exception {
    assertEquals(printed("gpu:0", true), program(Map.of(), "gpu.minFlops=0", "wgpu.allowSoftware"));
    assertEquals(printed("cpu:0", false), program(Map.of(), "gpu.minFlops=0"));
    assertMentions(
        program(Map.of(), "device=gpu"), "there is no gpu:0", "tenon.wgpu.allowSoftware");
  }

  @Test
  void littleWorkLoadsNoDriver() throws Exception {
    assertEquals(printed("cpu:0", false), program(Map.of(), "wgpu.allowSoftware"));
  }

  @Test
  void withNoAdapterNothingIsPrintedUnasked() throws Exception {
    Map<String, String> none = Map.of("VK_ICD_FILENAMES", folder.resolve("none.json").toString());
    assertEquals(printed("cpu:0", false), program(none, "gpu.minFlops=0", "wgpu.allowSoftware"));
    assertMentions(program(none, "device=gpu"), "there is no gpu:0", "graphics driver");
  }
}
