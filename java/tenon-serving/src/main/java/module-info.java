/**
 * Serves a model inside a program's own server. Flight Recorder's events need {@code jdk.jfr}, and
 * only {@link dev.tenon.serving.ServingMetrics} needs Micrometer.
 */
@SuppressWarnings("requires-automatic") // Micrometer's jar has a module's name, and no descriptor.
module dev.tenon.serving {
  requires transitive dev.tenon;
  requires static jdk.jfr;
  requires static micrometer.core;
  requires static org.jspecify;

  exports dev.tenon.serving;
}
