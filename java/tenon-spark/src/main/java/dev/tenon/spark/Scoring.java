package dev.tenon.spark;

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
import java.util.Objects;
import java.util.Queue;
import java.util.stream.IntStream;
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

/** What a task does: it takes a batch of rows at a time, and keeps their order. */
record Scoring(ShippedModel shipped, Binding binding, int batchSize, String handleInvalid)
    implements MapPartitionsFunction<Row, Row> {

  @Override
  public Iterator<Row> call(Iterator<Row> rows) {
    return new Partition(rows, TaskContext.get());
  }

  /** Scores the rows of the sources that the binding was made with. */
  Dataset<Row> applyTo(Sources sources) {
    Dataset<Row> packed = sources.packed();
    StructField[] fields = binding.schema().fields();
    StructType carried = new StructType();
    Column[] unpacked = new Column[fields.length];
    for (int i = 0; i < fields.length; i++) {
      String name = Carriers.numbered(i);
      if (i < binding.givenColumns()) {
        carried = carried.add(packed.schema().apply(i));
        unpacked[i] = Carriers.unpack(col(name), fields[i]);
      } else {
        carried = carried.add(name, fields[i].dataType());
        unpacked[i] = col(name).as(fields[i].name());
      }
    }
    return packed.mapPartitions(this, Encoders.row(carried)).select(unpacked);
  }

  /** The first GPU that Spark has given the task. With none, it leaves all to other tasks. */
  static Device deviceOf(Map<String, ResourceInformation> resources) {
    ResourceInformation gpus = resources.get("gpu");
    if (gpus == null || gpus.addresses().length == 0) {
      return Device.cpu();
    }
    return Device.parse("gpu:" + gpus.addresses()[0]);
  }

  /** A row, with room for its outputs; and its inputs, or null if they do not fit. */
  private record Item(List<Object> fields, List<Example> inputs) {
    boolean stacksWith(Item other) {
      return IntStream.range(0, inputs.size())
          .allMatch(i -> Arrays.equals(inputs.get(i).shape, other.inputs.get(i).shape));
    }
  }

  private final class Partition implements Iterator<Row> {
    private final Iterator<Row> rows;
    private final TaskContext task;
    private final Queue<Item> scored = new ArrayDeque<>();
    private SavedModel model;

    Partition(Iterator<Row> rows, TaskContext task) {
      this.rows = rows;
      this.task = task;
    }

    @Override
    public boolean hasNext() {
      while (scored.isEmpty() && rows.hasNext()) {
        scoreBatch();
      }
      return !scored.isEmpty();
    }

    @Override
    public Row next() {
      if (!hasNext()) {
        throw new NoSuchElementException();
      }
      return RowFactory.create(scored.remove().fields.toArray());
    }

    private void scoreBatch() {
      int size = binding.fixedBatchSize() > 0 ? binding.fixedBatchSize() : batchSize;
      List<Item> waiting = new ArrayList<>();
      for (int taken = 0; taken < size && rows.hasNext(); taken++) {
        Item item = read(rows.next());
        if (item.inputs != null) {
          waiting.add(item);
        }
        if (item.inputs != null || handleInvalid.equals("keep")) {
          scored.add(item);
        }
      }
      // Padding sequences to one length could change their results, so each length has its own run.
      while (!waiting.isEmpty()) {
        Item first = waiting.get(0);
        run(waiting.stream().filter(first::stacksWith).toList());
        waiting.removeIf(first::stacksWith);
      }
    }

    private Item read(Row row) {
      Object[] fields = new Object[binding.schema().length()];
      IntStream.range(0, binding.givenColumns()).forEach(i -> fields[i] = row.get(i));
      try {
        return new Item(
            Arrays.asList(fields),
            binding.inputs().stream().map(input -> input.read(row)).toList());
      } catch (IllegalArgumentException e) {
        if (handleInvalid.equals("error")) {
          throw new IllegalArgumentException(
              e.getMessage() + "; setHandleInvalid can skip or keep such rows", e);
        }
        return new Item(Arrays.asList(fields), null);
      }
    }

    @SuppressWarnings("deprecation") // Spark before 4.3 has only cpus().
    private void run(List<Item> items) {
      model = Objects.requireNonNullElseGet(model, () -> shipped.get(Math.max(task.cpus(), 1)));
      // A model with a fixed batch size gets the last row again until it has enough.
      int count = Math.max(items.size(), binding.fixedBatchSize());
      Session.Runner runner = model.session().runner();
      List<Tensor> feeds = new ArrayList<>();
      Device.Scope scope = deviceOf(task.resourcesJMap()).makeCurrent();
      try {
        for (InputColumn input : binding.inputs()) {
          int position = feeds.size();
          feeds.add(
              Example.stack(
                  IntStream.range(0, count)
                      .mapToObj(i -> items.get(Math.min(i, items.size() - 1)).inputs.get(position))
                      .toList()));
          runner.feed(input.node, feeds.get(position));
        }
        binding.outputs().forEach(output -> runner.fetch(output.node()));
        try (Result result = runner.run()) {
          for (int output = 0; output < result.size(); output++) {
            Object[] values = binding.outputs().get(output).split(result.get(output), count);
            for (int row = 0; row < items.size(); row++) {
              List<Object> fields = items.get(row).fields;
              fields.set(fields.size() - result.size() + output, values[row]);
            }
          }
        }
      } finally {
        scope.close();
        feeds.forEach(Tensor::close);
      }
    }
  }
}
