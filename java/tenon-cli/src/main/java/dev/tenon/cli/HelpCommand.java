package dev.tenon.cli;

import java.io.PrintWriter;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import picocli.CommandLine.UnmatchedArgumentException;

/** {@code tenon help}, and the answers to a wrong command line. */
@Command(name = "help", description = "Shows the commands, or the options of one.")
final class HelpCommand implements Runnable {
  @Spec private CommandSpec spec;

  @Parameters(arity = "0..1", paramLabel = "COMMAND", description = "The command to explain.")
  private String name;

  @Override
  public void run() {
    CommandLine tenon = spec.parent().commandLine();
    CommandLine subject = name == null ? tenon : find(tenon, name);
    subject.usage(tenon.getOut());
  }

  /** Returns the command of a name, or refuses the command line. */
  static CommandLine find(CommandLine tenon, String name) {
    CommandLine command = tenon.getSubcommands().get(name);
    if (command == null) {
      String names = String.join(", ", tenon.getSubcommands().keySet());
      throw new ParameterException(
          tenon, "There is no command '" + name + "'. The commands are " + names + ".");
    }
    return command;
  }

  /**
   * Says what is wrong and where help is, and returns the exit code. The whole help would push the
   * complaint off the screen, so it is shown only if the command line is empty.
   */
  static int complain(ParameterException complaint, String[] args) {
    CommandLine command = complaint.getCommandLine();
    PrintWriter err = command.getErr();
    if (args.length == 0) {
      command.usage(err);
      return ExitCode.USAGE;
    }
    err.println("tenon: " + complaint.getMessage());
    UnmatchedArgumentException.printSuggestions(complaint, err);
    String subject = command.getParent() == null ? "" : " " + command.getCommandName();
    err.println("See 'tenon help" + subject + "'.");
    return ExitCode.USAGE;
  }
}
