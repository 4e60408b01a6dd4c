package dev.tenon;

import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A string that is fed is text, unless the program says that it is a path. */
class FedPathsTest {
  private final Graph graph = new Graph();
  private final Session session = new Session(graph);
  private final Output fed = placeholder(graph, "fed", DataType.STRING, Shape.scalar());
  private final Output word = constant(graph, "word", Tensor.scalar("word"));
  private final Output names = constant(graph, "names", Tensor.of(new String[] {"key"}));
  private final Output slices = constant(graph, "slices", Tensor.of(new String[] {""}));
  @TempDir Path folder;
  private Path secret;

  @BeforeEach
  void addFileOps() throws IOException {
    secret = Files.writeString(folder.resolve("secret"), "secret");
    apply(graph, "ReadFile", "read", fed);
    graph.opBuilder("WriteFile", "write").input(fed).input(word).build();
    save("save", fed);
    OperationBuilder restore = graph.opBuilder("RestoreV2", "restore").input(fed).input(names);
    restore.input(slices).attr("dtypes", new DataType[] {DataType.STRING}).build();
  }

  @AfterEach
  void close() {
    session.close();
    graph.close();
    System.clearProperty("tenon.readablePaths");
    System.clearProperty("tenon.writablePaths");
  }

  @Test
  void textNamesNoFile() throws IOException {
    assertDenied(text(secret).fetch("read"), "Tensor.scalar(Path)", "tenon.readablePaths");
    assertDenied(text(secret).target("write"), "Tensor.scalar(Path)", "tenon.writablePaths");
    try (Callable read = session.callable().feed("fed").fetch("read").build()) {
      assertRefused(SecurityException.class, () -> read.call(Tensor.scalar(secret.toString())));
    }
    assertEquals("secret", Files.readString(secret));
  }

  @Test
  void aPathNamesThatFileAlone() throws IOException {
    assertEquals("secret", path(secret).fetch("read").run().get(0).stringValue());
    path(secret).target("write").run();
    assertEquals("word", Files.readString(secret));

    Files.writeString(folder.resolve("secret_temp"), "beside");
    apply(graph, "ReadFile", "beside", after("_temp"));
    assertDenied(path(secret).fetch("beside"), "may not read");
    // What a run gives back is text again.
    Tensor echo = path(secret).fetch("fed").run().get(0);
    assertDenied(session.runner().feed(fed, echo).fetch("read"));
  }

  @Test
  void aTensorHoldsSeveralPaths() {
    Output many = placeholder(graph, "many", DataType.STRING, Shape.of(2));
    Operation each = graph.opBuilder("Unpack", "each").input(many).attr("num", 2).build();
    Output second = apply(graph, "ReadFile", "second", each.output(1));
    Tensor paths = Tensor.of(new Path[] {folder, secret}).copyTo(Device.cpu());
    Result result = session.runner().feed(many, paths).fetch(second).run();
    assertArrayEquals(new String[] {"secret"}, result.get(0).toStringArray());
  }

  @Test
  void textThatReachesOnlyASaverIsItsPrefix() {
    Path prefix = folder.resolve("model");
    text(prefix).target("save").run();
    assertEquals("word", text(prefix).fetch("restore").run().get(0).stringValue());
    text(prefix).target(save("part", after("_temp_" + "0af3".repeat(8) + "/part-0-of-1"))).run();
    text(prefix).target(save("from_windows", after("_temp\\part-0-of-1"))).run();

    assertDenied(text(prefix).target(save("longer", after("_temperature"))), "may not write");
    assertDenied(text(prefix).target(save("above", after("_temp/../other"))), "may not write");
    Output same = constant(graph, "same", Tensor.scalar(prefix.toString()));
    assertDenied(text(prefix).target(save("unreached", same)), "may not write");
    try (Session strict = new Session(graph, SessionOptions.defaults().withSaverPrefixes(false))) {
      assertDenied(strict.runner().feed(fed, Tensor.scalar(prefix.toString())).target("save"));
    }
  }

  @Test
  void textThatAlsoReachesAnotherFileOpIsNoPrefix() {
    Path prefix = folder.resolve("model");
    try (Session reading =
        new Session(graph, SessionOptions.defaults().withReadablePaths(secret))) {
      Session.Runner runner = reading.runner().feed(fed, Tensor.scalar(secret.toString()));
      assertDenied(runner.fetch("read").target("save"), "may not write");
    }
    assertDenied(text(prefix).target("save").target("write"), "may not write");
    assertFalse(Files.exists(folder.resolve("model.index")));
  }

  @Test
  void aSignaturesTextIsNoPrefix() throws IOException {
    String strings = " attr { key: 'dtype' value { type: DT_STRING } }";
    Path saved = Files.createDirectory(folder.resolve("saved"));
    Files.writeString(
        saved.resolve("saved_model.pbtxt"),
        "meta_graphs { graph_def { node { name: 'x' op: 'Placeholder'"
            + strings
            + " }"
            + " node { name: 'all' op: 'Const'"
            + strings
            + " attr { key: 'value' value { tensor { dtype: DT_STRING string_val: '' } } } }"
            + " node { name: 'save' op: 'SaveV2' input: ['x', 'x', 'all', 'x']"
            + " attr { key: 'dtypes' value { list { type: DT_STRING } } } }"
            + " node { name: 'y' op: 'Identity' input: ['x', '^save']"
            + " attr { key: 'T' value { type: DT_STRING } } } }"
            + " signature_def { key: 'serve' value { inputs { key: 'x' value { name: 'x:0' } }"
            + " outputs { key: 'y' value { name: 'y:0' } } } } }");
    Path prefix = folder.resolve("model");
    try (SavedModel model = SavedModel.load(saved)) {
      Tensor text = Tensor.scalar(prefix.toString());
      assertRefused(SecurityException.class, () -> model.call(Map.of("x", text)), "may not write");
      assertFalse(Files.exists(folder.resolve("model.index")));
      model.call(Map.of("x", Tensor.scalar(prefix))).close();
      assertTrue(Files.exists(folder.resolve("model.index")));
    }
  }

  @Test
  void propertiesAllowFoldersToAProgramThatCannotChange() throws IOException {
    Path out = folder.resolve("out");
    System.setProperty("tenon.readablePaths", String.join(File.pathSeparator, "", secret + ""));
    System.setProperty("tenon.writablePaths", String.join(File.pathSeparator, "none", out + ""));
    assertEquals(List.of(secret), SessionOptions.defaults().readablePaths());
    try (Session allowed = new Session(graph)) {
      Tensor name = Tensor.scalar(secret.toString());
      assertEquals(
          "secret", allowed.runner().feed(fed, name).fetch("read").run().get(0).stringValue());
      assertDenied(allowed.runner().feed(fed, name).target("write"));
      allowed.runner().feed(fed, Tensor.scalar(out + "/new")).target("write").run();
    }
    assertEquals("word", Files.readString(out.resolve("new")));
  }

  private Session.Runner text(Path path) {
    return session.runner().feed(fed, Tensor.scalar(path.toString()));
  }

  private Session.Runner path(Path path) {
    return session.runner().feed(fed, Tensor.scalar(path));
  }

  private Operation save(String name, Output prefix) {
    OperationBuilder save = graph.opBuilder("SaveV2", name).input(prefix).input(names);
    return save.input(slices).inputList(word).build();
  }

  /** The string that is fed, and then this. */
  private Output after(String suffix) {
    String name = "suffix" + graph.operations().size();
    return apply(graph, "Add", name + "/joined", fed, constant(graph, name, Tensor.scalar(suffix)));
  }

  private static void assertDenied(Session.Runner runner, String... words) {
    assertRefused(SecurityException.class, runner::run, words);
  }
}
