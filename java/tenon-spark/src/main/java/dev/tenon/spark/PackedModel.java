package dev.tenon.spark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toList;

import dev.tenon.Device;
import dev.tenon.IncompleteModelException;
import dev.tenon.SavedModel;
import dev.tenon.SessionOptions;
import dev.tenon.Signature;
import dev.tenon.TenonException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** A model's one file, or a zip of its files, in the driver's memory, and its signatures. */
final class PackedModel {
  // The files in a saved stage. The second has one tag on each line.
  private static final String ZIP_FILE = "model.zip";
  private static final String TAGS_FILE = "tags.txt";

  private final ChunkedBytes zip;
  private final List<String> tags;
  private final Map<String, Signature> signatures;

  /**
   * The model's broadcast in each Spark application. The keys are weak, so that a stage does not
   * keep a stopped application alive.
   */
  private final Map<SparkContext, ShippedModel> shipped = new WeakHashMap<>();

  /** Loads the model once, to check it and to learn its signatures. */
  private PackedModel(ChunkedBytes zip, List<String> tags, Path source) {
    this.zip = zip;
    this.tags = tags;
    SessionOptions options = SessionOptions.defaults().withDevice(Device.cpu());
    try (SavedModel model = ShippedModel.load(zip, tags, options)) {
      signatures = model.signatures();
    } catch (IllegalArgumentException | TenonException e) {
      throw new IllegalArgumentException("cannot load " + source + ": " + e.getMessage(), e);
    }
  }

  /**
   * Reads a model's folder or its {@code saved_model.pb}, a folder of versions, a zip, or a Keras
   * or TensorFlow Lite file.
   */
  static PackedModel pack(SparkSession spark, String source, List<String> tags) {
    Path given = new Path(source);
    Path model = given.getName().matches("saved_model\\.pb(txt)?") ? given.getParent() : given;
    try {
      FileSystem files = filesOf(spark, given);
      if (files.getFileStatus(model).isFile()) {
        return new PackedModel(ModelArchive.read(files, model), tags, given);
      }
      List<Path> versions = ModelArchive.versions(files, model);
      if (versions.isEmpty()) {
        return new PackedModel(ModelArchive.zipModel(files, model), tags, given);
      }
      return newestComplete(files, versions, tags);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read the model " + source + ": " + e.getMessage(), e);
    }
  }

  /** Reads what {@link #save} wrote. */
  static PackedModel restore(SparkSession spark, Path folder) throws IOException {
    FileSystem files = filesOf(spark, folder);
    ChunkedBytes zip = ModelArchive.read(files, new Path(folder, ZIP_FILE));
    try (InputStream file = files.open(new Path(folder, TAGS_FILE))) {
      List<String> tags = new String(file.readAllBytes(), UTF_8).lines().collect(toList());
      return new PackedModel(zip, tags, folder);
    }
  }

  void save(SparkSession spark, Path folder) throws IOException {
    FileSystem files = filesOf(spark, folder);
    try (OutputStream file = files.create(new Path(folder, ZIP_FILE))) {
      zip.read().transferTo(file);
    }
    try (OutputStream file = files.create(new Path(folder, TAGS_FILE))) {
      file.write(String.join("\n", tags).getBytes(UTF_8));
    }
  }

  /** The signature of this name; or if that is empty, the only one or {@code serving_default}. */
  Signature signature(String name) {
    if (name.isEmpty() && signatures.size() == 1) {
      return signatures.values().iterator().next();
    }
    String wanted = name.isEmpty() ? "serving_default" : name;
    if (!signatures.containsKey(wanted)) {
      throw new IllegalArgumentException(
          "the model has no signature '" + wanted + "'; it has " + signatures.keySet());
    }
    return signatures.get(wanted);
  }

  /** Broadcasts the model. One broadcast serves all of an application's jobs. */
  synchronized ShippedModel ship(SparkSession spark) {
    return shipped.computeIfAbsent(
        spark.sparkContext(),
        context ->
            new ShippedModel(JavaSparkContext.fromSparkContext(context).broadcast(zip), tags));
  }

  private static FileSystem filesOf(SparkSession spark, Path path) throws IOException {
    return path.getFileSystem(spark.sparkContext().hadoopConfiguration());
  }

  /**
   * Packs the newest version that has all its files, and passes over those that are still being
   * written. If none is complete, it throws the error of the newest.
   */
  private static PackedModel newestComplete(
      FileSystem files, List<Path> newestFirst, List<String> tags) throws IOException {
    IllegalArgumentException firstError = null;
    for (Path version : newestFirst) {
      try {
        return new PackedModel(ModelArchive.zipVersion(files, version), tags, version);
      } catch (IllegalArgumentException e) {
        if (!(e.getCause() instanceof IncompleteModelException)) {
          throw e;
        }
        System.getLogger("dev.tenon")
            .log(System.Logger.Level.WARNING, "passing over a version: " + e.getMessage());
        if (firstError == null) {
          firstError = e;
        }
      }
    }
    throw firstError;
  }
}
