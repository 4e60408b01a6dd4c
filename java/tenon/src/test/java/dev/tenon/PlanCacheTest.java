package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.Fixtures.placeholder;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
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

  /** The thread on which each {@code Snapshot} was lowered. */
  private final List<Thread> lowerings = new ArrayList<>();

  private Session countingLowerings() {
    CustomOp counting =
        new CustomOp() {
          @Override
          public List<TensorSpec> outputs(NodeInfo node) {
            lowerings.add(Thread.currentThread());
            return CustomOp.super.outputs(node);
          }

          @Override
          public List<Tensor> run(NodeInfo node, List<Tensor> inputs) {
            return inputs;
          }
        };
    return new Session(graph, Fixtures.on(Device.cpu()).withOp("Snapshot", counting));
  }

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
    try (Session session = withRoomFor(90)) {
      for (int factor = 2; factor < 100; factor++) {
        Output scaled = nodes.apply("Mul", weights, nodes.floats(factor));
        assertEquals(factor * SIDE, first(session, nodes.apply("MatMul", x, scaled)));
      }
    }
  }

  @Test
  void plansThatShareWeightsFarLargerThanTheirSourceAllStay() {
    // The 24 MB become 192 MB, which is over what the cache allows for them.
    Output bytes = nodes.constant(Tensor.zeros(DataType.INT8, 3 * SIDE, 8 * SIDE));
    Output weights = nodes.apply("Neg", cast(bytes, DataType.FLOAT64));
    Output row = nodes.apply("Snapshot", nodes.ints(0));
    Output picked = cast(nodes.apply("Gather", weights, row), FLOAT32);
    List<Output> heads = new ArrayList<>();
    for (int head = 0; head < 6; head++) {
      heads.add(nodes.apply("AddV2", picked, nodes.floats(head)));
    }
    try (Session session = countingLowerings()) {
      heads.forEach(head -> first(session, head));
      lowerings.clear();
      heads.forEach(head -> assertEquals(heads.indexOf(head), first(session, head)));
      assertEquals(List.of(), lowerings);
    }
  }

  private Output cast(Output value, DataType type) {
    return nodes.builder("Cast", value).attr("DstT", type).build().output(0);
  }

  @Test
  void aGraphWithoutCallsOrLoopsIsPlannedOnAModestStackOfTheCallersOwn() throws Exception {
    Output y = nodes.apply("Snapshot", x);
    try (Session session = countingLowerings()) {
      FutureTask<Float> run = new FutureTask<>(() -> first(session, y));
      Thread caller = new Thread(null, run, "caller", 512 << 10);
      caller.start();
      assertEquals(1, run.get());
      assertEquals(Set.of(caller), Set.copyOf(lowerings));
    }
  }

  @Test
  void oldPlansGoButNotThoseOfCallables() {
    Output old = nodes.apply("Snapshot", x);
    Output pinned = nodes.apply("Snapshot", x);
    try (Session session = countingLowerings()) {
      Callable callable = session.callable().feed("x").fetch(pinned.name()).build();
      callable.call(ones).close();
      first(session, old);
      for (int request = 0; request < 300; request++) {
        first(session, nodes.apply("Neg", x));
      }
      lowerings.clear();
      callable.call(ones).close();
      assertEquals(0, lowerings.size());
      assertEquals(1, first(session, old));
      assertEquals(1, lowerings.size());
    }
  }
}
