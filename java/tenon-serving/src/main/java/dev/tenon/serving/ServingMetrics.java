package dev.tenon.serving;

import dev.tenon.Tenon;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.DistributionSummary;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.BaseUnits;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Reports a served model to Micrometer, which the program must have on its class path or module
 * path: {@code new ServingMetrics(model).bindTo(registry)}. In Spring Boot it is enough to declare
 * it as a bean.
 */
public final class ServingMetrics implements MeterBinder {
  private final ServedModel model;

  /** Makes the binder of a model's meters, which are tagged with its name. */
  public ServingMetrics(ServedModel model) {
    this.model = Objects.requireNonNull(model, "model");
  }

  /** Registers the meters. The model's gauges are removed again when it is closed. */
  @Override
  public void bindTo(MeterRegistry registry) {
    registerMemory(registry, "host", Tenon::liveHostBytes);
    registerMemory(registry, "gpu", Tenon::liveGpuBytes);
    model.addListener(new ModelMeters(model, registry));
  }

  private static void registerMemory(MeterRegistry registry, String area, Supplier<Number> bytes) {
    Gauge.builder("tenon.memory.used", bytes)
        .description("The memory outside the Java heap that all models and tensors hold")
        .baseUnit(BaseUnits.BYTES)
        .tag("area", area)
        .register(registry);
  }

  /** All meters start at zero, since monitoring systems miss the first step of a new series. */
  private static final class ModelMeters implements ServingListener {
    private final MeterRegistry registry;
    private final Map<String, SignatureMeters> bySignature = new HashMap<>();
    private final Timer loads;
    private final Counter rejections;
    private final List<Gauge> gauges = new ArrayList<>();

    ModelMeters(ServedModel model, MeterRegistry registry) {
      this.registry = registry;
      Tags tags = Tags.of("model", model.name());
      for (String signature : model.signatures().keySet()) {
        bySignature.put(signature, new SignatureMeters(registry, tags.and("signature", signature)));
      }
      bySignature.put(
          UNKNOWN_SIGNATURE,
          new SignatureMeters(registry, tags.and("signature", UNKNOWN_SIGNATURE)));
      loads =
          Timer.builder("tenon.versions.loaded")
              .description("Switches to another version, and the time to load and warm it up")
              .tags(tags)
              .register(registry);
      rejections =
          Counter.builder("tenon.versions.rejected")
              .description("Loads of a version that have failed")
              .tags(tags)
              .register(registry);
      addGauge("tenon.version", "The version that serves", tags, model::version);
      addGauge("tenon.queue.size", "The requests that wait for a run", tags, model::queued);
    }

    @Override
    public void callEnded(String signature, Duration latency, @Nullable Throwable failure) {
      Objects.requireNonNull(metersOf(signature).calls.get(Outcome.of(failure))).record(latency);
    }

    @Override
    public void runEnded(
        String signature, long version, int requests, Duration queued, Duration running) {
      SignatureMeters meters = metersOf(signature);
      meters.runs.record(running);
      meters.queueWait.record(queued);
      meters.batchSize.record(requests);
    }

    @Override
    public void versionLoaded(long version, Duration loading) {
      loads.record(loading);
    }

    @Override
    public void versionRejected(long version, Throwable cause) {
      rejections.increment();
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    public void closed() {
      // Meters with one name and the same tags are equal, so only identity tells a successor's
      // apart.
      for (Meter meter : registry.getMeters()) {
        if (gauges.stream().anyMatch(own -> own == meter)) {
          registry.remove(meter);
        }
      }
    }

    /** The registry would keep the gauge of an earlier model of this name, so that is removed. */
    private void addGauge(String name, String description, Tags tags, Supplier<Number> value) {
      registry.find(name).tags(tags).gauges().forEach(registry::remove);
      gauges.add(Gauge.builder(name, value).description(description).tags(tags).register(registry));
    }

    private SignatureMeters metersOf(String signature) {
      return Objects.requireNonNull(bySignature.get(signature));
    }
  }

  private static final class SignatureMeters {
    final Map<Outcome, Timer> calls = new EnumMap<>(Outcome.class);
    final Timer runs;
    final Timer queueWait;
    final DistributionSummary batchSize;

    SignatureMeters(MeterRegistry registry, Tags tags) {
      for (Outcome outcome : Outcome.values()) {
        calls.put(
            outcome,
            Timer.builder("tenon.calls")
                .description("Calls, and their latency with the time in the queue")
                .tags(tags.and("outcome", outcome.toString()))
                .register(registry));
      }
      runs =
          Timer.builder("tenon.runs")
              .description("Runs of the model, each for one request or for a batch")
              .tags(tags)
              .register(registry);
      queueWait =
          Timer.builder("tenon.queue.wait")
              .description("How long the oldest request of each run had waited")
              .tags(tags)
              .register(registry);
      batchSize =
          DistributionSummary.builder("tenon.batch.size")
              .description("The requests in each run")
              .tags(tags)
              .register(registry);
    }
  }
}
