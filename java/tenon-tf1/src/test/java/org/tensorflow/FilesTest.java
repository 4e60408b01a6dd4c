package org.tensorflow;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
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
