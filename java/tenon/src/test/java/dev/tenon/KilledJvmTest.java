package dev.tenon;

import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.net.URI;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a JVM leaves in the temporary folder when it cannot run its shutdown hooks. */
class KilledJvmTest {
  @TempDir Path folder;
  @TempDir Path temporary;
  private Path zip;

  /** Loads a model whose assets keep its copy in use, and then exits or dies. */
  static final class Serve {
    public static void main(String[] args) {
      SavedModel model = SavedModel.load(System.getProperty("tenon.test.zip"));
      System.out.println(model.signatures().keySet());
      if (Boolean.getBoolean("tenon.test.dies")) {
        Runtime.getRuntime().halt(1);
      }
    }
  }

  @BeforeEach
  void zipAModel() throws IOException {
    zip = folder.resolve("model.zip");
    try (FileSystem zipped =
        FileSystems.newFileSystem(URI.create("jar:" + zip.toUri()), Map.of("create", "true"))) {
      Fixtures.copy(Fixtures.FILES.resolve("vocabulary"), zipped.getPath("/model"));
    }
  }

  @Test
  void theNextJvmRemovesADeadOnesCopyAndNoLiveOne() throws Exception {
    NativeLibrary.load();
    System.setProperty("tenon.tmpdir", temporary.toString());
    try (SavedModel live = SavedModel.load(zip)) {
      // A second load in this process must not cost the first its lock.
      SavedModel.load(zip).close();
      Set<Path> own = list(temporary);
      serve(/* dies= */ true);
      serve(/* dies= */ true);
      assertEquals(2, list(temporary).size());
      serve(/* dies= */ false);
      assertEquals(own, list(temporary));
      Result result = live.call(Map.of("words", Tensor.of(new String[] {"ash"})));
      assertEquals("hardwood", result.get("note").stringValue());
    } finally {
      System.clearProperty("tenon.tmpdir");
    }
  }

  @Test
  void halfACopyOfTheLibraryIsRemoved() throws Exception {
    String[] flags = {"-Dtenon.tmpdir=" + temporary, "-Dtenon.test.zip=" + zip};
    Jvm.run(folder, Serve.class, Map.of(), flags);
    Path draft = Files.createFile(list(temporary).iterator().next().resolve("tenon-draft-1"));
    Files.setLastModifiedTime(draft, FileTime.fromMillis(0));
    Jvm.run(folder, Serve.class, Map.of(), flags);
    assertFalse(Files.exists(draft));
  }

  private void serve(boolean dies) throws Exception {
    String[] settings = {"tmpdir=" + temporary, "test.zip=" + zip, "test.dies=" + dies};
    Fixtures.assertMentions(
        Jvm.runWithTenon(folder, Serve.class, Map.of(), settings), "[serving_default]");
  }

  private static Set<Path> list(Path parent) throws IOException {
    try (Stream<Path> files = Files.list(parent)) {
      return files.collect(toSet());
    }
  }
}
