package dev.tenon.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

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
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** A model's files as a zip in the driver's memory, and its signatures. */
final class PackedModel {
  private static final String ZIP = "model.zip";
  private static final String TAGS = "tags.txt";

  private final Bytes zip;
  private final List<String> tags;
  private final Map<String, Signature> signatures;
  private final Map<SparkContext, ShippedModel> shipped = new WeakHashMap<>();

  private PackedModel(Bytes zip, List<String> tags, Path source) {
    this.zip = zip;
    this.tags = tags;
    SessionOptions options = SessionOptions.defaults().withDevice(Device.cpu());
    try (SavedModel model = ShippedModel.load(zip, tags, options)) {
      signatures = model.signatures();
    } catch (IllegalArgumentException | TenonException e) {
      throw new IllegalArgumentException("cannot load " + source + ": " + e.getMessage(), e);
    }
  }

  static PackedModel pack(SparkSession spark, String source, List<String> tags) {
    Path path = new Path(source);
    try {
      FileSystem files = filesOf(spark, path);
      Path model = path.getName().matches("saved_model\\.pb(txt)?") ? path.getParent() : path;
      if (files.getFileStatus(model).isFile()) {
        Bytes zip = new Bytes();
        copy(files, model, zip);
        return new PackedModel(zip, tags, path);
      }
      List<Path> versions = versions(files, model);
      return versions.isEmpty()
          ? new PackedModel(zip(files, model, ""), tags, path)
          : newestComplete(files, versions, tags);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read the model " + source + ": " + e.getMessage(), e);
    }
  }

  static PackedModel restore(SparkSession spark, Path folder) throws IOException {
    FileSystem files = filesOf(spark, folder);
    Bytes zip = new Bytes();
    copy(files, new Path(folder, ZIP), zip);
    try (InputStream tags = files.open(new Path(folder, TAGS))) {
      return new PackedModel(zip, new String(tags.readAllBytes(), UTF_8).lines().toList(), folder);
    }
  }

  void save(SparkSession spark, Path folder) throws IOException {
    FileSystem files = filesOf(spark, folder);
    try (OutputStream file = files.create(new Path(folder, ZIP))) {
      zip.read().transferTo(file);
    }
    try (OutputStream file = files.create(new Path(folder, TAGS))) {
      file.write(String.join("\n", tags).getBytes(UTF_8));
    }
  }

  /** The one of this name; or if that is empty, the only one or {@code serving_default}. */
  Signature signature(String name) {
    String wanted = name.isEmpty() ? "serving_default" : name;
    if (name.isEmpty() && signatures.size() == 1) {
      return signatures.values().iterator().next();
    } else if (!signatures.containsKey(wanted)) {
      throw new IllegalArgumentException(
          "the model has no signature '" + wanted + "'; it has " + signatures.keySet());
    }
    return signatures.get(wanted);
  }

  /** One broadcast serves all of an application's jobs. */
  synchronized ShippedModel ship(SparkSession spark) {
    return shipped.computeIfAbsent(
        spark.sparkContext(),
        context ->
            new ShippedModel(JavaSparkContext.fromSparkContext(context).broadcast(zip), tags));
  }

  private static FileSystem filesOf(SparkSession spark, Path path) throws IOException {
    return path.getFileSystem(spark.sparkContext().hadoopConfiguration());
  }

  /** Each version is zipped under its number, so that a load tells whether it is incomplete. */
  private static PackedModel newestComplete(
      FileSystem files, List<Path> versions, List<String> tags) throws IOException {
    IllegalArgumentException ofNewest = null;
    for (Path version : versions) {
      try {
        return new PackedModel(zip(files, version, version.getName() + "/"), tags, version);
      } catch (IllegalArgumentException e) {
        if (!(e.getCause() instanceof IncompleteModelException)) {
          throw e;
        }
        System.getLogger("dev.tenon")
            .log(System.Logger.Level.WARNING, "passing over a version: " + e.getMessage());
        ofNewest = ofNewest == null ? e : ofNewest;
      }
    }
    throw ofNewest;
  }

  private static Bytes zip(FileSystem files, Path folder, String prefix) throws IOException {
    Bytes zip = new Bytes();
    try (ZipOutputStream archive = new ZipOutputStream(zip)) {
      // Weights hardly shrink.
      archive.setLevel(Deflater.NO_COMPRESSION);
      if (!prefix.isEmpty()) {
        // The folder may have no files yet.
        archive.putNextEntry(new ZipEntry(prefix));
      }
      addFolder(files, folder, prefix, archive);
    }
    return zip;
  }

  /** A folder's numbered versions, newest first; none if it is a model itself. */
  private static List<Path> versions(FileSystem files, Path folder) throws IOException {
    FileStatus[] entries = files.listStatus(folder);
    boolean isModel =
        Arrays.stream(entries)
            .anyMatch(entry -> entry.getPath().getName().startsWith("saved_model.pb"));
    return Arrays.stream(entries)
        .filter(
            entry -> !isModel && entry.isDirectory() && entry.getPath().getName().matches("\\d+"))
        .map(FileStatus::getPath)
        .sorted(
            Comparator.comparing((Path version) -> new BigInteger(version.getName())).reversed())
        .toList();
  }

  private static void addFolder(
      FileSystem files, Path folder, String prefix, ZipOutputStream archive) throws IOException {
    for (FileStatus entry : files.listStatus(folder)) {
      String name = prefix + entry.getPath().getName();
      if (entry.isDirectory()) {
        addFolder(files, entry.getPath(), name + "/", archive);
      } else {
        archive.putNextEntry(new ZipEntry(name));
        copy(files, entry.getPath(), archive);
      }
    }
  }

  private static void copy(FileSystem files, Path file, OutputStream to) throws IOException {
    try (InputStream contents = files.open(file)) {
      contents.transferTo(to);
    }
  }
}
