package org.tensorflow;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.tensorflow.Fixtures.assertRefused;
import static org.tensorflow.Fixtures.countTo;
import static org.tensorflow.Fixtures.placeholder;

import com.google.protobuf.TextFormat;
import dev.tenon.Backend;
import dev.tenon.Device;
import dev.tenon.SessionOptions;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.tensorflow.framework.ConfigProto;
import org.tensorflow.framework.DeviceStepStats;
import org.tensorflow.framework.MetaGraphDef;
import org.tensorflow.framework.NodeExecStats;
import org.tensorflow.framework.OpDef;
import org.tensorflow.framework.OpList;
import org.tensorflow.framework.RunMetadata;
import org.tensorflow.framework.RunOptions;

/**
 * Serialized options go in, and descriptions come out, through TensorFlow's own message classes.
 */
@Timeout(120)
class ProtosTest {
  private static final String AFFINE = "java/fixtures/affine";
  private static final byte[] TRACE =
      RunOptions.newBuilder().setTraceLevel(RunOptions.TraceLevel.FULL_TRACE).build().toByteArray();

  private final Graph graph = new Graph();

  private static byte[] config(String text) throws IOException {
    ConfigProto.Builder config = ConfigProto.newBuilder();
    TextFormat.merge(text, config);
    return config.build().toByteArray();
  }

  /** Starts a run of the node {@code y}, which is on this device. */
  private Session.Runner negate(String device, String config) throws IOException {
    if (graph.operation("y") == null) {
      Output<?> x = placeholder(graph, "x", DataType.FLOAT, Shape.unknown());
      graph.opBuilder("Neg", "y").addInput(x).setDevice(device).build();
    }
    return new Session(graph, config(config))
        .runner()
        .feed("x", Tensors.create(new float[3]))
        .fetch("y");
  }

  private static DeviceStepStats trace(Session.Runner runner) throws IOException {
    return RunMetadata.parseFrom(runner.setOptions(TRACE).runAndFetchMetadata().metadata)
        .getStepStats()
        .getDevStats(0);
  }

  @Test
  void aTraceNamesTheNodesAndTheirDevices() throws IOException {
    Session.Runner runner = negate("/cpu:0", "");
    assertEquals(0, runner.runAndFetchMetadata().metadata.length);
    DeviceStepStats device = trace(runner);
    assertEquals("/job:localhost/replica:0/task:0/device:CPU:0", device.getDevice());
    NodeExecStats node = device.getNodeStats(0);
    assertEquals("y", node.getNodeName());
    assertEquals(node.getAllStartNanos() / 1000, node.getAllStartMicros());
    assertEquals(3, node.getOutput(0).getTensorDescription().getShape().getDim(0).getSize());
  }

  @Test
  void placementIsSoftOnlyIfTheConfigSaysSo() throws IOException {
    String noGpu = "device_count { key: 'GPU' value: 0 } ";
    assertThrows(IllegalArgumentException.class, negate("/gpu:0", noGpu)::run);
    assertTrue(
        trace(negate("/gpu:0", noGpu + "allow_soft_placement: true"))
            .getDevice()
            .endsWith("CPU:0"));
  }

  @Test
  void readsThreadsAndLogging() throws IOException {
    SessionOptions options =
        new Config(
                config(
                    "intra_op_parallelism_threads: 3 inter_op_parallelism_threads: -1 log_device_placement: true"
                        + " graph_options { infer_shapes: true } device_count { key: 'CPU' value: 4 } device_count { key: 'GPU' value: 1 }"))
            .session();
    assertEquals(3, options.threads());
    assertEquals(1, options.gpuCount());
    assertTrue(options.logPlacement());
    assertTrue(new Config(null).session().softPlacement());
  }

  @Test
  void visibleDevicesAreRenumberedAndLimited() throws IOException {
    assumeTrue(Device.list().size() > 2, "the test needs two GPUs");
    String second =
        "gpu_options { visible_device_list: ' 1' per_process_gpu_memory_fraction: 0.25 }";
    assertTrue(trace(negate("/gpu:0", second)).getDevice().endsWith("GPU:0"));
    SessionOptions options = new Config(config(second)).session();
    assertEquals(List.of(1), options.visibleGpus());
    assertEquals(Backend.list().get(0).gpus().get(1).memoryBytes() / 4, options.gpuMemoryLimit());
    assertThrows(
        IllegalArgumentException.class,
        () -> negate("", "gpu_options { visible_device_list: '99' }"));
  }

  @Test
  void aTimeoutEndsALoop() throws IOException {
    Output<?> endless = countTo(graph, Long.MAX_VALUE);
    byte[] brief = RunOptions.newBuilder().setTimeoutInMs(20).build().toByteArray();
    try (Session plain = new Session(graph);
        Session bounded = new Session(graph, config("operation_timeout_in_ms: 20"))) {
      assertThrows(TensorFlowException.class, plain.runner().fetch(endless).setOptions(brief)::run);
      assertThrows(TensorFlowException.class, bounded.runner().fetch(endless)::run);
    }
  }

  @Test
  void refusesMalformedOptions() throws IOException {
    byte[] cut = {10, 9};
    assertRefused(
        IllegalArgumentException.class, "Unparseable ConfigProto", () -> new Session(graph, cut));
    assertRefused(
        IllegalArgumentException.class,
        "Unparseable RunOptions proto",
        negate("", "").setOptions(cut)::run);
    for (String list : List.of("a", "0,0", "-1")) {
      assertThrows(
          IllegalArgumentException.class,
          () -> negate("", "gpu_options { visible_device_list: '" + list + "' }"));
    }
  }

  @Test
  void aBundleTakesOptionsAndGivesItsMetaGraph() throws IOException {
    SavedModelBundle.Loader loader =
        SavedModelBundle.loader(AFFINE).withTags("serve").withRunOptions(TRACE);
    try (SavedModelBundle bundle =
        loader.withConfigProto(config("intra_op_parallelism_threads: 1")).load()) {
      MetaGraphDef meta = MetaGraphDef.parseFrom(bundle.metaGraphDef());
      String input = meta.getSignatureDefOrThrow("serving_default").getInputsOrThrow("x").getName();
      assertEquals("Placeholder", bundle.graph().operation(input.replace(":0", "")).type());
    }
    assertThrows(IllegalArgumentException.class, loader.withRunOptions(new byte[] {10, 9})::load);
  }

  @Test
  void listsTheOps() throws IOException {
    List<OpDef> ops = OpList.parseFrom(TensorFlow.registeredOpList()).getOpList();
    assertEquals(
        2,
        ops.stream()
            .filter(op -> op.getName().equals("MatMul"))
            .findAny()
            .orElseThrow()
            .getInputArgCount());
  }
}
