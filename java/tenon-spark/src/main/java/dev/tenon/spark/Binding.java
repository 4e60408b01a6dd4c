package dev.tenon.spark;

import dev.tenon.Signature;
import dev.tenon.TensorSpec;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.types.StructType;

/**
 * A signature tied to the columns of a DataFrame. Only dense entries have one value for each row.
 *
 * @param schema that of the result
 */
record Binding(List<InputColumn> inputs, List<OutputColumn> outputs, StructType schema)
    implements Serializable {

  static Binding of(
      Signature signature,
      StructType given,
      Sources sources,
      Map<String, String> inputColumns,
      Map<String, String> outputColumns,
      boolean vectors) {
    requireKnown(inputColumns.keySet(), signature.denseInputs(), "input");
    requireKnown(outputColumns.keySet(), signature.denseOutputs(), "output");
    if (signature.denseInputs().isEmpty()) {
      throw new IllegalArgumentException("the signature '" + signature.name() + "' takes no rows");
    }
    List<InputColumn> inputs = new ArrayList<>();
    signature
        .denseInputs()
        .forEach(
            (key, spec) ->
                inputs.add(
                    InputColumn.of(key, spec, inputColumns.getOrDefault(key, key), sources)));

    List<OutputColumn> outputs = new ArrayList<>();
    StructType schema = given;
    for (String key :
        outputColumns.isEmpty() ? signature.denseOutputs().keySet() : outputColumns.keySet()) {
      String column = outputColumns.getOrDefault(key, key);
      if (Arrays.stream(schema.fieldNames()).anyMatch(name -> sources.areSame(name, column))) {
        throw new IllegalArgumentException(
            "there is a column '"
                + column
                + "' already: name another with setOutput(\""
                + key
                + "\", …)");
      }
      OutputColumn output = OutputColumn.of(key, signature.denseOutputs().get(key), vectors);
      outputs.add(output);
      schema = schema.add(column, output.sparkType());
    }
    return new Binding(inputs, outputs, schema);
  }

  /** How many columns the DataFrame had. */
  int givenColumns() {
    return schema.length() - outputs.size();
  }

  /** The rows that the model takes at a time, or 0 if it takes any number. */
  int fixedBatchSize() {
    return inputs.stream().mapToInt(InputColumn::fixedBatchSize).max().orElseThrow();
  }

  private static void requireKnown(Set<String> keys, Map<String, TensorSpec> specs, String role) {
    for (String key : keys) {
      if (!specs.containsKey(key)) {
        throw new IllegalArgumentException(
            "the signature has no " + role + " '" + key + "' that is dense; it has " + specs);
      }
    }
  }
}
