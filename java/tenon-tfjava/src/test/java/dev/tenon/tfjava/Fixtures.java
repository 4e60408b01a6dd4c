package dev.tenon.tfjava;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.tensorflow.Operand;
import org.tensorflow.Result;
import org.tensorflow.Session;
import org.tensorflow.Tensor;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.types.TFloat32;

/** What the tests share. */
final class Fixtures {
  /** A model that Python has exported. */
  static final String AFFINE_MODEL = "java/fixtures/affine";

  private Fixtures() {}

  static float[] floats(Tensor tensor) {
    float[] elements = new float[(int) tensor.shape().size()];
    ((TFloat32) tensor).copyTo(DataBuffers.of(elements, false, false));
    return elements;
  }

  static float[] fetch(Session.Runner runner, Operand<?> output) {
    try (Result result = runner.fetch(output).run()) {
      return floats(result.get(0));
    }
  }

  static void withProperty(String name, String value, Runnable work) {
    System.setProperty(name, value);
    try {
      work.run();
    } finally {
      System.clearProperty(name);
    }
  }

  static String printedBy(Runnable work) {
    PrintStream original = System.out;
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
    try {
      work.run();
    } finally {
      System.setOut(original);
    }
    return printed.toString(StandardCharsets.UTF_8);
  }
}
