package dev.tenon;

import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FileAccessTest {
  private final SessionOptions defaults = SessionOptions.defaults();
  @TempDir Path folder;
  private Path model;
  private Path outside;

  @BeforeEach
  void makeFiles() throws IOException {
    model = Files.createDirectory(folder.resolve("model"));
    Files.writeString(model.resolve("own.txt"), "own");
    outside = Files.writeString(folder.resolve("outside.txt"), "outside");
  }

  @Test
  void readsOnlyInItsOwnFolder() throws IOException {
    assertEquals("own", run("read", model.resolve("own.txt"), defaults));
    assertIsOutside(outside);
    assertIsOutside(model.resolve("../outside.txt"));
  }

  @Test
  void aLinkDoesNotLeadOut() throws IOException {
    assertIsOutside(Files.createSymbolicLink(model.resolve("link"), outside));
  }

  private void assertIsOutside(Path path) throws IOException {
    assertRefused(SecurityException.class, () -> run("read", path, defaults), "may not read");
    assertEquals("outside", run("read", path, defaults.withReadablePaths(outside)));
  }

  @Test
  void writesOnlyWhereItIsAllowed() throws IOException {
    Path file = model.resolve("new/file");
    for (String op : List.of("write", "save")) {
      SessionOptions readOnly = defaults.withReadablePaths(folder);
      assertRefused(SecurityException.class, () -> run(op, file, readOnly), "may not write");
    }
    assertFalse(Files.exists(file.getParent()));
    SessionOptions allowing = defaults.withWritablePaths(model);
    run("save", file, allowing);
    assertTrue(Files.exists(model.resolve("new/file.index")));
    run("write", file, allowing);
    assertEquals("text", Files.readString(file));
    // Its files would lie beside the folder.
    assertRefused(SecurityException.class, () -> run("save", model, allowing), "may not write");
  }

  @Test
  void usesAPathThatItIsFed() {
    try (Graph graph = graph(model);
        Session session = new Session(graph)) {
      Session.Runner runner = session.runner().feed("path", Tensor.scalar(outside));
      assertEquals("outside", runner.fetch("read").run().get(0).stringValue());
    }
  }

  @Test
  void writesNothingWhileLoading() throws IOException {
    Files.writeString(
        model.resolve("saved_model.pbtxt"),
        "meta_graphs { graph_def {"
            + " node { name: 'a' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } }"
            + " node { name: 'init' op: 'WriteFile' input: ['a', 'a'] } }"
            + " collection_def { key: 'legacy_init_op' value { node_list { value: 'init' } } }"
            + " asset_file_def { tensor_info { name: 'a:0' } filename: 'asset' } }");
    assertRefused(SecurityException.class, () -> SavedModel.load(model), "'init' may not write");
    assertFalse(Files.exists(model.resolve("assets")));
  }

  /** Runs one of the ops on a path, in a graph that is loaded from the model's folder. */
  private String run(String op, Path path, SessionOptions options) throws IOException {
    try (Graph built = graph(path);
        Graph graph =
            new Graph().importGraphDef(Files.write(model.resolve("graph.pb"), built.toGraphDef()));
        Session session = new Session(graph, options)) {
      String fetch = op.equals("read") ? op : "text";
      return session.runner().target(op).fetch(fetch).run().get(0).stringValue();
    }
  }

  private static Graph graph(Path file) {
    Graph graph = new Graph();
    Output path = constant(graph, "path", Tensor.scalar(file.toString()));
    Output text = constant(graph, "text", Tensor.scalar("text"));
    Output whole = constant(graph, "whole", Tensor.scalar(""));
    apply(graph, "ReadFile", "read", path);
    graph.opBuilder("WriteFile", "write").input(path).input(text).build();
    OperationBuilder save = graph.opBuilder("SaveV2", "save").input(path).input(text).input(whole);
    save.inputList(text).build();
    return graph;
  }
}
