package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Runs a class in a process of its own, for what happens once in a process. */
final class Jvm {
  private Jvm() {}

  /** As {@link #run}, with this process's library and settings such as {@code device=gpu}. */
  static String runWithTenon(
      Path folder, Class<?> main, Map<String, String> environment, String... settings)
      throws Exception {
    List<String> flags = new ArrayList<>(List.of("-Dtenon.library=" + NativeLibrary.load()));
    for (String setting : settings) {
      flags.add("-Dtenon." + setting);
    }
    return run(folder, main, environment, flags.toArray(new String[0]));
  }

  /** Returns all that it prints. The folder is on its class path, and is its library path. */
  static String run(Path folder, Class<?> main, Map<String, String> environment, String... flags)
      throws Exception {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(
        List.of(
            "-Xcheck:jni",
            "-XX:+IgnoreUnrecognizedVMOptions",
            "--enable-native-access=ALL-UNNAMED"));
    command.addAll(
        List.of("-cp", folder + File.pathSeparator + System.getProperty("java.class.path")));
    command.add("-Djava.library.path=" + folder);
    command.addAll(List.of(flags));
    command.add(main.getName());
    // Windows may keep it open for a moment after the exit, and the folder could then not be
    // removed.
    Path output = Files.createTempFile("jvm", ".txt");
    output.toFile().deleteOnExit();
    ProcessBuilder builder =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(output.toFile());
    builder.environment().keySet().removeAll(List.of("TENON_LOG", "JAVA_TOOL_OPTIONS"));
    builder.environment().putAll(environment);
    Process process = builder.start();
    try {
      process.waitFor();
    } finally {
      process.destroy();
    }
    return new String(Files.readAllBytes(output), UTF_8)
        .replace(System.lineSeparator(), "\n")
        .strip();
  }
}
