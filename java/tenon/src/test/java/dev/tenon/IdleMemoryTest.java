package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.Fixtures.await;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Buffers are given back once they go unused. The counts are the process's, so it is a new one. */
@Timeout(90)
class IdleMemoryTest {
  private static final int HUGE = 4 << 20;

  @TempDir Path folder;

  /** Runs a huge batch in two sessions, and then small ones in the second alone. */
  static final class Program {
    private Program() {}

    public static void main(String[] args) throws InterruptedException {
      Graph graph = new Graph();
      Nodes nodes = new Nodes(graph);
      Output x = placeholder(graph, "x", FLOAT32, Shape.of(-1));
      Output axis = nodes.constant(Tensor.scalar(0));
      Output sum = nodes.apply("Sum", nodes.apply("ReverseV2", x, nodes.ints(0)), axis);
      try (Session idle = new Session(graph);
          Session busy = new Session(graph)) {
        try (Tensor huge = Tensor.zeros(FLOAT32, HUGE)) {
          idle.runner().feed(x, huge).fetch(sum).run().close();
          busy.runner().feed(x, huge).fetch(sum).run().close();
        }
        System.out.print(Tenon.liveHostBytes() >= 2 * 4L * HUGE ? "kept, " : "not kept, ");
        Session.Runner small = busy.runner().feed(x, Tensor.zeros(FLOAT32, 10_000)).fetch(sum);
        await(
            () -> {
              small.run().close();
              return Tenon.liveHostBytes() < HUGE;
            });
        System.out.println("given back");
      }
    }
  }

  @Test
  void idleAndBusySessionsGiveAHugeBatchsBuffersBack() throws Exception {
    assertEquals(
        "kept, given back", Jvm.runWithTenon(folder, Program.class, Map.of(), "device=cpu"));
  }
}
