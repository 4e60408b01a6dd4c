package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.StreamHandler;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The fixture adds up its inputs, and prints the total. TensorFlow Serving's own classes wrote its
 * five records.
 */
class WarmUpRequestsTest {
  private static final Path TALLY = Path.of("java", "fixtures", "tally");
  private static final Path REQUESTS = TALLY.resolve("assets.extra/tf_serving_warmup_requests");

  private final SavedModel model = SavedModel.load(TALLY);

  private final List<String> printed = new ArrayList<>();
  private final Logger logger = Logger.getLogger("dev.tenon");
  private final Handler handler =
      new StreamHandler() {
        @Override
        public synchronized void publish(LogRecord record) {
          printed.add(record.getMessage());
        }
      };

  @TempDir Path folder;

  @BeforeEach
  void listen() {
    logger.addHandler(handler);
    logger.setUseParentHandlers(false);
  }

  @AfterEach
  void closeAll() {
    logger.removeHandler(handler);
    logger.setUseParentHandlers(true);
    model.close();
  }

  @Test
  void eachKindOfRequestIsCalledAndChangesNothing() {
    assertEquals(5, model.replayWarmUp(REQUESTS));
    assertEquals(List.of("3", "20", "2400", "10000", "10000"), printed);
    assertEquals(0, model.call(Map.of("x", Tensor.of(new float[1]))).get("total").floatValue());
  }

  @Test
  void onlyTheChosenSignaturesAreCalled() {
    assertEquals(1, model.replayWarmUp(REQUESTS, "serving_default"));
    assertEquals(List.of("3"), printed);
  }

  @Test
  void anEmptyFileAsksForNothing() throws IOException {
    assertEquals(0, model.replayWarmUp(write(new byte[0])));
  }

  @Test
  void aDamagedFileIsRefusedBeforeAnyCall() throws IOException {
    byte[] whole = Files.readAllBytes(REQUESTS);
    Path cut = write(Arrays.copyOf(whole, whole.length - 1));
    assertRefused(TenonException.class, () -> model.replayWarmUp(cut), cut.toString(), "truncated");

    whole[whole.length / 2] ^= 1;
    Path flipped = write(whole);
    assertRefused(TenonException.class, () -> model.replayWarmUp(flipped), "checksum");

    Path absent = folder.resolve("absent");
    assertRefused(TenonException.class, () -> model.replayWarmUp(absent), absent.toString());
    assertEquals(List.of(), printed);
  }

  @Test
  void moreThanAThousandRecordsAreRefused() throws IOException {
    ByteArrayOutputStream repeated = new ByteArrayOutputStream();
    byte[] five = Files.readAllBytes(REQUESTS);
    for (int i = 0; i < 200; i++) {
      repeated.write(five);
    }
    assertEquals(1000, model.replayWarmUp(write(repeated.toByteArray())));

    repeated.write(five);
    Path tooMany = write(repeated.toByteArray());
    assertRefused(TenonException.class, () -> model.replayWarmUp(tooMany), "more than 1000");
  }

  @Test
  void aCallThatFailsNamesItsRecord() {
    try (SavedModel other = SavedModel.load(Fixtures.AFFINE)) {
      assertRefused(TenonException.class, () -> other.replayWarmUp(REQUESTS), "record 1", "scale");
    }
  }

  private Path write(byte[] contents) throws IOException {
    return Files.write(folder.resolve("requests"), contents);
  }
}
