package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The fixture adds up its inputs. TensorFlow Serving's own classes wrote its five records. */
class WarmUpRequestsTest {
  private static final Path TALLY = Path.of("java", "fixtures", "tally");
  private static final Path REQUESTS = TALLY.resolve("assets.extra/tf_serving_warmup_requests");

  private final SavedModel model = SavedModel.load(TALLY);

  @TempDir Path folder;

  @AfterEach
  void closeTheModel() {
    model.close();
  }

  @Test
  void eachKindOfRequestIsCalled() {
    assertEquals(5, model.replayWarmUp(REQUESTS));
    assertEquals(22_423, total());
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
    assertEquals(0, total());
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

  private float total() {
    return model.call(Map.of("x", Tensor.of(new float[1]))).get("total").floatValue();
  }

  private Path write(byte[] contents) throws IOException {
    return Files.write(folder.resolve("requests"), contents);
  }
}
