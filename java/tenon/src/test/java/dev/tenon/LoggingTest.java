package dev.tenon;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.ResourceBundle;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Where the placement log and a graph's printing go. Each case has a process of its own. */
class LoggingTest {
  private static final String TEXT = "it's {0} {} %s";
  private static final String PLACEMENT = "text: (Const): /job:localhost/replica:0/task:0/cpu:0";
  private static final List<String> PRINTED =
      List.of(PLACEMENT, "Print [" + TEXT + "]", TEXT, TEXT, TEXT, TEXT);
  private static final List<String> LOGGED =
      List.of(
          "INFO " + PLACEMENT,
          "INFO Print [" + TEXT + "]",
          "INFO " + TEXT,
          "INFO " + TEXT,
          "INFO " + TEXT,
          "WARNING " + TEXT);

  @TempDir Path folder;

  private List<String> linesWith(String... flags) throws Exception {
    List<String> all = new ArrayList<>(List.of(flags));
    all.addAll(List.of("-Dtenon.library=" + NativeLibrary.load(), "-Dtenon.gpu=false"));
    String output = Jvm.run(folder, Printer.class, Map.of(), all.toArray(new String[0]));
    return output.lines().collect(Collectors.toList());
  }

  @ParameterizedTest
  @ValueSource(strings = {"-Dnothing", "--limit-modules=java.base", "-Dthrowing=true"})
  void printsUnlessALoggerTakesIt(String flag) throws Exception {
    assertEquals(PRINTED, linesWith(flag));
  }

  /** Spring Boot puts its bridge on the root logger, whose name is empty. */
  @ParameterizedTest
  @ValueSource(strings = {"dev.tenon", ""})
  void logsToAHandler(String logger) throws Exception {
    assertEquals(LOGGED, linesWith("-DhandlerOn=" + logger));
  }

  @Test
  void logsAsAConfigurationFileSays() throws Exception {
    Path file = folder.resolve("logging.properties");
    Files.write(
        file,
        List.of(
            "handlers=java.util.logging.ConsoleHandler",
            "java.util.logging.SimpleFormatter.format=%4$s %5$s%n"));
    assertEquals(
        LOGGED, linesWith("-Djava.util.logging.config.file=" + file, "-Duser.language=en"));
  }

  @Test
  void logsToALoggerFinder() throws Exception {
    Path services = Files.createDirectories(folder.resolve("META-INF/services"));
    Files.writeString(services.resolve("java.lang.System$LoggerFinder"), Finder.class.getName());
    assertEquals(LOGGED, linesWith("--limit-modules=java.base"));
  }

  /** Logs one placement, and prints in each way that a graph can. */
  static final class Printer {
    public static void main(String[] args) {
      Graph graph = new Graph();
      Output text = Fixtures.constant(graph, "text", Tensor.scalar(TEXT));
      if (System.getProperty("handlerOn") != null || Boolean.getBoolean("throwing")) {
        Handlers.add();
      }
      SessionOptions options = SessionOptions.defaults().withLogPlacement(true);
      new Session(graph, options).runner().fetch(text).run();

      Session.Runner runner = new Session(graph).runner();
      OperationBuilder print = graph.opBuilder("Print", "print").attr("message", "Print ");
      runner.target(print.input(text).inputList(text).build());
      for (String stream : List.of("stdout", "stderr", "log(info)", "log(warning)")) {
        OperationBuilder printV2 = graph.opBuilder("PrintV2", stream);
        runner.target(printV2.input(text).attr("output_stream", stream).build());
      }
      runner.run();
    }
  }

  /** A class of its own, since some cases lack the module java.logging. */
  private static final class Handlers extends Handler {
    private static final Logger LOGGER = Logger.getLogger(System.getProperty("handlerOn", ""));

    static void add() {
      Logger root = Logger.getLogger("");
      if (LOGGER == root) {
        root.removeHandler(root.getHandlers()[0]);
      }
      LOGGER.setUseParentHandlers(false);
      LOGGER.addHandler(new Handlers());
    }

    @Override
    public void publish(LogRecord record) {
      if (Boolean.getBoolean("throwing")) {
        throw new IllegalStateException("the disk is full");
      }
      System.out.println(record.getLevel() + " " + new SimpleFormatter().formatMessage(record));
    }

    @Override
    public void flush() {}

    @Override
    public void close() {}
  }

  /** Stands for the bridges of SLF4J and Log4j. It is its own logger. */
  public static final class Finder extends System.LoggerFinder implements System.Logger {
    public Finder() {}

    @Override
    public System.Logger getLogger(String name, Module module) {
      return this;
    }

    @Override
    public String getName() {
      return "dev.tenon";
    }

    @Override
    public boolean isLoggable(Level level) {
      return true;
    }

    @Override
    public void log(Level level, ResourceBundle bundle, String message, Throwable thrown) {
      System.out.println(level + " " + message);
    }

    @Override
    public void log(Level level, ResourceBundle bundle, String format, Object... arguments) {
      System.out.println(level + " " + (arguments == null ? format : "a pattern"));
    }
  }
}
