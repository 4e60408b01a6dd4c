package dev.tenon.spark;

import java.io.Serializable;
import org.apache.spark.ml.param.Param;
import scala.Function1;
import scala.reflect.ClassTag;

/**
 * Makes parameters that hold a string. Spark has no class for those, and {@link Param}'s own
 * constructors differ between its versions, so they are called by reflection.
 */
final class StringParams {
  private StringParams() {}

  /** A parameter that takes any string. */
  static Param<String> of(String parent, String name, String doc) {
    return of(parent, name, doc, (Function1<String, Object> & Serializable) value -> true);
  }

  @SuppressWarnings("unchecked") // Reflection knows nothing of a type's arguments.
  static Param<String> of(
      String parent, String name, String doc, Function1<String, Object> isValid) {
    Class<String> text = String.class;
    try {
      try {
        return Param.class
            .getConstructor(text, text, text, Function1.class)
            .newInstance(parent, name, doc, isValid);
      } catch (NoSuchMethodException e) {
        // In Spark 4.0 each constructor also takes the class of the values.
        return Param.class
            .getConstructor(text, text, text, Function1.class, ClassTag.class)
            .newInstance(parent, name, doc, isValid, ClassTag.apply(text));
      }
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("tenon-spark cannot make a parameter with this version of Spark", e);
    }
  }
}
