package dev.tenon;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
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
 * runs reuse; so keep a session for as long as its model is needed.
 */
public final class Session implements AutoCloseable {
  private final Graph graph;

  /** The session's own hold on the graph, which outlives {@link Graph#close}. */
  private final NativeGraph nodes;

  private final NativeSession handle;
  private final ConcurrentHashMap<String, Endpoint> endpoints = new ConcurrentHashMap<>();
  private final ConcurrentHashMap<String, Integer> targetNodes = new ConcurrentHashMap<>();

  /** The kinds of run whose placement has been printed; null if none is to be. */
  private final Set<List<?>> logged;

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
    logged = options.logPlacement() ? ConcurrentHashMap.newKeySet() : null;
  }

  /** Starts to describe a run. */
  public Runner runner() {
    return new Runner();
  }

  /** Frees the plans and the variables. It does not wait: runs under way finish first. */
  @Override
  public void close() {
    closed = true;
    handle.close();
    nodes.close();
  }

  private Endpoint endpoint(String name) {
    Endpoint endpoint = endpoints.get(name);
    if (endpoint == null) {
      checkOpen();
      endpoint = nodes.endpoint(name);
      endpoints.put(name, endpoint);
    }
    return endpoint;
  }

  private Integer node(String name) {
    Integer node = targetNodes.get(name);
    if (node == null) {
      checkOpen();
      node = nodes.node(name);
      targetNodes.put(name, node);
    }
    return node;
  }

  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException("the Session is closed");
    }
  }

  /** An output that a run names, and the tensor that it is fed, if any. */
  private static final class Port {
    final String name;
    final Endpoint endpoint;
    final Tensor tensor;

    Port(String name, Endpoint endpoint, Tensor tensor) {
      this.name = name;
      this.endpoint = endpoint;
      this.tensor = tensor;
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
    private final List<Port> fetches = new ArrayList<>(4);
    private final List<Integer> targets = new ArrayList<>();

    private Runner() {}

    /** Uses a tensor in place of an output, or of the one fed before. The caller still owns it. */
    public Runner feed(String name, Tensor tensor) {
      return feed(new Port(name, endpoint(name), tensor));
    }

    /** Uses a tensor in place of an output, or of the one fed before. The caller still owns it. */
    public Runner feed(Output output, Tensor tensor) {
      return feed(new Port(output.name(), output.endpointIn(graph), tensor));
    }

    private Runner feed(Port feed) {
      if (feed.tensor == null) {
        throw new NullPointerException("the tensor fed to '" + feed.name + "' is null");
      }
      for (int i = 0; i < feeds.size(); i++) {
        if (feeds.get(i).endpoint.equals(feed.endpoint)) {
          feeds.set(i, feed);
          return this;
        }
      }
      feeds.add(feed);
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
     * Runs just what the fetches and the targets need.
     *
     * @throws IllegalArgumentException if a feed is missing, or has the wrong type or shape
     * @throws UnsupportedOperationException if ops are needed that Tenon lacks; it lists them all
     * @throws IllegalStateException if the session or a tensor that is fed is closed
     */
    public Result run() {
      if (logged != null) {
        logPlacementOnce();
      }
      MessageReader reply = send(/* onlyPlace= */ false);
      String[] names = new String[fetches.size()];
      Tensor[] tensors = new Tensor[names.length];
      for (int i = 0; i < names.length; i++) {
        names[i] = fetches.get(i).name;
        tensors[i] = Tensor.takeFrom(reply);
      }
      return new Result(names, tensors);
    }

    /** Returns where {@link #run} would run each node, and why, without running any. */
    public List<Placement> placement() {
      MessageReader reply = send(/* onlyPlace= */ true);
      List<Placement> placements = new ArrayList<>();
      for (int i = reply.getInt(); i > 0; i--) {
        placements.add(new Placement(reply));
      }
      return Collections.unmodifiableList(placements);
    }

    private MessageReader send(boolean onlyPlace) {
      byte[] request = request();
      try {
        return new MessageReader(
            onlyPlace ? handle.place(handle.id, request) : handle.run(handle.id, request));
      } finally {
        // The request holds only the ids of the feeds, which this runner keeps alive.
        Reference.reachabilityFence(this);
      }
    }

    private byte[] request() {
      MessageWriter message = new MessageWriter();
      putEndpoints(message, feeds);
      putEndpoints(message, fetches);
      message.putInt(targets.size());
      for (int target : targets) {
        message.putInt(target);
      }
      for (Port feed : feeds) {
        if (feed.tensor.isClosed()) {
          throw new IllegalStateException("the Tensor fed to '" + feed.name + "' is closed");
        }
        feed.tensor.putIn(message);
      }
      return message.array();
    }

    private void putEndpoints(MessageWriter message, List<Port> ports) {
      message.putInt(ports.size());
      for (Port port : ports) {
        message.putEndpoint(port.endpoint);
      }
    }

    private void logPlacementOnce() {
      List<?> kind = List.of(endpointsOf(feeds), endpointsOf(fetches), List.copyOf(targets));
      if (!logged.contains(kind)) {
        List<Placement> placements = placement();
        if (logged.add(kind)) {
          placements.forEach(System.out::println);
        }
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
