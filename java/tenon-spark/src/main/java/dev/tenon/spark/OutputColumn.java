package dev.tenon.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.DataType;
import dev.tenon.Ops;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import java.io.Serializable;
import java.lang.reflect.Array;
import java.util.Arrays;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.types.DataTypes;

/** A column that is filled by one of the model's outputs, whose first axis counts the rows. */
final class OutputColumn implements Serializable {
  private static final long serialVersionUID = 1;

  /** What a row's value is. */
  enum Layout {
    /** A scalar, or arrays that nest as deep as the output has further axes. */
    NESTED,
    /** One array of all the row's elements, since the output's rank is unknown. */
    FLAT_ARRAY,
    /** A Spark ML vector of all the row's elements. */
    VECTOR
  }

  /** The output's name in the graph. */
  final String node;

  /** The output's name in the signature. */
  private final String key;

  private final DataType type;

  /** The output's rank, which is negative if it is unknown. */
  private final int rank;

  private final Layout layout;

  private OutputColumn(String key, TensorSpec output, Layout layout) {
    this.node = output.name();
    this.key = key;
    this.type = output.dataType();
    this.rank = output.shape().rank();
    this.layout = layout;
  }

  /** Describes the column. With {@code prefersVector}, several numbers in a row are a vector. */
  static OutputColumn of(String key, TensorSpec output, boolean prefersVector) {
    int rank = output.shape().rank();
    if (rank == 0) {
      throw new IllegalArgumentException(
          "the output '" + key + "' has no axis for the rows: choose others with setOutput");
    }

    DataType type = output.dataType();
    boolean hasNumbers = type != DataType.STRING && type != DataType.BOOL;
    Layout layout;
    if (prefersVector && hasNumbers && rank != 1) {
      layout = Layout.VECTOR;
    } else {
      layout = rank < 0 ? Layout.FLAT_ARRAY : Layout.NESTED;
    }
    return new OutputColumn(key, output, layout);
  }

  org.apache.spark.sql.types.DataType sparkType() {
    // elementType comes first, so that it refuses a type that Spark lacks even for a vector.
    var nested = elementType();
    if (layout == Layout.VECTOR) {
      return SQLDataTypes.VectorType();
    }
    int depth = layout == Layout.FLAT_ARRAY ? 1 : rank - 1;
    for (int level = 0; level < depth; level++) {
      nested = DataTypes.createArrayType(nested, false);
    }
    return nested;
  }

  /** Returns the value of each row, from the output for a batch of so many. */
  Object[] split(Tensor batch, int rows) {
    if (batch.shape().rank() < 1 || batch.shape().size(0) != rows) {
      throw new IllegalArgumentException(
          String.format(
              "the output '%s' has the shape %s for %s rows: choose others with setOutput",
              key, batch.shape(), rows));
    }
    if (type == DataType.STRING) {
      requireText(batch);
    }

    Object arrayOfRows = layout == Layout.NESTED ? toArrays(batch) : toFlatRows(batch, rows);
    Object[] values = new Object[rows];
    for (int row = 0; row < rows; row++) {
      Object value = Array.get(arrayOfRows, row);
      values[row] = layout == Layout.VECTOR ? Vectors.dense((double[]) value) : value;
    }
    return values;
  }

  private org.apache.spark.sql.types.DataType elementType() {
    switch (type) {
      case FLOAT16:
      case BFLOAT16:
      case FLOAT32:
        return DataTypes.FloatType;
      case FLOAT64:
        return DataTypes.DoubleType;
      case INT8:
      case INT16:
      case UINT8:
      case UINT16:
      case INT32:
        return DataTypes.IntegerType;
      case UINT32:
      case INT64:
        return DataTypes.LongType;
      case BOOL:
        return DataTypes.BooleanType;
      case STRING:
        return DataTypes.StringType;
      default:
        throw new IllegalArgumentException(
            "Spark has no type for the output '" + key + "', of " + type);
    }
  }

  private Object toFlatRows(Tensor batch, int rows) {
    try (Tensor matrix = Ops.reshape(batch, rows, batch.elementCount() / rows)) {
      return toArrays(matrix);
    }
  }

  /** Returns nested Java arrays, whose elements have the class that the column's type needs. */
  private Object toArrays(Tensor tensor) {
    if (layout == Layout.VECTOR) {
      return castToArrays(tensor, DataType.FLOAT64);
    }
    // These would become bytes and shorts, but the column holds ints.
    if (type == DataType.INT8 || type == DataType.INT16) {
      return castToArrays(tensor, DataType.INT32);
    }
    return tensor.toNested();
  }

  private static Object castToArrays(Tensor tensor, DataType wider) {
    try (Tensor cast = Ops.cast(tensor, wider)) {
      return cast.toNested();
    }
  }

  private void requireText(Tensor batch) {
    for (byte[] bytes : batch.toByteStrings()) {
      if (!Arrays.equals(bytes, new String(bytes, UTF_8).getBytes(UTF_8))) {
        throw new IllegalArgumentException(
            String.format(
                "the output '%s' holds bytes that are no UTF-8, which a string column would lose",
                key));
      }
    }
  }
}
