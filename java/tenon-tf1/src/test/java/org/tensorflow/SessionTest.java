package org.tensorflow;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class SessionTest {
  private static final String AFFINE = "java/fixtures/affine";

  private final Tensor<?> matrix = Tensor.create(new float[][] {{1, 2}, {3, 4}});

  private static Graph load() throws IOException {
    Graph graph = new Graph();
    graph.importGraphDef(Files.readAllBytes(Path.of("graph.pb")), "a");
    return graph;
  }

  @Test
  void runsAndClosesInTheOrderThatWouldHang() throws IOException {
    Graph graph = load();
    Session session = new Session(graph);
    graph.close();
    Session.Runner runner =
        session.runner().feed("a/input", 0, matrix).fetch("a/output:0").addTarget("a/output");
    assertArrayEquals(
        new float[][] {{7, 10}, {15, 22}}, runner.run().get(0).copyTo(new float[2][2]));
    session.close();
    assertEquals(
        "run() cannot be called on the Session after close()",
        assertThrows(IllegalStateException.class, runner::run).getMessage());
    assertEquals(
        "close() has been called on the Graph",
        assertThrows(IllegalStateException.class, graph::toGraphDef).getMessage());
  }

  @Test
  void throwsWhatTensorFlowThrows() throws IOException {
    try (Graph graph = load();
        Session session = new Session(graph)) {
      assertThrows(IllegalArgumentException.class, () -> graph.importGraphDef(new byte[] {10, 9}));
      assertThrows(IllegalArgumentException.class, () -> session.runner().fetch("output"));
      Session.Runner runner = session.runner().fetch("a/output");
      assertThrows(IllegalArgumentException.class, runner::run);
      runner.feed("a/input", matrix);
      matrix.close();
      assertThrows(NullPointerException.class, runner::run);
    }
    assertThrows(TensorFlowException.class, () -> SavedModelBundle.load(AFFINE, "train"));
  }

  @Test
  void refusesToFetchATypeThatItLacks() {
    try (dev.tenon.Graph graph = new dev.tenon.Graph();
        Session session = new Session(new Graph(graph))) {
      dev.tenon.Tensor value = dev.tenon.Tensor.of(new short[1]);
      graph.opBuilder("Const", "c").attr("dtype", value.dataType()).attr("value", value).build();
      assertEquals(
          "DataType 5 is not recognized in Java (version " + TensorFlow.version() + ")",
          assertThrows(IllegalArgumentException.class, session.runner().fetch("c")::run)
              .getMessage());
    }
  }

  @Test
  void loadsASavedModel() {
    try (SavedModelBundle bundle = SavedModelBundle.load(AFFINE, "serve")) {
      Tensor<?> bias = bundle.session().runner().fetch("StatefulPartitionedCall").run().get(0);
      assertArrayEquals(new float[] {0.5f, -0.5f}, bias.copyTo(new float[2]));
    }
  }
}
