package dev.tenon.spark;

import static java.util.stream.Collectors.toList;
import static org.apache.spark.sql.functions.col;

import dev.tenon.Device;
import dev.tenon.Result;
import dev.tenon.SavedModel;
import dev.tenon.Session;
import dev.tenon.Tensor;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Queue;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * The function that each task runs. It scores a batch of rows at a time, and keeps their order.
 *
 * <p>{@code shipped} loads the model on the executor, and {@code binding} says which columns feed
 * its inputs and which take its outputs. The given columns are those that the DataFrame had before.
 */
final class Scoring implements MapPartitionsFunction<Row, Row> {
  private static final long serialVersionUID = 1;

  private final ShippedModel shipped;
  private final Binding binding;
  private final int batchSize;
  private final InvalidRows invalidRows;

  Scoring(ShippedModel shipped, Binding binding, int batchSize, InvalidRows invalidRows) {
    this.shipped = shipped;
    this.binding = binding;
    this.batchSize = batchSize;
    this.invalidRows = invalidRows;
  }

  @Override
  public Iterator<Row> call(Iterator<Row> rows) {
    return new ScoredRows(rows, TaskContext.get());
  }

  /** Scores the rows of the sources that the binding was made with. */
  Dataset<Row> applyTo(Sources sources) {
    StructField[] fields = binding.schema.fields();

    // mapPartitions would alter dates, strings and maps, so the given columns pass through it
    // packed in lossless forms, their carriers, and are unpacked after it. The outputs are new, and
    // only get their names.
    StructType carried = new StructType();
    Column[] unpacked = new Column[fields.length];
    for (int i = 0; i < fields.length; i++) {
      String name = Carriers.numbered(i);
      if (i < binding.givenColumns()) {
        carried = carried.add(name, Carriers.typeOf(fields[i]), fields[i].nullable());
        unpacked[i] = Carriers.unpack(col(name), fields[i]);
      } else {
        carried = carried.add(name, fields[i].dataType());
        unpacked[i] = col(name).as(fields[i].name());
      }
    }
    return sources.packed().mapPartitions(this, Encoders.row(carried)).select(unpacked);
  }

  /**
   * The first GPU that Spark has given the task. A task that has none runs on the CPU, so that it
   * takes no GPU from another task.
   */
  static Device deviceOf(Map<String, ResourceInformation> resources) {
    ResourceInformation gpus = resources.get("gpu");
    if (gpus == null || gpus.addresses().length == 0) {
      return Device.cpu();
    }
    return Device.parse("gpu:" + gpus.addresses()[0]);
  }

  /** A row on its way through a batch. */
  private static final class PendingRow {
    /** The given columns, and then the outputs, which are null until the row is scored. */
    final Object[] fields;

    /** The row's value for each input, or null if one of them does not fit. */
    final List<RowTensor> inputs;

    PendingRow(Object[] fields, List<RowTensor> inputs) {
      this.fields = fields;
      this.inputs = inputs;
    }

    boolean isValid() {
      return inputs != null;
    }

    boolean hasShapesOf(PendingRow other) {
      for (int i = 0; i < inputs.size(); i++) {
        if (!Arrays.equals(inputs.get(i).shape(), other.inputs.get(i).shape())) {
          return false;
        }
      }
      return true;
    }
  }

  /** The rows of one partition with their outputs. It scores a batch when the last is used up. */
  private final class ScoredRows implements Iterator<Row> {
    private final Iterator<Row> rows;
    private final TaskContext task;
    private final Queue<PendingRow> batch = new ArrayDeque<>();

    /** Null until the first run, so that an empty partition loads nothing. */
    private SavedModel model;

    ScoredRows(Iterator<Row> rows, TaskContext task) {
      this.rows = rows;
      this.task = task;
    }

    @Override
    public boolean hasNext() {
      // All rows of a batch may be skipped.
      while (batch.isEmpty() && rows.hasNext()) {
        scoreNextBatch();
      }
      return !batch.isEmpty();
    }

    @Override
    public Row next() {
      if (!hasNext()) {
        throw new NoSuchElementException();
      }
      return RowFactory.create(batch.remove().fields);
    }

    private void scoreNextBatch() {
      int size = binding.fixedBatchSize() > 0 ? binding.fixedBatchSize() : batchSize;
      List<PendingRow> unscored = new ArrayList<>();
      for (int taken = 0; taken < size && rows.hasNext(); taken++) {
        PendingRow row = read(rows.next());
        if (row.isValid()) {
          unscored.add(row);
        }
        if (row.isValid() || invalidRows == InvalidRows.KEEP) {
          batch.add(row);
        }
      }

      // Padding sequences to one length could change their results, so each length has its own run.
      while (!unscored.isEmpty()) {
        PendingRow first = unscored.get(0);
        score(unscored.stream().filter(first::hasShapesOf).collect(toList()));
        unscored.removeIf(first::hasShapesOf);
      }
    }

    private PendingRow read(Row row) {
      Object[] fields = new Object[binding.schema.length()];
      int givenColumns = binding.givenColumns();
      for (int i = 0; i < givenColumns; i++) {
        fields[i] = row.get(i);
      }

      try {
        List<RowTensor> inputs =
            binding.inputs.stream().map(input -> input.read(row)).collect(toList());
        return new PendingRow(fields, inputs);
      } catch (IllegalArgumentException e) {
        if (invalidRows == InvalidRows.ERROR) {
          throw new IllegalArgumentException(
              e.getMessage() + "; setHandleInvalid can skip or keep such rows", e);
        }
        return new PendingRow(fields, null);
      }
    }

    /** Runs the model once, on rows whose inputs have the same shapes, and fills their outputs. */
    private void score(List<PendingRow> group) {
      int runSize = Math.max(group.size(), binding.fixedBatchSize());
      Session.Runner runner = model().runner(binding.signature);
      List<Tensor> feeds = new ArrayList<>();
      Device.Scope scope = deviceOf(task.resourcesJMap()).makeCurrent();
      try {
        for (int input = 0; input < binding.inputs.size(); input++) {
          Tensor feed = stackInput(group, input, runSize);
          feeds.add(feed);
          runner.feed(binding.inputs.get(input).node, feed);
        }
        binding.outputs.forEach(output -> runner.fetch(output.node));
        try (Result result = runner.run()) {
          fillOutputs(group, result, runSize);
        }
      } finally {
        scope.close();
        feeds.forEach(Tensor::close);
      }
    }

    /** A model with a fixed batch size gets the last row again until it has enough. */
    private Tensor stackInput(List<PendingRow> group, int input, int runSize) {
      List<RowTensor> values = new ArrayList<>(runSize);
      for (int i = 0; i < runSize; i++) {
        PendingRow row = group.get(Math.min(i, group.size() - 1));
        values.add(row.inputs.get(input));
      }
      return RowTensor.stack(values);
    }

    private void fillOutputs(List<PendingRow> group, Result result, int runSize) {
      for (int output = 0; output < result.size(); output++) {
        Object[] values = binding.outputs.get(output).split(result.get(output), runSize);
        int column = binding.givenColumns() + output;
        for (int row = 0; row < group.size(); row++) {
          group.get(row).fields[column] = values[row];
        }
      }
    }

    @SuppressWarnings("deprecation") // Spark before 4.3 has only cpus().
    private SavedModel model() {
      if (model == null) {
        model = shipped.get(Math.max(task.cpus(), 1));
      }
      return model;
    }
  }
}
