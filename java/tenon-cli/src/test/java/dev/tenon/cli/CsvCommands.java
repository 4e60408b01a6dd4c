package dev.tenon.cli;

import static dev.tenon.cli.Commands.tenon;

import dev.tenon.DataType;
import dev.tenon.Graph;
import dev.tenon.Output;
import dev.tenon.Shape;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.io.TempDir;

/** What the tests of CSV share: a model that returns its inputs, and a file to give it. */
abstract class CsvCommands {
  @TempDir Path folder;

  Path model() {
    return folder.resolve("model.pb");
  }

  Path table() {
    return folder.resolve("table.csv");
  }

  /**
   * Writes the model. An input is given as {@code x float32 -1 3}, or with * for an unknown rank,
   * and its output is called {@code X}.
   */
  void takes(String... inputs) throws IOException {
    try (Graph graph = new Graph()) {
      for (String input : inputs) {
        String[] words = input.split(" ", -1);
        Shape shape =
            input.endsWith("*")
                ? Shape.unknown()
                : Shape.of(Arrays.stream(words).skip(2).mapToLong(Long::parseLong).toArray());
        Output placeholder =
            graph
                .opBuilder("Placeholder", words[0])
                .attr("dtype", DataType.valueOf(words[1].toUpperCase(Locale.ROOT)))
                .attr("shape", shape)
                .build()
                .output(0);
        graph.opBuilder("Identity", words[0].toUpperCase(Locale.ROOT)).input(placeholder).build();
      }
      Files.write(model(), graph.toGraphDef());
    }
  }

  /** Returns the outputs as JSON, with single quotes for double ones. */
  String read(String csv, Object... options) throws IOException {
    return tenon(0, command(csv, options)).replace('"', '\'');
  }

  String refusal(String csv, Object... options) throws IOException {
    return tenon(1, command(csv, options));
  }

  Object[] command(String csv, Object... options) throws IOException {
    Files.writeString(table(), csv);
    List<Object> words = new ArrayList<>(List.of("run", model(), "--json", "-i", table()));
    words.addAll(List.of(options));
    return words.toArray();
  }
}
