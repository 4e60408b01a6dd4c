package dev.tenon.cli;

import dev.tenon.Profile;
import dev.tenon.Result;
import dev.tenon.RunOptions;
import dev.tenon.cli.formats.Json;
import dev.tenon.cli.formats.OutputFiles;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code tenon bench}. */
@Command(name = "bench", description = "Times a model. Inputs that are not given are generated.")
final class BenchCommand extends Subcommand {
  /** The limit of {@code --callers}, since each caller takes a thread of its own. */
  private static final int MOST_CALLERS = 1024;

  @Mixin private ModelOptions options;
  @Mixin private InputOptions inputs;
  @Mixin private GeneratedInputs generated;

  @Option(
      names = "--seconds",
      paramLabel = "S",
      description = "How long to measure (default: ${DEFAULT-VALUE}).")
  private double seconds = 3;

  @Option(
      names = "--warmup",
      paramLabel = "S",
      description = "How long to run before that (default: ${DEFAULT-VALUE}).")
  private double warmUpSeconds = 1;

  @Option(
      names = "--callers",
      paramLabel = "N",
      description = "Threads that run the model at once (default: ${DEFAULT-VALUE}).")
  private int callers = 1;

  @Option(names = "--profile", description = "Show what each step of one more run costs.")
  private boolean showsProfile;

  @Option(
      names = "--trace",
      paramLabel = "FILE",
      description = "Write that as JSON for Perfetto or chrome://tracing.")
  private Path trace;

  @Override
  void run(PrintWriter out) throws IOException {
    require(seconds > 0 && warmUpSeconds >= 0, "--seconds must be above 0, and --warmup 0 or more");
    require(callers > 0 && callers <= MOST_CALLERS, "--callers must be from 1 to " + MOST_CALLERS);
    require(generated.batch > 0, "--batch must be 1 or more");

    try (LoadedModel model = LoadedModel.load(options);
        Feeds feeds = model.newFeeds()) {
      inputs.readInto(feeds, /* keptColumns= */ List.of());
      generated.complete(feeds);

      Runnable run = () -> model.runner(feeds).run().close();
      // The first run is timed by itself, since it also compiles the plan. With 0 seconds, measure
      // makes exactly one run.
      double firstRunMillis =
          Latencies.measure(run, /* callers= */ 1, /* seconds= */ 0).meanMillis();
      // This is the warm-up, whose times are dropped.
      Latencies.measure(run, callers, warmUpSeconds);
      Latencies latencies = Latencies.measure(run, callers, seconds);

      // The profile is taken even without --profile, since the report reads the devices from it.
      Profile profile = profileOneRun(model, feeds);
      if (trace != null) {
        OutputFiles.writeText(trace, profile.toChromeTrace());
      }
      BenchReport report = new BenchReport(feeds, firstRunMillis, latencies, profile);
      if (json) {
        Json.write(report.toJson(showsProfile), out);
      } else {
        report.print(showsProfile, out);
      }
    }
  }

  private static Profile profileOneRun(LoadedModel model, Feeds feeds) {
    try (Result result = model.runner(feeds).run(RunOptions.defaults().withProfile(true))) {
      return result.profile();
    }
  }
}
