package dev.tenon.spark;

import static org.apache.spark.sql.functions.col;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructField;

/**
 * The columns that scoring reads: all of a DataFrame's, and then the nested fields that it feeds.
 */
final class Sources {
  private final Dataset<Row> rows;
  private final List<Column> columns = new ArrayList<>(List.of(col("*")));
  private final List<StructField> fields;

  Sources(Dataset<Row> rows) {
    this.rows = rows;
    fields = new ArrayList<>(List.of(rows.schema().fields()));
  }

  /**
   * Returns the position of what Spark resolves a name to. A column whose own name has a dot needs
   * no quotes, since a signature's key may be that name.
   *
   * @throws IllegalArgumentException if there is no such column, or several
   */
  int resolve(String name) {
    int position = List.of(rows.columns()).indexOf(name);
    try {
      Column column = col(position < 0 ? name : '`' + name.replace("`", "``") + '`');
      StructField[] found = rows.select(column).schema().fields();
      if (found.length != 1) {
        throw new IllegalArgumentException("it stands for " + found.length + " columns");
      } else if (position >= 0) {
        return position;
      }
      columns.add(column);
      fields.add(found[0]);
      return fields.size() - 1;
    } catch (Exception e) { // Scala throws AnalysisException without declaring it.
      throw new IllegalArgumentException(e.getMessage(), e);
    }
  }

  StructField field(int position) {
    return fields.get(position);
  }

  /** The names of the DataFrame's own columns. */
  List<String> names() {
    return List.of(rows.columns());
  }

  /** Whether Spark takes two names for the same. */
  boolean areSame(String name, String other) {
    String setting = rows.sparkSession().conf().get("spark.sql.caseSensitive");
    return Boolean.parseBoolean(setting) ? name.equals(other) : name.equalsIgnoreCase(other);
  }

  /** All the columns, in the form of {@link Carriers} and under numbered names. */
  Dataset<Row> packed() {
    String[] names =
        IntStream.range(0, fields.size()).mapToObj(Carriers::numbered).toArray(String[]::new);
    Column[] carriers = new Column[names.length];
    for (int i = 0; i < names.length; i++) {
      carriers[i] = Carriers.pack(col(names[i]), fields.get(i)).as(names[i]);
    }
    return rows.select(columns.toArray(new Column[0])).toDF(names).select(carriers);
  }
}
