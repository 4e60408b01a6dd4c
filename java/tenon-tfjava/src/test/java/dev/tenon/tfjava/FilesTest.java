package dev.tenon.tfjava;

import static dev.tenon.tfjava.Fixtures.AFFINE_MODEL;
import static dev.tenon.tfjava.Fixtures.fetch;
import static dev.tenon.tfjava.Fixtures.floats;
import static dev.tenon.tfjava.Fixtures.withProperty;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.tensorflow.ConcreteFunction;
import org.tensorflow.EagerSession;
import org.tensorflow.Graph;
import org.tensorflow.Result;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Session;
import org.tensorflow.Signature;
import org.tensorflow.exceptions.TFPermissionDeniedException;
import org.tensorflow.exceptions.TFUnimplementedException;
import org.tensorflow.framework.optimizers.Adam;
import org.tensorflow.op.Ops;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TString;

class FilesTest {
  @TempDir Path folder;

  @Test
  void aTrainedModelIsExportedAndLoadedFromAUri() throws IOException {
    Path export = folder.resolve("with space");
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Ops tf = Ops.create(graph);
      var x = tf.placeholder(TFloat32.class);
      var weight = tf.variable(tf.constant(0f));
      var step = new Adam(graph, 0.1f).minimize(tf.math.squaredDifference(weight, tf.constant(3f)));
      for (int i = 0; i < 300; i++) {
        session.run(step);
      }
      assertArrayEquals(new float[] {3}, fetch(session.runner(), weight), 1e-3f);

      var signature = Signature.builder().input("x", x).output("y", tf.math.mul(x, weight)).build();
      SavedModelBundle.exporter(export.toString())
          .withSession(session)
          .withSignature(signature)
          .export();
    }

    try (SavedModelBundle model = SavedModelBundle.load(export.toUri().toString());
        TFloat32 x = TFloat32.scalarOf(2);
        Result result = model.call(Map.of("x", x))) {
      assertArrayEquals(new float[] {6}, floats(result.get(0)), 1e-2f);
    }
  }

  @Test
  void aModelOfPythonLoadsButNotFromAnotherFileSystem() {
    try (SavedModelBundle model = SavedModelBundle.load(AFFINE_MODEL)) {
      assertTrue(model.metaGraphDef().containsSignatureDef(Signature.DEFAULT_KEY));
    }
    assertThrows(TFUnimplementedException.class, () -> SavedModelBundle.load("hdfs://nn/model"));
  }

  @Test
  void onlyTheProgramsOwnOpsReadAnyFile() throws IOException {
    String file = Files.writeString(folder.resolve("text"), "contents").toString();
    try (EagerSession eager = EagerSession.create()) {
      Ops tf = Ops.create(eager);
      assertEquals("contents", tf.io.readFile(tf.constant(file)).asTensor().getObject());
    }

    GraphDef asData;
    try (Graph built = new Graph()) {
      Ops tf = Ops.create(built);
      tf.withName("read").io.readFile(tf.constant(file));
      assertEquals("contents", read(built));
      asData = built.toGraphDef();
    }

    try (Graph imported = new Graph()) {
      imported.importGraphDef(asData);
      assertThrows(TFPermissionDeniedException.class, () -> read(imported));
      withProperty(
          "tenon.readablePaths", folder.toString(), () -> assertEquals("contents", read(imported)));

      // Nor does it help to move the imported nodes elsewhere, as a function.
      var signature = Signature.builder().output("text", imported.output("read")).build();
      try (ConcreteFunction function = ConcreteFunction.create(signature, imported);
          EagerSession eager = EagerSession.create();
          Graph built = new Graph()) {
        assertThrows(
            TFPermissionDeniedException.class, () -> Ops.create(eager).call(function, Map.of()));
        try (ConcreteFunction own = ConcreteFunction.create(ops -> reading(ops, file))) {
          var text = Ops.create(eager).call(own, Map.of()).get("text").asTensor();
          assertEquals("contents", ((TString) text).getObject());
        }
        Ops tf = Ops.create(built);
        tf.withName("read").identityN(List.of(tf.call(function, Map.of()).get("text")));
        assertThrows(TFPermissionDeniedException.class, () -> read(built));
      }
    }
  }

  private static Signature reading(Ops tf, String file) {
    return Signature.builder().output("text", tf.io.readFile(tf.constant(file))).build();
  }

  private static String read(Graph graph) {
    try (Session session = new Session(graph);
        Result result = session.runner().fetch("read").run()) {
      return ((TString) result.get(0)).getObject();
    }
  }
}
