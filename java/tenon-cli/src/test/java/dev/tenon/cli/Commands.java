package dev.tenon.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Arrays;

/** Runs the {@code tenon} command for the tests. */
final class Commands {
  static {
    // On Windows, picocli takes any TERM of xterm for a terminal, and would colour the help.
    System.setProperty("picocli.ansi", "false");
  }

  private Commands() {}

  /** Returns what it prints; after a failure, its complaint. */
  static String tenon(int code, Object... args) {
    return run(code, /* returnsErrors= */ code != 0, args);
  }

  /** Returns what a command that succeeds prints to standard error. */
  static String notesOf(Object... args) {
    return run(0, /* returnsErrors= */ true, args);
  }

  static void assertMentions(String text, String... words) {
    Arrays.stream(words)
        .forEach(word -> assertTrue(text.contains(word), () -> word + " in " + text));
  }

  private static String run(int code, boolean returnsErrors, Object[] args) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    String[] words = Arrays.stream(args).map(String::valueOf).toArray(String[]::new);
    assertEquals(
        code, Main.run(new PrintWriter(out), new PrintWriter(err), words), () -> "" + out + err);
    assertFalse(err.toString().contains("\tat "), err::toString);
    return (returnsErrors ? err : out).toString().strip();
  }
}
