package dev.tenon.serving;

import static dev.tenon.serving.Models.EAGER;
import static dev.tenon.serving.Models.ON_DEMAND;
import static dev.tenon.serving.Models.assertMentions;
import static dev.tenon.serving.Models.await;
import static dev.tenon.serving.Models.row;
import static dev.tenon.serving.Models.writeScaler;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.DataType;
import dev.tenon.Graph;
import dev.tenon.Output;
import dev.tenon.SavedModel;
import dev.tenon.SavedModelWriter;
import dev.tenon.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class ReloadTest {
  private static final Path TALLY = Path.of("java", "fixtures", "tally");
  private static final String WEIGHTS = "variables/variables.data-00000-of-00001";
  private static final String WARM_UP = "assets.extra/tf_serving_warmup_requests";

  private final List<SavedModel> loaded = new CopyOnWriteArrayList<>();

  @TempDir Path versions;
  @TempDir Path elsewhere;
  private ServedModel model;

  @AfterEach
  void closeTheModel() {
    if (model != null) {
      model.close();
    }
  }

  @Test
  void aNewVersionIsFoundAndServed() throws Exception {
    writeScaler(versions, 9, 1);
    Files.createDirectory(versions.resolve("notes"));
    Files.createFile(versions.resolve("99"));
    model = ServedModel.open(versions, EAGER);
    assertServes(9);

    Models.copy(writeScaler(elsewhere, 10, 1), versions.resolve("0010"));
    await(() -> model.version() == 10);
    assertServes(10);
  }

  @Test
  void aCallUnderWayFinishesOnTheOldVersionWhichIsThenFreed() throws Exception {
    Gate gate = new Gate();
    Gate.writeVersion(versions, 1);
    model = ServedModel.open(versions, noting(gate::load).withConcurrency(2));
    CompletableFuture<Response> held = gate.hold(model);

    Gate.writeVersion(versions, 2);
    assertEquals(2, model.refresh());
    assertServes(2);
    assertTrue(isOpen(loaded.get(0)));

    gate.open();
    assertEquals(1, held.get().version());
    assertEquals(Gate.HOLD, held.get().get("y").floatValue());
    await(() -> !isOpen(loaded.get(0)));
    model.close();
    await(() -> !isOpen(loaded.get(1)));
  }

  @Test
  void aHalfCopiedVersionIsReportedAndServedOnceItIsWhole() throws Exception {
    writeScaler(versions, 1, 1);
    model = ServedModel.open(versions, EAGER);
    Path weights = writeScaler(elsewhere, 2, 1).resolve(WEIGHTS);
    byte[] whole = Files.readAllBytes(weights);
    Files.write(weights, Arrays.copyOf(whole, whole.length - 1));
    Files.move(elsewhere.resolve("2"), versions.resolve("2"));
    await(() -> model.rejectedVersions().containsKey(2L));
    assertServes(1);

    Files.write(versions.resolve("2").resolve(WEIGHTS), whole);
    await(() -> model.version() == 2);
    assertEquals(Map.of(), model.rejectedVersions());
  }

  @Test
  void aVersionWhoseFilesChangeWhileItLoadsIsRejected() throws Exception {
    writeScaler(versions, 1, 1);
    Function<Path, SavedModel> duringACopy =
        folder -> {
          if (folder.endsWith("2")) {
            write(folder.resolve("vocabulary.txt"), "so far");
          }
          return SavedModel.load(folder);
        };
    model = ServedModel.open(versions, noting(duringACopy));
    writeScaler(versions, 2, 1);
    assertEquals(1, model.refresh());
    assertMentions(model.rejectedVersions().get(2L), "changed");
    assertEquals(List.of(true, false), List.of(isOpen(loaded.get(0)), isOpen(loaded.get(1))));
  }

  @Test
  void theNewestVersionThatIsFitIsServed() throws Exception {
    writeScaler(versions, 1, 1);
    model = ServedModel.open(versions, ON_DEMAND);
    writeScaler(versions, 2, 1);
    writeScaler(versions, 3, 2);
    write(writeScaler(versions, 4, 1).resolve("saved_model.pb"), "no model");
    Files.createDirectory(versions.resolve("5"));
    Models.copy(TALLY, versions.resolve("6"));

    assertEquals(2, model.refresh());
    assertServes(2);
    Map<Long, Throwable> rejected = model.rejectedVersions();
    assertEquals(Set.of(3L, 4L, 5L, 6L), rejected.keySet());
    assertMentions(rejected.get(3L), "input 'x' as float32[?, 2]", "rely on float32[?, 1]");
    assertMentions(rejected.get(4L), "saved_model.pb");

    Models.delete(versions.resolve("4"));
    model.refresh();
    assertEquals(Set.of(3L, 5L, 6L), model.rejectedVersions().keySet());
  }

  @Test
  void aFailureThatPassesIsOutlasted() throws Exception {
    writeScaler(versions, 1, 1);
    AtomicInteger tries = new AtomicInteger();
    Function<Path, SavedModel> failingOnce =
        folder -> {
          if (folder.endsWith("2") && tries.incrementAndGet() == 1) {
            throw new OutOfMemoryError("for a moment");
          }
          return SavedModel.load(folder);
        };
    model = ServedModel.open(versions, EAGER.withLoader(failingOnce));
    Files.move(writeScaler(elsewhere, 2, 1), versions.resolve("2"));
    await(() -> model.version() == 2);
    assertEquals(2, tries.get());
  }

  @Test
  void aPinnedVersionStaysUntilItIsUnpinned() throws Exception {
    writeScaler(versions, 1, 1);
    writeScaler(versions, 2, 1);
    model = ServedModel.open(versions, ON_DEMAND);
    model.pin(1);
    assertServes(1);

    writeScaler(versions, 3, 1);
    writeScaler(versions, 4, 2);
    assertEquals(1, model.refresh());
    assertMentions(
        assertThrows(IllegalArgumentException.class, () -> model.pin(7)), "[4, 3, 2, 1]");
    assertThrows(IllegalArgumentException.class, () -> model.pin(4));
    assertEquals(OptionalLong.of(1), model.pinnedVersion());
    assertServes(1);

    assertEquals(3, model.unpin());
    assertEquals(OptionalLong.empty(), model.pinnedVersion());
    try (ServedModel pinned = ServedModel.open(versions, ON_DEMAND.withPinnedVersion(2))) {
      assertEquals(2, pinned.refresh());
    }
  }

  @Test
  void aLoadThatHangsHoldsUpNoRollback() throws Exception {
    writeScaler(versions, 1, 1);
    writeScaler(versions, 2, 1);
    Semaphore hang = new Semaphore(0);
    model =
        ServedModel.open(versions, hangingAtVersion3(hang).withPollInterval(Duration.ofMillis(2)));
    Files.move(writeScaler(elsewhere, 3, 1), versions.resolve("3"));
    await(hang::hasQueuedThreads);
    model.pin(1);
    assertServes(1);
    assertEquals(Map.of(), model.rejectedVersions());

    hang.release();
    await(() -> !isOpen(loaded.get(1)));
    assertServes(1);
  }

  @Test
  void aLoadThatHangsIsRejectedInTheEnd() {
    writeScaler(versions, 1, 1);
    Semaphore hang = new Semaphore(0);
    model =
        ServedModel.open(versions, hangingAtVersion3(hang).withLoadTimeout(Duration.ofMillis(5)));
    writeScaler(versions, 3, 1);
    assertEquals(1, model.refresh());
    assertMentions(model.rejectedVersions().get(3L), "within 5 ms");
    hang.release();
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "making a link needs a privilege")
  void aLinkThatLeadsElsewhereCountsAsAChange() throws Exception {
    for (int number = 1; number <= 2; number++) {
      try (Stream<Path> files = Files.walk(writeScaler(elsewhere, number, 1))) {
        for (Path file : files.toArray(Path[]::new)) {
          Files.setLastModifiedTime(file, FileTime.fromMillis(0));
        }
      }
    }
    Path link = Files.createSymbolicLink(versions.resolve("1"), elsewhere.resolve("1"));
    model = ServedModel.open(versions, ON_DEMAND);
    Files.delete(link);
    Files.createSymbolicLink(link, elsewhere.resolve("2"));
    model.refresh();
    assertEquals(2, model.call(row(1)).get("y").floatValue());
  }

  @Test
  void aListenerCanRollBack() throws Exception {
    writeScaler(versions, 1, 1);
    model = ServedModel.open(versions, ON_DEMAND);
    model.addListener(
        new ServingListener() {
          @Override
          public void versionLoaded(long version, Duration loading) {
            model.pin(1);
          }
        });
    writeScaler(versions, 2, 1);
    assertEquals(1, model.refresh());
    assertServes(1);
  }

  @Test
  void removingAVersionRollsBackButLosingAllChangesNothing() throws Exception {
    Path folder = versions.resolve("model");
    writeScaler(folder, 1, 1);
    writeScaler(folder, 2, 1);
    model = ServedModel.open(folder, ON_DEMAND);
    Files.delete(folder.resolve("2").resolve(WEIGHTS));
    assertEquals(2, model.refresh());

    Models.delete(folder.resolve("2"));
    assertEquals(1, model.refresh());

    Models.delete(folder);
    assertThrows(UncheckedIOException.class, model::refresh);
    assertServes(1);
  }

  @Test
  void aVersionThatIsWrittenAnewIsLoadedAgain() throws Exception {
    Path first = writeScaler(versions, 1, 1);
    Files.setLastModifiedTime(first.resolve(WEIGHTS), FileTime.fromMillis(0));
    model = ServedModel.open(versions, noting(SavedModel::load));
    model.refresh();
    assertEquals(1, loaded.size());

    writeScaler(first, 5f, 1);
    model.refresh();
    assertEquals(5, model.call(row(1)).get("y").floatValue());
  }

  @Test
  void warmUpRequestsAreReplayedAndLeaveNoState() throws Exception {
    Models.copy(TALLY, versions.resolve("1"));
    model = ServedModel.open(versions, ON_DEMAND);
    assertEquals(1, model.call(Map.of("x", Tensor.of(new float[] {1}))).get("total").floatValue());

    // These requests do not fit the scaler, which shows that they are run.
    writeScaler(elsewhere, 1, 1);
    Models.copy(TALLY.resolve(WARM_UP).getParent(), elsewhere.resolve("1/assets.extra"));
    assertMentions(
        assertThrows(RuntimeException.class, () -> ServedModel.open(elsewhere)), "record 1");
  }

  @Test
  void aSignatureThatCannotRunMustBeLeftOut() {
    try (Graph graph = new Graph()) {
      Output x = Models.placeholder(graph, "x", DataType.FLOAT32, -1, 1);
      new SavedModelWriter(graph)
          .signature("copy", Map.of("x", x), Map.of("y", Models.apply(graph, "Identity", x)))
          .signature("odd", Map.of("x", x), Map.of("y", Models.apply(graph, Gate.OP, x)))
          .write(versions.resolve("1"));
    }
    assertMentions(
        assertThrows(UnsupportedOperationException.class, () -> ServedModel.open(versions)),
        "'odd'",
        Gate.OP,
        "withSignatures");

    model = ServedModel.open(versions, ON_DEMAND.withSignatures("copy"));
    assertEquals(Set.of("copy"), model.signatures().keySet());
    assertServes(1);
  }

  @Test
  void openingFallsBackOnAnOlderVersionOrSaysWhyItCannot() throws Exception {
    assertMentions(
        assertThrows(IllegalArgumentException.class, () -> ServedModel.open(versions)),
        "no versions");
    assertThrows(UncheckedIOException.class, () -> ServedModel.open(versions.resolve("absent")));
    Files.delete(writeScaler(versions, 2, 1).resolve(WEIGHTS));
    assertMentions(
        assertThrows(RuntimeException.class, () -> ServedModel.open(versions)), "variables.data");

    writeScaler(versions, 1, 1);
    model = ServedModel.open(versions, ON_DEMAND);
    assertServes(1);
    assertEquals(Set.of(2L), model.rejectedVersions().keySet());
  }

  @Test
  void theFolderMayLieOnAnotherFileSystem() throws Exception {
    URI zip = URI.create("jar:" + elsewhere.resolve("store.zip").toUri());
    try (FileSystem store = FileSystems.newFileSystem(zip, Map.of("create", "true"))) {
      Models.copy(writeScaler(versions, 1, 1), store.getPath("/ranker/1"));
      model = ServedModel.open(store.getPath("/ranker"), ON_DEMAND);
      Models.copy(writeScaler(versions, 2, 1), store.getPath("/ranker/2"));
      assertEquals(2, model.refresh());
      assertEquals("ranker", model.name());
    }
    assertServes(2);
  }

  private ServingOptions noting(Function<Path, SavedModel> loader) {
    return ON_DEMAND.withLoader(
        folder -> {
          SavedModel version = loader.apply(folder);
          loaded.add(version);
          return version;
        });
  }

  private ServingOptions hangingAtVersion3(Semaphore hang) {
    return ON_DEMAND.withLoader(
        folder -> {
          SavedModel version = SavedModel.load(folder);
          loaded.add(version);
          if (folder.endsWith("3")) {
            hang.acquireUninterruptibly();
          }
          return version;
        });
  }

  private void assertServes(int version) {
    try (Response response = model.call(row(1))) {
      assertEquals(version, response.version());
      assertEquals(version, response.get("y").floatValue());
    }
  }

  private static boolean isOpen(SavedModel version) {
    try {
      return version.metaGraphDef().length > 0;
    } catch (IllegalStateException e) {
      return false;
    }
  }

  private static void write(Path file, String text) {
    try {
      Files.writeString(file, text);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
