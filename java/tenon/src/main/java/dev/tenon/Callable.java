package dev.tenon;

import dev.tenon.internal.bridge.Endpoint;
import dev.tenon.internal.bridge.Handle;
import dev.tenon.internal.bridge.generated.NativeCallable;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.PlacementReport;
import dev.tenon.internal.bridge.generated.RunInputs;
import dev.tenon.internal.bridge.generated.RunRequest;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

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
  private final RunNames names;
  private final Handle<NativeCallable> handle;
  private final Endpoint[] feeds;

  /** Where each feed's tensor must lie. An entry is null if any device will do. */
  private final @Nullable Device[] feedDevices;

  private final String[] fetchNames;

  private Callable(Builder builder) {
    session = builder.session;
    names = builder.names;
    feeds = builder.request.feeds.toArray(new Endpoint[0]);
    feedDevices = builder.feedDevices.toArray(new Device[0]);
    fetchNames = Result.namesOf(builder.request.fetches);
    handle = Natives.callableCreate(session.handle, builder.request, builder.fetchDeviceCodes);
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
    check(tensors);
    if (session.logsPlacement()) {
      // The id stands for this callable's feeds, fetches and targets, which never change.
      session.logPlacement(handle.id, List.of(tensors), () -> placement(tensors));
    }

    RunInputs inputs = inputs(tensors);
    RunOptions.checkNotInterrupted();
    inputs.stop = options.stopConditions();
    try {
      if (options.profile()) {
        return Result.of(fetchNames, Natives.callableProfile(handle, inputs), session.options);
      }
      return Result.of(fetchNames, Natives.callableRun(handle, inputs), session.options);
    } finally {
      // The native callable refers to its session only weakly, so the session must not be garbage
      // collected, and thereby freed, during the call.
      Reference.reachabilityFence(session);
    }
  }

  /** Returns where {@link #call} would run each node, and why, without running any. */
  public List<Placement> placement(Tensor... tensors) {
    return Placement.listOf(place(tensors));
  }

  /** Returns the copies between devices that each {@link #call} would make, in order. */
  public List<Transfer> transfers(Tensor... tensors) {
    return Transfer.listOf(place(tensors));
  }

  /** Refuses further calls, and lets the session drop the plans. Closing is optional. */
  @Override
  public void close() {
    handle.close();
  }

  private PlacementReport place(Tensor[] tensors) {
    check(tensors);
    try {
      return Natives.callablePlace(handle, inputs(tensors));
    } finally {
      Reference.reachabilityFence(session);
    }
  }

  /** Builds the message that takes one call's tensors to the native library. */
  private RunInputs inputs(Tensor[] tensors) {
    RunInputs inputs = Feeds.newInputs(feeds.length, session.options, names);
    for (int i = 0; i < feeds.length; i++) {
      Feeds.put(inputs, i, names, feeds[i], tensors[i]);
    }
    return inputs;
  }

  private void check(Tensor[] tensors) {
    session.checkOpen();
    if (tensors.length != feeds.length) {
      throw new IllegalArgumentException(
          names.message(
              "the Callable takes a tensor for each of "
                  + List.of(feeds)
                  + ", not "
                  + tensors.length));
    }
    for (int i = 0; i < feeds.length; i++) {
      Feeds.checkNotNull(names, feeds[i], tensors[i]);
      Device wanted = feedDevices[i];
      if (wanted != null && !wanted.equals(tensors[i].device())) {
        throw new IllegalArgumentException(
            names.message(
                "'"
                    + feeds[i]
                    + "' takes a tensor on "
                    + wanted
                    + ", not one on "
                    + tensors[i].device()));
      }
    }
  }

  /**
   * Describes a callable; see {@link Session#callable}. Outputs are named as for a {@link
   * Session.Runner}.
   */
  public static final class Builder {
    private final Session session;
    private final RunNames names;
    private final RunRequest request = new RunRequest();
    private final List<@Nullable Device> feedDevices = new ArrayList<>();
    private final List<Integer> fetchDeviceCodes = new ArrayList<>();

    Builder(Session session, RunNames names) {
      this.session = session;
      this.names = names;
      request.feeds = new ArrayList<>();
      request.fetches = new ArrayList<>();
      request.targets = new ArrayList<>();
    }

    /** Adds an output that each call replaces with a tensor, on any device. */
    public Builder feed(String name) {
      return addFeed(name, null);
    }

    /** Adds a feed whose tensor must lie on this device, so that no copy goes unnoticed. */
    public Builder feed(String name, Device device) {
      return addFeed(name, Objects.requireNonNull(device, "device"));
    }

    private Builder addFeed(String name, @Nullable Device device) {
      Endpoint feed = names.feed(name);
      if (request.feeds.contains(feed)) {
        throw new IllegalArgumentException("'" + name + "' is a feed already");
      }
      request.feeds.add(feed);
      feedDevices.add(device);
      return this;
    }

    /** Adds an output to the result, on the host. */
    public Builder fetch(String name) {
      return fetch(name, Device.cpu());
    }

    /** Adds an output to the result, on this device. */
    public Builder fetch(String name, Device device) {
      Endpoint fetch = names.fetch(name);
      fetchDeviceCodes.add(Objects.requireNonNull(device, "device").code);
      request.fetches.add(fetch);
      return this;
    }

    /** Runs an operation for its effect alone. */
    public Builder target(String name) {
      request.targets.add(names.target(name));
      return this;
    }

    /** Returns the callable. Its first call prepares its plan. */
    public Callable build() {
      return new Callable(this);
    }
  }
}
