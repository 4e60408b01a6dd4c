package dev.tenon;

import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.ParsedConfig;
import dev.tenon.internal.bridge.generated.ParsedRunOptions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Turns TensorFlow's serialized options, which the engine parses, into Tenon's. */
final class ConfigProtos {
  private ConfigProtos() {}

  static SessionOptions sessionOptions(byte[] configProto) {
    ParsedConfig config = parse(configProto);
    SessionOptions options = SessionOptions.defaults();

    // Most writers leave out a flag that is false. So a message without this one asks for strict
    // placement, unless the system property says otherwise.
    if (config.softPlacement != null) {
      options = options.withSoftPlacement(config.softPlacement);
    } else if (System.getProperty("tenon.softPlacement") == null) {
      options = options.withSoftPlacement(false);
    }
    if (config.logPlacement != null) {
      options = options.withLogPlacement(config.logPlacement);
    }
    if (config.threads != null) {
      options = options.withThreads(config.threads);
    }
    if (config.gpuCount != null) {
      options = options.withGpuCount(config.gpuCount);
    }
    if (!config.visibleGpus.isEmpty()) {
      options = options.withVisibleGpus(config.visibleGpus);
    }

    // Looking for GPUs is slow, so it is done only for the fields that need it.
    boolean needsGpus = config.gpuMemoryFraction > 0 || !options.visibleGpus().isEmpty();
    return needsGpus ? fitToGpus(options, config.gpuMemoryFraction) : options;
  }

  static RunOptions runOptions(byte[] configProto) {
    return withTimeout(RunOptions.defaults(), parse(configProto).timeoutMillis);
  }

  static RunOptions applyRunOptions(RunOptions options, byte[] runOptions) {
    NativeLibrary.load();
    ParsedRunOptions parsed =
        Natives.protosParseRunOptions(Objects.requireNonNull(runOptions, "runOptions"));
    RunOptions limited = withTimeout(options, parsed.timeoutMillis);
    return parsed.traces ? limited.withProfile(true) : limited;
  }

  private static ParsedConfig parse(byte[] configProto) {
    NativeLibrary.load();
    return Natives.protosParseConfig(Objects.requireNonNull(configProto, "configProto"));
  }

  private static RunOptions withTimeout(RunOptions options, @Nullable Long millis) {
    return millis == null ? options : options.withTimeout(Duration.ofMillis(millis));
  }

  /**
   * Checks the visible GPUs against the machine's, if it has any, and turns a share of memory into
   * bytes. A session has one limit for all its GPUs, so the smallest of them decides.
   */
  private static SessionOptions fitToGpus(SessionOptions options, double memoryFraction) {
    List<GpuInfo> gpus = new ArrayList<>();
    if (options.gpuCount() > 0 && Device.gpusEnabled()) {
      for (Backend backend : Backend.list()) {
        gpus.addAll(backend.gpus());
      }
    }

    List<Integer> visible = options.visibleGpus();
    if (!gpus.isEmpty() && visible.stream().anyMatch(number -> number >= gpus.size())) {
      throw new IllegalArgumentException(
          "'visible_device_list' is " + visible + ", but the last GPU is " + (gpus.size() - 1));
    }

    SessionOptions limited = options;
    for (GpuInfo gpu : gpus) {
      long bytes = (long) (memoryFraction * (double) gpu.memoryBytes());
      boolean isVisible = visible.isEmpty() || visible.contains(gpu.device().number());
      if (bytes > 0 && isVisible) {
        limited = limited.withGpuMemoryLimit(Math.min(bytes, limited.gpuMemoryLimit()));
      }
    }
    return limited;
  }
}
