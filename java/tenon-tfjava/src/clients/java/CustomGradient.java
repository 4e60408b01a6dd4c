import java.util.List;
import org.tensorflow.Graph;
import org.tensorflow.Output;
import org.tensorflow.Session;
import org.tensorflow.TensorFlow;
import org.tensorflow.op.Ops;
import org.tensorflow.types.TFloat32;

/** Registers a gradient, which 0.4 and 0.5 do through other native methods than 1.0 does. */
public final class CustomGradient {
  private CustomGradient() {}

  public static void main(String[] args) {
    boolean isNew =
        TensorFlow.registerCustomGradient(
            "Rint",
            (tf, op, dys) -> {
              Ops after = tf.withSubScope("after").withControlDependencies(List.of(tf.constant(0)));
              return List.of(after.math.mul(dys.get(0).expect(TFloat32.class), tf.constant(5f)));
            });
    boolean replacesBuiltIn = TensorFlow.registerCustomGradient("Exp", (tf, op, dys) -> List.of());

    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Ops tf = Ops.create(graph);
      var x = tf.constant(1.2f);
      var y = tf.math.rint(tf.math.rint(x));
      Output<?> dx = graph.addGradients(y.y(), new Output<?>[] {x.asOutput()})[0];
      float gradient = ((TFloat32) session.runner().fetch(dx).run().get(0)).getFloat();
      if (!isNew || replacesBuiltIn || gradient != 25) {
        throw new AssertionError(List.of(isNew, replacesBuiltIn, gradient));
      }
    }
  }
}
