package dev.tenon.serving;

import dev.tenon.Tenon;
import java.time.Duration;
import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.FlightRecorderListener;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Period;
import jdk.jfr.StackTrace;
import jdk.jfr.Timespan;
import org.jspecify.annotations.Nullable;

/**
 * Reports a model's work to Flight Recorder. Until a first recording starts, it loads no class of
 * an event, since that would start the recorder, which takes longer than loading most models.
 */
final class FlightEvents implements ServingListener, FlightRecorderListener {
  private final ServedModel model;
  private final Runnable statusHook = this::commitStatus;
  private volatile boolean isRecorderOn;

  private FlightEvents(ServedModel model) {
    this.model = model;
  }

  static void follow(ServedModel model) {
    // A native image, or a JVM other than HotSpot, may have the module and no recorder.
    if (FlightRecorder.isAvailable()) {
      FlightEvents events = new FlightEvents(model);
      model.addListener(events);
      FlightRecorder.addListener(events);
    }
  }

  @Override
  public void recorderInitialized(FlightRecorder recorder) {
    FlightRecorder.addPeriodicEvent(Status.class, statusHook);
    isRecorderOn = true;
  }

  @Override
  public void closed() {
    FlightRecorder.removeListener(this);
    if (isRecorderOn) {
      FlightRecorder.removePeriodicEvent(statusHook);
    }
  }

  @Override
  public void callEnded(String signature, Duration latency, @Nullable Throwable failure) {
    if (isRecorderOn) {
      Call event = new Call();
      event.model = model.name();
      event.signature = signature;
      event.outcome = Outcome.of(failure).toString();
      event.latency = latency.toNanos();
      event.commit();
    }
  }

  @Override
  public void runEnded(
      String signature, long version, int requests, Duration queued, Duration running) {
    if (isRecorderOn) {
      ModelRun event = new ModelRun();
      event.model = model.name();
      event.signature = signature;
      event.version = version;
      event.requests = requests;
      event.queued = queued.toNanos();
      event.running = running.toNanos();
      event.commit();
    }
  }

  @Override
  public void versionLoaded(long version, Duration loading) {
    if (isRecorderOn) {
      VersionLoaded event = new VersionLoaded();
      event.model = model.name();
      event.version = version;
      event.loading = loading.toNanos();
      event.commit();
    }
  }

  @Override
  public void versionRejected(long version, Throwable cause) {
    if (isRecorderOn) {
      VersionRejected event = new VersionRejected();
      event.model = model.name();
      event.version = version;
      event.cause = cause.toString();
      event.commit();
    }
  }

  private void commitStatus() {
    Status event = new Status();
    event.model = model.name();
    event.version = model.version();
    event.queued = model.queued();
    event.hostMemory = Tenon.liveHostBytes();
    event.gpuMemory = Tenon.liveGpuBytes();
    event.commit();
  }

  @Category("Tenon")
  @StackTrace(false)
  abstract static class ModelEvent extends Event {
    @Label("Model")
    String model = "";
  }

  @Name("dev.tenon.Call")
  @Label("Call")
  @Description("A call of a served model has ended")
  static final class Call extends ModelEvent {
    @Label("Signature")
    String signature = "";

    @Label("Outcome")
    String outcome = "";

    @Label("Latency")
    @Timespan
    long latency;
  }

  @Name("dev.tenon.Run")
  @Label("Run")
  @Description("A served model has run, for one request or for a batch")
  static final class ModelRun extends ModelEvent {
    @Label("Signature")
    String signature = "";

    @Label("Version")
    long version;

    @Label("Requests")
    int requests;

    @Label("Longest Wait")
    @Timespan
    long queued;

    @Label("Running Time")
    @Timespan
    long running;
  }

  @Name("dev.tenon.VersionLoaded")
  @Label("Version Loaded")
  static final class VersionLoaded extends ModelEvent {
    @Label("Version")
    long version;

    @Label("Loading Time")
    @Timespan
    long loading;
  }

  @Name("dev.tenon.VersionRejected")
  @Label("Version Rejected")
  static final class VersionRejected extends ModelEvent {
    @Label("Version")
    long version;

    @Label("Cause")
    String cause = "";
  }

  @Name("dev.tenon.Status")
  @Label("Status")
  @Period("1 s")
  static final class Status extends ModelEvent {
    @Label("Version")
    long version;

    @Label("Queued Requests")
    int queued;

    @Label("Native Memory of All Models")
    @DataAmount
    long hostMemory;

    @Label("GPU Memory of All Models")
    @DataAmount
    long gpuMemory;
  }
}
