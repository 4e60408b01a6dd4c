package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertMatrix;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.matrix;
import static dev.tenon.Fixtures.on;
import static dev.tenon.Fixtures.placeholder;
import static dev.tenon.Fixtures.placementOf;
import static dev.tenon.Fixtures.product;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Callables on the CPU. */
class CallableTest {
  private final Graph graph = product();
  private final Session session = new Session(graph, on(Device.cpu()));
  private final Callable square = session.callable().feed("x").fetch("y").build();

  @AfterEach
  void close() {
    session.close();
    graph.close();
  }

  @Test
  void runsOnAnySizeFromAnyThread() {
    IntStream.range(1, 65)
        .parallel()
        .forEach(side -> assertMatrix(side, 4f * side, square.call(matrix(side, 2))));
  }

  @Test
  void takesFeedsInOrderAndNamesItsFetches() {
    Output x = graph.operation("x").output(0);
    apply(graph, "Sub", "difference", x, placeholder(graph, "b", FLOAT32, Shape.unknown()));
    Callable callable =
        session.callable().feed("b").feed("x").fetch("y").fetch("difference").build();
    Tensor[] feeds = {Tensor.scalar(1f), matrix(1, 3)};
    Result result = callable.call(feeds);
    assertEquals("{y=float32[1, 1] [[9.0]], difference=float32[1, 1] [[2.0]]}", result.toString());
    assertEquals(Device.cpu(), placementOf("y", callable.placement(feeds)).device());
    assertEquals(List.of(), callable.transfers(feeds));
  }

  @Test
  void refusesBadUse() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, square::call, "[x]", "not 0");
    assertRefused(bad, () -> square.call(Tensor.scalar(1)), "int32");
    assertRefused(bad, () -> session.callable().fetch("yy"), "'yy'");
    assertRefused(bad, () -> session.callable().feed("x").feed("x:0"), "already");
    assertRefused(NullPointerException.class, () -> square.call((Tensor) null), "'x'");
    Callable fromGpu = session.callable().feed("x", Gpus.FIRST).fetch("y").build();
    assertRefused(bad, () -> fromGpu.call(matrix(2, 1)), "'x'", "gpu:0", "cpu:0");
    assertMatrix(2, 2, square.call(matrix(2, 1)));
  }

  @Test
  void refusesWhatIsClosed() {
    Class<IllegalStateException> closed = IllegalStateException.class;
    Tensor x = matrix(2, 1);
    x.close();
    assertRefused(closed, () -> square.call(x), "Tensor fed to 'x' is closed");
    Callable other = session.callable().feed("x").fetch("y").build();
    square.close();
    assertRefused(closed, () -> square.call(matrix(2, 1)), "Callable is closed");
    assertMatrix(2, 2, other.call(matrix(2, 1)));
    session.close();
    assertRefused(closed, () -> other.call(matrix(2, 1)), "Session is closed");
  }
}
