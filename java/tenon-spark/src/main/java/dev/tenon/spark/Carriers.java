package dev.tenon.spark;

import static org.apache.spark.sql.functions.array;
import static org.apache.spark.sql.functions.date_from_unix_date;
import static org.apache.spark.sql.functions.get;
import static org.apache.spark.sql.functions.lit;
import static org.apache.spark.sql.functions.map_entries;
import static org.apache.spark.sql.functions.map_from_entries;
import static org.apache.spark.sql.functions.struct;
import static org.apache.spark.sql.functions.timestamp_micros;
import static org.apache.spark.sql.functions.transform;
import static org.apache.spark.sql.functions.unix_date;
import static org.apache.spark.sql.functions.unix_micros;
import static org.apache.spark.sql.functions.when;

import java.util.Arrays;
import java.util.Locale;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.DayTimeIntervalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.TimestampType;
import org.apache.spark.sql.types.YearMonthIntervalType;

/**
 * Carries values through {@code mapPartitions} unchanged.
 *
 * <p>That is Spark's only public way to see several rows at once, and it turns each value into a
 * Java object and back. Some do not survive: dates and time stamps pass through the Julian calendar
 * and the JVM's time zone, strings lose bytes that are no UTF-8, and maps lose their order. So
 * those travel as days, microseconds, bytes and arrays of entries, at any depth. Intervals only
 * forget their units, which a cast gives back.
 *
 * <p>A struct that may be null travels in an array of one, and the array is null in its place.
 * Spark takes each field that is read from a nullable struct for nullable too, but not one that is
 * read from an element of such an array.
 *
 * <p>The form in which a value travels is called its carrier.
 */
final class Carriers {
  private Carriers() {}

  /** A column in the form in which it travels. */
  static Column pack(Column value, StructField field) {
    DataType type = field.dataType();
    if (!needsCarrier(type)) {
      return value;
    } else if (type instanceof DateType) {
      return unix_date(value);
    } else if (type instanceof TimestampType) {
      return unix_micros(value);
    } else if (type instanceof StringType) {
      return value.cast(DataTypes.BinaryType);
    } else if (type instanceof MapType) {
      return pack(map_entries(value), entriesOf((MapType) type));
    } else if (type instanceof ArrayType) {
      return transform(value, element -> pack(element, elementOf((ArrayType) type)));
    } else if (type instanceof StructType) {
      Column packed = packFields(value, (StructType) type);
      return field.nullable() ? when(value.isNotNull(), array(packed)) : packed;
    }
    // An interval travels as it is.
    return value;
  }

  /**
   * The type of what {@link #pack} gives. Spark would infer one that admits more nulls than the
   * field does, and {@link #unpack} could not take those back.
   */
  static DataType typeOf(StructField field) {
    DataType type = field.dataType();
    if (!needsCarrier(type)) {
      return type;
    } else if (type instanceof DateType) {
      return DataTypes.IntegerType;
    } else if (type instanceof TimestampType) {
      return DataTypes.LongType;
    } else if (type instanceof StringType) {
      return DataTypes.BinaryType;
    } else if (type instanceof MapType) {
      return typeOf(entriesOf((MapType) type));
    } else if (type instanceof ArrayType) {
      StructField element = elementOf((ArrayType) type);
      return DataTypes.createArrayType(typeOf(element), element.nullable());
    } else if (type instanceof StructType) {
      StructType packed = new StructType();
      for (StructField inner : ((StructType) type).fields()) {
        packed = packed.add(numbered(packed.length()), typeOf(inner), inner.nullable());
      }
      return field.nullable() ? DataTypes.createArrayType(packed, false) : packed;
    }
    return type;
  }

  /** The inverse of {@link #pack}, with the field's name and its metadata, such as a watermark. */
  static Column unpack(Column carrier, StructField field) {
    return unpackValue(carrier, field).as(field.name(), field.metadata());
  }

  /** A name for a column or a field by its position, since their own may repeat. */
  static String numbered(int position) {
    return "_" + position;
  }

  /** Whether a type, or any inside it, would change on the way through Java objects. */
  private static boolean needsCarrier(DataType type) {
    if (type instanceof ArrayType) {
      return needsCarrier(((ArrayType) type).elementType());
    } else if (type instanceof StructType) {
      StructField[] fields = ((StructType) type).fields();
      return Arrays.stream(fields).anyMatch(field -> needsCarrier(field.dataType()));
    }
    return type instanceof DateType
        || type instanceof TimestampType
        || type instanceof StringType
        || type instanceof MapType
        || type instanceof DayTimeIntervalType
        || type instanceof YearMonthIntervalType;
  }

  private static Column unpackValue(Column carrier, StructField field) {
    DataType type = field.dataType();
    if (!needsCarrier(type)) {
      return carrier;
    } else if (type instanceof DateType) {
      return date_from_unix_date(carrier);
    } else if (type instanceof TimestampType) {
      return timestamp_micros(carrier);
    } else if (type instanceof MapType) {
      return map_from_entries(unpackValue(carrier, entriesOf((MapType) type)));
    } else if (type instanceof ArrayType) {
      return transform(carrier, element -> unpackValue(element, elementOf((ArrayType) type)));
    } else if (type instanceof StructType) {
      StructType struct = (StructType) type;
      return field.nullable()
          ? get(transform(carrier, present -> unpackFields(present, struct)), lit(0))
          : unpackFields(carrier, struct);
    }
    // A string or an interval only needs its type back.
    return carrier.cast(type);
  }

  private static Column packFields(Column value, StructType type) {
    // Fields can be read only by name, so a cast renames them if their names repeat.
    StructType readable = hasRepeatedNames(type) ? withNumberedFields(type) : type;
    Column source = value.cast(readable);
    StructField[] fields = readable.fields();
    Column[] packed = new Column[fields.length];
    Arrays.setAll(packed, i -> pack(source.getField(fields[i].name()), fields[i]).as(numbered(i)));
    return struct(packed);
  }

  private static Column unpackFields(Column carrier, StructType type) {
    Column[] unpacked = new Column[type.length()];
    Arrays.setAll(unpacked, i -> unpack(carrier.getField(numbered(i)), type.fields()[i]));
    return struct(unpacked);
  }

  private static StructField elementOf(ArrayType array) {
    return DataTypes.createStructField("element", array.elementType(), array.containsNull());
  }

  /** The field that {@code map_entries} makes of a map. */
  private static StructField entriesOf(MapType map) {
    StructType entry =
        new StructType()
            .add("key", map.keyType(), false)
            .add("value", map.valueType(), map.valueContainsNull());
    return DataTypes.createStructField("entries", DataTypes.createArrayType(entry, false), true);
  }

  private static boolean hasRepeatedNames(StructType type) {
    Stream<String> names = Stream.of(type.fieldNames()).map(name -> name.toLowerCase(Locale.ROOT));
    return names.distinct().count() < type.length();
  }

  private static StructType withNumberedFields(StructType type) {
    StructType renamed = new StructType();
    for (StructField field : type.fields()) {
      renamed = renamed.add(numbered(renamed.length()), field.dataType(), field.nullable());
    }
    return renamed;
  }
}
