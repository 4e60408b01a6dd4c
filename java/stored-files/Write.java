import dev.tenon.Device;
import dev.tenon.Tensor;
import dev.tenon.nn.Activation;
import dev.tenon.nn.Dataset;
import dev.tenon.nn.EarlyStopping;
import dev.tenon.nn.Input;
import dev.tenon.nn.Layers;
import dev.tenon.nn.Loss;
import dev.tenon.nn.Model;
import dev.tenon.nn.Optimizer;
import dev.tenon.nn.Trainer;
import dev.tenon.spark.TenonTransformer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.SparkSession;

/** Writes one of each kind of file that Tenon stores, into the folder that it is given. */
final class Write {
  private static final float[][] POINTS = {{0, 1}, {1, 0}, {2, 3}, {3, 1}, {-1, 2}, {4, -2}};
  private static final int[] CLASSES = {1, 0, 1, 0, 1, 0};

  public static void main(String[] args) throws IOException {
    Path folder = Path.of(args[0]);
    List<String> expected = new ArrayList<>();
    try (Model model = model()) {
      train(model, folder.resolve("training"), 1);
      model.saveWeights(folder.resolve("weights/model"));
      model.export(folder.resolve("export"));
      for (String name : model.weights().keySet()) {
        expected.add(name + "=" + Arrays.toString(model.weight(name).toFloatArray()));
      }
      float[] outputs = model.predict(Tensor.fromNested(POINTS)).toFloatArray();
      expected.add("outputs=" + Arrays.toString(outputs));
    }
    try (Model model = model()) {
      expected.add("losses=" + Arrays.toString(train(model, Files.createTempDirectory("run"), 3)));
    }
    Files.write(folder.resolve("expected.properties"), expected);

    try (SparkSession spark =
        SparkSession.builder()
            .master("local[1]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.ui.enabled", false)
            .getOrCreate()) {
      TenonTransformer.of(spark, folder.resolve("export").toString(), "serve")
          .setSignature("serving_default")
          .setInput("point", "point.xy")
          .setOutput("output", "scores")
          .setBatchSize(4)
          .setVectorOutputs(true)
          .setHandleInvalid("skip")
          .save(folder.resolve("spark-stage").toString());
    }
  }

  private static Model model() {
    Model model =
        Model.sequential(
            Input.of(2).named("point"),
            Layers.dense(3, Activation.TANH),
            Layers.batchNormalization(0.9, 1e-3),
            Layers.dense(2));
    model.moveTo(Device.cpu());
    return model;
  }

  /** Returns each epoch's loss. */
  private static double[] train(Model model, Path checkpoints, int epochs) {
    Dataset data = Dataset.of(POINTS, CLASSES);
    return new Trainer(model, Loss.crossEntropy(), Optimizer.adam(0.05))
        .batchSize(3)
        .showProgress(false)
        .validation(data)
        .earlyStopping(EarlyStopping.after(5).withBestWeights(true))
        .checkpoints(checkpoints)
        .fit(data, epochs)
        .values("loss");
  }
}
