package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Plans share what they derive from the same weights, and a session keeps only so many. */
@Timeout(120)
class PlanCacheTest {
  private static final int SIDE = 1024;
  private static final long WEIGHT_BYTES = 4L * SIDE * SIDE;

  private final Graph graph = new Graph();
  private final Nodes nodes = new Nodes(graph);
  private final Output x = placeholder(graph, "x", FLOAT32, Shape.of(1, SIDE));
  private final Tensor ones = Tensor.of(Fixtures.filled(32, 1), 1, SIDE);

  private Session withRoomFor(int copies) {
    return new Session(graph, Fixtures.on(Device.cpu()).withMemoryLimit(copies * WEIGHT_BYTES));
  }

  private float first(Session session, Output output) {
    return session.runner().feed(x, ones).fetch(output).run().get(0).toFloatArray()[0];
  }

  @Test
  void plansShareFoldedAndPackedWeights() {
    Output weights = nodes.apply("Neg", nodes.constant(Fixtures.matrix(SIDE, 1)));
    Output hidden = nodes.apply("MatMul", x, weights);
    // One copy is folded and one packed, and the next plan folds a third before it shares.
    try (Session session = withRoomFor(4)) {
      for (int head = 0; head < 20; head++) {
        assertEquals(head - SIDE, first(session, nodes.apply("AddV2", hidden, nodes.floats(head))));
      }
    }
  }

  @Test
  void weightsThatDifferInOneElementAreNotShared() {
    float[] values = Fixtures.filled(SIDE, 1);
    try (Session session = withRoomFor(16)) {
      for (int extra = 0; extra < 3; extra++) {
        values[5 * SIDE] = 1 + extra;
        Output weights = nodes.apply("Neg", nodes.constant(Tensor.of(values, SIDE, SIDE)));
        assertEquals(-SIDE - extra, first(session, nodes.apply("MatMul", x, weights)));
      }
    }
  }

  @Test
  void plansThatEachDeriveTheirOwnWeightsAreDropped() {
    Output weights = nodes.constant(Fixtures.matrix(SIDE, 1));
    try (Session session = withRoomFor(80)) {
      for (int factor = 2; factor < 100; factor++) {
        Output scaled = nodes.apply("Mul", weights, nodes.floats(factor));
        assertEquals(factor * SIDE, first(session, nodes.apply("MatMul", x, scaled)));
      }
    }
  }

  @Test
  void oldPlansGoButNotThoseOfCallables() {
    AtomicInteger lowerings = new AtomicInteger();
    CustomOp counting =
        new CustomOp() {
          @Override
          public List<TensorSpec> outputs(NodeInfo node) {
            lowerings.incrementAndGet();
            return CustomOp.super.outputs(node);
          }

          @Override
          public List<Tensor> run(NodeInfo node, List<Tensor> inputs) {
            return inputs;
          }
        };
    Output old = nodes.apply("Snapshot", x);
    Output pinned = nodes.apply("Snapshot", x);
    try (Session session =
        new Session(graph, SessionOptions.defaults().withOp("Snapshot", counting))) {
      Callable callable = session.callable().feed("x").fetch(pinned.name()).build();
      callable.call(ones).close();
      first(session, old);
      for (int request = 0; request < 300; request++) {
        first(session, nodes.apply("Neg", x));
      }
      lowerings.set(0);
      callable.call(ones).close();
      assertEquals(0, lowerings.get());
      assertEquals(1, first(session, old));
      assertEquals(1, lowerings.get());
    }
  }
}
