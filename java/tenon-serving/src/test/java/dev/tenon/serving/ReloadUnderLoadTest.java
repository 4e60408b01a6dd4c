package dev.tenon.serving;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tenon.Tenon;
import dev.tenon.Tensor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(300)
class ReloadUnderLoadTest {
  private static final int RELOADS = 200;
  private static final int CALLERS = 6;
  private static final int WIDTH = 256;
  private static final long WEIGHT_BYTES = (long) WIDTH * WIDTH * Float.BYTES;

  private final Set<Long> answeringVersions = ConcurrentHashMap.newKeySet();
  private volatile boolean isOver;

  @TempDir Path versions;
  @TempDir Path staging;

  @Test
  void noCallIsLostOrMixedAndMemoryStaysFlat() throws Exception {
    Logger log = Logger.getLogger("dev.tenon.serving");
    log.setLevel(Level.WARNING);
    long bytesBefore = Tenon.liveHostBytes();
    Models.writeScaler(versions, 1, WIDTH);
    ServingOptions options = Models.EAGER.withBatching(4, Duration.ofMillis(1)).withConcurrency(2);
    ExecutorService pool = Executors.newFixedThreadPool(CALLERS);
    long mostBytes = 0;

    try (ServedModel model = ServedModel.open(versions, options)) {
      List<Future<?>> callers = new ArrayList<>();
      for (int i = 1; i <= CALLERS; i++) {
        int caller = i;
        callers.add(pool.submit(() -> callUntilOver(model, caller)));
      }
      for (int number = 2; number <= 1 + RELOADS; number++) {
        long version = number;
        Files.move(Models.writeScaler(staging, number, WIDTH), versions.resolve("" + number));
        Models.await(
            () -> answeringVersions.contains(version) || callers.stream().anyMatch(Future::isDone));
        Models.delete(versions.resolve("" + (number - 1)));
        mostBytes = Math.max(mostBytes, Tenon.liveHostBytes() - bytesBefore);
      }
      isOver = true;
      for (Future<?> caller : callers) {
        caller.get();
      }
    } finally {
      isOver = true;
      pool.shutdown();
      log.setLevel(null);
    }

    assertTrue(answeringVersions.size() >= RELOADS);
    // Up to three versions overlap, each with its weights, their packed copy and its buffers.
    assertTrue(mostBytes < 12 * WEIGHT_BYTES, mostBytes + " bytes were held");
    Models.await(() -> Tenon.liveHostBytes() <= bytesBefore);
  }

  /** Every caller has its own values, and both outputs must be those times the same version. */
  private void callUntilOver(ServedModel model, int caller) {
    long newest = 0;
    while (!isOver) {
      try (Tensor x = Tensor.of(filled(caller), 1, WIDTH);
          Response response =
              caller % 2 == 0
                  ? model.call(Map.of("x", x))
                  : model.callAsync(Map.of("x", x)).join()) {
        float[] expected = filled(caller * (int) response.version());
        assertArrayEquals(expected, response.get("y").toFloatArray());
        assertArrayEquals(expected, response.get("z").toFloatArray());
        newest = Math.max(newest, response.version());
        assertEquals(newest, response.version(), "an older version has come back");
        answeringVersions.add(newest);
      }
    }
  }

  private static float[] filled(int value) {
    float[] values = new float[WIDTH];
    Arrays.fill(values, value);
    return values;
  }
}
