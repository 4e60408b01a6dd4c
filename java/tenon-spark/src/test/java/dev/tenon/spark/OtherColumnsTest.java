package dev.tenon.spark;

import static java.util.stream.Collectors.toList;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.count;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.functions.max;
import static org.apache.spark.sql.functions.struct;
import static org.apache.spark.sql.functions.when;
import static org.apache.spark.sql.functions.window;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import java.nio.file.Path;
import java.util.List;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Observation;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.apache.spark.sql.types.Metadata;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a stage leaves as it is, and how it finds its columns. */
@Tag("spark")
class OtherColumnsTest {
  private static SparkSession spark;
  private static String model;

  @BeforeAll
  static void start(@TempDir Path folder) {
    spark = Fixtures.spark("local[1]").config("spark.sql.planChangeValidation", true).getOrCreate();
    model = Fixtures.weighted(folder);
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static TenonTransformer stage() {
    return TenonTransformer.of(spark, model);
  }

  private static Dataset<Row> rows() {
    return spark.range(3).selectExpr("id", "array(id, 1) AS input");
  }

  private static List<String> texts(Dataset<Row> rows, String expression) {
    return rows.selectExpr("CAST(" + expression + " AS string)").collectAsList().stream()
        .map(row -> String.valueOf(row.getString(0)))
        .collect(toList());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "DATE'1582-10-10'",
        "date_from_unix_date(-2000000000)",
        "TIMESTAMP'1582-10-10 01:02:03.000004'",
        "TIMESTAMP_NTZ'1582-10-10 01:02:03.000004'",
        "CAST(X'61FF' AS string)",
        "map(9, 1, 8, 2, 7, 3, 6, 4, 5, 5, 4, 6)",
        "map(DATE'1582-10-10', named_struct('a.b', array(CAST(X'FF' AS string), NULL)))",
        "named_struct('a', DATE'1582-10-10', 'a', 1, 'n', named_struct('x', 2))",
        "array(named_struct('day', DATE'1582-10-10', 'none', NULL), NULL)",
        "named_struct('in', IF(id = 2, NULL, named_struct('s', 'x', 'm', map('k', struct('v')))))",
        "array(1.000000000000000000000000000001BD)",
        "named_struct('i', INTERVAL '1-2' YEAR TO MONTH, 'j', INTERVAL '1.000001' SECOND)"
      })
  void aValueAndItsTypeStayExact(String value) {
    Dataset<Row> rows =
        rows()
            .selectExpr("input", value + " AS always", "IF(id = 1, NULL, " + value + ") AS mostly")
            .withMetadata("always", Metadata.fromJson("{\"unit\": \"days\"}"));
    TenonTransformer stage = stage();
    Dataset<Row> scored = stage.transform(rows);
    String bytes = "hex(concat(CAST(always AS string), coalesce(CAST(mostly AS string), '-')))";
    assertEquals(texts(rows, bytes), texts(scored, bytes));
    assertEquals(rows.schema(), scored.drop("output").schema());
    assertEquals(stage.transformSchema(rows.schema()), scored.schema());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "'Élan' COLLATE UNICODE_CI",
        "named_struct('v', parse_json('[1, null]'), 's', 'x')"
      })
  void soDoCollationsAndVariants(String value) {
    assumeFalse(spark.version().startsWith("3."), "they are new in Spark 4");
    aValueAndItsTypeStayExact(value);
  }

  @Test
  void aNestedFieldKeepsItsMetadata() {
    Column day = expr("DATE'1582-10-10'").as("day", Metadata.fromJson("{\"comment\": \"x\"}"));
    Dataset<Row> rows = rows().withColumn("nested", when(col("id").gt(0), struct(day)));
    assertEquals(rows.schema().apply("nested"), stage().transform(rows).schema().apply("nested"));
  }

  @Test
  void theScoredRowsCanBeJoinedBackToTheGivenOnes() {
    Dataset<Row> rows = rows();
    Dataset<Row> hits = stage().transform(rows).where("output[0] > 10");
    Dataset<Row> joined =
        rows.join(hits, rows.col("id").equalTo(hits.col("id")), "left")
            .drop(hits.col("id"))
            .sort("id");
    assertEquals(List.of("0", "1", "2"), texts(joined, "id"));
    assertEquals(List.of("null", "[11.0]", "[12.0]"), texts(joined, "output"));
  }

  @Test
  void theInputIsReadOnce() throws InterruptedException {
    Observation seen = new Observation();
    stage().transform(rows().observe(seen, count("id").as("rows"))).collectAsList();
    assertEquals(3L, seen.getAsJava().get("rows"));
  }

  @Test
  void aRaggedOutputsComponentIsNoColumn() {
    TenonTransformer stage =
        TenonTransformer.of(spark, "tests/fixtures/files/composite-2")
            .setInput("x", "input")
            .setOutput("rows/values", "values");
    String message =
        assertThrows(IllegalArgumentException.class, () -> stage.transform(rows())).getMessage();
    assertTrue(message.contains("no output 'rows/values' that is dense"), message);
  }

  @Test
  void namesResolveAsInSpark() {
    Dataset<Row> rows =
        rows()
            .selectExpr(
                "named_struct('pair', input) AS user", "input AS `a.b`", "1 AS n", "2 AS n");
    for (String name : List.of("user.pair", "USER.Pair", "`a.b`", "a.b")) {
      Dataset<Row> scored = stage().setInput("input", name).transform(rows);
      assertEquals(List.of("user", "a.b", "n", "n", "output"), List.of(scored.columns()));
      assertEquals(List.of("[10.0]", "[11.0]", "[12.0]"), texts(scored, "output"));
    }
    TenonTransformer ambiguous = stage().setInput("input", "n");
    String message =
        assertThrows(IllegalArgumentException.class, () -> ambiguous.transform(rows)).getMessage();
    assertTrue(message.contains("ambiguous"), message);
  }

  @Test
  void letterCaseCountsIfSparkSaysSo() {
    Dataset<Row> rows = rows().withColumnRenamed("id", "OUTPUT");
    assertThrows(IllegalArgumentException.class, () -> stage().transform(rows));
    spark.conf().set("spark.sql.caseSensitive", true);
    try {
      assertEquals(List.of("0", "1", "2"), texts(stage().transform(rows), "OUTPUT"));
      assertThrows(
          IllegalArgumentException.class, () -> stage().setInput("input", "INPUT").transform(rows));
    } finally {
      spark.conf().unset("spark.sql.caseSensitive");
    }
  }

  @Test
  void aStreamKeepsItsWatermark(@TempDir Path folder) throws Exception {
    Dataset<Row> events = rows().selectExpr("input", "timestamp_seconds(3600 * (id + 1)) AS time");
    events.write().parquet(folder + "/events");
    Dataset<Row> stream =
        spark
            .readStream()
            .schema(events.schema())
            .parquet(folder + "/events")
            .withWatermark("time", "1 minute");
    StreamingQuery query =
        stage()
            .transform(stream)
            .groupBy(window(col("time"), "10 minutes"))
            .agg(max("output").as("best"))
            .writeStream()
            .outputMode("append")
            .option("checkpointLocation", folder + "/state")
            .format("memory")
            .queryName("windows")
            .start();
    try {
      query.processAllAvailable();
    } finally {
      query.stop();
    }
    // The watermark has closed all windows but the last.
    assertEquals(List.of("[10.0]", "[11.0]"), texts(spark.table("windows").sort("window"), "best"));
  }
}
