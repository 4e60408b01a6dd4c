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

/** A column that feeds one of the model's inputs, whose first axis counts the rows. */
final class InputColumn implements Serializable {
  private static final long serialVersionUID = 1;

  /** The input's name in the graph. */
  final String node;

  private final DataType type;

  /** The column's name, for error messages. */
  private final String name;

  /** The input's signature, key, type and shape, for error messages. */
  private final String description;

  /** The column's position in the rows that {@link #read} is given. */
  private final int position;

  /** The input's sizes, of which an unknown one is negative. Null if its rank is unknown. */
  private final long[] sizes;

  private InputColumn(TensorSpec input, String description, String name, int position) {
    this.node = input.name();
    this.type = input.dataType();
    this.description = description;
    this.name = name;
    this.position = position;
    this.sizes = input.shape().rank() < 0 ? null : input.shape().toArray();
  }

  /**
   * Finds the column of this name for the input with this key.
   *
   * @throws IllegalArgumentException if there is none, or its type cannot feed the input
   */
  static InputColumn of(
      String signature, String key, TensorSpec input, String name, Sources sources) {
    String description = "the input '" + key + "' of signature '" + signature + "', " + input;
    int position;
    try {
      position = sources.resolve(name);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          String.format(
              "there is no column '%s' for %s; choose among %s with setInput: %s",
              name, description, sources.names(), e.getMessage()),
          e);
    }

    if (input.shape().rank() == 0) {
      throw new IllegalArgumentException(description + ", has no axis for the rows");
    }
    var columnType = sources.field(position).dataType();
    if (!canFeed(columnType, input.dataType())) {
      throw new IllegalArgumentException(
          String.format(
              "the column '%s' is %s, which cannot feed %s",
              name, columnType.simpleString(), description));
    }
    return new InputColumn(input, description, name, position);
  }

  /** The rows that the input takes at a time, or 0 if it takes any number. */
  int fixedBatchSize() {
    return sizes == null ? 0 : (int) Math.max(sizes[0], 0);
  }

  /**
   * Returns a row's value, in the shape that the input gives it.
   *
   * @throws IllegalArgumentException naming the column, if it does not fit
   */
  RowTensor read(Row row) {
    try {
      RowTensor value = RowTensor.of(row.get(position), type);
      if (sizes != null) {
        value.reshape(fitToInput(value.shape()));
      }
      return value;
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "a row's column '" + name + "' " + e.getMessage() + "; it feeds " + description, e);
    }
  }

  /**
   * Whether a column's innermost type suits an input. Lengths and depths are checked later, for
   * each row.
   */
  private static boolean canFeed(org.apache.spark.sql.types.DataType column, DataType input) {
    var element = column;
    while (element instanceof ArrayType) {
      element = ((ArrayType) element).elementType();
    }
    switch (input) {
      case STRING:
        return element instanceof StringType || element instanceof BinaryType;
      case BOOL:
        return element instanceof BooleanType;
      case COMPLEX64:
      case COMPLEX128:
      case RESOURCE:
      case VARIANT:
      case OTHER:
        return false;
      default:
        return element instanceof NumericType
            || element instanceof BinaryType
            || element.equals(SQLDataTypes.VectorType());
    }
  }

  /** Returns the shape that the input gives to a value of this shape. */
  private long[] fitToInput(long[] given) {
    long[] wanted = Arrays.copyOfRange(sizes, 1, sizes.length);
    boolean needsAxes = given.length <= 1 && given.length != wanted.length;
    long[] shape = needsAxes ? unflatten(given, wanted) : given;
    if (admits(wanted, shape)) {
      return shape;
    }

    String actual =
        given.length > 1
            ? "the shape " + Shape.of(given)
            : "the length " + Shape.of(given).elementCount();
    throw new IllegalArgumentException(
        "has " + actual + ", but the model takes " + Shape.of(wanted) + " for each row");
  }

  /**
   * A scalar or a flat array fills the wanted axes in row-major order. One of their sizes may be
   * unknown. If the elements do not fill them, this returns the flat shape unchanged.
   */
  private static long[] unflatten(long[] flat, long[] wanted) {
    long knownProduct = 1;
    int unknownSizes = 0;
    for (long size : wanted) {
      if (size < 0) {
        unknownSizes++;
      } else {
        knownProduct = Math.multiplyExact(knownProduct, size);
      }
    }
    if (unknownSizes > 1) {
      return flat;
    }

    long count = Shape.of(flat).elementCount();
    long inferredSize = count / Math.max(knownProduct, 1);
    long[] shape = Arrays.stream(wanted).map(size -> size < 0 ? inferredSize : size).toArray();
    return Shape.of(shape).elementCount() == count ? shape : flat;
  }

  private static boolean admits(long[] wanted, long[] shape) {
    if (shape.length != wanted.length) {
      return false;
    }
    for (int axis = 0; axis < wanted.length; axis++) {
      if (wanted[axis] >= 0 && wanted[axis] != shape[axis]) {
        return false;
      }
    }
    return true;
  }
}
