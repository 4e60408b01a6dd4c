package dev.tenon;

import static dev.tenon.Fixtures.assertMentions;
import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.protobuf.TextFormat;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.tensorflow.framework.GraphDef;

@Timeout(120)
class CustomOpTest {
  private static final String X =
      "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }";
  private static final String SCALED =
      X + "node { name: 'scaled' op: 'Scale' input: 'x' attr { key: 'by' value { f: 3 } } }";
  private static final String FLOAT = " attr { key: 'T' value { type: DT_FLOAT } }";

  private static final CustomOp SCALE =
      (node, inputs) -> {
        float[] values = inputs.get(0).toFloatArray();
        for (int i = 0; i < values.length; i++) {
          values[i] *= node.attr("by", Float.class);
        }
        return List.of(Tensor.of(values));
      };

  /** Gives its input as {@code same}, and its length as {@code size}. */
  private static final CustomOp MEASURE =
      new CustomOp() {
        @Override
        public List<Tensor> run(NodeInfo node, List<Tensor> inputs) {
          return List.of(inputs.get(0), Tensor.scalar((float) inputs.get(0).elementCount()));
        }

        @Override
        public List<TensorSpec> outputs(NodeInfo node) {
          return List.of(
              TensorSpec.of("same", DataType.FLOAT32, node.inputs().get(0).shape()),
              TensorSpec.of("size", DataType.FLOAT32, Shape.scalar()));
        }
      };

  private static Session open(String graphDef, String type, CustomOp op) throws IOException {
    GraphDef.Builder builder = GraphDef.newBuilder();
    TextFormat.merge(graphDef + " versions { producer: 134 }", builder);
    try (Graph graph = new Graph().importGraphDef(builder.build().toByteArray())) {
      return new Session(graph, SessionOptions.defaults().withOp(type, op));
    }
  }

  private static float[] run(Session session, String fetch, float... x) {
    try (Result result = session.runner().feed("x", Tensor.of(x)).fetch(fetch).run()) {
      return result.get(0).toFloatArray();
    }
  }

  /** A graph whose {@code y} calls a function that negates a result of the node {@code inner}. */
  private static String calling(String op, String result) {
    return X
        + "node { name: 'y' op: 'f' input: 'x' } library { function {"
        + " signature { name: 'f' input_arg { name: 'a' type: DT_FLOAT } output_arg { name: 'b' type: DT_FLOAT } }"
        + (" node_def { name: 'inner' op: '"
            + op
            + "' input: 'a' attr { key: 'by' value { f: 3 } } }")
        + " node_def { name: 'unused' op: 'Unused' }"
        + (" node_def { name: 'neg' op: 'Neg' input: 'inner:" + result + ":0'" + FLOAT + " }")
        + " ret { key: 'b' value: 'neg:y:0' } } }";
  }

  @Test
  void suppliesAnOpThatTensorFlowDoesNotRegister() throws IOException {
    String graph = SCALED + "node { name: 'y' op: 'Neg' input: 'scaled'" + FLOAT + " }";
    try (Session session = open(graph, "Scale", SCALE)) {
      assertArrayEquals(new float[] {-3, -6}, run(session, "y", 1, 2));
      assertArrayEquals(Fixtures.filled(64, 6), run(session, "scaled", Fixtures.filled(64, 2)));
    }
    try (Session session = open(SCALED, "Scale", MEASURE)) {
      assertArrayEquals(new float[] {3}, run(session, "scaled:1", 7, 8, 9));
    }
  }

  /** The run around the op flushes subnormal floats to zero. */
  @Test
  void javaKeepsItsOwnArithmetic() throws IOException {
    try (Session session = open(SCALED.replace("f: 3", "f: 0.5"), "Scale", SCALE)) {
      float[] halved = run(session, "scaled", Float.MIN_NORMAL);
      assertArrayEquals(new float[] {Float.MIN_NORMAL / 2}, halved);
    }
  }

  @Test
  void aFunctionReadsItsOutputsByName() throws IOException {
    try (Session session = open(calling("Scale", "product"), "Scale", SCALE)) {
      assertArrayEquals(new float[] {-6}, run(session, "y", 2));
    }
    try (Session session = open(calling("Measure", "size"), "Measure", MEASURE)) {
      assertArrayEquals(new float[] {-2}, run(session, "y", 7, 8));
    }
    try (Session session = open(calling("Measure", "weight"), "Measure", MEASURE)) {
      assertRefused(
          IllegalArgumentException.class, () -> run(session, "y", 7), "y/inner", "weight:0");
    }
  }

  @Test
  void seesEveryKindOfAttribute() throws IOException {
    String graph =
        X
            + "node { name: 'y' op: 'Probe' input: 'x'"
            + " attr { key: 'i' value { i: -4 } } attr { key: 'b' value { b: true } }"
            + " attr { key: 's' value { s: 'text' } } attr { key: 'd' value { type: DT_INT64 } }"
            + " attr { key: 'h' value { shape { dim { size: -1 } } } }"
            + " attr { key: 't' value { tensor { dtype: DT_INT32 int_val: 9 } } }"
            + " attr { key: 'l' value { list { s: 'a' s: 'b' } } } }";
    List<NodeInfo> seen = new ArrayList<>();
    try (Session session =
        open(
            graph,
            "Probe",
            (node, inputs) -> {
              seen.add(node);
              return inputs;
            })) {
      run(session, "y", 1);
    }
    NodeInfo node = seen.get(0);
    assertEquals("'y' (Probe)", node.toString());
    assertEquals(Set.of("i", "b", "s", "d", "h", "t", "l"), node.attrNames());
    assertEquals(-4, node.attr("i", Long.class));
    assertTrue(node.attr("b", Boolean.class));
    assertEquals("text", node.attr("s", String.class));
    assertEquals(DataType.INT64, node.attr("d", DataType.class));
    assertEquals(Shape.of(-1), node.attr("h", Shape.class));
    assertEquals(9, node.attr("t", Tensor.class).intValue());
    assertEquals(List.of("a", "b"), node.attrList("l", String.class));
    assertRefused(IllegalArgumentException.class, () -> node.attr("i", Float.class), "'i'", "Long");
    assertRefused(IllegalArgumentException.class, () -> node.attr("q", Float.class), "'q'");
  }

  @Test
  void aRegisteredOpHasItsDefaultsAndRunsEachTime() {
    AtomicInteger runs = new AtomicInteger();
    CustomOp token =
        (node, inputs) -> {
          assertEquals("", node.attr("container", String.class));
          return List.of(Tensor.scalar("run " + runs.incrementAndGet()));
        };
    try (Graph graph = new Graph()) {
      graph.opBuilder("IdentityReader", "reader").build();
      try (Session plain = new Session(graph);
          Session supplied =
              new Session(graph, SessionOptions.defaults().withOp("IdentityReader", token))) {
        assertEquals(Set.of("IdentityReader"), plain.runner().fetch("reader").missingOps());
        assertThrows(UnsupportedOperationException.class, plain.runner().fetch("reader")::run);
        Session.Runner runner = supplied.runner().fetch("reader");
        assertEquals(Set.of(), runner.missingOps());
        assertEquals("run 1", runner.run().get(0).stringValue());
        assertEquals("run 2", runner.run().get(0).stringValue());
      }
    }
  }

  @Test
  void itsExceptionReachesTheCallerWithTheNodesName() throws IOException {
    IOException thrown = new IOException("no luck");
    try (Session session =
        open(
            SCALED,
            "Scale",
            (node, inputs) -> {
              if (inputs.get(0).floatValue() < 0) {
                throw thrown;
              }
              return inputs;
            })) {
      TenonException caught = assertThrows(TenonException.class, () -> run(session, "scaled", -1));
      assertMentions(caught.getMessage(), "'scaled'", "no luck");
      assertSame(thrown, caught.getCause());
      assertArrayEquals(new float[] {1}, run(session, "scaled", 1));
    }
  }

  @Test
  void wrongOutputsAreRefused() throws IOException {
    try (Session session = open(SCALED, "Scale", (node, inputs) -> List.of(Tensor.scalar(1)))) {
      assertRefused(
          IllegalArgumentException.class,
          () -> run(session, "scaled", 1),
          "'scaled'",
          "int32",
          "float32");
    }
    try (Session session = open(SCALED, "Scale", (node, inputs) -> null)) {
      assertRefused(
          TenonException.class, () -> run(session, "scaled", 1), "'scaled'", "NullPointer");
    }
  }

  @Test
  void aSessionKeepsItsOpAndThenLetsItGo() throws Exception {
    List<Object> owner = new ArrayList<>();
    WeakReference<Object> watched = new WeakReference<>(owner);
    runWithOpThatHolds(owner);
    owner = null;
    Fixtures.await(
        () -> {
          System.gc();
          return watched.get() == null;
        });
  }

  private static void runWithOpThatHolds(List<Object> owner) throws IOException {
    Session session =
        open(SCALED, "Scale", (node, inputs) -> List.of(Tensor.scalar((float) owner.size())));
    owner.add(session);
    System.gc();
    assertArrayEquals(new float[] {1}, run(session, "scaled", 0));
  }

  @Test
  void missingOpsAreThoseThatTheRequestNeeds() throws IOException {
    String graph = calling("Inner", "z") + "node { name: 'after' op: 'Outer' input: 'y' }";
    try (Session session = open(graph, "Other", SCALE)) {
      assertEquals(Set.of("Inner", "Outer"), session.runner().fetch("after").missingOps());
      assertEquals(Set.of("Inner"), session.runner().target("y").missingOps());
      assertEquals(
          Set.of("Outer"),
          session.runner().feed("y", Tensor.scalar(1f)).fetch("after").missingOps());
    }
  }

  @Test
  void aSignatureTellsItsMissingOps(@TempDir Path folder) throws IOException {
    org.tensorflow.framework.SavedModel.Builder saved =
        org.tensorflow.framework.SavedModel.newBuilder();
    TextFormat.merge(
        "meta_graphs { graph_def {"
            + SCALED
            + " versions { producer: 134 } } signature_def { key: 'run' value {"
            + " inputs { key: 'x' value { name: 'x:0' dtype: DT_FLOAT } }"
            + " outputs { key: 'y' value { name: 'scaled:0' dtype: DT_FLOAT } } } } }",
        saved);
    Files.write(folder.resolve("saved_model.pb"), saved.build().toByteArray());
    try (SavedModel plain = SavedModel.load(folder);
        SavedModel supplied =
            SavedModel.load(folder, SessionOptions.defaults().withOp("Scale", SCALE))) {
      assertEquals(Set.of("Scale"), plain.missingOps("run"));
      assertEquals(Set.of(), supplied.missingOps("run"));
      assertEquals(6, supplied.call(Map.of("x", Tensor.scalar(2f))).get("y").floatValue());
    }
  }
}
