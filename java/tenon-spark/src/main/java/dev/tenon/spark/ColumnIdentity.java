package dev.tenon.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.lit;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.WeakHashMap;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructField;

/**
 * Lets {@code rows.col("id")} be used on the scored rows.
 *
 * <p>Spark knows such a column by an id, and {@code mapPartitions} gives every column a new one. A
 * union has the ids of its first side, so the result is the union of none of the given rows with
 * all of the scored ones. The optimizer drops the empty side.
 */
final class ColumnIdentity {
  /**
   * The empty side of each result. A stage that is given such a result starts from that side, so
   * that the plan does not double with each stage of a pipeline.
   */
  private static final Map<Dataset<?>, Dataset<Row>> EMPTY_SIDES =
      Collections.synchronizedMap(new WeakHashMap<>());

  private ColumnIdentity() {}

  /** The scored rows have the given rows' columns, and then more. */
  static Dataset<Row> restore(Dataset<?> rows, Dataset<Row> scored) {
    if (rows.isStreaming()) {
      // A stream's empty side is not dropped: it would read the source again, and keep state.
      return scored;
    }
    List<Column> columns = new ArrayList<>(List.of(col("*")));
    List<StructField> fields = List.of(scored.schema().fields());
    for (StructField output : fields.subList(rows.schema().length(), fields.size())) {
      columns.add(lit(null).cast(output.dataType()).as(output.name()));
    }
    Dataset<?> none =
        Objects.requireNonNullElseGet(EMPTY_SIDES.get(rows), () -> rows.toDF().where(lit(false)));
    Dataset<Row> emptySide = none.select(columns.toArray(new Column[0]));
    Dataset<Row> result = emptySide.union(scored);
    EMPTY_SIDES.put(result, emptySide);
    return result;
  }
}
