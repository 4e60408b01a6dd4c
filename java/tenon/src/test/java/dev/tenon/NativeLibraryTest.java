package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertMentions;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.await;
import static dev.tenon.Fixtures.placeholder;
import static dev.tenon.Fixtures.square;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.tenon.internal.loader.LibrarySearch;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.logging.ConsoleHandler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What happens once in a process is tested in a process of its own. */
@Timeout(120)
class NativeLibraryTest {
  private static final Path LIBRARY = Path.of(NativeLibrary.load());
  private static final String FOUND = "-Dtenon.library=" + LIBRARY;

  @TempDir Path folder;

  /** Prints {@code done} after crossing JNI in every way: calls, windows, errors and the log. */
  static final class Program {
    private static final Logger logger = Logger.getLogger("dev.tenon");

    private Program() {}

    public static void main(String[] args) {
      logger.setLevel(Level.ALL);
      logger.addHandler(
          new ConsoleHandler() {
            @Override
            public synchronized void publish(LogRecord record) {
              System.out.println("logged: " + record.getMessage());
            }
          });
      try (Graph graph = square();
          Session session = new Session(graph);
          Tensor large = Tensor.of(new float[5000])) {
        Session.Runner runner = session.runner().fetch("output");
        assertThrows(IllegalArgumentException.class, runner.feed("input", large)::run);
        runner.feed("input", Tensor.zeros(FLOAT32, 2, 2));
        runner.run().close();
        runner.run().close();
        assertEquals(5000, large.toFloatArray().length);
      }
      System.out.println("done");
    }
  }

  /** Prints how many of Tenon's threads there are after a large run, and waits for them to end. */
  static final class ThreadCount {
    private ThreadCount() {}

    public static void main(String[] args) throws InterruptedException {
      try (Graph graph = new Graph();
          Session session = new Session(graph, SessionOptions.defaults().withThreads(3))) {
        Output x = placeholder(graph, "x", FLOAT32, Shape.unknown());
        Output y = apply(graph, "MatMul", "y", x, x);
        session.runner().feed(x, Tensor.zeros(FLOAT32, 512, 512)).fetch(y).run().close();
        await(() -> count() == 3); // Two helpers, and the janitor.
        System.out.println("started");
      }
      await(() -> count() == 0);
      System.out.println("ended");
    }

    private static int count() {
      int count = 0;
      for (File task : new File("/proc/self/task").listFiles()) {
        try {
          count += Files.readString(task.toPath().resolve("comm")).startsWith("tenon") ? 1 : 0;
        } catch (IOException endedMeanwhile) {
          // A thread that has ended does not count.
        }
      }
      return count;
    }
  }

  private String program(String... flags) throws Exception {
    return Jvm.run(folder, Program.class, Map.of(), flags);
  }

  @Test
  void versionsAgree() {
    assertEquals(System.getProperty("project.version"), Tenon.version());
    assertEquals(Tenon.version(), Tenon.buildInfo().get("version"));
    assertMentions(Tenon.buildInfo().get("compiler"), "rustc");
  }

  @Test
  void isSilentAndPassesTheJvmsChecks() throws Exception {
    assertEquals("done", program(FOUND));
  }

  @ParameterizedTest
  @ValueSource(strings = {"dev.tenon", "org.tensorflow"})
  void tracesEachPlaceThatItTries(String spelling) throws Exception {
    Path corrupt = Files.createDirectory(folder.resolve("corrupt")).resolve(LIBRARY.getFileName());
    Files.writeString(corrupt, "not a library");
    String path =
        String.join(
            File.pathSeparator,
            folder.toString(),
            corrupt.getParent().toString(),
            LIBRARY.getParent().toString());
    assertMentions(
        program("-D" + spelling + ".NativeLibrary.DEBUG=1", "-Djava.library.path=" + path),
        folder.resolve(LIBRARY.getFileName()) + ": no such file",
        corrupt + ": cannot be used",
        LIBRARY + ": loaded",
        "done");
  }

  @Test
  void failsWithItsTrailAndAdvice() throws Exception {
    assertMentions(
        program("-Dos.arch=sparc"),
        "UnsatisfiedLinkError",
        folder.resolve(LIBRARY.getFileName()) + ": no such file",
        "-sparc/" + LIBRARY.getFileName() + ": no such resource",
        "cargo build --release");
  }

  @Test
  void looksNoFurtherThanTheFileThatIsNamed() throws Exception {
    Path absent = folder.resolve("absent");
    assertMentions(
        program("-Dtenon.library=" + absent, "-Djava.library.path=" + LIBRARY.getParent()),
        "UnsatisfiedLinkError",
        absent + ": no such file");
  }

  @Test
  void refusesALibraryOfAnotherVersion() {
    assertRefused(
        UnsatisfiedLinkError.class,
        new LibrarySearch("0.0.1", false)::load,
        LIBRARY + " is Tenon " + Tenon.version(),
        "the jar is Tenon 0.0.1");
  }

  @Test
  void logsThroughJavaUnlessToldOtherwise() throws Exception {
    String debug = "-Ddev.tenon.NativeLibrary.DEBUG=1";
    String throughJava = program(FOUND, debug);
    assertMentions(throughJava, "logged: opening a session");
    assertFalse(throughJava.contains("WARNING"), throughJava);
    String direct = Jvm.run(folder, Program.class, Map.of("TENON_LOG", "debug"), FOUND, debug);
    assertMentions(direct, "opening a session");
    assertFalse(direct.contains("logged:"), direct);
  }

  @ParameterizedTest
  @ValueSource(strings = {"tenon.backends", "tenon.gpu", "tenon.logInit"})
  void namesABadProperty(String property) throws Exception {
    assertMentions(
        program(FOUND, "-D" + property + "=many"),
        "IllegalArgumentException: " + property,
        "'many'");
  }

  @Test
  void printsPlacementOnce() throws Exception {
    String output = program(FOUND, "-Dtenon.logPlacement");
    String line = "logged: output: (MatMul): " + Device.cpu().fullName();
    assertEquals(1, output.lines().filter(line::equals).count(), output);
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void threadsEndWithTheLastSession() throws Exception {
    assertEquals(
        "started\nended",
        Jvm.run(folder, ThreadCount.class, Map.of(), FOUND, "-Dtenon.device=cpu"));
  }
}
