package dev.tenon;

import dev.tenon.internal.bridge.generated.Constants;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.settings.Settings;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A place where operations run and tensors lie: the CPU, or a GPU by its number.
 *
 * <p>A run's default device is {@linkplain SessionOptions#withDevice its session's}, else {@link
 * #makeCurrent its thread's}, else the one that the system property {@code tenon.device} names.
 * With none of them, the amount of work decides. GPUs are looked for when one is first needed.
 */
public final class Device {
  private static final Device CPU = new Device(Constants.CPU_CODE);

  /**
   * Each thread's newest scope, which links to those around it. Closing a scope only marks it, so
   * that any thread can do it in any order; {@link #innermostScope} skips the closed ones.
   */
  private static final ThreadLocal<Scope> SCOPES = new ThreadLocal<>();

  /** What the native library knows it by. A GPU's code is its number. */
  final int code;

  private Device(int code) {
    this.code = code;
  }

  /** Returns the host's processors. */
  public static Device cpu() {
    return CPU;
  }

  /**
   * Returns a GPU; the first has the number 0.
   *
   * @throws IllegalStateException if there is none of this number, or GPUs are switched off; the
   *     message says why, and what to do
   */
  public static Device gpu(int number) {
    if (number < 0) {
      throw new IllegalArgumentException("a GPU's number must be 0 or more, not " + number);
    }
    NativeLibrary.load();
    Natives.machineRequireGpu(number);
    return new Device(number);
  }

  /** Returns the first GPU, or the CPU if there is none or GPUs are switched off. */
  public static Device gpuIfAvailable() {
    List<Device> devices = list();
    return devices.size() > 1 ? devices.get(1) : CPU;
  }

  /** Returns the CPU, and then each GPU unless they are switched off. {@link Backend} says more. */
  public static List<Device> list() {
    List<Device> devices = new ArrayList<>();
    devices.add(CPU);
    if (gpusEnabled()) {
      for (Backend backend : Backend.list()) {
        for (GpuInfo gpu : backend.gpus()) {
          devices.add(gpu.device());
        }
      }
    }
    return Collections.unmodifiableList(devices);
  }

  /**
   * Returns the device of a name in any of TensorFlow's spellings, such as {@code gpu}, {@code
   * /cpu:0}, {@code /device:GPU:1} or {@code /job:localhost/replica:0/task:0/gpu:0}, whether or not
   * the machine has it. Every number of the CPU is the one host.
   *
   * @throws IllegalArgumentException if it names neither a CPU nor a GPU
   */
  public static Device parse(String name) {
    NativeLibrary.load();
    return ofCode(Natives.machineParseDevice(name));
  }

  /** Returns whether GPUs may be used. It starts as the system property {@code tenon.gpu}. */
  public static boolean gpusEnabled() {
    NativeLibrary.load();
    return Natives.machineGpusEnabled();
  }

  /**
   * Switches all GPUs off or on, for the runs of every session that start from now on. While they
   * are off nothing new can be put on them, and the tensors that are there can be read and fed.
   */
  public static void setGpusEnabled(boolean enabled) {
    NativeLibrary.load();
    Natives.machineSetGpusEnabled(enabled);
  }

  /**
   * Returns this thread's current device, else the one that {@code tenon.device} names; empty if
   * that is {@code auto}.
   */
  public static Optional<Device> current() {
    Device own = ofThread();
    return Optional.ofNullable(own != null ? own : ofProperty());
  }

  /** Leaves this thread without a current device, whatever scopes are open. */
  public static void resetCurrent() {
    SCOPES.remove();
  }

  /**
   * Makes this the current device of this thread, until the scope is closed. Scopes nest.
   *
   * <pre>{@code
   * try (Device.Scope scope = Device.gpu(1).makeCurrent()) {
   *   model.call(inputs);
   * }
   * }</pre>
   */
  public Scope makeCurrent() {
    Scope scope = new Scope(this, innermostScope());
    SCOPES.set(scope);
    return scope;
  }

  /** Returns whether this is a GPU. */
  public boolean isGpu() {
    return code != Constants.CPU_CODE;
  }

  /** Returns a GPU's number, or 0 for the CPU. */
  public int number() {
    return isGpu() ? code : 0;
  }

  /** Returns the short name, such as {@code cpu:0} or {@code gpu:1}. */
  public String name() {
    return isGpu() ? "gpu:" + code : "cpu:0";
  }

  /** Returns TensorFlow's name, such as {@code /job:localhost/replica:0/task:0/cpu:0}. */
  public String fullName() {
    return "/job:localhost/replica:0/task:0/" + name();
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Device && ((Device) other).code == code;
  }

  @Override
  public int hashCode() {
    return code;
  }

  /** Returns the {@link #name}. */
  @Override
  public String toString() {
    return name();
  }

  static Device ofCode(int code) {
    return code == Constants.CPU_CODE ? CPU : new Device(code);
  }

  /** The code of a device, or null for null. */
  static @Nullable Integer codeOf(@Nullable Device device) {
    return device == null ? null : device.code;
  }

  /** The device that {@code tenon.device} names, or null for {@code auto}. */
  static @Nullable Device ofProperty() {
    String value = System.getProperty("tenon.device", "").trim();
    if (value.isEmpty() || value.equalsIgnoreCase("auto")) {
      return null;
    }
    // Loading throws IllegalArgumentException for bad values of other properties. It comes before
    // the try, so that those are not blamed on tenon.device.
    NativeLibrary.load();
    try {
      return parse(value);
    } catch (IllegalArgumentException e) {
      throw Settings.badValue("tenon.device", "auto, cpu, gpu or a name such as gpu:1", value);
    }
  }

  /** This thread's current device, or null. */
  static @Nullable Device ofThread() {
    Scope scope = innermostScope();
    return scope == null ? null : scope.device;
  }

  private static @Nullable Scope innermostScope() {
    Scope scope = SCOPES.get();
    while (scope != null && scope.closed) {
      scope = scope.outer;
    }
    return scope;
  }

  /** The time for which a device is a thread's current one. See {@link #makeCurrent}. */
  public static final class Scope implements AutoCloseable {
    private final Device device;
    private final @Nullable Scope outer;
    private volatile boolean closed;

    private Scope(Device device, @Nullable Scope outer) {
      this.device = device;
      this.outer = outer;
    }

    /** Leaves the thread to its innermost scope that is still open, if any. */
    @Override
    public void close() {
      closed = true;
    }
  }
}
