package dev.tenon;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.internal.bridge.generated.Natives;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EagerTest {
  private static final DataType[] ONE_INTEGER = {DataType.INT32};
  private static final long MIB = 1 << 20;

  private final Eager eager = new Eager();

  @AfterEach
  void closeEager() {
    eager.close();
  }

  @Test
  void anIteratorGoesThroughADataset() {
    EagerValue slices = onIntegers("TensorSliceDataset").inputList(integers(1, 2, 3)).run().get(0);
    EagerValue size = eager.constant(Tensor.scalar(2L));
    EagerValue batches = onIntegers("BatchDataset").input(slices).input(size).run().get(0);
    EagerValue iterator = onIntegers("AnonymousIterator").run().get(0);
    eager.op("MakeIterator").input(batches).input(iterator).run();

    assertEquals(DataType.RESOURCE, iterator.dataType());
    assertThrows(IllegalArgumentException.class, iterator::tensor);
    assertArrayEquals(new int[] {1, 2}, firstOutput(onIntegers("IteratorGetNext").input(iterator)));
    assertArrayEquals(new int[] {3}, firstOutput(onIntegers("IteratorGetNext").input(iterator)));
    assertThrows(
        IndexOutOfBoundsException.class, onIntegers("IteratorGetNext").input(iterator)::run);
  }

  @Test
  void aFileOfRecordsIsReadFromAnOffset() {
    // The file has three records. The first takes 19 bytes, with its length and its checksums.
    EagerValue path = eager.constant(Tensor.scalar("tests/fixtures/records/records.bin"));
    EagerCall call = eager.op("TFRecordDatasetV2").input(path);
    call.input(eager.constant(Tensor.scalar(""))).input(eager.constant(Tensor.scalar(0L)));
    EagerValue records = call.input(eager.constant(Tensor.scalar(19L))).run().get(0);
    assertEquals(
        2, eager.op("DatasetCardinality").input(records).run().get(0).tensor().longValue());
  }

  @Test
  void aGraphUnlikeAnEagerOpMayNotNameItsOwnFile() {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      OperationBuilder dataset = graph.opBuilder("TextLineDataset", "lines");
      Tensor[] inputs = {
        Tensor.scalar("tests/fixtures/records/lines.bin"), Tensor.scalar(""), Tensor.scalar(0L)
      };
      for (int i = 0; i < inputs.length; i++) {
        OperationBuilder constant = graph.opBuilder("Const", "input" + i);
        constant.attr("dtype", inputs[i].dataType()).attr("value", inputs[i]);
        dataset.input(constant.build().output(0));
      }
      dataset.build();
      assertThrows(SecurityException.class, session.runner().target("lines")::run);
    }
  }

  @Test
  void aQueueKeepsItsElements() {
    EagerValue queue = eager.op("FIFOQueue").attr("component_types", ONE_INTEGER).run().get(0);
    eager.op("QueueEnqueue").input(queue).inputList(integers(4, 5)).run();
    EagerCall dequeue = eager.op("QueueDequeue").input(queue).attr("component_types", ONE_INTEGER);
    assertArrayEquals(new int[] {4, 5}, firstOutput(dequeue));
    assertThrows(IllegalStateException.class, dequeue::run);
  }

  @Test
  void anAttributeOfAnotherKindIsRefused() {
    EagerCall call = eager.op("NoOp");
    Exception error = assertThrows(IllegalArgumentException.class, () -> call.attr("axis", 'x'));
    assertEquals("an attribute cannot be a java.lang.Character", error.getMessage());
  }

  @Test
  void closingFreesValuesButNotTheirTensors() {
    EagerValue large = zeros(64 * MIB);
    Tensor kept = integers(new int[5000]).tensor();
    long before = Natives.machineLiveHostBytes();
    eager.close();

    assertTrue(before - Natives.machineLiveHostBytes() >= 64 * MIB);
    assertEquals(5000, kept.toIntArray().length);
    assertThrows(IllegalStateException.class, large::tensor);
    assertThrows(IllegalStateException.class, () -> eager.op("NoOp"));
  }

  /** It takes a JVM of its own, since when Tenon asks for a collection depends on earlier work. */
  @Test
  void valuesThatAreDroppedDoNotPileUp(@TempDir Path folder) throws Exception {
    long peakMib = Long.parseLong(Jvm.run(folder, EndlessOps.class, Map.of()).strip());
    assertTrue(peakMib < 600, "the peak was " + peakMib + " MiB");
  }

  /** Makes 2 GiB of values and variables, each from the one before, and prints the peak in MiB. */
  static final class EndlessOps {
    private EndlessOps() {}

    public static void main(String[] args) {
      Eager eager = new Eager();
      EagerValue value = eager.constant(Tensor.zeros(DataType.INT8, 8 * MIB));
      long peak = 0;
      for (int step = 0; step < 128; step++) {
        value = eager.op("Add").input(value).input(value).run().get(0);
        EagerCall declaration = eager.op("VarHandleOp").attr("dtype", DataType.INT8);
        EagerValue variable = declaration.attr("shape", value.shape()).run().get(0);
        eager.op("AssignVariableOp").input(variable).input(value).run();
        eager.op("AssignAddVariableOp").input(variable).input(value).run();
        peak = Math.max(peak, Natives.machineLiveHostBytes());
      }
      System.out.println(peak / MIB);
    }
  }

  /** Returns a call that declares its elements to be integers of any shape. */
  private EagerCall onIntegers(String type) {
    Shape[] anyShape = {Shape.unknown()};
    return eager.op(type).attr("output_types", ONE_INTEGER).attr("output_shapes", anyShape);
  }

  private EagerValue integers(int... elements) {
    try (Tensor tensor = Tensor.of(elements)) {
      return eager.constant(tensor);
    }
  }

  private EagerValue zeros(long bytes) {
    EagerValue shape = integers((int) (bytes / Integer.BYTES));
    return eager.op("Fill").input(shape).input(eager.constant(Tensor.scalar(0))).run().get(0);
  }

  private static int[] firstOutput(EagerCall call) {
    return call.run().get(0).tensor().toIntArray();
  }
}
