package dev.tenon;

import static dev.tenon.DataType.FLOAT32;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The deepest graphs that the limits allow work on the smallest stack that the JVM does. */
@Timeout(120)
class SmallStackTest {
  private static final int DEPTH = 63;
  private static final String FLOAT = "attr { key: '%s' value { type: DT_FLOAT } } ";
  private static final String LIST = "attr { key: '%s' value { list { type: [%s] } } } ";
  private static final String FUNCTION = "attr { key: '%s' value { func { name: '%s' } } } ";
  private static final String X =
      "node { name: 'x' op: 'Placeholder' " + String.format(FLOAT, "dtype") + "}\n";

  @TempDir Path folder;

  /** Prints what the graph of the property {@code graph} gives, on the two extremes of stack. */
  static final class Program {
    private Program() {}

    public static void main(String[] args) throws Exception {
      // Classes are loaded on an ordinary stack, where no work moves to another thread.
      String usual = compute();
      FutureTask<String> work = new FutureTask<>(Program::compute);
      // The JVM raises the size to its least.
      new Thread(null, work, "small", 1).start();
      System.out.println(usual + " " + work.get());
    }

    private static String compute() {
      switch (System.getProperty("graph")) {
        case "branches":
          return run(branches(), false);
        case "loops":
          return run(loops(), false);
        case "calls":
          return run(calls(), true);
        case "attributes":
          return run(attributes(), false);
        case "variants":
          return run(variants(), false);
        case "image":
          return image();
        default:
          return pattern();
      }
    }
  }

  /** Imports, exports and inspects a graph, and runs {@code y} or its gradient at 3. */
  private static String run(String text, boolean differentiates) {
    try (Graph parsed = new Graph().importGraphDef(text.getBytes(UTF_8));
        Graph graph = new Graph().importGraphDef(parsed.toGraphDef());
        Session session = new Session(graph)) {
      Output x = graph.operation("x").output(0);
      Output y = graph.operation("y").output(0);
      parsed.operation("y").output(0).shape();
      Output last = Fixtures.apply(graph, "Identity", "last", y);
      Output result = differentiates ? graph.addGradients(last, List.of(x)).get(0) : last;
      Session.Runner runner = session.runner().feed(x, Tensor.scalar(3f)).fetch(result);
      assertEquals(0, runner.missingOps().size());
      return String.valueOf(runner.run().get(0).floatValue());
    }
  }

  private static String function(String name, String type, String nodes, String result) {
    return String.format(
        "function { signature { name: '%s' input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: %s } } %s ret { key: 'y' value: '%s' } }\n",
        name, type, nodes, result);
  }

  private static String node(String name, String op, String inputs, String attrs) {
    return String.format(
        "node_def { name: '%s' op: '%s' input: [%s] %s} ", name, op, inputs, attrs);
  }

  private static String unary(String op) {
    return node("n", op, "'x'", String.format(FLOAT, "T"));
  }

  /**
   * {@code y} calls {@code f0}; each function has a node that uses the next, and the last negates.
   */
  private static String nested(String op, String inputs, String attrs, String output, String more) {
    StringBuilder text = new StringBuilder(X + "node { name: 'y' op: 'f0' input: 'x' }\nlibrary {");
    for (int level = 0; level < DEPTH; level++) {
      String next = "f" + (level + 1);
      String node = node("n", op, inputs, attrs.replace("NEXT", next));
      text.append(function("f" + level, "DT_FLOAT", node, "n:" + output + ":0"));
    }
    return text + function("f" + DEPTH, "DT_FLOAT", unary("Neg"), "n:y:0") + more + "}";
  }

  private static String floatsInAndOut() {
    return String.format(LIST + LIST, "Tin", "DT_FLOAT", "Tout", "DT_FLOAT");
  }

  private static String calls() {
    String attrs = floatsInAndOut() + String.format(FUNCTION, "f", "NEXT");
    return nested("PartitionedCall", "'x'", attrs, "output", "");
  }

  private static String branches() {
    String attrs =
        floatsInAndOut()
            + String.format(
                FLOAT + FUNCTION + FUNCTION, "Tcond", "then_branch", "NEXT", "else_branch", "same");
    return nested("If", "'x', 'x'", attrs, "output", function("same", "DT_FLOAT", "", "x"));
  }

  /** Each loop runs while x is positive, which it is once. */
  private static String loops() {
    String attrs =
        String.format(
            LIST + FUNCTION + FUNCTION, "T", "DT_FLOAT", "cond", "positive", "body", "NEXT");
    return nested(
        "While",
        "'x'",
        attrs,
        "output",
        function("positive", "DT_FLOAT", unary("Relu"), "n:activations:0"));
  }

  private static String attributes() {
    int depth = 23;
    String value =
        "func { name: 'f' attr { key: 'a' value { ".repeat(depth) + "i: 1" + " } } }".repeat(depth);
    return X
        + "node { name: 'y' op: 'Neg' input: 'x' "
        + String.format(FLOAT, "T")
        + "attr { key: '_a' value { "
        + value
        + " } } }";
  }

  /** Optional values within each other, each made by a node. */
  private static String variants() {
    int depth = 20_000;
    StringBuilder text = new StringBuilder(X);
    for (int level = 0; level < depth; level++) {
      String input = level == 0 ? "x" : "v" + (level - 1);
      String types = String.format(LIST, "Toutput_types", level == 0 ? "DT_FLOAT" : "DT_VARIANT");
      text.append(
          String.format(
              "node { name: 'v%d' op: 'OptionalFromValue' input: '%s' %s}\n", level, input, types));
    }
    return text
        + "node { name: 'has' op: 'OptionalHasValue' input: 'v"
        + (depth - 1)
        + "' }\n"
        + "node { name: 'y' op: 'Cast' input: 'has' attr { key: 'SrcT' value { type: DT_BOOL } } "
        + String.format(FLOAT, "DstT")
        + "}";
  }

  /** Encoders and decoders have the largest frames of all ops. */
  private static String image() {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Nodes nodes = new Nodes(graph);
      Output x = Fixtures.placeholder(graph, "x", DataType.UINT8, Shape.of(1, 1, 1));
      Output decoded = nodes.apply("DecodePng", nodes.apply("EncodePng", x));
      Tensor pixel = Tensor.of(DataType.UINT8, new int[] {3}, 1, 1, 1);
      return String.valueOf(
          session.runner().feed(x, pixel).fetch(decoded).run().get(0).toByteArray()[0]);
    }
  }

  private static String pattern() {
    int depth = 80;
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Nodes nodes = new Nodes(graph);
      Output pattern = nodes.constant(Tensor.scalar("(a".repeat(depth) + ")*".repeat(depth)));
      Output matches = nodes.apply("RegexFullMatch", nodes.constant(Tensor.scalar("aaa")), pattern);
      Output number = nodes.builder("Cast", matches).attr("DstT", FLOAT32).build().output(0);
      return String.valueOf(session.runner().fetch(number).run().get(0).floatValue());
    }
  }

  @ParameterizedTest
  @CsvSource({
    "branches, -3.0",
    "loops, -3.0",
    "calls, -1.0",
    "attributes, -3.0",
    "variants, 1.0",
    "image, 3",
    "pattern, 1.0"
  })
  void aDeepGraphRuns(String graph, String value) throws Exception {
    String printed =
        Jvm.run(
            folder,
            Program.class,
            Map.of(),
            "-Dtenon.library=" + NativeLibrary.load(),
            "-Dgraph=" + graph);
    assertEquals(value + " " + value, printed);
  }
}
