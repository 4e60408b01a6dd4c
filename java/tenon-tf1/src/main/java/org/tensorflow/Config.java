package org.tensorflow;

import dev.tenon.Backend;
import dev.tenon.Device;
import dev.tenon.GpuInfo;
import dev.tenon.RunOptions;
import dev.tenon.SessionOptions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * A serialized {@code ConfigProto}, in Tenon's terms. Fields that it does not name have no effect.
 */
final class Config {
  // ConfigProto's fields.
  private static final int DEVICE_COUNT = 1;
  private static final int INTRA_OP_THREADS = 2;
  private static final int GPU_OPTIONS = 6;
  private static final int SOFT_PLACEMENT = 7;
  private static final int LOG_PLACEMENT = 8;
  private static final int OPERATION_TIMEOUT = 11;

  // GPUOptions' fields.
  private static final int MEMORY_FRACTION = 1;
  private static final int VISIBLE_DEVICES = 5;

  // RunOptions' fields.
  private static final int TRACE_LEVEL = 1;
  private static final int TIMEOUT = 2;

  private SessionOptions session = SessionOptions.defaults();
  private RunOptions run = RunOptions.defaults();
  private double memoryFraction;

  /** Null stands for Tenon's defaults. */
  Config(byte[] configProto) {
    // A flag that is false is not serialized, so any config that lacks this one asks for
    // strictness.
    if (configProto != null && System.getProperty("tenon.softPlacement") == null) {
      session = session.withSoftPlacement(false);
    }
    for (ProtoReader config = new ProtoReader(configProto, "ConfigProto"); config.next(); ) {
      read(config);
    }
    if (memoryFraction > 0 || !session.visibleGpus().isEmpty()) {
      fitToGpus();
    }
  }

  SessionOptions session() {
    return session;
  }

  /** The options of a run with this serialized {@code RunOptions}, which may be null. */
  RunOptions run(byte[] runOptions, boolean mayTrace) {
    if (runOptions == null) {
      return run;
    }
    RunOptions options = run;
    for (ProtoReader fields = new ProtoReader(runOptions, "RunOptions proto"); fields.next(); ) {
      if (fields.field() == TRACE_LEVEL) {
        options = options.withProfile(mayTrace && fields.number() > 0);
      } else if (fields.field() == TIMEOUT) {
        options = withTimeout(options, fields.number());
      }
    }
    return options;
  }

  private void read(ProtoReader config) {
    long number = config.number();
    switch (config.field()) {
      case DEVICE_COUNT:
        readDeviceCount(config.message());
        break;
      case INTRA_OP_THREADS:
        session = (int) number > 0 ? session.withThreads((int) number) : session;
        break;
      case GPU_OPTIONS:
        readGpuOptions(config.message());
        break;
      case SOFT_PLACEMENT:
        session = session.withSoftPlacement(number != 0);
        break;
      case LOG_PLACEMENT:
        session = session.withLogPlacement(number != 0);
        break;
      case OPERATION_TIMEOUT:
        run = withTimeout(run, number);
        break;
      default:
        break;
    }
  }

  private void readDeviceCount(ProtoReader entry) {
    String kind = "";
    int count = 0;
    while (entry.next()) {
      kind = entry.field() == 1 ? entry.string() : kind;
      count = entry.field() == 2 ? (int) entry.number() : count;
    }
    if (kind.equals("GPU") && count >= 0) {
      session = session.withGpuCount(count);
    }
  }

  private void readGpuOptions(ProtoReader options) {
    while (options.next()) {
      if (options.field() == MEMORY_FRACTION) {
        memoryFraction = Double.longBitsToDouble(options.number());
      } else if (options.field() == VISIBLE_DEVICES) {
        session = session.withVisibleGpus(parseDeviceList(options.string()));
      }
    }
  }

  /** Tenon has one limit for all GPUs, so the smallest decides. With none, nothing is checked. */
  private void fitToGpus() {
    List<GpuInfo> gpus = new ArrayList<>();
    if (session.gpuCount() > 0 && Device.gpusEnabled()) {
      Backend.list().forEach(backend -> gpus.addAll(backend.gpus()));
    }
    List<Integer> visible = session.visibleGpus();
    if (!gpus.isEmpty() && visible.stream().anyMatch(number -> number >= gpus.size())) {
      throw new IllegalArgumentException(
          "'visible_device_list' is " + visible + ", but the last GPU is " + (gpus.size() - 1));
    }
    for (GpuInfo gpu : gpus) {
      long share = (long) (memoryFraction * (double) gpu.memoryBytes());
      if (share > 0 && (visible.isEmpty() || visible.contains(gpu.device().number()))) {
        session = session.withGpuMemoryLimit(Math.min(share, session.gpuMemoryLimit()));
      }
    }
  }

  private static List<Integer> parseDeviceList(String list) {
    List<Integer> numbers = new ArrayList<>();
    for (String entry : list.isBlank() ? new String[0] : list.split(",", -1)) {
      try {
        numbers.add(Integer.valueOf(entry.trim()));
      } catch (NumberFormatException e) {
        throw new IllegalArgumentException(
            "Could not parse entry in 'visible_device_list': '" + entry + "'", e);
      }
    }
    return numbers;
  }

  private static RunOptions withTimeout(RunOptions options, long millis) {
    return millis > 0 ? options.withTimeout(Duration.ofMillis(millis)) : options;
  }
}
