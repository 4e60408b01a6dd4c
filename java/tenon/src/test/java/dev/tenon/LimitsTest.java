package dev.tenon;

import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertMentions;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Input past a limit is refused by a process that stays small. */
@Timeout(60)
class LimitsTest {
  private static final long MOST_RESIDENT_KIB = 400 << 10;
  private static final String INPUT =
      "node { name: 'x' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: 'value' value { tensor { dtype: DT_FLOAT float_val: 1 tensor_shape { %s } } } } }\n";

  @TempDir Path folder;

  /**
   * Imports the file {@code model}, or an endless stream if there is none, and fetches {@code y}.
   */
  static final class Program {
    private Program() {}

    public static void main(String[] args) throws Exception {
      FutureTask<Object> work = new FutureTask<>(Program::fetch);
      // Half of the usual stack must be enough for the deepest nesting.
      new Thread(null, work, "work", 512 << 10).start();
      System.out.println(work.get());
      if (OS.LINUX.isCurrentOs()) {
        System.out.println(
            Files.readString(Path.of("/proc/self/status"))
                .replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1"));
      }
    }

    private static Object fetch() throws IOException {
      Path file = Path.of(System.getProperty("model"));
      try (Graph graph =
              Files.exists(file)
                  ? new Graph().importGraphDef(file)
                  : new Graph().importGraphDef(new EndlessZeros());
          Session session = new Session(graph)) {
        return session.runner().fetch("y").run().get(0);
      } catch (IllegalArgumentException | IllegalStateException e) {
        return e;
      }
    }
  }

  private static final class EndlessZeros extends InputStream {
    @Override
    public int read() {
      return 0;
    }

    @Override
    public int read(byte[] bytes, int offset, int length) {
      Arrays.fill(bytes, offset, offset + length, (byte) 0);
      return length;
    }
  }

  private Path model() {
    return folder.resolve("model");
  }

  private String run(String... settings) throws Exception {
    List<String> flags = new ArrayList<>(List.of("-Dmodel=" + model(), "-Dtenon.device=cpu"));
    Arrays.stream(settings).forEach(setting -> flags.add("-Dtenon." + setting));
    String printed = Jvm.run(folder, Program.class, Map.of(), flags.toArray(new String[0]));
    // Only Linux tells a Java program its peak of memory.
    if (OS.LINUX.isCurrentOs()) {
      String peak = printed.substring(printed.lastIndexOf('\n') + 1);
      assertTrue(peak.matches("\\d+") && Long.parseLong(peak) < MOST_RESIDENT_KIB, printed);
    }
    return printed;
  }

  /** Functions that each call the next so many times in a row. */
  private void writeCalls(int depth, int calls) throws IOException {
    StringBuilder text =
        new StringBuilder(
            String.format(INPUT, "") + "node { name: 'y' op: 'f0' input: 'x' }\nlibrary {\n");
    for (int level = 0; level < depth; level++) {
      text.append(
          "function { signature { name: 'f"
              + level
              + "' input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT } }\n");
      String value = "x";
      for (int call = 0; call < calls && level + 1 < depth; call++) {
        text.append(
            "node_def { name: 'n"
                + call
                + "' op: 'f"
                + (level + 1)
                + "' input: '"
                + value
                + "' }\n");
        value = "n" + call + ":y:0";
      }
      text.append("ret { key: 'y' value: '" + value + "' } }\n");
    }
    Files.writeString(model(), text.append("}"));
  }

  @Test
  void aHugeFileIsNotRead() throws Exception {
    try (RandomAccessFile sparse = new RandomAccessFile(model().toFile(), "rw")) {
      sparse.setLength(5L << 30);
    }
    assertMentions(run(), "too large", "tenon.limit.fileBytes");
  }

  @Test
  void nodesAreCountedBeforeTheyAreDecoded() throws Exception {
    Files.write(model(), "\n\0".repeat(20_000_000).getBytes(UTF_8));
    assertMentions(run(), "20000000 nodes", "tenon.limit.nodes");
  }

  @Test
  void aZipOrAStreamCannotFillTheDisk() throws Exception {
    assertMentions(run("limit.unzippedBytes=1e6"), "tenon.limit.unzippedBytes is 1000000");
    try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(model()))) {
      zip.putNextEntry(new ZipEntry("graph.pb"));
      zip.write(new byte[2_000_000]);
    }
    assertMentions(run("limit.unzippedBytes=1e6"), "unpacks to 2000000 bytes");
  }

  @Test
  void nestingCanBeRaisedToWhatAStackHolds() throws Exception {
    writeCalls(128, 1);
    assertMentions(run(), "nested too deep", "tenon.limit.nesting is 64");
    assertMentions(run("limit.nesting=128"), "float32[] 1.0");
    assertMentions(run("limit.nesting=129"), "can be 128 at most");
  }

  @Test
  void callsCannotExpandWithoutEnd() throws Exception {
    writeCalls(40, 2);
    assertMentions(run("limit.expandedNodes=1e5"), "tenon.limit.expandedNodes");
  }

  @Test
  void rankIsLimited() throws Exception {
    Files.writeString(
        model(), String.format(INPUT, "dim { size: 1 } ".repeat(300)).replace("'x'", "'y'"));
    assertMentions(run(), "rank 300", "tenon.limit.rank");
    assertMentions(run("limit.rank=300"), "float32[1, 1");
  }

  @Test
  void whatIsNotFoldedIsComputed() throws Exception {
    // Folded whole, these would take 1.6 GB.
    StringBuilder text =
        new StringBuilder(String.format(INPUT, "dim { size: 1000000 }").replace("'x'", "'n0'"));
    for (int i = 1; i <= 400; i++) {
      text.append(
          "node { name: '"
              + (i < 400 ? "n" + i : "y")
              + "' op: 'Neg' input: 'n"
              + (i - 1)
              + "' attr { key: 'T' value { type: DT_FLOAT } } }\n");
    }
    Files.writeString(model(), text);
    assertMentions(run("limit.foldedBytes=1e8"), "float32[1000000] [1.0");
  }

  @Test
  void aTinyFileCannotAskForAllMemory() throws Exception {
    Files.writeString(
        model(), String.format(INPUT, "dim { size: 1000000000 }").replace("'x'", "'y'"));
    assertMentions(run("memoryLimit=1e9"), "cannot allocate 4000000000 bytes", "tenon.memoryLimit");
  }

  @Test
  void aMisspeltLimitIsRefused() throws Exception {
    assertMentions(run("limit.node=5"), "there is no tenon.limit.node", "nodes");
  }

  @Test
  void aSessionWorksAgainOnceItsResultsAreClosed() {
    SessionOptions options = Fixtures.on(Device.cpu()).withMemoryLimit(6 << 20);
    try (Graph graph = new Graph();
        Session session = new Session(graph, options)) {
      Output size = Fixtures.placeholder(graph, "size", DataType.INT32, Shape.of(1));
      apply(graph, "Fill", "ones", size, constant(graph, "one", Tensor.scalar(1f)));
      apply(graph, "Fill", "texts", size, constant(graph, "text", Tensor.scalar("x".repeat(1000))));
      Session.Runner runner =
          session.runner().feed(size, Tensor.of(new int[] {1 << 20})).fetch("ones");
      Result first = runner.run();
      assertTrue(Tenon.liveHostBytes() >= 4 << 20);
      assertRefused(IllegalStateException.class, runner::run, "its limit is 6291456");
      first.close();
      try (Result second = runner.run()) {
        assertEquals(1 << 20, second.get(0).elementCount());
      }
      Session.Runner texts =
          session.runner().feed(size, Tensor.of(new int[] {100_000})).fetch("texts");
      assertRefused(IllegalStateException.class, texts::run, "100000000 bytes");
    }
  }
}
