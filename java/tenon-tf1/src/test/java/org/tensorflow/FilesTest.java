package org.tensorflow;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** This API has only plain strings to name files with. */
class FilesTest {
  @TempDir Path folder;

  @Test
  void aShardedSaverSavesAndRestores() {
    Tensor<String> prefix = Tensors.create(folder.resolve("model").toString());
    try (SavedModelBundle model =
        SavedModelBundle.load("tests/fixtures/files/training/model.ckpt-1")) {
      Session session = model.session();
      long[][] saved = state(session);
      session.runner().feed("save/Const", prefix).fetch("save/Identity_8").run();
      session.runner().addTarget("change").run();
      assertFalse(Arrays.deepEquals(saved, state(session)));
      session.runner().feed("save/Const", prefix).addTarget("save/restore_all").run();
      assertArrayEquals(saved, state(session));
    }
  }

  @Test
  void readFileNeedsItsFolderAllowed() throws IOException {
    Tensor<String> path = Tensors.create(Files.writeString(folder.resolve("a"), "text").toString());
    try (Graph graph = new Graph()) {
      Operation fed =
          graph.opBuilder("Placeholder", "path").setAttr("dtype", DataType.STRING).build();
      graph.opBuilder("ReadFile", "read").addInput(fed.output(0)).build();
      assertThrows(SecurityException.class, () -> read(graph, path));
      System.setProperty("tenon.readablePaths", folder.toString());
      assertEquals("text", read(graph, path));
    } finally {
      System.clearProperty("tenon.readablePaths");
    }
  }

  @Test
  void aModelLoadsFromAFileUri() throws IOException {
    Path model = copyOfModel("my model");
    String escaped = model.toUri().getRawPath();
    assertTrue(escaped.endsWith("/my%20model/"));
    String withoutSlash = escaped.substring(0, escaped.length() - 1);
    for (String uri : List.of("file:" + escaped, "file://" + escaped, "file:" + withoutSlash)) {
      assertLoads(uri);
    }
  }

  @Test
  @DisabledOnOs(OS.WINDOWS)
  void aPathMayLookLikeAUri() throws IOException {
    assertLoads(copyOfModel("file:v%201").toString());
  }

  @Test
  void anotherSchemeIsRefused() {
    SavedModelBundle.Loader loader = SavedModelBundle.loader("hdfs:///model");
    String message = assertThrows(UnsupportedOperationException.class, loader::load).getMessage();
    assertTrue(message.contains("scheme 'hdfs'"), message);
  }

  private Path copyOfModel(String name) throws IOException {
    Path original = Path.of("java/fixtures/affine");
    Path copy = folder.resolve(name);
    try (Stream<Path> files = Files.walk(original)) {
      for (Path file : files.collect(Collectors.toList())) {
        Files.copy(file, copy.resolve(original.relativize(file)));
      }
    }
    return copy;
  }

  private static void assertLoads(String location) {
    try (SavedModelBundle model = SavedModelBundle.load(location, "serve")) {
      assertTrue(model.graph().operations().hasNext());
    }
  }

  private static String read(Graph graph, Tensor<String> path) {
    try (Session session = new Session(graph)) {
      Tensor<?> contents = session.runner().feed("path", path).fetch("read").run().get(0);
      return new String(contents.bytesValue(), UTF_8);
    }
  }

  private static long[][] state(Session session) {
    return session.runner().fetch("show_int64_2").run().get(0).copyTo(new long[4][3]);
  }
}
