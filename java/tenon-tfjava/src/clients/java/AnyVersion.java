import java.nio.file.Files;
import org.tensorflow.ConcreteFunction;
import org.tensorflow.EagerSession;
import org.tensorflow.Graph;
import org.tensorflow.Output;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Session;
import org.tensorflow.Signature;
import org.tensorflow.Tensor;
import org.tensorflow.exceptions.TFInvalidArgumentException;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.ndarray.StdArrays;
import org.tensorflow.op.Ops;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TString;

/**
 * Uses what every version of TensorFlow Java has, from 0.3 on. Its argument is the model affine.
 */
public final class AnyVersion {
  private AnyVersion() {}

  public static void main(String[] args) throws Exception {
    runEagerly();
    trainAndRestore();
    loop();
    callFunction();
    callModel(args[0]);
  }

  private static void runEagerly() {
    try (EagerSession eager = EagerSession.create()) {
      Ops tf = Ops.create(eager);
      var matrix = tf.constant(new float[][] {{1, 2}, {3, 4}});
      expect(22f, tf.linalg.matMul(matrix, matrix).asTensor().getFloat(1, 1));

      TString upper = tf.strings.upper(tf.array("", "tenon ".repeat(9))).asTensor();
      expect("", upper.getObject(0));
      expect("TENON ".repeat(9), upper.getObject(1));
      try {
        tf.math.add(tf.array(1, 2), tf.array(1, 2, 3));
        throw new AssertionError("shapes that do not broadcast were added");
      } catch (TFInvalidArgumentException expected) {
        expect(true, expected.getMessage().contains("Add"));
      }
    }
  }

  private static void trainAndRestore() throws Exception {
    String prefix = Files.createTempDirectory("checkpoint").resolve("weights").toString();
    try (Graph graph = new Graph();
        Session session = new Session(graph);
        Session restored = new Session(graph)) {
      Ops tf = Ops.create(graph);
      var weight = tf.variable(Shape.scalar(), TFloat32.class);
      var loss = tf.math.squaredDifference(weight, tf.constant(3f));
      Output<?> gradient = graph.addGradients(loss.z(), new Output<?>[] {weight.ref()})[0];
      var step =
          tf.train.applyGradientDescent(weight, tf.constant(0.5f), gradient.expect(TFloat32.class));

      session.run(tf.assign(weight, tf.constant(0f)));
      session.run(step);
      session.save(prefix);
      restored.restore(prefix);
      expect(3f, scalar(restored.runner().fetch(weight).run().get(0)));
    }
  }

  private static void loop() {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Output<?>[] last =
          graph.whileLoop(
              new Output<?>[] {Ops.create(graph).constant(2f).asOutput()},
              (inner, inputs, outputs) -> {
                Ops tf = Ops.create(inner);
                outputs[0] = tf.math.less(inputs[0].expect(TFloat32.class), tf.constant(99f)).z();
              },
              (inner, inputs, outputs) ->
                  outputs[0] = Ops.create(inner).math.square(inputs[0].expect(TFloat32.class)).y(),
              "squaring");
      expect(256f, scalar(session.runner().fetch(last[0]).run().get(0)));
    }
  }

  private static void callFunction() {
    try (ConcreteFunction negate = ConcreteFunction.create(AnyVersion::negate);
        TFloat32 x = TFloat32.scalarOf(2)) {
      expect(-2f, scalar(negate.call(x)));
    }
  }

  private static Signature negate(Ops tf) {
    var x = tf.placeholder(TFloat32.class);
    return Signature.builder().input("x", x).output("y", tf.math.neg(x)).build();
  }

  private static void callModel(String folder) {
    try (SavedModelBundle model = SavedModelBundle.load(folder, "serve");
        TFloat32 x = TFloat32.tensorOf(StdArrays.ndCopyOf(new float[][] {{1, 2, 3}}));
        TFloat32 scale = TFloat32.scalarOf(2)) {
      var signature = model.metaGraphDef().getSignatureDefOrThrow(Signature.DEFAULT_KEY);
      var runner = model.session().runner();
      runner.feed(signature.getInputsOrThrow("x").getName(), x);
      runner.feed(signature.getInputsOrThrow("scale").getName(), scale);
      runner.fetch(signature.getOutputsOrThrow("y").getName());
      expect(55f, ((TFloat32) runner.run().get(0)).getFloat(0, 1));
    }
  }

  private static float scalar(Tensor tensor) {
    return ((TFloat32) tensor).getFloat();
  }

  private static void expect(Object expected, Object actual) {
    if (!expected.equals(actual)) {
      throw new AssertionError("expected " + expected + ", but got " + actual);
    }
  }
}
