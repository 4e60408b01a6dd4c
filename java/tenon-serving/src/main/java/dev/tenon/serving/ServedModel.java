package dev.tenon.serving;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.tenon.Signature;
import dev.tenon.Tensor;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.SortedMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * A model that follows a folder of numbered versions, for any number of threads to call. It opens
 * no port. It has threads of its own, so it must be closed.
 *
 * <pre>{@code
 * ServedModel ranker = ServedModel.open(Path.of("models/ranker")); // holds 1/, 2/ and so on
 * try (Response response = ranker.call(Map.of("features", features))) {
 *   float[] scores = response.get("score").toFloatArray();
 * }
 * }</pre>
 *
 * <p>A new version is loaded and warmed up in the background, and then gets all new runs. Those
 * under way finish on the old one, which is then freed. A version that is broken, half copied or
 * has other signatures is {@linkplain #rejectedVersions rejected}, and the old one goes on serving.
 */
public final class ServedModel implements AutoCloseable {
  private final String name;
  private final @Nullable Duration defaultTimeout;
  private final Listeners listeners;
  private final VersionWatcher watcher;
  private final WatcherThread watcherThread;
  private final Contract contract;
  private final Scheduler scheduler;
  private final Callbacks callbacks;
  private final Calls calls;
  private final AtomicBoolean isClosed = new AtomicBoolean();

  private ServedModel(Path folder, ServingOptions options) {
    name = options.name != null ? options.name : nameOf(folder);
    defaultTimeout = options.timeout;
    listeners = new Listeners(name);

    VersionLoader loader = new VersionLoader(name, options);
    watcher = new VersionWatcher(folder, loader, options.pinnedVersion, listeners);
    watcherThread = new WatcherThread(name);
    contract = loader.contract();

    ServingVersion serving = watcher.serving;
    BatchRunner runner = new BatchRunner(serving, listeners);
    scheduler = new Scheduler(name, options, runner::run, serving::close);
    callbacks = new Callbacks(name, options);
    BatchPolicy batching = new BatchPolicy(options.maxBatchRows, contract, serving, listeners);
    calls = new Calls(name, signatures().keySet(), batching, scheduler, callbacks, listeners);
  }

  /** Opens a folder of versions with the {@linkplain ServingOptions#defaults default options}. */
  public static ServedModel open(Path folder) {
    return open(folder, ServingOptions.defaults());
  }

  /**
   * Loads and warms up the newest version that is fit to serve, and starts to watch the folder. If
   * no version is fit, this throws what the newest has thrown.
   *
   * @param folder on any file system; its subfolders with numbers as their names each hold a model
   *     that {@link dev.tenon.SavedModel#load(Path, String...)} takes
   * @throws IllegalArgumentException if it has no such subfolder
   * @throws java.io.UncheckedIOException if it cannot be listed
   */
  public static ServedModel open(Path folder, ServingOptions options) {
    ServedModel model = new ServedModel(folder, options);
    if (hasFlightRecorder()) {
      FlightEvents.follow(model);
    }
    model.watcherThread.repeat(model.watcher::poll, NANOSECONDS.convert(options.pollInterval));
    return model;
  }

  /** Calls the only signature that is served, or else {@code serving_default}. */
  public Response call(Map<String, Tensor> inputs) {
    return call(contract.defaultSignature(), inputs);
  }

  /** As {@link #call(Map)}, with a timeout of its own. */
  public Response call(Map<String, Tensor> inputs, Duration timeout) {
    return call(contract.defaultSignature(), inputs, timeout);
  }

  /**
   * Calls a signature, and waits for its outputs. The caller still owns the inputs. It throws what
   * {@link dev.tenon.SavedModel#call(String, Map)} does, and these too.
   *
   * @throws java.util.concurrent.RejectedExecutionException if the queue is full, or the model is
   *     closed
   * @throws dev.tenon.DeadlineExceededException if the timeout passes
   * @throws java.util.concurrent.CancellationException if the thread is interrupted
   */
  public Response call(String signature, Map<String, Tensor> inputs) {
    return calls.call(signature, inputs, defaultTimeout);
  }

  /** As {@link #call(String, Map)}, with a timeout of its own, which counts from now. */
  public Response call(String signature, Map<String, Tensor> inputs, Duration timeout) {
    return calls.call(signature, inputs, Objects.requireNonNull(timeout, "timeout"));
  }

  /** Starts a call of the only signature that is served, or else of {@code serving_default}. */
  public CompletableFuture<Response> callAsync(Map<String, Tensor> inputs) {
    return callAsync(contract.defaultSignature(), inputs);
  }

  /** As {@link #callAsync(Map)}, with a timeout of its own. */
  public CompletableFuture<Response> callAsync(Map<String, Tensor> inputs, Duration timeout) {
    return callAsync(contract.defaultSignature(), inputs, timeout);
  }

  /**
   * Starts a call, and returns at once. The inputs may then be closed or refilled. Whatever {@link
   * #call(String, Map)} would throw fails the future; one that is refused has failed already.
   *
   * <p>Cancelling the future takes the request out of the queue, or stops its run unless other
   * requests share that. Its callbacks run on threads of their own, where they may block.
   */
  public CompletableFuture<Response> callAsync(String signature, Map<String, Tensor> inputs) {
    return calls.callAsync(signature, inputs, defaultTimeout);
  }

  /** As {@link #callAsync(String, Map)}, with a timeout of its own, which counts from now. */
  public CompletableFuture<Response> callAsync(
      String signature, Map<String, Tensor> inputs, Duration timeout) {
    return calls.callAsync(signature, inputs, Objects.requireNonNull(timeout, "timeout"));
  }

  /** Returns the name that it has in logs and metrics. */
  public String name() {
    return name;
  }

  /** Returns the signatures that are served, sorted by name. They are the same in all versions. */
  public Map<String, Signature> signatures() {
    return contract.signatures;
  }

  /** Returns the number of the version that new runs get. */
  public long version() {
    return watcher.serving.peek().number();
  }

  /** Returns the versions in the folder whose last load has failed, each with the cause. */
  public SortedMap<Long, Throwable> rejectedVersions() {
    return watcher.rejections();
  }

  /** Returns the number of requests that wait for a run. */
  public int queued() {
    return scheduler.queued();
  }

  /**
   * Looks at the folder now, and returns the version that serves once that is done. It takes all
   * copying to have ended, and tries rejected versions again.
   *
   * @throws java.io.UncheckedIOException if the folder cannot be listed
   */
  public long refresh() {
    watcherThread.look(watcher::refresh);
    return version();
  }

  /**
   * Switches to a version, as in a rollback, and stays on it whatever newer ones appear. It returns
   * once that version serves. If it cannot, this throws the cause, and nothing changes. A load of
   * another version that is under way is given up.
   *
   * @throws IllegalArgumentException if the folder has no such version, or its signatures differ
   */
  public void pin(long version) {
    watcherThread.runAtOnce(() -> watcher.pin(version));
  }

  /** Ends a {@link #pin}, and returns the version that serves after a {@link #refresh}. */
  public long unpin() {
    watcherThread.look(watcher::unpin);
    return version();
  }

  /** Returns the version that is pinned, if any. */
  public OptionalLong pinnedVersion() {
    Long pinned = watcher.pinned();
    return pinned == null ? OptionalLong.empty() : OptionalLong.of(pinned);
  }

  /** Tells a listener of all that happens from now on. */
  public void addListener(ServingListener listener) {
    listeners.add(Objects.requireNonNull(listener, "listener"));
  }

  /**
   * Stops watching, and refuses further calls. It does not wait: the calls that were accepted are
   * still answered, and the model is freed after the last.
   */
  @Override
  public void close() {
    if (isClosed.compareAndSet(false, true)) {
      watcherThread.stop();
      scheduler.close();
      listeners.tell(ServingListener::closed);
    }
  }

  /**
   * Waits until the model is closed, and all the calls that it had accepted have ended, with the
   * callbacks of their futures. Its threads do not keep the JVM from exiting before that.
   *
   * @return whether that has happened in time
   */
  public boolean awaitTermination(Duration timeout) throws InterruptedException {
    long start = System.nanoTime();
    long nanos = NANOSECONDS.convert(timeout);
    return scheduler.awaitDrained(nanos)
        && callbacks.awaitIdle(nanos - (System.nanoTime() - start));
  }

  private static String nameOf(Path folder) {
    Path name = folder.toAbsolutePath().normalize().getFileName();
    return name == null ? "model" : name.toString();
  }

  /** A runtime that {@code jlink} has made may lack it. */
  private static boolean hasFlightRecorder() {
    return ModuleLayer.boot().findModule("jdk.jfr").isPresent();
  }
}
