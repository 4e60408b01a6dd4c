package dev.tenon.nn;

import dev.tenon.Images;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.stream.IntStream;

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
  private final List<Column> inputs;

  /** Null if there are none. */
  private final Column labels;

  private final List<String> classNames;

  /** For each example, its row in the columns. */
  private final int[] rows;

  private Dataset(List<Column> inputs, Column labels, List<String> classNames, int[] rows) {
    this.inputs = inputs;
    this.labels = labels;
    this.classNames = classNames;
    this.rows = rows;
  }

  /**
   * Returns examples to classify.
   *
   * @param features the examples, one after the other
   * @param exampleShape the shape of one example, such as {@code [28, 28, 1]}
   * @param labels each example's class, counted from 0
   */
  public static Dataset of(float[] features, Shape exampleShape, int[] labels) {
    return ofColumns(List.of(StoredColumn.of(features, exampleShape)), classes(labels), List.of());
  }

  /** Returns examples to classify, with a row of features and a class, from 0, for each. */
  public static Dataset of(float[][] features, int[] labels) {
    return ofColumns(List.of(StoredColumn.of(features)), classes(labels), List.of());
  }

  /** Returns examples for regression. A batch has their targets as {@code float32[n, 1]}. */
  public static Dataset of(float[] features, Shape exampleShape, float[] targets) {
    Column column = StoredColumn.of(targets, Shape.of(1));
    return ofColumns(List.of(StoredColumn.of(features, exampleShape)), column, List.of());
  }

  /** Returns examples for regression. A batch has their targets as {@code float32[n, 1]}. */
  public static Dataset of(float[][] features, float[] targets) {
    Column column = StoredColumn.of(targets, Shape.of(1));
    return ofColumns(List.of(StoredColumn.of(features)), column, List.of());
  }

  /** Returns examples with a row of features and a row of targets each. */
  public static Dataset of(float[][] features, float[][] targets) {
    return ofColumns(List.of(StoredColumn.of(features)), StoredColumn.of(targets), List.of());
  }

  /** Returns examples from tensors of any type, whose first axis counts the examples. */
  public static Dataset of(Tensor inputs, Tensor labels) {
    return of(List.of(inputs), labels);
  }

  /** Returns examples for a model with several inputs, which are given in the model's order. */
  public static Dataset of(List<Tensor> inputs, Tensor labels) {
    Objects.requireNonNull(labels, "labels; Dataset.ofInputs takes none");
    return ofColumns(columns(inputs), StoredColumn.of(labels), List.of());
  }

  /** Returns examples without labels, to predict on. */
  public static Dataset ofInputs(Tensor... inputs) {
    return ofColumns(columns(List.of(inputs)), null, List.of());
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
   * The formats are those of {@code ImageIO}: JPEG, PNG, GIF, BMP, TIFF and any plug-in's.
   *
   * @param format the channels and range, such as {@code Images.grey().withRange(-1, 1)}
   * @throws java.io.UncheckedIOException naming the images that are damaged, in another format, or
   *     larger than 250 million pixels; damage after the header is reported with its batch
   */
  public static Dataset fromImageFolder(Path folder, int height, int width, Images format) {
    Objects.requireNonNull(format, "format");
    ImageFiles.checkSize(height, width, false);
    ImageFolder found = new ImageFolder(folder);
    Column images = new ImageColumn(found.files(), height, width, format);
    return ofColumns(List.of(images), classes(found.labels()), found.classNames());
  }

  /** Returns the number of examples, which is at least 1. */
  public int size() {
    return rows.length;
  }

  /** Returns an image folder's classes, in the order of their labels; otherwise an empty list. */
  public List<String> classNames() {
    return classNames;
  }

  /** Returns the same examples in an order that depends on the seed alone, on every JDK. */
  public Dataset shuffled(long seed) {
    // Random's algorithm is specified, but its first draws are alike for neighbouring seeds.
    long mixed = seed * 0x9E3779B97F4A7C15L;
    Random random = new Random(mixed ^ (mixed >>> 32));
    int[] order = rows.clone();
    for (int last = order.length - 1; last > 0; last--) {
      int chosen = random.nextInt(last + 1);
      int row = order[chosen];
      order[chosen] = order[last];
      order[last] = row;
    }
    return view(order);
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
    int[] order = shuffled(seed).rows;
    return new Split(
        view(Arrays.copyOfRange(order, heldOut, size())), view(Arrays.copyOf(order, heldOut)));
  }

  /** Returns text such as {@code 1797 examples}. */
  @Override
  public String toString() {
    return size() + " examples" + (classNames.isEmpty() ? "" : " of " + classNames);
  }

  /** Text that tells these examples from others, whatever their order. */
  String fingerprint() {
    List<Column> columns = new ArrayList<>(inputs);
    if (labels != null) {
      columns.add(labels);
    }
    return Fingerprint.of(columns, Arrays.stream(rows).sorted().toArray());
  }

  /** Starts to prepare the batches, in order. The last may be smaller than the others. */
  Batches batches(int batchSize) {
    if (batchSize < 1) {
      throw new IllegalArgumentException("the batch size must be positive, unlike " + batchSize);
    }
    return Batches.start((size() - 1) / batchSize + 1, i -> batch(i * batchSize, batchSize));
  }

  private Batch batch(int first, int most) {
    int[] chosen = Arrays.copyOfRange(rows, first, first + Math.min(most, size() - first));
    List<Tensor> tensors = new ArrayList<>(inputs.size());
    try {
      for (Column input : inputs) {
        tensors.add(input.gather(chosen));
      }
      return new Batch(tensors, labels == null ? null : labels.gather(chosen), chosen.length);
    } catch (RuntimeException | Error e) {
      tensors.forEach(Tensor::close);
      throw e;
    }
  }

  private Dataset view(int[] order) {
    return new Dataset(inputs, labels, classNames, order);
  }

  private static Dataset ofColumns(List<Column> inputs, Column labels, List<String> classNames) {
    int size = inputs.get(0).size();
    for (Column input : inputs) {
      if (input.size() != size) {
        throw new IllegalArgumentException(
            "one input has " + size + " examples, and another " + input.size());
      }
    }
    if (labels != null && labels.size() != size) {
      throw new IllegalArgumentException(
          "there are " + size + " examples, but " + labels.size() + " labels");
    }
    return new Dataset(inputs, labels, classNames, IntStream.range(0, size).toArray());
  }

  private static List<Column> columns(List<Tensor> inputs) {
    if (inputs.isEmpty()) {
      throw new IllegalArgumentException("a dataset needs at least one input");
    }
    return List.of(inputs.stream().map(StoredColumn::of).toArray(Column[]::new));
  }

  private static Column classes(int[] labels) {
    for (int i = 0; i < labels.length; i++) {
      if (labels[i] < 0) {
        throw new IllegalArgumentException(
            "label " + i + " is " + labels[i] + ", but classes are counted from 0");
      }
    }
    try (Tensor tensor = Tensor.of(labels)) {
      return StoredColumn.of(tensor);
    }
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
