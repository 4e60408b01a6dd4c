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
 * A signature tied to the columns of a DataFrame. Only its dense inputs and outputs count, since
 * only those have one value for each row.
 *
 * <p>A key is the name of an input or an output in the signature.
 */
final class Binding implements Serializable {
  private static final long serialVersionUID = 1;

  /** The signature's name. */
  final String signature;

  final List<InputColumn> inputs;
  final List<OutputColumn> outputs;

  /** The result's schema: the DataFrame's own columns, and then one for each output. */
  final StructType schema;

  private Binding(
      String signature, List<InputColumn> inputs, List<OutputColumn> outputs, StructType schema) {
    this.signature = signature;
    this.inputs = inputs;
    this.outputs = outputs;
    this.schema = schema;
  }

  /**
   * Finds a column for each input, and adds one for each chosen output.
   *
   * <p>{@code given} is the DataFrame's schema, and {@code sources} looks its columns up by name.
   *
   * @param inputColumns names of columns by key. An input that has none is fed by the column that
   *     is named like its key.
   * @param outputColumns names of columns by key. If it is empty, each output gets a column that is
   *     named like its key.
   */
  static Binding of(
      Signature signature,
      StructType given,
      Sources sources,
      Map<String, String> inputColumns,
      Map<String, String> outputColumns,
      boolean prefersVectors) {
    Map<String, TensorSpec> denseInputs = signature.denseInputs();
    Map<String, TensorSpec> denseOutputs = signature.denseOutputs();
    requireKnown(inputColumns.keySet(), denseInputs, "input");
    requireKnown(outputColumns.keySet(), denseOutputs, "output");
    if (denseInputs.isEmpty()) {
      throw new IllegalArgumentException("the signature '" + signature.name() + "' takes no rows");
    }

    List<InputColumn> inputs = new ArrayList<>();
    for (Map.Entry<String, TensorSpec> input : denseInputs.entrySet()) {
      String key = input.getKey();
      inputs.add(
          InputColumn.of(
              signature.name(),
              key,
              input.getValue(),
              inputColumns.getOrDefault(key, key),
              sources));
    }

    List<OutputColumn> outputs = new ArrayList<>();
    StructType schema = given;
    Set<String> chosen = outputColumns.isEmpty() ? denseOutputs.keySet() : outputColumns.keySet();
    for (String key : chosen) {
      String column = outputColumns.getOrDefault(key, key);
      if (Arrays.stream(schema.fieldNames()).anyMatch(name -> sources.areSame(name, column))) {
        throw new IllegalArgumentException(
            String.format(
                "there is a column '%s' already: name another with setOutput(\"%s\", …)",
                column, key));
      }
      OutputColumn output = OutputColumn.of(key, denseOutputs.get(key), prefersVectors);
      outputs.add(output);
      schema = schema.add(column, output.sparkType());
    }
    return new Binding(signature.name(), inputs, outputs, schema);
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
