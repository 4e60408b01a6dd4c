package dev.tenon;

import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The many ways in which Windows spells one path. */
@EnabledOnOs(OS.WINDOWS)
class WindowsPathsTest {
  private static final String VERBATIM = "\\\\?\\";

  /** No code page has all of these letters. */
  private static final String NAME = "my modèle 木 😀";

  /** It is longer than MAX_PATH, which is 260. */
  private static final String DEEP = ("d".repeat(99) + "\\").repeat(3) + NAME;

  @TempDir Path folder;

  private static List<String> spellings(Path path) {
    String plain = path.toString();
    return List.of(plain, plain.replace('\\', '/'), withLowerCaseDrive(plain), VERBATIM + plain);
  }

  private static String withLowerCaseDrive(String path) {
    return path.substring(0, 1).toLowerCase(Locale.ROOT) + path.substring(1);
  }

  private Path copyOfModel(String name) throws IOException {
    Path copy = folder.resolve(name);
    Files.createDirectories(copy.getParent());
    return Fixtures.copy(Fixtures.FILES.resolve("vocabulary"), copy);
  }

  /** The answer needs the model's assets. */
  private static void assertServes(String location) {
    try (SavedModel model = SavedModel.load(location);
        Result result = model.call(Map.of("words", Tensor.of(new String[] {"ash"})))) {
      assertEquals("hardwood", result.get("note").stringValue(), location);
    }
  }

  @Test
  void aModelLoadsByEachSpellingAndUri() throws IOException {
    Path model = copyOfModel(NAME);
    spellings(model).forEach(WindowsPathsTest::assertServes);
    assertServes(model + "\\");
    assertServes(model.toUri().toASCIIString());
    assertServes(model.toFile().toURI().toString());
    assertServes("file://" + model);
  }

  @Test
  void aModelReadsItsAssetsAtALongPath() throws IOException {
    spellings(copyOfModel(DEEP)).forEach(WindowsPathsTest::assertServes);
  }

  @Test
  void anOpenCheckpointIsReplacedByEachSpelling() {
    for (Path prefix : List.of(folder.resolve(NAME), folder.resolve(DEEP))) {
      save(prefix.toString(), 0);
      try (Checkpoint first = Checkpoint.open(prefix)) {
        int value = 0;
        for (String spelling : spellings(prefix)) {
          save(spelling, ++value);
          try (Checkpoint latest = Checkpoint.open(prefix)) {
            assertEquals(value, latest.weight("value").intValue(), spelling);
          }
        }
        assertEquals(0, first.weight("value").intValue());
      }
    }
  }

  private void save(String prefix, int value) {
    try (Graph graph = new Graph();
        Session session = new Session(graph, SessionOptions.defaults().withWritablePaths(folder))) {
      graph
          .opBuilder("SaveV2", "save")
          .input(constant(graph, "prefix", Tensor.scalar(prefix)))
          .input(constant(graph, "name", Tensor.scalar("value")))
          .input(constant(graph, "whole", Tensor.scalar("")))
          .inputList(constant(graph, "value", Tensor.scalar(value)))
          .build();
      session.runner().target("save").run().close();
    }
  }

  @Test
  void noSpellingLeadsOutOfAnAllowedFolder() throws IOException {
    Path allowed = Files.createDirectory(folder.resolve("allowed"));
    Path own = Files.writeString(allowed.resolve(NAME), "own");
    Path outside = Files.writeString(folder.resolve("allowed-not"), "outside");
    try (Graph graph = new Graph();
        Session session =
            new Session(graph, SessionOptions.defaults().withReadablePaths(allowed))) {
      apply(graph, "ReadFile", "read", placeholder(graph, "path", DataType.STRING, Shape.of()));
      for (String path : spellings(own)) {
        assertEquals("own", read(session, path));
      }
      assertEquals("own", read(session, own.toString().replace("allowed", "ALLOWED")));

      for (Path refused : List.of(outside, allowed.resolve("absent\\..\\..\\allowed-not"))) {
        for (String path : spellings(refused)) {
          assertRefused(SecurityException.class, () -> read(session, path), "may not read");
        }
      }
      assertRefused(SecurityException.class, () -> read(session, allowed + "\\NUL"), "may not");
    }
  }

  private static String read(Session session, String path) {
    try (Result result = session.runner().feed("path", Tensor.scalar(path)).fetch("read").run()) {
      return result.get(0).stringValue();
    }
  }
}
