package dev.tenon.cli;

import dev.tenon.DataType;
import dev.tenon.Ops;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import dev.tenon.cli.formats.Elements;
import dev.tenon.cli.formats.TensorSink;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.LongStream;

/**
 * The tensors for a model's inputs, as they are collected. Closing it closes them all.
 *
 * <p>An input's key is its name in the signature, or else the name of its node.
 */
final class Feeds implements AutoCloseable {
  /** What the model takes, by key. */
  final Map<String, TensorSpec> inputs;

  /** The tensors so far, by key. */
  final Map<String, Tensor> tensors = new LinkedHashMap<>();

  /** The columns of tables that are copied to the results, as strings, by name. */
  final Map<String, Tensor> keptColumns = new LinkedHashMap<>();

  /** What each error starts with: it names the inputs' signature, or is empty. */
  private final String errorPrefix;

  Feeds(Map<String, TensorSpec> inputs, String errorPrefix) {
    this.inputs = inputs;
    this.errorPrefix = errorPrefix;
  }

  /**
   * Returns the key of the input that a user means by a name, which is either the key or the name
   * of the input's node. A null name stands for the model's only input.
   */
  String keyOf(String name) {
    if (name == null) {
      if (inputs.size() != 1) {
        throw noSuchInput("say which input it is, as in NAME=FILE");
      }
      return inputs.keySet().iterator().next();
    }
    if (inputs.containsKey(name)) {
      return name;
    }
    for (Map.Entry<String, TensorSpec> input : inputs.entrySet()) {
      String node = input.getValue().name();
      if (node.equals(name) || node.equals(name + ":0")) {
        return input.getKey();
      }
    }
    throw noSuchInput("there is no input '" + name + "'");
  }

  boolean has(String key) {
    return tensors.containsKey(key);
  }

  /** Decodes a tensor for the input that {@link #keyOf} finds, and fits it to that input. */
  void add(String name, TensorSink.Decoder decoder) throws IOException {
    String key = keyOf(name);
    if (has(key)) {
      throw new IllegalArgumentException(errorPrefix + "the input '" + key + "' is given twice");
    }
    try (Tensor given = decoder.decodeFor(inputs.get(key))) {
      tensors.put(key, fit(given, key));
    }
  }

  @Override
  public void close() {
    tensors.values().forEach(Tensor::close);
    keptColumns.values().forEach(Tensor::close);
  }

  /**
   * Returns a new tensor that fits an input. A tensor with one axis too few becomes a batch of one,
   * and one of another type, such as NumPy's default float64, is cast to the input's.
   */
  private Tensor fit(Tensor given, String key) {
    TensorSpec input = inputs.get(key);
    DataType type = input.dataType();
    long[] sizes = given.shape().toArray();
    if (sizes.length == input.shape().rank() - 1) {
      sizes = LongStream.concat(LongStream.of(1), Arrays.stream(sizes)).toArray();
    }

    String mismatch =
        String.format(
            "%sthe input '%s' is %s, but was given %s%s",
            errorPrefix, key, input, given.dataType(), given.shape());
    if (!admits(input.shape(), sizes) || !isConvertible(given.dataType(), type)) {
      throw new IllegalArgumentException(mismatch);
    }
    try (Tensor shaped = Ops.reshape(given, sizes)) {
      // The try closes shaped, so a tensor that needs no cast is returned as a copy.
      return given.dataType() == type
          ? shaped.copyTo(shaped.device())
          : Elements.castExactly(shaped, type, mismatch);
    }
  }

  /** Whether sizes fit a shape whose rank or sizes may be unknown. */
  private static boolean admits(Shape shape, long[] sizes) {
    if (shape.rank() < 0) {
      return true;
    }
    if (shape.rank() != sizes.length) {
      return false;
    }
    for (int axis = 0; axis < sizes.length; axis++) {
      if (shape.size(axis) >= 0 && shape.size(axis) != sizes[axis]) {
        return false;
      }
    }
    return true;
  }

  private static boolean isConvertible(DataType from, DataType to) {
    boolean hasStrings = from == DataType.STRING || to == DataType.STRING;
    // A cast would drop the imaginary parts.
    boolean losesParts = from.isComplex() && !to.isComplex();
    return from == to || (!hasStrings && !losesParts);
  }

  private IllegalArgumentException noSuchInput(String problem) {
    return new IllegalArgumentException(errorPrefix + problem + "; the model takes " + inputs);
  }
}
