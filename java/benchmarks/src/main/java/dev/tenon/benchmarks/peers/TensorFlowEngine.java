package dev.tenon.benchmarks.peers;

import dev.tenon.DataType;
import dev.tenon.benchmarks.Engine;
import dev.tenon.benchmarks.Workload;
import dev.tenon.replay.Value;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.tensorflow.Graph;
import org.tensorflow.Result;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Session;
import org.tensorflow.Tensor;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.types.TBool;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TFloat64;
import org.tensorflow.types.TInt32;
import org.tensorflow.types.TInt64;
import org.tensorflow.types.TUint8;
import org.tensorflow.types.family.TType;

/** Runs a workload through TensorFlow Java. */
public class TensorFlowEngine implements Engine {
  private static final Map<DataType, Class<? extends TType>> TYPES =
      Map.of(
          DataType.FLOAT32,
          TFloat32.class,
          DataType.FLOAT64,
          TFloat64.class,
          DataType.INT32,
          TInt32.class,
          DataType.INT64,
          TInt64.class,
          DataType.UINT8,
          TUint8.class,
          DataType.BOOL,
          TBool.class);

  private final Workload workload;
  private final Graph graph;
  private final Session session;

  public TensorFlowEngine(Workload workload) throws IOException {
    this.workload = workload;
    if (workload.isSavedModel()) {
      SavedModelBundle bundle = SavedModelBundle.load(workload.model.toString(), "serve");
      graph = bundle.graph();
      session = bundle.session();
    } else {
      graph = new Graph();
      graph.importGraphDef(GraphDef.parseFrom(Files.readAllBytes(workload.model)));
      session = new Session(graph);
    }
  }

  @Override
  public void run(List<Value> results) {
    Session.Runner runner = session.runner();
    List<Tensor> tensors = new ArrayList<>();
    for (Value feed : workload.feeds) {
      Tensor tensor =
          Tensor.of(
              TYPES.get(feed.type), Shape.of(feed.shape), DataBuffers.of(feed.bytes, true, false));
      tensors.add(tensor);
      runner.feed(feed.name, tensor);
    }
    results.forEach(fetch -> runner.fetch(fetch.name));
    try (Result result = runner.run()) {
      for (int i = 0; i < results.size(); i++) {
        result.get(i).asRawTensor().data().read(results.get(i).bytes);
      }
    } finally {
      tensors.forEach(Tensor::close);
    }
  }

  @Override
  public void close() {
    session.close();
    graph.close();
  }
}
