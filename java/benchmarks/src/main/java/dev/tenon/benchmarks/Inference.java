package dev.tenon.benchmarks;

import dev.tenon.replay.Value;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/**
 * A JMH benchmark that times one run of a model as its caller sees it, after checking the result.
 */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 5, time = 1)
public class Inference {
  /**
   * The class of each library. They are loaded by name, because those of Tenon's competitors are
   * compiled only in a Maven profile of their own.
   */
  private static final Map<String, String> ENGINES =
      Map.of(
          "tenon", "dev.tenon.benchmarks.TenonEngine",
          "tenon-tfjava", "dev.tenon.benchmarks.peers.TenonTfJavaEngine",
          "tensorflow", "dev.tenon.benchmarks.peers.TensorFlowEngine",
          "onnxruntime", "dev.tenon.benchmarks.peers.OnnxRuntimeEngine");

  /** The folder of the case files, each of which records a model's inputs and expected results. */
  @Param("models")
  public String models;

  @Param({
    "resnet50-b1",
    "resnet50-b8",
    "mobilenet_v2-b1",
    "efficientnet_b0-b1",
    "unet-b1",
    "minilm-b1",
    "minilm-b8",
    "lstm-b1",
    "ranker-b256",
    "ranker-b1",
    "square"
  })
  public String workload;

  @Param("tenon")
  public String engine;

  private Engine loaded;
  private List<Value> results;

  @Setup
  public void load() throws IOException, ReflectiveOperationException {
    if (!ENGINES.containsKey(engine)) {
      throw new IllegalArgumentException(engine + " is not among " + ENGINES.keySet());
    }
    Workload work = Workload.read(models, workload);
    loaded =
        Class.forName(ENGINES.get(engine))
            .asSubclass(Engine.class)
            .getConstructor(Workload.class)
            .newInstance(work);
    results = work.blankResults();
    loaded.run(results);
    for (int i = 0; i < results.size(); i++) {
      work.fetches.get(i).check(results.get(i), work.tolerance);
    }
  }

  @Benchmark
  public List<Value> run() {
    loaded.run(results);
    return results;
  }

  @TearDown
  public void unload() {
    loaded.close();
  }
}
