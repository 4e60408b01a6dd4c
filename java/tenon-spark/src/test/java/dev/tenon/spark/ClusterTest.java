package dev.tenon.spark;

import static java.util.stream.Collectors.toList;
import static org.apache.spark.sql.functions.udf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tenon.Device;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Two executor processes, on the loopback address. It runs with {@code -DexcludedGroups=}. */
@Tag("cluster")
@Timeout(600)
class ClusterTest {
  private static final int ROWS = 40_000;
  private static final Path HOME = Path.of(System.getenv("SPARK_HOME"));

  @TempDir Path folder;

  @Test
  void anExecutorThatIsKilledLosesAndDoublesNoRow() throws IOException {
    SparkSession spark = cluster(2).getOrCreate();
    try {
      Path executors = Files.createDirectory(folder.resolve("executors"));
      String notes = executors.toString();
      String victim = folder.resolve("victim").toString();
      // The first executor to score the middle row dies as it would of SIGKILL.
      UDF1<Long, Long> perish =
          id -> {
            if (id % 1000 == 0) {
              new File(notes, String.valueOf(ProcessHandle.current().pid())).createNewFile();
            }
            if (id == ROWS / 2 + 100 && new File(victim).createNewFile()) {
              Runtime.getRuntime().halt(137);
            }
            return id;
          };
      Dataset<Row> rows = spark.range(0, ROWS, 1, 16).selectExpr("id", "array(id, 1) AS input");
      Dataset<Row> scored =
          TenonTransformer.of(spark, Fixtures.weighted(folder.resolve("model"))).transform(rows);
      scored
          .select(
              udf(perish, DataTypes.LongType).asNondeterministic().apply(scored.col("id")).as("id"),
              scored.col("output"))
          .write()
          .parquet(folder + "/scored");

      List<Row> written = spark.read().parquet(folder + "/scored").sort("id").collectAsList();
      assertEquals(
          LongStream.range(0, ROWS).boxed().collect(toList()),
          written.stream().map(row -> row.getLong(0)).collect(toList()));
      written.forEach(row -> assertEquals(List.of(row.getLong(0) + 10f), row.getList(1)));
      assertTrue(new File(victim).exists());
      int processes = executors.toFile().list().length;
      assertTrue(processes >= 2, "only one executor took part");
      assertEquals(processes, countLogged(spark, "loading the model"));
    } finally {
      spark.stop();
    }
  }

  @Test
  void aTaskRunsOnTheGpuThatItIsAssigned() throws IOException {
    assumeTrue(Device.list().size() > 2, "the test needs two GPUs");
    Path script =
        Files.writeString(
            folder.resolve("gpus"),
            "#!/bin/sh\necho '{\"name\": \"gpu\", \"addresses\": [\"1\"]}'");
    assertTrue(script.toFile().setExecutable(true));
    SparkSession spark =
        cluster(1)
            .config("spark.worker.resource.gpu.discoveryScript", script.toString())
            .config("spark.worker.resource.gpu.amount", 1)
            .config("spark.executor.resource.gpu.amount", 1)
            .config("spark.task.resource.gpu.amount", 1)
            .config("spark.executor.extraJavaOptions", "-Dtenon.logPlacement")
            .getOrCreate();
    try {
      TenonTransformer stage =
          TenonTransformer.of(spark, Fixtures.weighted(folder.resolve("model")));
      assertEquals(
          List.of(21f),
          stage.transform(spark.sql("SELECT array(1, 2) AS input")).first().getList(1));
      assertEquals(1, countLogged(spark, "(MatMul): " + Device.gpu(1).fullName()));
    } finally {
      spark.stop();
    }
  }

  private static SparkSession.Builder cluster(int executors) throws IOException {
    Files.createDirectories(HOME.resolve("jars"));
    Files.writeString(HOME.resolve("RELEASE"), "");
    return Fixtures.spark("local-cluster[" + executors + ",1,1024]")
        .config("spark.executor.extraClassPath", System.getProperty("java.class.path"));
  }

  /** The lines with some text that the executors have printed. */
  private static long countLogged(SparkSession spark, String text) throws IOException {
    String application = spark.sparkContext().applicationId();
    long lines = 0;
    try (Stream<Path> files = Files.walk(HOME)) {
      for (Path log :
          files
              .filter(
                  file ->
                      file.getFileName().toString().startsWith("std")
                          && file.toString().contains(application))
              .collect(toList())) {
        lines += Files.readAllLines(log).stream().filter(line -> line.contains(text)).count();
      }
    }
    return lines;
  }
}
