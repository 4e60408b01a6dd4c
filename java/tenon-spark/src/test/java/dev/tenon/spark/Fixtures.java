package dev.tenon.spark;

import dev.tenon.Tensor;
import dev.tenon.nn.Activation;
import dev.tenon.nn.Input;
import dev.tenon.nn.Layers;
import dev.tenon.nn.Model;
import dev.tenon.nn.Padding;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;

final class Fixtures {
  private Fixtures() {}

  /** On the loopback address alone. */
  static SparkSession.Builder spark(String master) {
    return SparkSession.builder()
        .master(master)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", false)
        // The default, Snappy, loads the wrong library on a machine that has musl beside glibc.
        .config("spark.sql.parquet.compression.codec", "none")
        .config("spark.sql.shuffle.partitions", 2)
        .config("spark.sql.warehouse.dir", "target/spark-warehouse");
  }

  /** Exports a model that gives twice its input. */
  static String doubling(Input input, Path folder) {
    try (Model model = Model.sequential(input, Layers.rescaling(2, 0))) {
      model.export(folder);
    }
    return folder.toString();
  }

  /** Exports a model that gives the first of two numbers plus ten times the second. */
  static String weighted(Path folder) {
    try (Model model = Model.sequential(Input.of(2), Layers.dense(1))) {
      model.setWeight("dense/kernel", Tensor.of(new float[] {1, 10}, 2, 1));
      model.export(folder);
    }
    return folder.toString();
  }

  /** Exports a CNN of the size that is usual for CIFAR-10: six convolutions of 32×32 images. */
  static String cnn(Path folder) {
    var x = Input.of(32, 32, 3);
    var y = x.then();
    for (int filters : new int[] {32, 64, 128}) {
      y =
          y.then(
              Layers.conv2d(filters, 3, Activation.RELU).padding(Padding.SAME),
              Layers.conv2d(filters, 3, Activation.RELU).padding(Padding.SAME),
              Layers.maxPooling2d(2));
    }
    try (Model model = Model.of(x, y.then(Layers.flatten(), Layers.dense(10)))) {
      model.export(folder);
    }
    return folder.toString();
  }
}
