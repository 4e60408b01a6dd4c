package dev.tenon.benchmarks;

import dev.tenon.Callable;
import dev.tenon.DataType;
import dev.tenon.Device;
import dev.tenon.Graph;
import dev.tenon.Result;
import dev.tenon.SavedModel;
import dev.tenon.Session;
import dev.tenon.SessionOptions;
import dev.tenon.Signature;
import dev.tenon.Tensor;
import dev.tenon.replay.Value;
import java.util.List;

/** Runs a workload through {@code dev.tenon}. */
public final class TenonEngine implements Engine {
  private final Workload workload;
  private final Callable callable;
  private final Runnable unload;

  public TenonEngine(Workload workload) {
    this(workload, SessionOptions.defaults());
  }

  TenonEngine(Workload workload, SessionOptions options) {
    this.workload = workload;
    SessionOptions onCpu = options.withDevice(Device.cpu());
    Callable.Builder builder;
    if (workload.isSavedModel() || workload.isTfLite()) {
      SavedModel model = SavedModel.load(workload.model, onCpu, "serve");
      builder = model.session().callable();
      unload = model::close;
      if (workload.isTfLite()) {
        Signature signature = model.signatures().values().iterator().next();
        workload.feeds.forEach(feed -> builder.feed(signature.inputs().get(feed.name).name()));
        signature.outputs().values().forEach(output -> builder.fetch(output.name()));
      }
    } else {
      try (Graph graph = new Graph()) {
        Session session = new Session(graph.importGraphDef(workload.model), onCpu);
        builder = session.callable();
        unload = session::close;
      }
    }
    if (!workload.isTfLite()) {
      workload.feeds.forEach(feed -> builder.feed(feed.name));
      workload.fetches.forEach(fetch -> builder.fetch(fetch.name));
    }
    callable = builder.build();
  }

  @Override
  public void run(List<Value> results) {
    try (Result result = call(workload.feeds)) {
      for (int i = 0; i < results.size(); i++) {
        Value place = results.get(i);
        if (place.type == DataType.STRING) {
          byte[][] strings = result.get(i).toByteStrings();
          System.arraycopy(strings, 0, place.strings, 0, strings.length);
        } else {
          result.get(i).copyTo(place.buffer());
        }
      }
    }
  }

  /** Runs on any feeds, drops the results, and returns the nanoseconds that it took. */
  long time(List<Value> feeds) {
    long start = System.nanoTime();
    call(feeds).close();
    return System.nanoTime() - start;
  }

  private Result call(List<Value> feeds) {
    Tensor[] tensors = new Tensor[feeds.size()];
    for (int i = 0; i < tensors.length; i++) {
      Value feed = feeds.get(i);
      tensors[i] =
          feed.type == DataType.STRING
              ? Tensor.ofByteStrings(feed.strings, feed.shape)
              : Tensor.of(feed.type, feed.buffer(), feed.shape);
    }
    try {
      return callable.call(tensors);
    } finally {
      for (Tensor tensor : tensors) {
        tensor.close();
      }
    }
  }

  @Override
  public void close() {
    callable.close();
    unload.run();
  }
}
