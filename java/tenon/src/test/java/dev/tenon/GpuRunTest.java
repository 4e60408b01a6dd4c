package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.DataType.INT32;
import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertMatrix;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static dev.tenon.Fixtures.matrix;
import static dev.tenon.Fixtures.on;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

/** What a run does on a GPU. */
class GpuRunTest extends GpuFixture {
  private static final int SIDE = 8;

  /**
   * Adds {@code deep}: layers with weights of their own, that leave a matrix of positive equals as
   * it is.
   */
  private void addLayers() {
    Output value = x;
    for (float gain : new float[] {2, 0.25f, 4, 0.5f}) {
      Output weights = constant(graph, "weights" + gain, matrix(SIDE, gain / SIDE));
      value =
          apply(
              graph, "Relu", "relu" + gain, apply(graph, "MatMul", "layer" + gain, value, weights));
    }
    apply(graph, "Identity", "deep", value);
  }

  private static Map<String, Long> countsOfRun(Session session, float value) {
    Session.Runner runner = session.runner().feed("x", matrix(SIDE, value)).fetch("deep");
    return Gpus.countsOf(() -> assertMatrix(SIDE, value, runner.run()));
  }

  @Test
  void aRepeatedRunCopiesItsFeedAndFetchAndWaitsOnce() {
    Gpus.requireSimulation();
    addLayers();
    Session session = open(on(GPU));
    assertEquals(5, countsOfRun(session, 1).get("host_to_device 0"));
    for (int value = 2; value < 6; value++) {
      Map<String, Long> counts = countsOfRun(session, value);
      assertEquals(1, counts.get("host_to_device 0"));
      assertEquals(1, counts.get("device_to_host 0"));
      assertEquals(0, counts.get("pageable_copies 0"));
      assertEquals(1, counts.get("synchronisations 0"));
    }
  }

  @Test
  void recurringShapesAllocateNothing() {
    Gpus.requireSimulation();
    addLayers();
    Session session = open(on(GPU));
    countsOfRun(session, 1);
    countsOfRun(session, 2);
    for (int value = 3; value < 9; value++) {
      assertEquals(0, countsOfRun(session, value).get("allocations 0"));
    }
  }

  @Test
  void plansShareTheirWeights() {
    Gpus.requireSimulation();
    addLayers();
    Session session = open(on(GPU));
    countsOfRun(session, 1);
    Session.Runner other = runner(session, SIDE, "relu4.0");
    Map<String, Long> counts = Gpus.countsOf(() -> assertMatrix(SIDE, 4, other.run()));
    assertEquals(1, counts.get("host_to_device 0"));
  }

  @Test
  void tf32IsOnlyUsedOnRequest() {
    Gpus.requireSimulation();
    for (boolean tf32 : new boolean[] {false, true}) {
      SessionOptions options = tf32 ? on(GPU).withGpuTf32(true) : on(GPU);
      Session.Runner runner = runner(open(options), SIDE, "y");
      assertEquals(tf32 ? 1 : 0, Gpus.countsOf(() -> runner.run().close()).get("tf32_gemms 0"));
    }
  }

  @Test
  void aVariableStaysOnTheGpuThatAssignsIt() {
    Gpus.requireSimulation();
    Output variable =
        graph
            .opBuilder("VariableV2", "v")
            .attr("dtype", FLOAT32)
            .attr("shape", Shape.of(2, 2))
            .build()
            .output(0);
    apply(graph, "Assign", "set", variable, y);
    apply(graph, "Assign", "step", variable, apply(graph, "AddV2", "twice", variable, variable));
    apply(graph, "MatMul", "use", variable, x);
    Session session = open(on(GPU));
    session.runner().feed(x, matrix(2, 1)).target("set").run().close();
    Callable step = session.callable().target("step").build();
    for (float value = 4; value <= 64; value *= 2) {
      Map<String, Long> counts = Gpus.countsOf(() -> step.call().close());
      assertEquals(0, counts.get("host_to_device 0") + counts.get("device_to_host 0"));
      assertMatrix(2, 4 * value, runner(session, 2, "use").run());
    }
    Device.setGpusEnabled(false);
    step.call().close();
    assertMatrix(2, 128, session.runner().fetch(variable).run());
  }

  @Test
  void threadsShareASessionAndItsCallable() throws Exception {
    addLayers();
    Callable deep = open(on(GPU)).callable().feed("x").fetch("deep", GPU).build();
    ExecutorService pool = Executors.newFixedThreadPool(4);
    try {
      List<Future<?>> calls = new ArrayList<>();
      for (int call = 1; call <= 200; call++) {
        float value = call;
        calls.add(pool.submit(() -> assertMatrix(SIDE, value, deep.call(matrix(SIDE, value)))));
      }
      for (Future<?> call : calls) {
        call.get();
      }
    } finally {
      pool.shutdownNow();
    }
  }

  @Test
  void runningOutOfMemoryGivesTheSizesAndHarmsNothing() {
    apply(graph, "Neg", "negative", x);
    long limit = 1 << 20;
    Session session = open(on(GPU).withGpuMemoryLimit(limit));
    for (int round = 0; round < 2; round++) {
      assertRefused(
          IllegalStateException.class,
          runner(session, 400, "negative")::run,
          "gpu:0 is out of memory",
          "640000 bytes",
          limit + " bytes");
      assertMatrix(300, -2, runner(session, 300, "negative").run());
    }
    long peak = session.memoryUse(GPU).peakBytesReserved();
    assertTrue(640000 <= peak && peak <= limit, peak + " bytes");
  }

  @Test
  void anErrorInTheDataNamesItsNodeAndHarmsNothing() {
    Output index = placeholder(graph, "index", INT32, Shape.of(2));
    Output rows =
        apply(graph, "GatherV2", "rows", y, index, constant(graph, "axis", Tensor.scalar(0)));
    apply(graph, "MatMul", "last", rows, x);
    Session.Runner runner = runner(open(on(GPU).withSoftPlacement(false)), 2, "last");
    for (int round = 0; round < 4; round++) {
      runner.feed(index, Tensor.of(new int[] {0, 77}));
      assertRefused(IllegalArgumentException.class, runner::run, "'rows'", "77");
      assertMatrix(2, 32, runner.feed(index, Tensor.of(new int[] {1, 0})).run());
    }
  }
}
