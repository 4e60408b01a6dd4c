package dev.tenon.tfjava;

import static dev.tenon.tfjava.Fixtures.fetch;
import static dev.tenon.tfjava.Fixtures.printedBy;
import static dev.tenon.tfjava.Fixtures.withProperty;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.tensorflow.DeviceSpec;
import org.tensorflow.DeviceSpec.DeviceType;
import org.tensorflow.EagerSession;
import org.tensorflow.Graph;
import org.tensorflow.Operand;
import org.tensorflow.Output;
import org.tensorflow.Result;
import org.tensorflow.Session;
import org.tensorflow.exceptions.TFInvalidArgumentException;
import org.tensorflow.exceptions.TFResourceExhaustedException;
import org.tensorflow.exceptions.TensorFlowException;
import org.tensorflow.op.Ops;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.RunOptions;
import org.tensorflow.types.TFloat32;

/** Tenon's system properties, and TensorFlow's {@code ConfigProto} and {@code RunOptions}. */
class SettingsTest {
  private static final float[][] MATRIX = {{1, 2}, {3, 4}};
  private static final float[] SQUARE = {7, 10, 15, 22};

  private final Graph graph = new Graph();
  private final Ops tf = Ops.create(graph);

  @AfterEach
  void close() {
    graph.close();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "tenon.cpu.simd",
        "tenon.device",
        "tenon.gpu.minFlops",
        "tenon.gpu.tf32",
        "tenon.logPlacement",
        "tenon.memoryLimit",
        "tenon.precision",
        "tenon.softPlacement",
        "tenon.threads"
      })
  void aBadValueNamesItsProperty(String property) {
    withProperty(
        property,
        "nonsense",
        () -> {
          var error = assertThrows(TFInvalidArgumentException.class, () -> new Session(graph));
          assertTrue(error.getMessage().contains(property), error.getMessage());
        });
  }

  @Test
  void theMemoryLimitHolds() {
    var large = tf.random.randomUniform(tf.array(1 << 20), TFloat32.class);
    withProperty(
        "tenon.memoryLimit",
        "1e6",
        () -> assertThrows(TFResourceExhaustedException.class, () -> run(null, large)));
  }

  @Test
  void eachPlacementIsPrintedOnce() {
    var config = ConfigProto.newBuilder().setLogDevicePlacement(true).build();
    var product = square(tf.withDevice(device(DeviceType.CPU, 0)));
    try (Session session = new Session(graph, config)) {
      String first = printedBy(() -> fetch(session.runner(), product));
      assertTrue(first.contains("MatMul: (MatMul): /job:localhost/replica:0/task:0/cpu:0"), first);
      assertEquals("", printedBy(() -> fetch(session.runner(), product)));
    }
  }

  @Test
  void placementIsSoftWithoutAConfigAndStrictWithOne() {
    var strict = ConfigProto.getDefaultInstance();
    var soft = ConfigProto.newBuilder().setAllowSoftPlacement(true).build();
    var product = square(tf.withDevice(device(DeviceType.TPU, 0)));

    assertArrayEquals(SQUARE, run(null, product));
    assertArrayEquals(SQUARE, run(soft, product));
    assertThrows(TFInvalidArgumentException.class, () -> run(strict, product));
  }

  @Test
  void anEagerOpRunsOnTheGpuThatItNames() {
    String gpu = System.getenv().getOrDefault("TENON_DEVICE", "");
    assumeTrue(gpu.startsWith("gpu:"), "TENON_DEVICE names no GPU");
    int number = Integer.parseInt(gpu.substring("gpu:".length()));
    var config = ConfigProto.newBuilder().setLogDevicePlacement(true).build();

    try (EagerSession eager = EagerSession.options().config(config).build()) {
      Ops anywhere = Ops.create(eager);
      var product = square(anywhere.withDevice(device(DeviceType.GPU, number)));
      assertArrayEquals(SQUARE, Fixtures.floats(product.asTensor()));
      // An op that names no device follows its input.
      String printed = printedBy(() -> anywhere.math.neg(product));
      assertTrue(printed.contains("(Neg): /job:localhost/replica:0/task:0/" + gpu), printed);
    }
  }

  @Test
  void aTimeoutEndsAnEndlessLoop() {
    Output<?>[] never =
        graph.whileLoop(
            new Output<?>[] {tf.constant(true).asOutput()},
            (inner, inputs, outputs) -> outputs[0] = inputs[0],
            (inner, inputs, outputs) -> outputs[0] = inputs[0],
            "endless");
    var config = ConfigProto.newBuilder().setOperationTimeoutInMs(20).build();
    assertThrows(TensorFlowException.class, () -> run(config, never[0]));

    try (Session session = new Session(graph)) {
      var runner = session.runner().setOptions(RunOptions.newBuilder().setTimeoutInMs(20).build());
      assertThrows(TensorFlowException.class, () -> fetch(runner, never[0]));
    }
  }

  @Test
  void aTraceNamesTheNodes() {
    var x = tf.placeholder(TFloat32.class);
    var y = tf.withName("traced").math.exp(x);
    var trace = RunOptions.newBuilder().setTraceLevel(RunOptions.TraceLevel.FULL_TRACE).build();
    try (Session session = new Session(graph);
        TFloat32 feed = TFloat32.vectorOf(0);
        Result result =
            session.runner().feed(x, feed).fetch(y).setOptions(trace).runAndFetchMetadata()) {
      var onDevice = result.getMetadata().orElseThrow().getStepStats().getDevStats(0);
      assertEquals("traced", onDevice.getNodeStats(0).getNodeName());
    }
  }

  private float[] run(ConfigProto config, Operand<?> output) {
    try (Session session = new Session(graph, config)) {
      return fetch(session.runner(), output);
    }
  }

  private static Operand<TFloat32> square(Ops ops) {
    var matrix = ops.constant(MATRIX);
    return ops.linalg.matMul(matrix, matrix);
  }

  private static DeviceSpec device(DeviceType type, int number) {
    return DeviceSpec.newBuilder().deviceType(type).deviceIndex(number).build();
  }
}
