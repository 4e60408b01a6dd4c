package dev.tenon.benchmarks.peers;

import dev.tenon.benchmarks.Workload;
import java.io.IOException;

/** Runs a workload through TensorFlow Java, on Tenon's library. */
public final class TenonTfJavaEngine extends TensorFlowEngine {
  static {
    TenonNatives.select();
  }

  public TenonTfJavaEngine(Workload workload) throws IOException {
    super(workload);
  }
}
