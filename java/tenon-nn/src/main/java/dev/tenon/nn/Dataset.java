package dev.tenon.nn;

import static dev.tenon.nn.internal.support.Checks.require;

import dev.tenon.Images;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import dev.tenon.nn.internal.data.Column;
import dev.tenon.nn.internal.data.Columns;
import dev.tenon.nn.internal.data.Table;
import dev.tenon.nn.internal.images.ImageColumn;
import dev.tenon.nn.internal.images.ImageDecoder;
import dev.tenon.nn.internal.images.ImageFolder;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Examples in an order, each with one or more inputs and usually a label. A dataset is immutable
 * and needs no closing. Its factories copy their data, and its splits and shuffles share that copy.
 *
 * <pre>{@code
 * Dataset.Split pets = Dataset.fromImageFolder(Path.of("pets"), 64, 64).split(0.2, 1);
 * }</pre>
 *
 * <p>The factories throw {@link IllegalArgumentException} if there are no examples, or if inputs
 * and labels disagree on their number.
 */
public final class Dataset {
  /** The examples: a column for each input and one for the labels, and an order of their rows. */
  final Table table;

  private final List<String> classNames;

  private Dataset(Table table, List<String> classNames) {
    this.table = table;
    this.classNames = classNames;
  }

  /**
   * Returns examples to classify.
   *
   * @param features the examples, one after the other
   * @param exampleShape the shape of one example, such as {@code [28, 28, 1]}
   * @param labels each example's class, counted from 0
   */
  public static Dataset of(float[] features, Shape exampleShape, int[] labels) {
    return ofColumns(List.of(Columns.of(features, exampleShape)), Columns.ofClasses(labels));
  }

  /** Returns examples to classify, with a row of features and a class, from 0, for each. */
  public static Dataset of(float[][] features, int[] labels) {
    return ofColumns(List.of(Columns.of(features)), Columns.ofClasses(labels));
  }

  /** Returns examples for regression. A batch has their targets as {@code float32[n, 1]}. */
  public static Dataset of(float[] features, Shape exampleShape, float[] targets) {
    Column labels = Columns.of(targets, Shape.of(1));
    return ofColumns(List.of(Columns.of(features, exampleShape)), labels);
  }

  /** Returns examples for regression. A batch has their targets as {@code float32[n, 1]}. */
  public static Dataset of(float[][] features, float[] targets) {
    Column labels = Columns.of(targets, Shape.of(1));
    return ofColumns(List.of(Columns.of(features)), labels);
  }

  /** Returns examples with a row of features and a row of targets each. */
  public static Dataset of(float[][] features, float[][] targets) {
    return ofColumns(List.of(Columns.of(features)), Columns.of(targets));
  }

  /** Returns examples from tensors of any type, whose first axis counts the examples. */
  public static Dataset of(Tensor inputs, Tensor labels) {
    return of(List.of(inputs), labels);
  }

  /** Returns examples for a model with several inputs, which are given in the model's order. */
  public static Dataset of(List<Tensor> inputs, Tensor labels) {
    Objects.requireNonNull(labels, "labels; Dataset.ofInputs takes none");
    return ofColumns(columns(inputs), Columns.of(labels));
  }

  /** Returns examples without labels, to predict on. */
  public static Dataset ofInputs(Tensor... inputs) {
    return ofColumns(columns(List.of(inputs)), null);
  }

  /**
   * Returns the images in a folder as {@code float32} RGB from 0 to 1. {@link
   * #fromImageFolder(Path, int, int, Images)} has the details.
   */
  public static Dataset fromImageFolder(Path folder, int height, int width) {
    return fromImageFolder(folder, height, width, Images.rgb().withRange(0, 1));
  }

  /**
   * Returns the images in a folder that has a subfolder for each class. Classes, empty ones too,
   * are numbered in the order of their names. Subfolders and links are followed to any depth.
   * Hidden files, and files that are no images, are passed over; an image outside every class is
   * left out with a warning.
   *
   * <p>Only headers are read here. An image is decoded each time that a batch needs it, turned
   * upright as its EXIF data says, laid over white if it is transparent, and stretched to the size.
   * The formats are those of {@code ImageIO}: JPEG, PNG, GIF, BMP, TIFF and any plug-in's. If the
   * engine fails to resize one, the batch throws as {@link ImageFiles#read} does.
   *
   * @param format the channels and range, such as {@code Images.grey().withRange(-1, 1)}; any steps
   *     that it has apply after the image is stretched
   * @throws java.io.UncheckedIOException naming the images that are damaged, in another format, or
   *     larger than 250 million pixels; damage after the header is reported with its batch
   */
  public static Dataset fromImageFolder(Path folder, int height, int width, Images format) {
    Objects.requireNonNull(format, "format");
    ImageDecoder.checkSize(height, width);
    ImageFolder found = new ImageFolder(folder);
    Column images = new ImageColumn(found.files(), height, width, format);
    Column labels = Columns.ofClasses(found.labels());
    return new Dataset(Table.of(List.of(images), labels), found.classNames());
  }

  /** Returns the number of examples, which is at least 1. */
  public int size() {
    return table.size();
  }

  /** Returns an image folder's classes, in the order of their labels; otherwise an empty list. */
  public List<String> classNames() {
    return classNames;
  }

  /** Returns the same examples in an order that depends on the seed alone, on every JDK. */
  public Dataset shuffled(long seed) {
    return new Dataset(table.shuffled(seed), classNames);
  }

  /**
   * Divides the examples at random into two shuffled parts, with at least one in each.
   *
   * @throws IllegalArgumentException unless the fraction lies between 0 and 1, and there are two
   *     examples or more
   */
  public Split split(double heldOutFraction, long seed) {
    if (!(heldOutFraction > 0 && heldOutFraction < 1)) {
      throw new IllegalArgumentException(
          "the held-out fraction must lie between 0 and 1, unlike " + heldOutFraction);
    } else if (size() < 2) {
      throw new IllegalArgumentException("cannot split a dataset of one example");
    }

    int heldOut = (int) Math.max(1, Math.min(Math.round(size() * heldOutFraction), size() - 1));
    Table shuffled = table.shuffled(seed);
    return new Split(
        new Dataset(shuffled.slice(heldOut, size()), classNames),
        new Dataset(shuffled.slice(0, heldOut), classNames));
  }

  /** Returns text such as {@code 1797 examples}. */
  @Override
  public String toString() {
    return size() + " examples" + (classNames.isEmpty() ? "" : " of " + classNames);
  }

  private static Dataset ofColumns(List<Column> inputs, @Nullable Column labels) {
    return new Dataset(Table.of(inputs, labels), List.of());
  }

  private static List<Column> columns(List<Tensor> inputs) {
    require(!inputs.isEmpty(), "a dataset needs at least one input");
    return inputs.stream().map(Columns::of).collect(Collectors.toList());
  }

  /** The two parts of a dataset, which have no example in common. */
  public static final class Split {
    private final Dataset training;
    private final Dataset heldOut;

    private Split(Dataset training, Dataset heldOut) {
      this.training = training;
      this.heldOut = heldOut;
    }

    /** Returns the examples to train on. */
    public Dataset training() {
      return training;
    }

    /** Returns the examples to validate or test on. */
    public Dataset heldOut() {
      return heldOut;
    }
  }
}
