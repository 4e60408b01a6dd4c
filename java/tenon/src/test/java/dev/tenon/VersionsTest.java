package dev.tenon;

import static dev.tenon.Fixtures.FILES;
import static dev.tenon.Fixtures.assertMentions;
import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.net.URI;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Of a folder's numbered versions, the newest may still be on its way. */
class VersionsTest {
  private static final Path MODEL = FILES.resolve("vocabulary");
  private static final String GRAPH = "saved_model.pb";
  private static final String INDEX = "variables/variables.index";
  private static final String SHARD = "variables/variables.data-00000-of-00001";

  @TempDir Path folder;

  @Test
  void anEmptyVersionIsPassedOverWithAWarning() throws IOException {
    Fixtures.copy(MODEL, folder.resolve("8"));
    Fixtures.copy(MODEL, folder.resolve("9"));
    Files.createDirectory(folder.resolve("10"));
    List<String> warnings = new ArrayList<>();
    Logger log = Logger.getLogger("dev.tenon");
    log.setFilter(record -> !warnings.add(record.getMessage()));
    try {
      assertLoads(9, folder);
    } finally {
      log.setFilter(null);
    }
    assertMentions(warnings.toString(), "passing over " + folder.resolve("10"));

    Fixtures.copy(MODEL, folder.resolve("10"));
    assertLoads(10, folder);
    try (SavedModel named = SavedModel.load(folder.resolve("9"))) {
      assertEquals(OptionalLong.empty(), named.version());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {GRAPH, INDEX, SHARD, "assets/words.txt", "assets/note.txt"})
  void aVersionThatLacksAFileIsPassedOver(String file) throws IOException {
    Files.delete(twoVersions().resolve(file));
    assertLoads(1, folder);
  }

  @ParameterizedTest
  @ValueSource(strings = {GRAPH, INDEX, SHARD})
  void aVersionWithHalfAFileIsPassedOver(String name) throws IOException {
    Path file = twoVersions().resolve(name);
    byte[] whole = Files.readAllBytes(file);
    // Some tools give a file its whole length before they fill it.
    for (byte[] part : List.of(new byte[0], Arrays.copyOf(whole, 3), new byte[whole.length])) {
      Files.write(file, part);
      assertLoads(1, folder);
    }
  }

  @Test
  void aVersionWithOnlyTheFilesThatDescribeItIsPassedOver() throws IOException {
    Fixtures.copy(MODEL, folder.resolve("1"));
    Path newest = Files.createDirectory(folder.resolve("2"));
    Files.createFile(newest.resolve("fingerprint.pb"));
    Files.createFile(newest.resolve("keras_metadata.pb"));
    assertLoads(1, folder);
  }

  @Test
  void aCompleteVersionThatCannotServeIsAnError() throws IOException {
    Path newest = twoVersions();
    assertRefused(
        TenonException.class, () -> SavedModel.load(folder, "train"), newest + "", "tags");
    Files.writeString(newest.resolve(GRAPH), "version https://git-lfs.github.com/spec/v1\n");
    assertRefused(IllegalArgumentException.class, () -> SavedModel.load(folder), "git lfs pull");
  }

  @Test
  void withNoCompleteVersionTheNewestIsExplained() throws IOException {
    Files.delete(twoVersions().resolve(SHARD));
    Files.delete(folder.resolve("1").resolve(GRAPH));
    assertRefused(IncompleteModelException.class, () -> SavedModel.load(folder), "data-00000");
  }

  @Test
  void anotherFileSystemIsSearchedLikewise() throws IOException {
    URI zip = URI.create("jar:" + folder.resolve("store.zip").toUri());
    try (FileSystem store = FileSystems.newFileSystem(zip, Map.of("create", "true"))) {
      Path versions = store.getPath("/model");
      Fixtures.copy(MODEL, versions.resolve("1"));
      Fixtures.copy(MODEL, versions.resolve("2"));
      Files.delete(versions.resolve("2").resolve(INDEX));
      Files.createDirectory(versions.resolve("3"));
      assertLoads(1, versions);
    }
    assertLoads(1, folder.resolve("store.zip"));
  }

  @Test
  void checkpointsAndFrozenGraphsAreSearchedLikewise() throws IOException {
    Files.write(twoVersions().resolve(SHARD), new byte[0]);
    try (Checkpoint checkpoint = Checkpoint.open(folder)) {
      assertEquals(10, checkpoint.weight("calls/.ATTRIBUTES/VARIABLE_VALUE").intValue());
    }
    Path frozen = folder.resolve("frozen");
    Files.copy(Fixtures.SQUARE, Files.createDirectories(frozen.resolve("1")).resolve("graph.pb"));
    Files.createFile(Files.createDirectory(frozen.resolve("2")).resolve("graph.pb"));
    try (Graph graph = new Graph().importGraphDef(frozen)) {
      assertEquals(2, graph.operations().size());
    }
  }

  /** Returns the newer. */
  private Path twoVersions() throws IOException {
    Fixtures.copy(MODEL, folder.resolve("1"));
    return Fixtures.copy(MODEL, folder.resolve("2"));
  }

  private static void assertLoads(long version, Path versions) {
    try (SavedModel model = SavedModel.load(versions);
        Result result = model.call(Map.of("words", Tensor.of(new String[] {"ash"})))) {
      assertEquals("hardwood", result.get("note").stringValue());
      assertEquals(OptionalLong.of(version), model.version());
    }
  }
}
