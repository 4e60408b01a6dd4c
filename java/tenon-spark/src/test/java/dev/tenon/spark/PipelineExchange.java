package dev.tenon.spark;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * An application for {@code spark-submit}, which passes pipelines between versions of Spark. {@code
 * save FOLDER SCRATCH} writes one, and {@code open FOLDER} scores with each of those in a folder.
 */
public final class PipelineExchange {
  private PipelineExchange() {}

  public static void main(String[] args) throws IOException {
    try (SparkSession spark = Fixtures.spark("local[1]").getOrCreate()) {
      Dataset<Row> rows = spark.sql("SELECT 1 AS a, 2 AS b");
      if (args[0].equals("save")) {
        save(rows, args[1], Fixtures.weighted(Path.of(args[2])));
      } else {
        for (File pipeline : new File(args[1]).listFiles()) {
          open(rows, pipeline);
        }
      }
    }
  }

  private static void save(Dataset<Row> rows, String folder, String model) throws IOException {
    PipelineStage[] stages = {
      new VectorAssembler().setInputCols(new String[] {"a", "b"}).setOutputCol("features"),
      TenonTransformer.of(rows.sparkSession(), model)
          .setInput("input", "features")
          .setOutput("output", "score")
          .setVectorOutputs(true)
    };
    new Pipeline().setStages(stages).fit(rows).save(folder);
  }

  private static void open(Dataset<Row> rows, File pipeline) {
    Vector score = PipelineModel.load(pipeline.getPath()).transform(rows).first().getAs("score");
    if (score.apply(0) != 21) {
      throw new AssertionError(pipeline + " gives " + score);
    }
    System.out.println("Spark " + rows.sparkSession().version() + " opens " + pipeline.getName());
  }
}
