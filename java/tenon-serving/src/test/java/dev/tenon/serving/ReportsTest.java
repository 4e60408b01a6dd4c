package dev.tenon.serving;

import static dev.tenon.serving.Models.assertFails;
import static dev.tenon.serving.Models.row;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.DataType;
import dev.tenon.DeadlineExceededException;
import dev.tenon.Tenon;
import dev.tenon.TenonException;
import dev.tenon.Tensor;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class ReportsTest {
  private final Gate gate = new Gate();
  private final MeterRegistry registry = new SimpleMeterRegistry();

  @TempDir Path versions;
  private ServedModel model;

  @BeforeEach
  void openTheModel() {
    Gate.writeVersion(versions, 1);
    model =
        ServedModel.open(
            versions,
            Models.ON_DEMAND
                .withName("ranker")
                .withLoader(gate::load)
                .withBatching(8, Duration.ZERO)
                .withConcurrency(1)
                .withQueueCapacity(3));
    new ServingMetrics(model).bindTo(registry);
  }

  @AfterEach
  void closeTheModel() {
    gate.open();
    model.close();
  }

  @Test
  void metersCountEachOutcomeOnce() throws Exception {
    CompletableFuture<Response> held = gate.hold(model);
    assertFails(DeadlineExceededException.class, model.callAsync(row(1), Duration.ofMillis(5)));
    model.callAsync(row(1)).cancel(true);
    List<CompletableFuture<Response>> batch =
        List.of(held, model.callAsync(row(1)), model.callAsync(row(2)), model.callAsync(row(3)));
    assertThrows(RejectedExecutionException.class, () -> model.call(row(4)));
    assertEquals(3, gauge("tenon.queue.size"));
    gate.open();
    batch.forEach(CompletableFuture::join);
    assertThrows(TenonException.class, () -> model.call(row(Gate.BAD)));
    assertThrows(IllegalArgumentException.class, () -> model.call(Map.of()));

    for (Outcome outcome : Outcome.values()) {
      assertEquals(outcome == Outcome.SUCCESS ? 4 : 1, calls("serving_default", outcome));
    }
    double timedOutAfter =
        registry.get("tenon.calls").tag("outcome", "timeout").timers().stream()
            .mapToDouble(timer -> timer.totalTime(TimeUnit.MILLISECONDS))
            .sum();
    assertTrue(timedOutAfter >= 5);
    assertEquals(
        3, registry.get("tenon.batch.size").tag("signature", "serving_default").summary().max());
  }

  @Test
  void aSignatureThatAClientMadeUpAddsNoMeter() {
    int meters = registry.getMeters().size();
    assertThrows(IllegalArgumentException.class, () -> model.call("made up", row(1)));
    assertEquals(1, calls("unknown", Outcome.INVALID));
    assertEquals(meters, registry.getMeters().size());
  }

  @Test
  void metersFollowVersionsAndMemory() throws Exception {
    addAGoodAndABadVersion();
    assertEquals(2, gauge("tenon.version"));
    assertEquals(1, registry.get("tenon.versions.loaded").timer().count());
    assertEquals(1, registry.get("tenon.versions.rejected").counter().count());

    try (Tensor large = Tensor.zeros(DataType.INT8, 1 << 20)) {
      double bytes = registry.get("tenon.memory.used").tag("area", "host").gauge().value();
      assertTrue(bytes >= large.elementCount() && bytes <= 2 * Tenon.liveHostBytes());
    }
    model.close();
    assertNull(registry.find("tenon.version").gauge());
  }

  @Test
  void aSuccessorOfTheSameNameKeepsTheGauges() {
    Gate.writeVersion(versions, 2);
    ServingOptions sameName = Models.ON_DEMAND.withName("ranker").withLoader(gate::load);
    try (ServedModel successor = ServedModel.open(versions, sameName)) {
      new ServingMetrics(successor).bindTo(registry);
      model.close();
      assertEquals(2, gauge("tenon.version"));
    }
  }

  @Test
  void aRecordingThatStartsLaterGetsTheEvents(@TempDir Path folder) throws Exception {
    Path file = folder.resolve("recording.jfr");
    try (Recording recording = new Recording()) {
      recording.enable("dev.tenon.Status").with("period", "endChunk");
      recording.start();
      model.call(row(1)).close();
      addAGoodAndABadVersion();
      recording.stop();
      recording.dump(file);
    }
    Map<String, RecordedEvent> events =
        RecordingFile.readAllEvents(file).stream()
            .filter(event -> event.hasField("model") && event.getString("model").equals("ranker"))
            .collect(Collectors.toMap(event -> event.getEventType().getName(), event -> event));

    assertEquals("success", events.get("dev.tenon.Call").getString("outcome"));
    assertEquals(1, events.get("dev.tenon.Run").getInt("requests"));
    Duration running = events.get("dev.tenon.Run").getDuration("running");
    assertTrue(events.get("dev.tenon.Call").getDuration("latency").compareTo(running) >= 0);
    assertEquals(2, events.get("dev.tenon.VersionLoaded").getLong("version"));
    assertEquals(3, events.get("dev.tenon.VersionRejected").getLong("version"));
    assertEquals(2, events.get("dev.tenon.Status").getLong("version"));
  }

  private void addAGoodAndABadVersion() throws Exception {
    Gate.writeVersion(versions, 2);
    Files.createDirectory(versions.resolve("3"));
    model.refresh();
  }

  private double gauge(String name) {
    return registry.get(name).tag("model", "ranker").gauge().value();
  }

  private long calls(String signature, Outcome outcome) {
    return registry
        .get("tenon.calls")
        .tags("model", "ranker", "signature", signature, "outcome", outcome.toString())
        .timer()
        .count();
  }
}
