package dev.tenon.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.tenon.Device;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.List;
import org.junit.jupiter.api.Test;

class DemoTest {
  @Test
  void printsPlacementAndTheSquare() {
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    PrintStream out = System.out;
    System.setOut(new PrintStream(printed, true, UTF_8));
    try {
      Demo.main(new String[] {"graph.pb"});
    } finally {
      System.setOut(out);
    }
    String device = Device.list().size() > 1 ? "gpu:0" : "cpu:0";
    assertEquals(
        List.of(
            "output: (MatMul): /job:localhost/replica:0/task:0/" + device,
            "input: (Placeholder): /job:localhost/replica:0/task:0/" + device,
            "Tenon version: " + System.getProperty("project.version"),
            "",
            "Input : [[1.0, 2.0], [3.0, 4.0]]",
            "Output: [[7.0, 10.0], [15.0, 22.0]]"),
        printed.toString(UTF_8).lines().collect(toList()));
  }
}
