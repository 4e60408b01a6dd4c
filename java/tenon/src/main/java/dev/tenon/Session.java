package dev.tenon;

import dev.tenon.internal.bridge.Endpoint;
import dev.tenon.internal.bridge.Handle;
import dev.tenon.internal.bridge.generated.MissingOp;
import dev.tenon.internal.bridge.generated.NativeGraph;
import dev.tenon.internal.bridge.generated.NativeSession;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.PlacementReport;
import dev.tenon.internal.bridge.generated.RunInputs;
import dev.tenon.internal.bridge.generated.RunRequest;
import dev.tenon.internal.session.PlacementLog;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs a {@link Graph}, and holds its variables. Any number of threads can run at once.
 *
 * <pre>{@code
 * try (Result result = session.runner().feed("input", x).fetch("output").run()) {
 *   float[] y = result.get(0).toFloatArray();
 * }
 * }</pre>
 *
 * <p>The first run of each combination of feeds, fetches and targets prepares a plan, which later
 * runs reuse; so keep a session for as long as its model is needed. It keeps the plans of its open
 * {@link Callable}s, and of up to 256 recent combinations.
 *
 * <p>A run sees the variables as they were when it began, and its own writes. Its changes to
 * variables and tables take effect when it succeeds, and not at all if it fails. Tables are read as
 * they are at the time, and a run that meets a newer change in one may then see newer variables
 * too.
 */
public final class Session implements AutoCloseable {
  final Handle<NativeSession> handle;
  final SessionOptions options;
  private final Graph graph;

  /** The session's own hold on the graph, which outlives {@link Graph#close}. */
  final Handle<NativeGraph> graphHandle;

  /** Null unless placement is logged. */
  private final @Nullable PlacementLog placementLog;

  private final RunNames nodeNames = new RunNames(this);

  private volatile boolean closed;

  /** Opens a session with the {@linkplain SessionOptions#defaults default options}. */
  public Session(Graph graph) {
    this(graph, SessionOptions.defaults());
  }

  /**
   * Opens a session.
   *
   * @throws IllegalArgumentException if an option has a bad value
   */
  public Session(Graph graph, SessionOptions options) {
    this(graph, Natives.sessionCreate(graph.handle, options.toMessage()), options);
  }

  Session(Graph graph, Handle<NativeSession> handle, SessionOptions options) {
    this.graph = graph;
    this.handle = handle;
    this.options = options;
    graphHandle = Natives.graphShare(graph.handle);
    placementLog = options.logPlacement() ? new PlacementLog() : null;
  }

  /** Starts to describe a run. */
  public Runner runner() {
    return runner(nodeNames);
  }

  Runner runner(RunNames names) {
    return new Runner(names);
  }

  /** Starts to describe a run that is made many times, or whose results stay on a GPU. */
  public Callable.Builder callable() {
    return new Callable.Builder(this, nodeNames);
  }

  /**
   * Returns the state of this session's pool on a GPU, which holds its weights, variables, buffers
   * and results. It is all zero for the CPU, and for a GPU that the session has not used.
   */
  public MemoryUse memoryUse(Device device) {
    return new MemoryUse(Natives.sessionPool(handle, device.code));
  }

  /**
   * Frees what the session holds for a part of the graph that has served its purpose, given the
   * prefix of its names, such as {@code "optimizer/"}. Variables with such a name become
   * uninitialized. Runs that feed, fetch or target such a node lose their plans, and would prepare
   * them again.
   *
   * @throws IllegalStateException if the session is closed
   */
  public void discard(String prefix) {
    checkOpen();
    Natives.sessionDiscard(handle, prefix);
  }

  /**
   * Frees the plans, the variables, and all GPU memory but that of results that are still open. It
   * does not wait: runs under way finish first.
   */
  @Override
  public void close() {
    closed = true;
    handle.close();
    graphHandle.close();
  }

  boolean logsPlacement() {
    return placementLog != null;
  }

  /**
   * Prints the placement of a run that starts now, unless it has been printed.
   *
   * @param request equal for all runs with the same feeds, fetches and targets
   */
  void logPlacement(Object request, List<Tensor> feeds, Supplier<List<Placement>> placement) {
    List<Object> runKey = new ArrayList<>();
    runKey.add(request);
    runKey.add(options.deviceOfRun());
    runKey.add(Device.gpusEnabled());
    for (Tensor feed : feeds) {
      runKey.add(feed.shape());
      runKey.add(feed.device());
    }
    Objects.requireNonNull(placementLog).printIfNew(runKey, () -> describe(placement.get()));
  }

  private String describe(List<Placement> placement) {
    StringBuilder lines = new StringBuilder();
    for (Placement node : placement) {
      lines.append(node.lineFor(options.inGraph(node.device()))).append(System.lineSeparator());
    }
    return lines.toString();
  }

  void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the Session is closed");
    }
  }

  /**
   * What one run is given, returns, and runs for effect. It belongs to one thread, and can be run
   * again.
   *
   * <p>An output is named {@code operation:index}, or just {@code operation} for its first. An
   * unknown name throws {@link IllegalArgumentException} at once, and suggests the nearest.
   *
   * <p>A node inside a function is named {@code call/node}, as in placements and profiles. The end
   * of that name, such as {@code dense/Relu}, is enough if no other ends in the same way. Fetching
   * it runs only what it needs, and not the rest of the call. A node inside a loop or a branch
   * cannot be named.
   */
  public final class Runner {
    /** Most runs feed and fetch no more than this. */
    private static final int USUAL_COUNT = 4;

    private final RunRequest request = new RunRequest();

    /** The tensor for each of the request's feeds. */
    private final List<Tensor> tensors = new ArrayList<>(USUAL_COUNT);

    private final RunNames names;

    private boolean isDryRun;

    private Runner(RunNames names) {
      this.names = names;
      request.feeds = new ArrayList<>(USUAL_COUNT);
      request.fetches = new ArrayList<>(USUAL_COUNT);
      request.targets = new ArrayList<>();
    }

    /** Uses a tensor in place of an output, or of the one fed before. The caller still owns it. */
    public Runner feed(String name, Tensor tensor) {
      return feed(names.feed(name), tensor);
    }

    /** Uses a tensor in place of an output, or of the one fed before. The caller still owns it. */
    public Runner feed(Output output, Tensor tensor) {
      return feed(output.endpointIn(graph).named(output.name()), tensor);
    }

    private Runner feed(Endpoint feed, Tensor tensor) {
      Feeds.checkNotNull(names, feed, tensor);
      int position = request.feeds.indexOf(feed);
      if (position < 0) {
        request.feeds.add(feed);
        tensors.add(tensor);
      } else {
        tensors.set(position, tensor);
      }
      return this;
    }

    /** Adds an output to the result. */
    public Runner fetch(String name) {
      request.fetches.add(names.fetch(name));
      return this;
    }

    /** Adds an output to the result. */
    public Runner fetch(Output output) {
      request.fetches.add(output.endpointIn(graph).named(output.name()));
      return this;
    }

    /** Runs an operation for its effect alone. */
    public Runner target(String name) {
      request.targets.add(names.target(name));
      return this;
    }

    /** Runs an operation for its effect alone. */
    public Runner target(Operation operation) {
      request.targets.add(operation.nodeIn(graph));
      return this;
    }

    /**
     * Runs just what the fetches and the targets need, and returns the fetches on the host.
     *
     * @throws IllegalArgumentException if a feed is missing, or has the wrong type or shape
     * @throws UnsupportedOperationException if ops are needed that Tenon lacks; it lists them all
     * @throws IllegalStateException if the session or a tensor that is fed is closed, or a GPU that
     *     is asked for is absent or out of memory
     * @throws java.util.concurrent.CancellationException if the thread is interrupted
     */
    public Result run() {
      return run(RunOptions.defaults());
    }

    /** As {@link #run()}, with a deadline, a cancellation or a profile. */
    public Result run(RunOptions runOptions) {
      Objects.requireNonNull(runOptions, "options");
      if (logsPlacement()) {
        logPlacement(snapshotOfRequest(), tensors, this::placement);
      }

      RunInputs inputs = inputs();
      RunOptions.checkNotInterrupted();
      inputs.isDryRun = isDryRun;
      inputs.stop = runOptions.stopConditions();
      String[] fetchNames = Result.namesOf(request.fetches);
      try {
        if (runOptions.profile()) {
          return Result.of(fetchNames, Natives.sessionProfile(handle, request, inputs), options);
        }
        return Result.of(fetchNames, Natives.sessionRun(handle, request, inputs), options);
      } finally {
        // The native library refers to custom ops only weakly. This runner keeps them from being
        // collected during the run, through its session's options.
        Reference.reachabilityFence(this);
      }
    }

    /**
     * Returns, sorted, the ops that the fetches and targets may need and that neither Tenon nor the
     * session's options have. An op that is needed for a type that it lacks is listed as in {@code
     * Round (complex64)}. Nothing is run, and placeholders need not be fed yet.
     */
    public Set<String> missingOps() {
      checkOpen();
      Set<String> missing = new TreeSet<>();
      for (MissingOp op : Natives.graphMissingOps(graphHandle, request)) {
        if (!options.suppliesOp(op.op)) {
          missing.add(op.dataType == null ? op.op : op.op + " (" + op.dataType + ")");
        }
      }
      return Collections.unmodifiableSet(missing);
    }

    /**
     * Returns the full names of the nodes that can be fed, fetched or targeted, each call followed
     * by the nodes of its function. A {@linkplain SavedModel#runner signature's runner} lists only
     * that signature's.
     */
    public List<String> nodeNames() {
      return names.nodeNames();
    }

    /**
     * Returns the full name, the type and the shape of the output that {@link #fetch(String)} would
     * add for a name.
     */
    public TensorSpec spec(String name) {
      return names.spec(name);
    }

    /** Has the run drop its changes to variables and tables, as a run that fails does. */
    Runner dryRun() {
      isDryRun = true;
      return this;
    }

    /** Says that an output will be fed, for {@link #missingOps} alone. */
    void assumeFed(String name) {
      request.feeds.add(names.feed(name));
    }

    /** Returns where {@link #run} would run each node, and why, without running any. */
    public List<Placement> placement() {
      return Placement.listOf(place());
    }

    /**
     * Returns the copies between devices that each {@link #run} would make, in order. Weights are
     * not among them: they are uploaded once.
     */
    public List<Transfer> transfers() {
      return Transfer.listOf(place());
    }

    private PlacementReport place() {
      try {
        return Natives.sessionPlace(handle, request, inputs());
      } finally {
        // Placing a run calls its custom ops too, so they must be kept alive as in run.
        Reference.reachabilityFence(this);
      }
    }

    /** Builds the message that takes the fed tensors to the native library. */
    private RunInputs inputs() {
      RunInputs inputs = Feeds.newInputs(tensors.size(), options, names);
      for (int i = 0; i < tensors.size(); i++) {
        Feeds.put(inputs, i, names, request.feeds.get(i), tensors.get(i));
      }
      return inputs;
    }

    /** The feeds, fetches and targets as an immutable key, which the log of placements can keep. */
    private List<?> snapshotOfRequest() {
      return List.of(
          List.copyOf(request.feeds), List.copyOf(request.fetches), List.copyOf(request.targets));
    }
  }
}
