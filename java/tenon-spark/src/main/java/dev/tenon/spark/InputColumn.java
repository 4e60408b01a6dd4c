package dev.tenon.spark;

import dev.tenon.DataType;
import dev.tenon.Shape;
import dev.tenon.TensorSpec;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;

/** A column that feeds an input, whose first axis counts the rows. */
final class InputColumn implements Serializable {
  private static final long serialVersionUID = 1;

  final String node;
  final DataType type;
  private final String name;
  private final int position;

  /** The input's sizes, or null if its rank is open. */
  private final long[] sizes;

  private InputColumn(TensorSpec spec, String name, int position) {
    this.node = spec.name();
    this.type = spec.dataType();
    this.name = name;
    this.position = position;
    this.sizes = spec.shape().rank() < 0 ? null : spec.shape().toArray();
  }

  static InputColumn of(String key, TensorSpec spec, String name, Sources sources) {
    String input = "the input '" + key + "', " + spec;
    int position;
    try {
      position = sources.resolve(name);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "there is no column '"
              + name
              + "' for "
              + input
              + "; choose among "
              + sources.names()
              + " with setInput: "
              + e.getMessage(),
          e);
    }
    if (spec.shape().rank() == 0) {
      throw new IllegalArgumentException(input + ", has no axis for the rows");
    }
    var columnType = sources.field(position).dataType();
    var leaf = columnType;
    while (leaf instanceof ArrayType array) {
      leaf = array.elementType();
    }
    boolean fits =
        switch (spec.dataType()) {
          case STRING -> leaf instanceof StringType || leaf instanceof BinaryType;
          case BOOL -> leaf instanceof BooleanType;
          case COMPLEX64, RESOURCE, VARIANT, OTHER -> false;
          default ->
              leaf instanceof NumericType
                  || leaf instanceof BinaryType
                  || leaf.equals(SQLDataTypes.VectorType());
        };
    if (!fits) {
      throw new IllegalArgumentException(
          "the column '"
              + name
              + "' is "
              + columnType.simpleString()
              + ", which cannot feed "
              + input);
    }
    return new InputColumn(spec, name, position);
  }

  int fixedBatchSize() {
    return sizes == null ? 0 : (int) Math.max(sizes[0], 0);
  }

  /**
   * Returns a row's value, in the shape that the input gives it.
   *
   * @throws IllegalArgumentException naming the column, if it does not fit
   */
  Example read(Row row) {
    try {
      Example example = Example.of(row.get(position), type);
      example.shape = fit(example.shape);
      return example;
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("a row's column '" + name + "' " + e.getMessage(), e);
    }
  }

  /** A flat array or a vector fills the input's axes in row-major order. */
  private long[] fit(long[] given) {
    if (sizes == null) {
      return given;
    }
    long[] wanted = Arrays.copyOfRange(sizes, 1, sizes.length);
    long[] shape = given;
    if (given.length != wanted.length && given.length <= 1) {
      long known = Arrays.stream(wanted).filter(size -> size >= 0).reduce(1, Math::multiplyExact);
      long count = Shape.of(given).elementCount();
      shape =
          Arrays.stream(wanted)
              .map(size -> size >= 0 ? size : count / Math.max(known, 1))
              .toArray();
      boolean isAmbiguous = Arrays.stream(wanted).filter(size -> size < 0).count() > 1;
      shape = isAmbiguous || Shape.of(shape).elementCount() != count ? given : shape;
    }
    boolean fits = shape.length == wanted.length;
    for (int axis = 0; fits && axis < wanted.length; axis++) {
      fits = wanted[axis] < 0 || wanted[axis] == shape[axis];
    }
    if (!fits) {
      String has =
          given.length > 1
              ? "the shape " + Shape.of(given)
              : "the length " + Shape.of(given).elementCount();
      throw new IllegalArgumentException(
          "has " + has + ", but the model takes " + Shape.of(wanted) + " for each row");
    }
    return shape;
  }
}
