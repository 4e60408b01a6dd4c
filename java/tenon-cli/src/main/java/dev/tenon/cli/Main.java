package dev.tenon.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.Tenon;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;

/** The {@code tenon} command. */
@Command(
    name = "tenon",
    description = "Looks into, runs and times TensorFlow models.",
    subcommands = {
      DevicesCommand.class,
      InspectCommand.class,
      RunCommand.class,
      BenchCommand.class,
      HelpCommand.class
    },
    mixinStandardHelpOptions = true,
    abbreviateSynopsis = true,
    versionProvider = Main.Version.class,
    scope = ScopeType.INHERIT,
    exitCodeListHeading = "%nExit codes:%n",
    exitCodeList = {
      "0:It worked.",
      "1:A file or an input is bad, or the run failed.",
      "2:The command line is wrong.",
      "3:The run needs ops that Tenon lacks."
    })
public final class Main {
  private Main() {}

  /** Exits with one of the codes that {@code --help} lists. */
  public static void main(String[] args) {
    // Reading an image must not look for a display.
    System.setProperty("java.awt.headless", "true");
    PrintWriter out = new PrintWriter(new OutputStreamWriter(System.out, UTF_8));
    PrintWriter err = new PrintWriter(new OutputStreamWriter(System.err, UTF_8));
    int code = run(out, err, args);

    // Output that could not be written, as to a full disk, is a failure too.
    System.exit(code == 0 && System.out.checkError() ? 1 : code);
  }

  /** Runs a command line, and returns its exit code. */
  static int run(PrintWriter out, PrintWriter err, String... args) {
    // An input such as @name is text, which picocli would take for a file of arguments.
    CommandLine line = new CommandLine(new Main()).setExpandAtFiles(false);
    line.setOut(out).setErr(err).setCaseInsensitiveEnumValuesAllowed(true);
    line.setParameterExceptionHandler(HelpCommand::complain);
    try {
      // Picocli would call an unknown command an unmatched argument, and with --help ignore it.
      if (args.length > 0 && !args[0].startsWith("-")) {
        HelpCommand.find(line, args[0]);
      }
      return line.execute(args);
    } catch (ParameterException e) {
      return HelpCommand.complain(e, args);
    } finally {
      out.flush();
      err.flush();
    }
  }

  /** Answers {@code --version}. */
  static final class Version implements IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"Tenon " + Tenon.version()};
    }
  }
}
