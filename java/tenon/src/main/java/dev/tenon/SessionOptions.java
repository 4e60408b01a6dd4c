package dev.tenon;

import dev.tenon.internal.bridge.CustomOpCallback;
import dev.tenon.internal.bridge.generated.SessionConfig;
import dev.tenon.internal.session.SessionSettings;
import dev.tenon.internal.settings.Settings;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * How a {@link Session} runs. Options are immutable: start from {@link #defaults}, and each {@code
 * with} method returns a changed copy.
 */
public final class SessionOptions {
  private final SessionSettings settings;

  private SessionOptions(SessionSettings settings) {
    this.settings = settings;
  }

  /**
   * Returns the options that these system properties give now: {@code tenon.threads}, {@code
   * tenon.cpu.simd}, {@code tenon.passes}, {@code tenon.precision}, {@code tenon.logPlacement},
   * {@code tenon.device}, {@code tenon.softPlacement}, {@code tenon.gpu.minFlops}, {@code
   * tenon.gpu.tf32}, {@code tenon.memoryLimit}, {@code tenon.readablePaths} and {@code
   * tenon.writablePaths}.
   *
   * @throws IllegalArgumentException if a number, a flag or the device among them does not parse
   */
  public static SessionOptions defaults() {
    SessionSettings settings = new SessionSettings();
    settings.propertyDevice = Device.codeOf(Device.ofProperty());
    return new SessionOptions(settings);
  }

  /**
   * Returns the {@link #defaults}, changed as a serialized {@code ConfigProto} asks: its threads
   * within an op, its count and list of GPUs, their share of memory, and its soft and logged
   * placement. {@link RunOptions#fromConfigProto} reads its timeout. Other fields have no effect.
   *
   * <p>As in TensorFlow, placement is soft only if the message says so, or if it lacks that field
   * and the property {@code tenon.softPlacement} says so.
   *
   * @throws IllegalArgumentException if it is malformed, or lists a GPU that the machine lacks
   */
  public static SessionOptions fromConfigProto(byte[] configProto) {
    return ConfigProtos.sessionOptions(configProto);
  }

  /**
   * Sets the threads of one run, the caller's included; 0 is {@link Runtime#availableProcessors}.
   */
  public SessionOptions withThreads(int threads) {
    checkNotNegative(threads, "threads");
    SessionSettings changed = settings.copy();
    changed.threads = threads;
    return new SessionOptions(changed);
  }

  /**
   * Sets the widest instructions to use: {@code avx512}, {@code avx2}, {@code neon} or {@code
   * portable}; empty is the widest that the CPU has. A session refuses any other name.
   */
  public SessionOptions withSimd(String simd) {
    SessionSettings changed = settings.copy();
    changed.simd = Objects.requireNonNull(simd, "simd");
    return new SessionOptions(changed);
  }

  /**
   * Sets the optimising passes: {@code none}, or those to leave out, as in {@code -attention};
   * empty is all of them. A session refuses any other form, and warns of a name that is no pass.
   */
  public SessionOptions withPasses(String passes) {
    SessionSettings changed = settings.copy();
    changed.passes = Objects.requireNonNull(passes, "passes");
    return new SessionOptions(changed);
  }

  /**
   * Sets what float32 matrix products, convolutions and attention may round their inputs to: {@code
   * float32}, which is the default, or {@code bfloat16}, which has 8 significant bits and is up to
   * twice as fast. Sums stay float32. A device that would gain nothing computes in float32, and
   * says so in the placement's reason. A session refuses any other name.
   */
  public SessionOptions withPrecision(String precision) {
    SessionSettings changed = settings.copy();
    changed.precision = Objects.requireNonNull(precision, "precision");
    return new SessionOptions(changed);
  }

  /**
   * Sets whether the nodes' devices are printed, once for each placement. They go to the logger
   * {@code dev.tenon} if the program has set up logging, and otherwise to standard output.
   */
  public SessionOptions withLogPlacement(boolean logPlacement) {
    SessionSettings changed = settings.copy();
    changed.logPlacement = logPlacement;
    return new SessionOptions(changed);
  }

  /**
   * Sets the device of the nodes that name none, whatever the thread's current device and {@code
   * tenon.device} are. The CPU keeps every node there. If the GPU is absent, a run throws.
   */
  public SessionOptions withDevice(Device device) {
    SessionSettings changed = settings.copy();
    changed.device = Objects.requireNonNull(device, "device").code;
    return new SessionOptions(changed);
  }

  /**
   * Undoes {@link #withDevice} and ignores {@code tenon.device}: the thread's current device
   * decides, or else which device should be faster.
   */
  public SessionOptions withAutoDevice() {
    SessionSettings changed = settings.copy();
    changed.device = null;
    changed.propertyDevice = null;
    return new SessionOptions(changed);
  }

  /**
   * Sets whether an op that cannot run on the GPU that it was asked to may run elsewhere. If not,
   * the run throws. Shape computation, assertions and the ops that only exist on the host, such as
   * those on strings, are exempt.
   */
  public SessionOptions withSoftPlacement(boolean softPlacement) {
    SessionSettings changed = settings.copy();
    changed.softPlacement = softPlacement;
    return new SessionOptions(changed);
  }

  /**
   * Sets how many floating-point operations take a run to a GPU when no device is asked for,
   * however slow that GPU is. Unless this or {@code tenon.gpu.minFlops} is set, a run of 1e7 or
   * more goes to whichever device should be faster.
   */
  public SessionOptions withGpuMinFlops(double gpuMinFlops) {
    checkNotNegative(gpuMinFlops, "gpuMinFlops");
    SessionSettings changed = settings.copy();
    changed.gpuMinFlops = gpuMinFlops;
    changed.isGpuMinFlopsSet = true;
    return new SessionOptions(changed);
  }

  /**
   * Sets whether a GPU may round the inputs of float32 matrix products and convolutions to TF32's
   * 10 bits of mantissa.
   */
  public SessionOptions withGpuTf32(boolean gpuTf32) {
    SessionSettings changed = settings.copy();
    changed.gpuTf32 = gpuTf32;
    return new SessionOptions(changed);
  }

  /**
   * Sets how many GPUs the session sees, from the first; 0 hides them all. There is no limit by
   * default.
   */
  public SessionOptions withGpuCount(int gpuCount) {
    checkNotNegative(gpuCount, "gpuCount");
    SessionSettings changed = settings.copy();
    changed.gpuCount = gpuCount;
    return new SessionOptions(changed);
  }

  /**
   * Sets the machine's GPUs that the session sees, which its graph knows as {@code /gpu:0}, {@code
   * /gpu:1} and so on; an empty list is all of them. The placement log and run metadata use those
   * numbers too. A {@link Device} keeps the machine's, since sessions share tensors.
   */
  public SessionOptions withVisibleGpus(List<Integer> visibleGpus) {
    SessionSettings changed = settings.copy();
    changed.visibleGpus = List.copyOf(visibleGpus);
    changed.visibleGpus.forEach(number -> checkNotNegative(number, "a GPU's number"));
    if (Set.copyOf(visibleGpus).size() != visibleGpus.size()) {
      throw new IllegalArgumentException("the visible GPUs " + visibleGpus + " repeat a number");
    }
    return new SessionOptions(changed);
  }

  /** Supplies the op of this name, such as one that Tenon lacks. It replaces any other. */
  public SessionOptions withOp(String type, CustomOp op) {
    Map<String, CustomOpCallback<?>> ops = new HashMap<>(settings.ops);
    ops.put(type, CustomOpAdapter.register(Objects.requireNonNull(op, "op")));
    SessionSettings changed = settings.copy();
    changed.ops = Map.copyOf(ops);
    return new SessionOptions(changed);
  }

  /**
   * Sets the most bytes that the session may hold on the host, in variables, prepared weights,
   * lookup tables, buffers and open results. A run that needs more throws {@link
   * IllegalStateException}. The default, 0, stands for nine tenths of the machine's memory, or of
   * the limit of the process's cgroup.
   */
  public SessionOptions withMemoryLimit(long memoryLimit) {
    checkNotNegative(memoryLimit, "memoryLimit");
    SessionSettings changed = settings.copy();
    changed.memoryLimit = memoryLimit;
    return new SessionOptions(changed);
  }

  /** Sets the most bytes that the session may reserve on each GPU. There is no limit by default. */
  public SessionOptions withGpuMemoryLimit(long gpuMemoryLimit) {
    checkNotNegative(gpuMemoryLimit, "gpuMemoryLimit");
    SessionSettings changed = settings.copy();
    changed.gpuMemoryLimit = gpuMemoryLimit;
    return new SessionOptions(changed);
  }

  /**
   * Sets the files and folders that the graph's ops may read. They may always read what lies in the
   * folder that the graph was loaded from, and a {@linkplain Tensor#scalar(Path) path that is fed}.
   */
  public SessionOptions withReadablePaths(Path... paths) {
    SessionSettings changed = settings.copy();
    changed.readablePaths = absolute(paths);
    return new SessionOptions(changed);
  }

  /**
   * Sets the files and folders that the graph's ops may write, and read. They may always write to a
   * {@linkplain Tensor#scalar(Path) path that is fed}.
   */
  public SessionOptions withWritablePaths(Path... paths) {
    SessionSettings changed = settings.copy();
    changed.writablePaths = absolute(paths);
    return new SessionOptions(changed);
  }

  /**
   * Sets whether a plain string that is fed counts as a checkpoint's prefix, if the only file ops
   * that it reaches are a saver's. It does by default, since that is how programs for TensorFlow 1
   * save and restore; but never in {@link SavedModel#call(Map)}. Turn it off if a runner or a
   * callable feeds other people's text to a graph that you do not trust.
   */
  public SessionOptions withSaverPrefixes(boolean saverPrefixes) {
    SessionSettings changed = settings.copy();
    changed.saverPrefixes = saverPrefixes;
    return new SessionOptions(changed);
  }

  /** Returns the value described at {@link #withThreads}. */
  public int threads() {
    return settings.threads;
  }

  /** Returns the value described at {@link #withSimd}. */
  public String simd() {
    return settings.simd;
  }

  /** Returns the value described at {@link #withPasses}. */
  public String passes() {
    return settings.passes;
  }

  /** Returns the value described at {@link #withPrecision}. */
  public String precision() {
    return settings.precision;
  }

  /** Returns the value described at {@link #withLogPlacement}. */
  public boolean logPlacement() {
    return settings.logPlacement;
  }

  /** Returns the value described at {@link #withDevice}. */
  public Optional<Device> device() {
    return settings.device == null ? Optional.empty() : Optional.of(Device.ofCode(settings.device));
  }

  /** Returns the value described at {@link #withSoftPlacement}. */
  public boolean softPlacement() {
    return settings.softPlacement;
  }

  /** Returns the value described at {@link #withGpuMinFlops}. */
  public double gpuMinFlops() {
    return settings.gpuMinFlops;
  }

  /** Returns the value described at {@link #withGpuTf32}. */
  public boolean gpuTf32() {
    return settings.gpuTf32;
  }

  /** Returns the value described at {@link #withGpuCount}. */
  public int gpuCount() {
    return settings.gpuCount;
  }

  /** Returns the value described at {@link #withVisibleGpus}. */
  public List<Integer> visibleGpus() {
    return settings.visibleGpus;
  }

  /** Returns the value described at {@link #withMemoryLimit}. */
  public long memoryLimit() {
    return settings.memoryLimit;
  }

  /** Returns the value described at {@link #withGpuMemoryLimit}. */
  public long gpuMemoryLimit() {
    return settings.gpuMemoryLimit;
  }

  /** Returns the value described at {@link #withReadablePaths}. */
  public List<Path> readablePaths() {
    return settings.readablePaths;
  }

  /** Returns the value described at {@link #withWritablePaths}. */
  public List<Path> writablePaths() {
    return settings.writablePaths;
  }

  /** Returns the value described at {@link #withSaverPrefixes}. */
  public boolean saverPrefixes() {
    return settings.saverPrefixes;
  }

  /** The code of the default device of a run that starts now, or null if its work decides. */
  @Nullable Integer deviceOfRun() {
    if (settings.device != null) {
      return settings.device;
    }
    Integer threadDevice = Device.codeOf(Device.ofThread());
    return threadDevice != null ? threadDevice : settings.propertyDevice;
  }

  boolean suppliesOp(String type) {
    return settings.ops.containsKey(type);
  }

  /** A device under the number that the session's graph knows it by. */
  Device inGraph(Device device) {
    int position = settings.visibleGpus.indexOf(device.code);
    return position < 0 ? device : Device.ofCode(position);
  }

  SessionConfig toMessage() {
    return settings.toMessage();
  }

  private static List<Path> absolute(Path[] paths) {
    List<Path> absolute = new ArrayList<>();
    for (Path path : paths) {
      absolute.add(Settings.localPath(path));
    }
    return List.copyOf(absolute);
  }

  private static void checkNotNegative(Number value, String name) {
    if (Double.isNaN(value.doubleValue()) || value.doubleValue() < 0) {
      throw new IllegalArgumentException(name + " must be 0 or more, not " + value);
    }
  }
}
