package dev.tenon.benchmarks.peers;

import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;
import org.tensorflow.EagerSession;
import org.tensorflow.Operand;
import org.tensorflow.op.Ops;
import org.tensorflow.types.TFloat32;

/** A JMH benchmark that times one eager op of TensorFlow Java, with the reading of its result. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 5, time = 1)
public class EagerOp {
  @Param({"tenon-tfjava", "tensorflow"})
  public String engine;

  private EagerSession session;
  private Ops tf;
  private Operand<TFloat32> matrix;

  @Setup
  public void selectNatives() {
    if (engine.equals("tenon-tfjava")) {
      TenonNatives.select();
    }
  }

  /** Results stay until their session is closed or they are collected, so each turn has its own. */
  @Setup(Level.Iteration)
  public void open() {
    session = EagerSession.create();
    tf = Ops.create(session);
    matrix = tf.constant(new float[][] {{1, 2}, {3, 4}});
    if (product() != 22) {
      throw new IllegalStateException(engine + " has given a wrong product");
    }
  }

  @Benchmark
  public float product() {
    return tf.linalg.matMul(matrix, matrix).asTensor().getFloat(1, 1);
  }

  @TearDown(Level.Iteration)
  public void close() {
    session.close();
  }
}
