package dev.tenon;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import dev.tenon.Profile.Step;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.Function;

/** Writes a {@link Profile} for people and for other tools. */
final class ProfileFormats {
  private static final long NANOS_PER_MICRO = 1000;

  private ProfileFormats() {}

  static String table(Profile profile) {
    List<List<Step>> rows = new ArrayList<>(group(profile, step -> step.position).values());
    rows.sort(Comparator.comparingLong(ProfileFormats::nanos).reversed());
    long total = nanos(profile.steps());
    StringBuilder table = new StringBuilder();
    table.append(
        format("%10s %6s %7s %8s  %-6s  %s\n", "ms", "%", "turns", "GFLOP/s", "device", "step"));
    for (List<Step> turns : rows) {
      Step first = turns.get(0);
      long nanos = nanos(turns);
      double flops = turns.stream().mapToDouble(step -> (double) step.flops()).sum();
      int others = first.nodes().size() - 1;
      table.append(
          format(
              "%10.3f %6.1f %7d %8.1f  %-6s  %s -> %s%s\n",
              nanos / 1e6,
              100.0 * nanos / Math.max(total, 1),
              turns.size(),
              flops / Math.max(nanos, 1),
              first.device(),
              first,
              list(first.outputs()),
              others > 0 ? " (+" + others + " fused)" : ""));
    }
    return table.append(format("%10.3f in all\n", total / 1e6)).toString();
  }

  static String chromeTrace(Profile profile) {
    StringJoiner events = new StringJoiner(",\n", "{\"traceEvents\":[\n", "\n]}\n");
    for (Device device : group(profile, Step::device).keySet()) {
      events.add(
          format(
              "{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":0,\"tid\":%d,\"args\":{\"name\":%s}}",
              track(device), quote(device.name())));
    }
    for (Step step : profile.steps()) {
      events.add(
          format(
              "{\"ph\":\"X\",\"name\":%s,\"cat\":%s,\"pid\":0,\"tid\":%d,\"ts\":%.3f,\"dur\":%.3f,"
                  + "\"args\":{\"nodes\":%s,\"inputs\":%s,\"outputs\":%s,\"GFLOP/s\":%.3f}}",
              quote(step.name()),
              quote(step.kernel()),
              track(step.device()),
              step.startNanos / 1e3,
              step.nanos / 1e3,
              quote(list(step.nodes())),
              quote(list(step.inputs())),
              quote(list(step.outputs())),
              step.gflopsPerSecond()));
    }
    return events.toString();
  }

  static byte[] runMetadata(Profile profile, Instant start, SessionOptions options) {
    long origin = ChronoUnit.NANOS.between(Instant.EPOCH, start);
    ProtoWriter stepStats = new ProtoWriter();
    for (List<Step> steps : group(profile, Step::device).values()) {
      Device device = options.inGraph(steps.get(0).device());
      String name =
          "/job:localhost/replica:0/task:0/device:" + device.name().toUpperCase(Locale.ROOT);
      ProtoWriter deviceStats = new ProtoWriter().string(1, name);
      steps.forEach(step -> deviceStats.message(2, nodeExecStats(step, origin + step.startNanos)));
      stepStats.message(1, deviceStats);
    }
    return new ProtoWriter().message(1, stepStats).toByteArray();
  }

  static String list(List<?> items) {
    return items.stream().map(Object::toString).collect(joining(", "));
  }

  private static ProtoWriter nodeExecStats(Step step, long start) {
    ProtoWriter stats =
        new ProtoWriter()
            .string(1, step.name()) // node_name
            .number(2, start / NANOS_PER_MICRO) // all_start_micros
            .number(4, step.nanos / NANOS_PER_MICRO) // op_end_rel_micros
            .number(5, step.nanos / NANOS_PER_MICRO) // all_end_rel_micros
            .string(8, step.name() + " = " + step.type() + "()") // timeline_label
            .number(13, start) // all_start_nanos
            .number(15, step.nanos) // op_end_rel_nanos
            .number(16, step.nanos); // all_end_rel_nanos
    for (int slot = 0; slot < step.outputs().size(); slot++) {
      stats.message(
          7, new ProtoWriter().number(1, slot).message(3, describe(step.outputs().get(slot))));
    }
    return stats;
  }

  /** A {@code TensorDescription}. */
  private static ProtoWriter describe(TensorSpec tensor) {
    ProtoWriter shape = new ProtoWriter();
    for (long size : tensor.shape().toArray()) {
      shape.message(2, new ProtoWriter().number(1, size));
    }
    return new ProtoWriter().number(1, tensor.dataType().code()).message(2, shape);
  }

  private static <K> Map<K, List<Step>> group(Profile profile, Function<Step, K> key) {
    return profile.steps().stream().collect(groupingBy(key, LinkedHashMap::new, toList()));
  }

  private static long nanos(List<Step> steps) {
    return steps.stream().mapToLong(step -> step.nanos).sum();
  }

  private static int track(Device device) {
    return device.isGpu() ? 1 + device.number() : 0;
  }

  private static String quote(String text) {
    StringBuilder quoted = new StringBuilder("\"");
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      quoted.append(
          c < ' ' || c == '"' || c == '\\' ? format("\\u%04x", (int) c) : String.valueOf(c));
    }
    return quoted.append('"').toString();
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
  private static String format(String form, Object... arguments) {
    return String.format(Locale.ROOT, form, arguments);
  }
}
