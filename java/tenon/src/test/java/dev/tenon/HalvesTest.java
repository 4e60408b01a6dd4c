package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.nio.FloatBuffer;
import java.nio.ShortBuffer;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Java's conversions against the engine's {@code Cast}, on every 16-bit pattern. */
class HalvesTest {
  private static Tensor cast(Tensor x, DataType to) {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Output input = placeholder(graph, "x", x.dataType(), Shape.unknown());
      graph.opBuilder("Cast", "y").input(input).attr("DstT", to).build();
      return session.runner().feed(input, x).fetch("y").run().get(0);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"FLOAT16", "BFLOAT16"})
  void agreeWithTheEngine(DataType type) {
    ShortBuffer patterns = ShortBuffer.allocate(1 << 16);
    while (patterns.hasRemaining()) {
      patterns.put((short) patterns.position());
    }
    Tensor all = Tensor.of(type, patterns.flip());
    float[] exact = all.toFloatArray();
    assertArrayEquals(cast(all, FLOAT32).toFloatArray(), exact);

    // Rounding is decided at and beside the midpoints between neighbours.
    FloatBuffer hard = FloatBuffer.allocate(4 * exact.length);
    for (int i = 1; i < exact.length; i++) {
      float middle = exact[i - 1] / 2 + exact[i] / 2;
      hard.put(new float[] {exact[i], Math.nextDown(middle), middle, Math.nextUp(middle)});
    }
    hard.put(new float[] {65519.996f, 65520f, Float.MAX_VALUE, Float.MIN_VALUE});
    assertArrayEquals(
        cast(Tensor.of(hard.array()), type).toFloatArray(),
        Tensor.of(type, hard.array()).toFloatArray());
  }
}
