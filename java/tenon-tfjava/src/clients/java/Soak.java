import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntConsumer;
import org.tensorflow.ConcreteFunction;
import org.tensorflow.EagerSession;
import org.tensorflow.Graph;
import org.tensorflow.Result;
import org.tensorflow.Session;
import org.tensorflow.Signature;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.op.Ops;
import org.tensorflow.op.random.RandomUniform;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TString;

/**
 * Makes each kind of call many times, and fails if the process grows. It needs Linux, and a heap of
 * a fixed size that is touched at the start.
 */
public final class Soak {
  private static final int MILLION = 1_000_000;

  /** A leak of 20 bytes in each of a million calls would show. */
  private static final long MOST_GROWTH_KB = 16 << 10;

  private Soak() {}

  public static void main(String[] args) throws IOException {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Ops tf = Ops.create(graph);
      var numbers = tf.placeholder(TFloat32.class);
      var strings = tf.placeholder(TString.class);
      var negated = tf.math.neg(numbers);
      var upper = tf.strings.upper(strings);
      soak(
          "runs",
          MILLION,
          i -> {
            // Every thousandth is large, and no two of those have one size.
            int size = i % 1000 == 0 ? 20_000 + i / 10 : 4;
            try (TFloat32 x = TFloat32.tensorOf(Shape.of(size));
                TString text = TString.vectorOf("a text that is longer than its slot: " + i)) {
              var runner = session.runner().feed(numbers, x).feed(strings, text);
              Result result = runner.fetch(negated).fetch(upper).run();
              result.close();
            }
          });
    }

    // Nothing is closed here, so all is left to the garbage collector.
    Ops eager = Ops.create();
    var one = eager.array(1f);
    soak("eager ops", MILLION, i -> eager.math.add(one, one).asTensor());
    soak(
        "eager ops with new attributes",
        MILLION / 10,
        i ->
            eager.random.randomUniform(eager.array(1), TFloat32.class, RandomUniform.seed(i + 1L)));
    soak(
        "eager variables",
        MILLION / 10,
        i -> eager.assignVariableOp(eager.varHandleOp(TFloat32.class, Shape.of(1)), one));

    soak("graphs, sessions and functions", MILLION / 20, i -> useNewObjects());
  }

  private static void useNewObjects() {
    try (Graph graph = new Graph();
        Session session = new Session(graph);
        EagerSession eager = EagerSession.create()) {
      Ops tf = Ops.create(graph);
      var x = tf.placeholder(TFloat32.class);
      var signature = Signature.builder().input("x", x).output("y", tf.math.neg(x)).build();
      session.run(tf.constant(1));
      try (ConcreteFunction function = ConcreteFunction.create(signature, graph)) {
        Ops ops = Ops.create(eager);
        ops.call(function, ops.constant(1f));
      }
    }
  }

  /** Half as many calls first fill the caches. The counted ones must add nothing. */
  private static void soak(String name, int count, IntConsumer call) throws IOException {
    int warmUp = count / 2;
    repeat(0, warmUp, call);
    long before = residentKilobytes();
    repeat(warmUp, warmUp + count, call);
    long growth = residentKilobytes() - before;

    System.out.printf("%,d %s: %,d kB more%n", count, name, growth);
    if (growth > MOST_GROWTH_KB) {
      throw new AssertionError("memory is not flat over " + name);
    }
  }

  private static void repeat(int first, int end, IntConsumer call) {
    for (int i = first; i < end; i++) {
      call.accept(i);
      // Otherwise the collector's timing would decide how much native memory waits to be freed.
      if (i % 5000 == 0) {
        System.gc();
      }
    }
  }

  private static long residentKilobytes() throws IOException {
    var lines = Files.readAllLines(Path.of("/proc/self/status")).stream();
    String line = lines.filter(text -> text.startsWith("VmRSS:")).findFirst().orElseThrow();
    return Long.parseLong(line.replaceAll("\\D", ""));
  }
}
