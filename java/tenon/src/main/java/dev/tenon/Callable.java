package dev.tenon;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * A run whose feeds, fetches and targets are fixed. It is the fastest way to run, and the way to
 * leave results on a GPU. Any number of threads can call it at once.
 *
 * <pre>{@code
 * Callable encode = session.callable().feed("image").fetch("code", gpu).build();
 * Callable decode = session.callable().feed("code", gpu).fetch("label").build();
 * try (Result code = encode.call(image);
 *     Result label = decode.call(code.get(0))) {
 *   ...
 * }
 * }</pre>
 */
public final class Callable implements AutoCloseable {
  private final Session session;
  private final NativeCallable handle;
  private final Port[] feeds;
  private final String[] fetchNames;

  private Callable(Builder builder) {
    session = builder.session;
    feeds = builder.feeds.toArray(new Port[0]);
    fetchNames = Port.names(builder.fetches);
    MessageWriter message = new MessageWriter();
    message.putRequest(builder.feeds, builder.fetches, builder.targets);
    for (Port fetch : builder.fetches) {
      message.putInt(fetch.device.code);
    }
    handle = NativeCallable.open(session.handle, message);
  }

  /**
   * Runs with a tensor for each feed, in the order that they were declared. The caller still owns
   * them. When it returns, all work on GPUs is complete.
   *
   * @throws IllegalArgumentException if a tensor is missing, or has the wrong type, shape or device
   * @throws UnsupportedOperationException if ops are needed that Tenon lacks; it lists them all
   * @throws IllegalStateException if the callable, its session or a tensor is closed, or a GPU that
   *     is asked for cannot be used or is out of memory
   * @throws java.util.concurrent.CancellationException if the thread is interrupted
   */
  public Result call(Tensor... tensors) {
    return call(RunOptions.defaults(), tensors);
  }

  /** As {@link #call(Tensor...)}, with a deadline, a cancellation or a profile. */
  public Result call(RunOptions options, Tensor... tensors) {
    Objects.requireNonNull(options, "options");
    if (session.log != null) {
      check(tensors);
      session.log.note(handle.id, session.defaultDevice(), tensors, () -> placement(tensors));
    }
    return Result.takeFrom(send(tensors, options), fetchNames, options, session.options);
  }

  /** Returns where {@link #call} would run each node, and why, without running any. */
  public List<Placement> placement(Tensor... tensors) {
    return new PlacementReport(send(tensors, null)).nodes;
  }

  /** Returns the copies between devices that each {@link #call} would make, in order. */
  public List<Transfer> transfers(Tensor... tensors) {
    return new PlacementReport(send(tensors, null)).transfers;
  }

  /** Refuses further calls, and lets the session drop the plans. Closing is optional. */
  @Override
  public void close() {
    handle.close();
  }

  /** With no options, the call is only placed. */
  private MessageReader send(Tensor[] tensors, RunOptions options) {
    check(tensors);
    MessageWriter message = new MessageWriter();
    for (int i = 0; i < feeds.length; i++) {
      feeds[i].putFeed(tensors[i], session.options.saverPrefixes(), message);
    }
    try {
      return handle.perform(session.defaultDevice(), message, options);
    } finally {
      // The message holds only the ids of the tensors.
      Reference.reachabilityFence(tensors);
      Reference.reachabilityFence(session);
    }
  }

  private void check(Tensor[] tensors) {
    session.checkOpen();
    if (tensors.length != feeds.length) {
      throw new IllegalArgumentException(
          "the Callable takes a tensor for each of " + List.of(feeds) + ", not " + tensors.length);
    }
    for (int i = 0; i < feeds.length; i++) {
      feeds[i].checkFeed(tensors[i]);
    }
  }

  /**
   * Describes a callable; see {@link Session#callable}. Outputs are named as for a {@link
   * Session.Runner}.
   */
  public static final class Builder {
    private final Session session;
    private final List<Port> feeds = new ArrayList<>();
    private final List<Port> fetches = new ArrayList<>();
    private final List<Integer> targets = new ArrayList<>();

    Builder(Session session) {
      this.session = session;
    }

    /** Adds an output that each call replaces with a tensor, on any device. */
    public Builder feed(String name) {
      return addFeed(name, null);
    }

    /** Adds a feed whose tensor must lie on this device, so that no copy goes unnoticed. */
    public Builder feed(String name, Device device) {
      return addFeed(name, Objects.requireNonNull(device, "device"));
    }

    private Builder addFeed(String name, Device device) {
      Port feed = new Port(name, session.endpoint(name), device);
      if (feed.positionIn(feeds) >= 0) {
        throw new IllegalArgumentException("'" + name + "' is a feed already");
      }
      feeds.add(feed);
      return this;
    }

    /** Adds an output to the result, on the host. */
    public Builder fetch(String name) {
      return fetch(name, Device.cpu());
    }

    /** Adds an output to the result, on this device. */
    public Builder fetch(String name, Device device) {
      fetches.add(new Port(name, session.endpoint(name), Objects.requireNonNull(device, "device")));
      return this;
    }

    /** Runs an operation for its effect alone. */
    public Builder target(String name) {
      targets.add(session.node(name));
      return this;
    }

    /** Returns the callable. Its first call prepares its plan. */
    public Callable build() {
      return new Callable(this);
    }
  }
}
