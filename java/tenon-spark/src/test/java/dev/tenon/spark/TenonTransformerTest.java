package dev.tenon.spark;

import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.DataType;
import dev.tenon.Device;
import dev.tenon.nn.Input;
import dev.tenon.nn.Layers;
import dev.tenon.nn.Model;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.feature.VectorAssembler;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

@Tag("spark")
class TenonTransformerTest {
  private static SparkSession spark;

  @TempDir Path folder;

  @BeforeAll
  static void start() {
    spark = Fixtures.spark("local[1]").getOrCreate();
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static Dataset<Row> column(String... values) {
    return spark.sql("SELECT * FROM VALUES (" + String.join("), (", values) + ") AS t(input)");
  }

  private static List<String> outputs(Dataset<Row> scored) {
    return scored.selectExpr("coalesce(CAST(output AS string), 'none')").collectAsList().stream()
        .map(row -> row.getString(0))
        .collect(toList());
  }

  private static void assertRefused(Executable action, String words) {
    String message = assertThrows(Exception.class, action).getMessage();
    assertTrue(message.contains(words), message);
  }

  private TenonTransformer doubling(Input input) {
    return TenonTransformer.of(spark, Fixtures.doubling(input, folder));
  }

  @Test
  void rowsOfAnyLengthKeepTheirOrder() {
    Dataset<Row> rows = column("array(1)", "array(2, 3)", "array(4)", "array(5, 6)", "array(7)");
    assertEquals(
        List.of("[2.0]", "[4.0, 6.0]", "[8.0]", "[10.0, 12.0]", "[14.0]"),
        outputs(doubling(Input.of(-1)).setBatchSize(3).transform(rows)));
  }

  @Test
  void nestedFlatAndBinaryColumnsFillTheInputsShape() {
    TenonTransformer stage = doubling(Input.of(2, 2));
    for (String value :
        List.of(
            "array(array(1f, 2f), array(3f, 200f))", "array(1L, 2L, 3L, 200L)", "X'010203C8'")) {
      assertEquals(List.of("[[2.0, 4.0], [6.0, 400.0]]"), outputs(stage.transform(column(value))));
    }
  }

  @Test
  void kerasAndLiteFilesAreScoredAndSaved() throws IOException {
    Dataset<Row> rows = column("array(1, 2, 3)", "array(0, 0, 0)").toDF("features");
    for (String name : List.of("ranker.keras", "ranker.h5", "ranker.tflite", "apart")) {
      String saved = folder.resolve(name).toString();
      TenonTransformer.of(spark, "tests/fixtures/formats/" + name).save(saved);
      Dataset<Row> scored = TenonTransformer.load(saved).transform(rows);
      assertEquals(List.of("[18.5]", "[2.0]"), outputs(scored.toDF("features", "output")));
    }
  }

  @Test
  void textStaysText() {
    try (Model model = Model.sequential(Input.of(DataType.STRING), Layers.reshape(1))) {
      model.export(folder);
    }
    TenonTransformer stage = TenonTransformer.of(spark, folder.toString());
    assertEquals(List.of("[007]", "[élan]"), outputs(stage.transform(column("'007'", "'élan'"))));
    assertRefused(() -> outputs(stage.transform(column("X'FF'"))), "no UTF-8");
  }

  @Test
  void aBadRowIsReportedByItsColumn() {
    TenonTransformer stage = doubling(Input.of(2));
    Map.of(
            "NULL", "column 'input' is null",
            "array(1, NULL)", "column 'input' holds a null",
            "array(1, 2, 3)", "column 'input' has the length 3, but the model takes [2]")
        .forEach(
            (value, words) ->
                assertRefused(() -> outputs(stage.transform(column("array(1, 2)", value))), words));
    Dataset<Row> rows = column("NULL", "array(1, 2)", "array(1)");
    assertEquals(List.of("[2.0, 4.0]"), outputs(stage.setHandleInvalid("skip").transform(rows)));
    assertEquals(
        List.of("none", "[2.0, 4.0]", "none"),
        outputs(stage.setHandleInvalid("keep").transform(rows)));
  }

  @Test
  void anIntegerMustFitItsInput() {
    try (Model model = Model.sequential(Input.of(DataType.UINT8), Layers.reshape(1))) {
      model.export(folder);
    }
    TenonTransformer stage = TenonTransformer.of(spark, folder.toString()).setHandleInvalid("keep");
    assertEquals(
        List.of("[255]", "none", "none", "none"),
        outputs(stage.transform(column("255d", "256d", "-1d", "1.5d"))));
  }

  @Test
  void aBadSchemaIsRefusedBeforeAnyJob() {
    TenonTransformer stage = doubling(Input.of(2));
    assertRefused(() -> stage.transform(column("'a'")), "'input' is string, which cannot feed");
    assertRefused(() -> stage.transform(spark.range(1)), "there is no column 'input'");
    assertRefused(
        () -> stage.setOutput("output", "input").transform(column("1")), "'input' already");
    assertRefused(() -> stage.setInput("x", "input").transform(column("1")), "no input 'x'");
    assertRefused(() -> TenonTransformer.of(spark, folder + "/absent"), "absent");
  }

  @Test
  void errorsNameTheSignature() {
    TenonTransformer stage = TenonTransformer.of(spark, "java/fixtures/ranker");
    Dataset<Row> tooShort = spark.sql("SELECT array(0) AS words, 1 AS price");
    assertRefused(
        () -> stage.transform(tooShort).collect(), "input 'words' of signature 'serving_default'");
    Dataset<Row> unknownWord = spark.sql("SELECT array(0, 99) AS words, 1 AS price");
    assertRefused(
        () -> stage.transform(unknownWord).collect(), "signature 'serving_default', node '");
  }

  @Test
  void aSavedPipelineCarriesItsModel() throws IOException {
    Path original = folder.resolve("versions");
    Fixtures.doubling(Input.of(2), original.resolve("9"));
    Fixtures.weighted(original.resolve("10"));
    // These two are still being copied.
    Fixtures.weighted(original.resolve("11"));
    Files.delete(original.resolve("11/variables/variables.index"));
    Files.createDirectory(original.resolve("12"));
    PipelineStage[] stages = {
      new VectorAssembler().setInputCols(new String[] {"a", "b"}).setOutputCol("features"),
      TenonTransformer.of(spark, original.toString())
          .setInput("input", "features")
          .setVectorOutputs(true)
    };
    Dataset<Row> rows = spark.sql("SELECT * FROM VALUES (1, 2), (0, 3) AS t(a, b)");
    new Pipeline().setStages(stages).fit(rows).save(folder + "/pipeline");
    Files.move(original, folder.resolve("gone"));
    assertEquals(
        List.of("[21.0]", "[30.0]"),
        outputs(PipelineModel.load(folder + "/pipeline").transform(rows)));
  }

  @Test
  void theDeviceIsTheOneThatSparkAssigns() {
    assertEquals(Device.cpu(), Scoring.deviceOf(Map.of()));
    ResourceInformation second = new ResourceInformation("gpu", new String[] {"1"});
    assertEquals(Device.parse("gpu:1"), Scoring.deviceOf(Map.of("gpu", second)));
  }
}
