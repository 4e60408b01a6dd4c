package dev.tenon.nn;

import dev.tenon.nn.internal.plots.Plot;
import dev.tenon.nn.internal.support.Metrics;
import dev.tenon.nn.internal.training.MetricHistory;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;

/** The metrics of each epoch of a training run. Those of validation start with {@code val_}. */
public final class History {
  private final MetricHistory history;

  History(MetricHistory history) {
    this.history = history;
  }

  /** Returns the number of epochs that were completed. */
  public int epochs() {
    return history.epochs();
  }

  /** Returns the names of the metrics, such as {@code loss} and {@code val_accuracy}. */
  public Set<String> metrics() {
    return Collections.unmodifiableSet(history.valuesByMetric().keySet());
  }

  /**
   * Returns a metric's value in each epoch, or NaN for an epoch that did not measure it.
   *
   * @throws IllegalArgumentException if it is none of the {@link #metrics}
   */
  public double[] values(String metric) {
    double[] values = history.valuesByMetric().get(metric);
    if (values == null) {
      throw new IllegalArgumentException("no metric '" + metric + "' in a history of " + metrics());
    }
    return values;
  }

  /**
   * Writes a chart with a panel for each metric, in which training and validation are compared. It
   * needs no display. Missing folders are created.
   *
   * @param file ends in {@code .svg}, or in {@code .png}, which needs a font on the machine
   * @throws IllegalArgumentException if the file has another extension
   * @throws IllegalStateException if there is no epoch to show
   * @throws UncheckedIOException if the file cannot be written
   */
  public void writePlot(Path file) {
    String name = file.toString().toLowerCase(Locale.ROOT);
    if (!name.endsWith(".svg") && !name.endsWith(".png")) {
      throw new IllegalArgumentException("a plot's name ends in .svg or .png, unlike " + file);
    } else if (metrics().isEmpty()) {
      throw new IllegalStateException("the history has no epoch to plot");
    }

    Plot plot = new Plot(history.valuesByMetric());
    try {
      byte[] bytes = name.endsWith(".svg") ? plot.toSvg() : plot.toPng();
      Path folder = Objects.requireNonNull(file.toAbsolutePath().getParent());
      // On older JDKs, createDirectories fails on a link to a folder.
      if (!Files.isDirectory(folder)) {
        Files.createDirectories(folder);
      }
      Files.write(file, bytes);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot write the plot " + file + ": " + e, e);
    }
  }

  /** Returns the number of epochs, and the metrics of the last. */
  @Override
  public String toString() {
    StringBuilder text = new StringBuilder(epochs() + (epochs() == 1 ? " epoch" : " epochs"));
    for (String metric : metrics()) {
      text.append("  ").append(Metrics.describe(metric, values(metric)[epochs() - 1]));
    }
    return text.toString();
  }
}
