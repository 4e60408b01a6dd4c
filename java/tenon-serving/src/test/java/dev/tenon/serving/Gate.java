package dev.tenon.serving;

import dev.tenon.CustomOp;
import dev.tenon.DataType;
import dev.tenon.Device;
import dev.tenon.Graph;
import dev.tenon.NodeInfo;
import dev.tenon.Output;
import dev.tenon.SavedModel;
import dev.tenon.SavedModelWriter;
import dev.tenon.SessionOptions;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;

/**
 * An op that passes its input on and notes its shape. It holds up each run that has the value
 * {@link #HOLD} until it is opened, and fails each that has {@link #BAD}. So a test decides what
 * waits.
 */
final class Gate implements CustomOp {
  static final float HOLD = -1;
  static final float BAD = -2;

  /** An op that TensorFlow registers and Tenon lacks. */
  static final String OP = "RiscAbs";

  final List<Shape> shapes = new CopyOnWriteArrayList<>();
  final List<Thread> threads = new CopyOnWriteArrayList<>();
  private final CountDownLatch opened = new CountDownLatch(1);

  /** Writes a version whose {@code y} is {@code x}, a matrix of any size, times its number. */
  static void writeVersion(Path versions, int number) {
    try (Graph graph = new Graph()) {
      Output x = Models.placeholder(graph, "x", DataType.FLOAT32, -1, -1);
      Output factor = Models.constant(graph, Tensor.scalar((float) number));
      Output y = Models.apply(graph, "Mul", Models.apply(graph, OP, x), factor);
      new SavedModelWriter(graph)
          .signature("serving_default", Map.of("x", x), Map.of("y", y))
          .write(versions.resolve(String.valueOf(number)));
    }
  }

  SavedModel load(Path folder) {
    return SavedModel.load(folder, SessionOptions.defaults().withOp(OP, this));
  }

  /** Starts a call, and returns when its run has reached the gate. */
  CompletableFuture<Response> hold(ServedModel model) throws InterruptedException {
    int before = shapes.size();
    CompletableFuture<Response> call = model.callAsync(Models.row(HOLD));
    Models.await(() -> shapes.size() > before);
    return call;
  }

  void open() {
    opened.countDown();
  }

  @Override
  public List<Tensor> run(NodeInfo node, List<Tensor> inputs) throws InterruptedException {
    Tensor x = inputs.get(0);
    threads.add(Thread.currentThread());
    shapes.add(x.shape());
    for (float value : x.toFloatArray()) {
      if (value == HOLD) {
        opened.await();
      } else if (value == BAD) {
        throw new ArithmeticException("a bad value");
      }
    }
    return List.of(x.copyTo(Device.cpu()));
  }
}
