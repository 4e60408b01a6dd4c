package dev.tenon.cli;

import static dev.tenon.cli.Json.object;
import static java.util.stream.Collectors.toList;

import dev.tenon.Backend;
import dev.tenon.Device;
import dev.tenon.DeviceSpeed;
import dev.tenon.GpuInfo;
import dev.tenon.GpuVerdict;
import dev.tenon.NativeLibrary;
import dev.tenon.Tenon;
import dev.tenon.TenonException;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "devices",
    description = "Lists the back ends and their devices, or what they lack.")
final class DevicesCommand extends Subcommand {
  @Option(
      names = {"-v", "--verbose"},
      description = "Show each step of the search.")
  private boolean verbose;

  @Option(
      names = "--check",
      description = "Check each GPU's answers against the CPU's again, and measure its speed.")
  private boolean check;

  private final Map<Device, GpuVerdict> verdicts = new HashMap<>();

  /** Why a GPU could not be checked. */
  private final Map<Device, String> obstacles = new HashMap<>();

  @Override
  void run(PrintWriter out) throws IOException {
    List<Backend> backends = Backend.list();
    backends.forEach(backend -> backend.gpus().forEach(this::findVerdict));
    if (json) {
      Json.write(
          object(
              "build", Tenon.buildInfo(),
              "system", system(),
              "library", NativeLibrary.load(),
              "devices", Device.list().stream().map(Device::name).collect(toList()),
              "backends", backends.stream().map(this::toJson).collect(toList())),
          out);
      return;
    }
    Map<String, String> build = Tenon.buildInfo();
    out.printf("Tenon %s (%s) for %s%n", Tenon.version(), build.get("commit"), build.get("target"));
    if (check) {
      out.println(system());
    }
    if (!Device.gpusEnabled()) {
      out.println("GPUs are switched off by tenon.gpu=false.");
    }
    backends.forEach(backend -> print(backend, out));
  }

  @Override
  boolean hasFoundFaults() {
    boolean hasFailed = verdicts.values().stream().anyMatch(it -> !it.failures().isEmpty());
    return check && (hasFailed || !obstacles.isEmpty());
  }

  private void findVerdict(GpuInfo gpu) {
    if (!check) {
      gpu.verdict().ifPresent(verdict -> verdicts.put(gpu.device(), verdict));
      return;
    }
    try {
      verdicts.put(gpu.device(), gpu.check());
    } catch (IllegalStateException | TenonException e) {
      // The other GPUs are still worth a report.
      obstacles.put(gpu.device(), e.getMessage());
    }
  }

  private static String system() {
    return String.format(
        "%s %s, Java %s",
        System.getProperty("os.name"), System.getProperty("os.version"), Runtime.version());
  }

  private void print(GpuInfo gpu, PrintWriter out) {
    out.println("  " + gpu);
    GpuVerdict verdict = verdicts.get(gpu.device());
    String unchecked = "not made yet; it is made at the first use, or by --check";
    String report =
        verdict != null
            ? verdict.toString()
            : "check: " + obstacles.getOrDefault(gpu.device(), unchecked);
    report.lines().forEach(line -> out.println("    " + line));
  }

  private void print(Backend backend, PrintWriter out) {
    out.printf("%n%s: %s%n", backend.name(), backend.isAvailable() ? "available" : "unavailable");
    backend.reason().ifPresent(reason -> out.println("  why: " + reason));
    backend.fix().ifPresent(fix -> out.println("  fix: " + fix));
    backend.versions().forEach((part, version) -> out.println("  " + part + " " + version));
    backend.gpus().forEach(gpu -> print(gpu, out));
    if (backend.name().equals("cpu")) {
      out.println(
          "  " + Device.cpu() + ", " + Runtime.getRuntime().availableProcessors() + " cores");
    }
    if (verbose) {
      backend.trail().forEach(step -> out.println("  search: " + step));
    }
  }

  private Object toJson(Backend backend) {
    return object(
        "name", backend.name(),
        "available", backend.isAvailable(),
        "reason", backend.reason().orElse(null),
        "fix", backend.fix().orElse(null),
        "versions", backend.versions(),
        "gpus", backend.gpus().stream().map(this::toJson).collect(toList()),
        "search", backend.trail());
  }

  private Object toJson(GpuInfo gpu) {
    GpuVerdict verdict = verdicts.get(gpu.device());
    return object(
        "device", gpu.device().name(),
        "name", gpu.name(),
        "capability", gpu.capability(),
        "memoryBytes", gpu.memoryBytes(),
        "advice", gpu.advice().orElse(null),
        "check", verdict == null ? null : toJson(verdict),
        "checkError", obstacles.get(gpu.device()));
  }

  private Object toJson(GpuVerdict verdict) {
    return object(
        "usable", verdict.isUsable(),
        "seconds", verdict.seconds(),
        "passed", verdict.passed(),
        "failures", verdict.failures(),
        "unsupported", verdict.unsupported(),
        "speed", verdict.speed().map(this::toJson).orElse(null),
        "cpuSpeed", verdict.cpuSpeed().map(this::toJson).orElse(null));
  }

  private Object toJson(DeviceSpeed speed) {
    return object(
        "flopsPerSecond", speed.flopsPerSecond(),
        "memoryBytesPerSecond", speed.memoryBytesPerSecond(),
        "transferBytesPerSecond", speed.transferBytesPerSecond(),
        "launchSeconds", speed.launchSeconds(),
        "roundTripSeconds", speed.roundTripSeconds());
  }
}
