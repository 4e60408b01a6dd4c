package dev.tenon.internal.session;

import dev.tenon.internal.bridge.CustomOpCallback;
import dev.tenon.internal.bridge.generated.NamedCustomOp;
import dev.tenon.internal.bridge.generated.SessionConfig;
import dev.tenon.internal.settings.Settings;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * The values behind {@code SessionOptions}, which documents each. They are written only before the
 * options that hold them are made.
 */
public final class SessionSettings implements Cloneable {
  /** A smaller run gains too little from a GPU to pay for the copies and the launches. */
  private static final double DEFAULT_GPU_MIN_FLOPS = 1e7;

  public int threads = Settings.count("tenon.threads");
  public String simd = System.getProperty("tenon.cpu.simd", "");
  public String passes = System.getProperty("tenon.passes", "");
  public String precision = System.getProperty("tenon.precision", "float32");
  public boolean logPlacement = Settings.flag("tenon.logPlacement", false);

  /** The code of the session's own device, which is a GPU's number or -1 for the CPU; or null. */
  public Integer device;

  /** The code of the device that {@code tenon.device} names, or null. */
  public Integer propertyDevice;

  public boolean softPlacement = Settings.flag("tenon.softPlacement", true);
  public double gpuMinFlops = Settings.amount("tenon.gpu.minFlops", DEFAULT_GPU_MIN_FLOPS);
  public boolean isGpuMinFlopsSet = System.getProperty("tenon.gpu.minFlops") != null;
  public boolean gpuTf32 = Settings.flag("tenon.gpu.tf32", false);
  public int gpuCount = Integer.MAX_VALUE;
  public List<Integer> visibleGpus = List.of();
  public long gpuMemoryLimit = Long.MAX_VALUE;
  public long memoryLimit = (long) Settings.amount("tenon.memoryLimit", 0);
  public List<Path> readablePaths = Settings.paths("tenon.readablePaths");
  public List<Path> writablePaths = Settings.paths("tenon.writablePaths");
  public boolean saverPrefixes = true;
  public Map<String, CustomOpCallback<?>> ops = Map.of();

  /** Reads the system properties, all but {@code tenon.device}. */
  public SessionSettings() {}

  /** The lists and the map are immutable, so a copy can share them. */
  public SessionSettings copy() {
    try {
      return (SessionSettings) clone();
    } catch (CloneNotSupportedException e) {
      throw new AssertionError("the class is Cloneable", e);
    }
  }

  public SessionConfig toMessage() {
    SessionConfig config = new SessionConfig();
    config.threads = threads > 0 ? threads : Runtime.getRuntime().availableProcessors();
    config.simd = simd;
    config.passes = passes;
    config.precision = precision;
    config.softPlacement = softPlacement;
    config.gpuMinFlops = gpuMinFlops;
    config.isGpuMinFlopsSet = isGpuMinFlopsSet;
    config.visibleGpus = visibleGpus;
    config.gpuCount = gpuCount;
    config.gpuTf32 = gpuTf32;
    config.gpuMemoryLimit = gpuMemoryLimit < Long.MAX_VALUE ? gpuMemoryLimit : null;
    config.memoryLimit = memoryLimit > 0 ? memoryLimit : null;
    config.readablePaths = toStrings(readablePaths);
    config.writablePaths = toStrings(writablePaths);
    config.customOps = customOps();
    return config;
  }

  private List<NamedCustomOp> customOps() {
    List<NamedCustomOp> all = new ArrayList<>();
    for (Map.Entry<String, CustomOpCallback<?>> entry : ops.entrySet()) {
      NamedCustomOp op = new NamedCustomOp();
      op.name = entry.getKey();
      op.op = entry.getValue().handle;
      all.add(op);
    }
    return all;
  }

  private static List<String> toStrings(List<Path> paths) {
    List<String> strings = new ArrayList<>();
    for (Path path : paths) {
      strings.add(path.toString());
    }
    return strings;
  }
}
