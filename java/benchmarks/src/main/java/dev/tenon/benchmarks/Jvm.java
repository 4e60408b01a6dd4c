package dev.tenon.benchmarks;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Starts a fresh JVM with this one's class path, library path and Tenon properties. */
final class Jvm {
  private static final int LIMIT_SECONDS = 120;

  private Jvm() {}

  /** Returns the line that {@code main} prints. */
  static String run(Class<?> main, Object... arguments) throws IOException, InterruptedException {
    return runUnder(List.of(), main, arguments);
  }

  /** As {@link #run}, with {@code launcher} in front of the command. */
  static String runUnder(List<String> launcher, Class<?> main, Object... arguments)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(launcher);
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    for (String key : System.getProperties().stringPropertyNames()) {
      if (key.startsWith("tenon.") || key.equals("java.library.path")) {
        command.add("-D" + key + "=" + System.getProperty(key));
      }
    }
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    Arrays.stream(arguments).map(String::valueOf).forEach(command::add);

    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    if (!process.waitFor(LIMIT_SECONDS, TimeUnit.SECONDS)) {
      process.destroyForcibly();
      throw new IOException("took over " + LIMIT_SECONDS + " s");
    }
    if (process.exitValue() != 0) {
      throw new IOException("exit status " + process.exitValue());
    }
    return new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
  }
}
