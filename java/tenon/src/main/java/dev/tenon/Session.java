package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;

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
  final NativeSession handle;

  /** Null unless placement is logged. */
  final PlacementLog log;

  private final Graph graph;

  /** The session's own hold on the graph, which outlives {@link Graph#close}. */
  private final NativeGraph nodes;

  final SessionOptions options;
  private final ConcurrentHashMap<String, Endpoint> endpoints = new ConcurrentHashMap<>();
  private final ConcurrentHashMap<String, Integer> targetNodes = new ConcurrentHashMap<>();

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
    this(graph, NativeSession.open(graph.handle, options), options);
  }

  Session(Graph graph, NativeSession handle, SessionOptions options) {
    this.graph = graph;
    this.handle = handle;
    nodes = graph.handle.share();
    this.options = options;
    log = options.logPlacement() ? new PlacementLog(options) : null;
  }

  /** Starts to describe a run. */
  public Runner runner() {
    return new Runner(options.saverPrefixes());
  }

  /** Starts the call of a signature, whose strings may be a request's and are never prefixes. */
  Runner signatureRunner() {
    return new Runner(/* saverPrefixes= */ false);
  }

  /** Starts to describe a run that is made many times, or whose results stay on a GPU. */
  public Callable.Builder callable() {
    return new Callable.Builder(this);
  }

  /**
   * Returns the state of this session's pool on a GPU, which holds its weights, variables, buffers
   * and results. It is all zero for the CPU, and for a GPU that the session has not used.
   */
  public MemoryUse memoryUse(Device device) {
    return new MemoryUse(handle.describePool(handle.id, device.code));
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
    try {
      handle.discard(handle.id, nodes.id, prefix.getBytes(UTF_8));
    } finally {
      Reference.reachabilityFence(nodes);
    }
  }

  /**
   * Frees the plans, the variables, and all GPU memory but that of results that are still open. It
   * does not wait: runs under way finish first.
   */
  @Override
  public void close() {
    closed = true;
    handle.close();
    nodes.close();
  }

  /** The code of the default device of a run that starts now, on this thread. */
  int defaultDevice() {
    return Device.codeOf(options.deviceOfRun());
  }

  Endpoint endpoint(String name) {
    Endpoint endpoint = endpoints.get(name);
    if (endpoint == null) {
      checkOpen();
      endpoint = nodes.endpoint(name);
      endpoints.put(name, endpoint);
    }
    return endpoint;
  }

  Integer node(String name) {
    Integer node = targetNodes.get(name);
    if (node == null) {
      checkOpen();
      node = nodes.node(name);
      targetNodes.put(name, node);
    }
    return node;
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
   */
  public final class Runner {
    private final List<Port> feeds = new ArrayList<>(4);
    private final List<Tensor> tensors = new ArrayList<>(4);
    private final List<Port> fetches = new ArrayList<>(4);
    private final List<Integer> targets = new ArrayList<>();
    private final boolean saverPrefixes;

    private Runner(boolean saverPrefixes) {
      this.saverPrefixes = saverPrefixes;
    }

    /** Uses a tensor in place of an output, or of the one fed before. The caller still owns it. */
    public Runner feed(String name, Tensor tensor) {
      return feed(new Port(name, endpoint(name), null), tensor);
    }

    /** Uses a tensor in place of an output, or of the one fed before. The caller still owns it. */
    public Runner feed(Output output, Tensor tensor) {
      return feed(new Port(output.name(), output.endpointIn(graph), null), tensor);
    }

    private Runner feed(Port feed, Tensor tensor) {
      feed.checkFeed(tensor);
      int position = feed.positionIn(feeds);
      if (position < 0) {
        feeds.add(feed);
        tensors.add(tensor);
      } else {
        tensors.set(position, tensor);
      }
      return this;
    }

    /** Adds an output to the result. */
    public Runner fetch(String name) {
      return fetchAs(name, name);
    }

    /** Adds an output to the result. */
    public Runner fetch(Output output) {
      fetches.add(new Port(output.name(), output.endpointIn(graph), null));
      return this;
    }

    Runner fetchAs(String key, String name) {
      fetches.add(new Port(key, endpoint(name), null));
      return this;
    }

    /** Runs an operation for its effect alone. */
    public Runner target(String name) {
      targets.add(node(name));
      return this;
    }

    /** Runs an operation for its effect alone. */
    public Runner target(Operation operation) {
      targets.add(operation.nodeIn(graph));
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
    public Result run(RunOptions how) {
      Objects.requireNonNull(how, "options");
      if (log != null) {
        List<?> request = List.of(endpointsOf(feeds), endpointsOf(fetches), List.copyOf(targets));
        log.note(request, defaultDevice(), tensors.toArray(new Tensor[0]), this::placement);
      }
      return Result.takeFrom(send(how), Port.names(fetches), how, options);
    }

    /**
     * Returns, sorted, the ops that the fetches and targets may need and that neither Tenon nor the
     * session's options have. An op that is needed for a type that it lacks is listed as in {@code
     * Mul (complex128)}. Nothing is run, and placeholders need not be fed yet.
     */
    public Set<String> missingOps() {
      checkOpen();
      MessageWriter request = new MessageWriter();
      request.putRequest(feeds, fetches, targets);
      MessageReader reply = new MessageReader(nodes.missingOps(nodes.id, request.array()));
      Set<String> missing = new TreeSet<>();
      for (int i = reply.getInt(); i > 0; i--) {
        String op = reply.getString();
        String type = reply.getString();
        if (!options.ops().containsKey(op)) {
          missing.add(type.isEmpty() ? op : op + " (" + type + ")");
        }
      }
      return Collections.unmodifiableSet(missing);
    }

    /** Says that an output will be fed, for {@link #missingOps} alone. */
    void assumeFed(String name) {
      feeds.add(new Port(name, endpoint(name), null));
    }

    /** Returns where {@link #run} would run each node, and why, without running any. */
    public List<Placement> placement() {
      return new PlacementReport(send(null)).nodes;
    }

    /**
     * Returns the copies between devices that each {@link #run} would make, in order. Weights are
     * not among them: they are uploaded once.
     */
    public List<Transfer> transfers() {
      return new PlacementReport(send(null)).transfers;
    }

    /** With no options, the run is only placed. */
    private MessageReader send(RunOptions how) {
      MessageWriter message = new MessageWriter();
      message.putRequest(feeds, fetches, targets);
      for (int i = 0; i < feeds.size(); i++) {
        feeds.get(i).putFeed(tensors.get(i), saverPrefixes, message);
      }
      try {
        return handle.perform(defaultDevice(), message, how);
      } finally {
        // The message holds only the ids of the feeds, which this runner keeps alive.
        Reference.reachabilityFence(this);
      }
    }

    private List<Endpoint> endpointsOf(List<Port> ports) {
      List<Endpoint> list = new ArrayList<>();
      for (Port port : ports) {
        list.add(port.endpoint);
      }
      return list;
    }
  }
}
