import java.nio.file.Files;
import java.util.Map;
import org.tribuo.Dataset;
import org.tribuo.MutableDataset;
import org.tribuo.classification.Label;
import org.tribuo.classification.evaluation.LabelEvaluator;
import org.tribuo.classification.example.ConcentricCirclesDataSource;
import org.tribuo.interop.tensorflow.DenseFeatureConverter;
import org.tribuo.interop.tensorflow.GradientOptimiser;
import org.tribuo.interop.tensorflow.LabelConverter;
import org.tribuo.interop.tensorflow.TensorFlowModel;
import org.tribuo.interop.tensorflow.TensorFlowNativeModel;
import org.tribuo.interop.tensorflow.TensorFlowTrainer;
import org.tribuo.interop.tensorflow.example.GraphDefTuple;
import org.tribuo.interop.tensorflow.example.MLPExamples;

/** Trains a network with Tribuo to tell a circle from the ring around it, and predicts. */
public final class Tribuo {
  private static final int BATCH_SIZE = 32;
  private static final int EPOCHS = 30;
  private static final int NO_LOGGING = -1;

  /** A straight line gets about half of the points right. */
  private static final double LEAST_ACCURACY = 0.9;

  private Tribuo() {}

  public static void main(String[] args) throws Exception {
    GraphDefTuple network = MLPExamples.buildMLPGraph("x", 2, new int[] {32, 32}, 2);
    Map<String, Float> settings =
        Map.of("learningRate", 0.01f, "betaOne", 0.9f, "betaTwo", 0.999f, "epsilon", 1e-7f);
    var trainer =
        new TensorFlowTrainer<>(
            network.graphDef,
            network.outputName,
            GradientOptimiser.ADAM,
            settings,
            new DenseFeatureConverter(network.inputName),
            new LabelConverter(),
            BATCH_SIZE,
            EPOCHS,
            BATCH_SIZE,
            NO_LOGGING);

    try (TensorFlowModel<Label> model = trainer.train(points(1))) {
      check(model);
      // That writes a checkpoint, and restores it in another session.
      String folder = Files.createTempDirectory("tribuo").toString();
      try (var restored =
          ((TensorFlowNativeModel<Label>) model).convertToCheckpointModel(folder, "model")) {
        check(restored);
      }
    }
  }

  private static Dataset<Label> points(long seed) {
    return new MutableDataset<>(new ConcentricCirclesDataSource(1000, seed, 2, 0.5));
  }

  private static void check(TensorFlowModel<Label> model) {
    double accuracy = new LabelEvaluator().evaluate(model, points(2)).accuracy();
    System.out.println("Accuracy: " + accuracy);
    if (accuracy < LEAST_ACCURACY) {
      throw new AssertionError("the network has not learned");
    }
  }
}
