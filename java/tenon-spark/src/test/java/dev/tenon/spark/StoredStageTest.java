package dev.tenon.spark;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Properties;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The stages in {@code java/stored-files}, which every release must open. */
@Tag("spark")
class StoredStageTest {
  @ParameterizedTest
  @ValueSource(strings = "41b9796")
  void aStageKeepsItsModelAndAllItsSettings(String release) throws IOException {
    Path folder = Path.of("java", "stored-files", release);
    Properties expected = new Properties();
    try (InputStream file = Files.newInputStream(folder.resolve("expected.properties"))) {
      expected.load(file);
    }
    try (SparkSession spark = Fixtures.spark("local[1]").getOrCreate()) {
      TenonTransformer stage = TenonTransformer.load(folder.resolve("spark-stage").toString());
      assertEquals(4, (int) (Integer) stage.getOrDefault(stage.batchSize()));
      assertEquals("serving_default", stage.getOrDefault(stage.signature()));
      // The stage skips the null, and gives vectors.
      Dataset<Row> rows =
          spark.sql(
              "SELECT explode(array(array(0, 1), array(1, 0), NULL, array(2, 3), array(3, 1),"
                  + " array(-1, 2), array(4, -2))) AS `point.xy`");
      assertArrayEquals(
          Stream.of(expected.getProperty("outputs").replaceAll("[\\[\\]]", "").split(","))
              .mapToDouble(Double::parseDouble)
              .toArray(),
          stage.transform(rows).collectAsList().stream()
              .flatMapToDouble(row -> Arrays.stream(row.<Vector>getAs("scores").toArray()))
              .toArray(),
          1e-5);
    }
  }
}
