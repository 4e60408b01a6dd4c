package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A model that cannot answer says so before its first call. */
class UnservableModelsTest {
  @ParameterizedTest
  @ValueSource(strings = {"files/vocabulary", "files/generic", "files/text", "models/classic"})
  void aModelThatHasLostItsVariablesDoesNotLoad(String name, @TempDir Path folder)
      throws IOException {
    Fixtures.copy(Path.of("tests", "fixtures").resolve(name), folder);
    Files.move(folder.resolve("variables"), folder.resolve("lost"));
    assertRefused(
        TenonException.class, () -> SavedModel.load(folder), "variables.index", "missing");
    Files.createDirectory(folder.resolve("variables"));
    assertRefused(
        TenonException.class, () -> SavedModel.load(folder), "variables.index", "missing");
  }

  @Test
  void missingOpsIncludeTypesThatTenonLacks() {
    String text =
        node("x", "Placeholder", "", "dtype", "DOUBLE")
            + node("z", "Cast", "'x'", "SrcT", "DOUBLE", "DstT", "FLOAT8_E5M2")
            + node("y", "Cast", "'z'", "SrcT", "FLOAT8_E5M2", "DstT", "DOUBLE")
            + node("fine", "Neg", "'x'", "T", "DOUBLE");
    assertEquals(Set.of("Cast (float8_e5m2)"), missing(text, "y"));
    assertEquals(Set.of(), missing(text, "fine"));
  }

  @Test
  void missingOpsIncludeOpsThatDoNotTakeTheirType() {
    String text =
        node("x", "Placeholder", "", "dtype", "COMPLEX64")
            + node("y", "Round", "'x'", "T", "COMPLEX64");
    assertEquals(Set.of("Round (complex64)"), missing(text, "y"));
  }

  private static Set<String> missing(String text, String fetch) {
    try (Graph graph = new Graph().importGraphDef(text.getBytes(UTF_8));
        Session session = new Session(graph)) {
      return session.runner().fetch(fetch).missingOps();
    }
  }

  /** Each attribute's name is followed by a type. */
  private static String node(String name, String op, String inputs, String... attrs) {
    StringBuilder text = new StringBuilder();
    text.append(String.format("node { name: '%s' op: '%s' input: [%s]", name, op, inputs));
    for (int i = 0; i < attrs.length; i += 2) {
      text.append(
          String.format(" attr { key: '%s' value { type: DT_%s } }", attrs[i], attrs[i + 1]));
    }
    return text.append(" }").toString();
  }
}
