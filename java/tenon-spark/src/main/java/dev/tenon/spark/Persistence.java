package dev.tenon.spark;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.fs.Path;
import org.apache.spark.ml.util.DefaultParamsReader;
import org.apache.spark.ml.util.DefaultParamsWriter;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWriter;

/**
 * Saves and loads a stage. A saved one is Spark's own metadata, which has the parameters, with a
 * folder beside it that {@link PackedModel} fills.
 */
final class Persistence {
  /** The number is the version of the layout. Another layout must get another folder. */
  private static final String MODEL_FOLDER = "tenon-1";

  private Persistence() {}

  static final class Writer extends MLWriter {
    private final TenonTransformer stage;

    Writer(TenonTransformer stage) {
      this.stage = stage;
    }

    @Override
    public void saveImpl(String path) {
      try {
        new DefaultParamsWriter(stage).session(sparkSession()).save(path);
        stage.model.save(sparkSession(), new Path(path, MODEL_FOLDER));
      } catch (IOException e) {
        throw new UncheckedIOException("cannot save the model in " + path, e);
      }
    }
  }

  static final class Reader extends MLReader<TenonTransformer> {
    @Override
    public TenonTransformer load(String path) {
      TenonTransformer stage =
          new DefaultParamsReader<TenonTransformer>().session(sparkSession()).load(path);
      try {
        stage.model = PackedModel.restore(sparkSession(), new Path(path, MODEL_FOLDER));
      } catch (IOException e) {
        throw new UncheckedIOException(
            String.format(
                "the stage in %s is incomplete, or was saved by a later Tenon: %s",
                path, e.getMessage()),
            e);
      }
      return stage;
    }
  }
}
