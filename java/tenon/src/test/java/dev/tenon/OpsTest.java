package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.tenon.internal.eager.EagerSession;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

@Timeout(120)
class OpsTest {
  private static void assertValues(Device device, Tensor actual, double... expected) {
    try (actual) {
      assertEquals(device, actual.device());
      assertArrayEquals(expected, actual.toDoubleArray(), 1e-4);
    }
  }

  private static void assertInvalid(Executable call, String... words) {
    assertRefused(IllegalArgumentException.class, call, words);
  }

  static void checkOperations(Device on) {
    try (Tensor x = Tensor.of(new float[] {1, -2, 3, 4}, 2, 2).copyTo(on);
        Tensor row = Tensor.of(new float[] {1, 2}).copyTo(on);
        Tensor batch = Ops.reshape(x, 2, 1, -1)) {
      assertValues(on, Ops.matmul(x, x), -5, -10, 15, 10);
      assertValues(on, Ops.matmul(batch, x), -5, -10, 15, 10);
      assertValues(on, Ops.add(x, row), 2, 0, 4, 6);
      assertValues(on, Ops.subtract(1, x), 0, 3, -2, -3);
      assertValues(on, Ops.multiply(x, 3), 3, -6, 9, 12);
      assertValues(on, Ops.divide(x, row), 1, -1, 3, 2);
      assertValues(on, Ops.pow(x, 2), 1, 4, 9, 16);
      assertValues(on, Ops.maximum(x, 2), 2, 2, 3, 4);
      assertValues(on, Ops.minimum(x, 2), 1, -2, 2, 2);
      assertValues(on, Ops.negate(row), -1, -2);
      assertValues(on, Ops.abs(x), 1, 2, 3, 4);
      assertValues(on, Ops.sqrt(row), 1, Math.sqrt(2));
      assertValues(on, Ops.exp(row), Math.E, Math.exp(2));
      assertValues(on, Ops.log(row), 0, Math.log(2));
      assertValues(on, Ops.relu(x), 1, 0, 3, 4);
      assertValues(on, Ops.tanh(row), Math.tanh(1), Math.tanh(2));
      assertValues(on, Ops.sigmoid(row), 0.73106, 0.88080);
      assertValues(on, Ops.swish(row), 0.73106, 1.76159);
      assertValues(on, Ops.gelu(x), 0.84134, -0.04550, 2.99595, 3.99987);
      assertValues(on, Ops.softmax(row), 0.26894, 0.73106);
      assertValues(on, Ops.logSoftmax(row), -1.31326, -0.31326);
      assertValues(on, Ops.layerNorm(x, 0.75), 0.86603, -0.86603, -0.5, 0.5);
      assertValues(on, Ops.layerNorm(x, row, row, 0), 2, 0, 0, 4);
      assertValues(on, Ops.sum(x), 6);
      assertValues(on, Ops.mean(x, -1), -0.5, 3.5);
      assertValues(on, Ops.max(x, 0), 3, 4);
      assertValues(on, Ops.min(x, 0, 1), -2);
      assertValues(on, Ops.transpose(x), 1, 3, -2, 4);
      assertValues(on, Ops.transpose(batch, -1, 1, 0), 1, 3, -2, 4);
      assertArrayEquals(new long[] {0, 1}, Ops.argMax(x, 1).toLongArray());
      assertArrayEquals(new int[] {1, 2}, Ops.cast(row, DataType.INT32).toIntArray());
      Tensor axis = Tensor.scalar(0);
      assertValues(on, Ops.op("ConcatV2").inputList(row, row).input(axis).run().get(0), 1, 2, 1, 2);
      try (Result halves = Ops.op("Split").input(axis).input(x).attr("num_split", 2).run()) {
        assertValues(on, halves.get(1), 3, 4);
      }
    }
  }

  @Test
  void operationsGiveTheirValues() {
    checkOperations(Device.cpu());
  }

  @Test
  void aNumberTakesItsTensorsType() {
    assertArrayEquals(new int[] {3, -3}, Ops.divide(Tensor.of(new int[] {7, -7}), 2).toIntArray());
    assertEquals(0.1 + 0.2, Ops.add(Tensor.scalar(0.1), 0.2).doubleValue());
    Tensor halves = Tensor.of(DataType.FLOAT16, new float[] {-1000, 1000});
    assertValues(Device.cpu(), Ops.multiply(halves, 0.5), -500, 500);
    assertValues(Device.cpu(), Ops.layerNorm(halves, 1e-12), -1, 1);
    assertInvalid(() -> Ops.add(Tensor.scalar(1), 0.5), "add(int32[])", "0.5");
  }

  @Test
  void errorsNameTheOperation() {
    Tensor wide = Tensor.zeros(DataType.FLOAT32, 2, 3);
    assertInvalid(() -> Ops.matmul(wide, wide), "matmul(float32[2, 3], float32[2, 3])");
    assertInvalid(() -> Ops.add(wide, Tensor.scalar(1)), "add(float32[2, 3], int32[])");
    assertInvalid(() -> Ops.sum(wide, 2), "sum(");
    assertInvalid(() -> Ops.op("No such op").run(), "No such op");
    assertInvalid(() -> Ops.op("Const").attr("value", wide), "Const", "value");
    wide.close();
    assertRefused(IllegalStateException.class, () -> Ops.relu(wide), "relu", "closed");
  }

  @Test
  void randomOpsDrawAfreshAndRefuseASeed() {
    OpCall draw =
        Ops.op("RandomUniform").input(Tensor.of(new int[] {8})).attr("dtype", DataType.FLOAT32);
    assertFalse(Arrays.equals(draw.run().get(0).toFloatArray(), draw.run().get(0).toFloatArray()));
    assertInvalid(() -> draw.attr("seed", 1), "StatelessRandomUniform");
  }

  @Test
  void threadsShareTheCacheWhileItIsReplaced() {
    Tensor x = Tensor.scalar(-1f);
    IntStream.range(0, 3 * EagerSession.MAX_SUBGRAPHS)
        .parallel()
        .forEach(
            i -> {
              Result y = Ops.op("LeakyRelu").input(x).attr("alpha", (float) i).run();
              assertEquals(i, Ops.abs(y.get(0)).floatValue());
            });
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, disabledReason = "the test reads Linux's /proc")
  void nativeThreadsEndOnceOperationsStop(@TempDir Path folder) throws Exception {
    String library = "-Djava.library.path=" + System.getProperty("java.library.path");
    assertEquals("true 0.0", Jvm.run(folder, Idler.class, Map.of(), library, "-Dtenon.threads=2"));
  }

  /** Waits for the threads to end, and then uses an earlier result. */
  static final class Idler {
    private Idler() {}

    public static void main(String[] args) throws InterruptedException {
      Tensor x = Tensor.zeros(DataType.FLOAT32, 1024, 1024);
      Tensor y = Ops.matmul(x, x);
      boolean hadThreads = hasNativeThreads();
      Fixtures.await(() -> !hasNativeThreads());
      System.out.println(hadThreads + " " + Ops.sum(y).floatValue());
    }

    private static boolean hasNativeThreads() {
      return Arrays.stream(new File("/proc/self/task").listFiles()).anyMatch(Idler::isNative);
    }

    private static boolean isNative(File task) {
      try {
        return Files.readString(task.toPath().resolve("comm")).startsWith("tenon-cpu");
      } catch (IOException ended) {
        return false;
      }
    }
  }
}
