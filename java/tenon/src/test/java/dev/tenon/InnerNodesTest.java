package dev.tenon;

import static dev.tenon.Fixtures.assertRefused;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.Reader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/**
 * Feeding and fetching the nodes inside functions. The models are written by {@code
 * scripts/create_java_fixtures.py}.
 */
class InnerNodesTest {
  private static final Class<IllegalArgumentException> BAD = IllegalArgumentException.class;

  private final SavedModel ranker = SavedModel.load(Fixtures.RANKER);
  private final SavedModel stateful = SavedModel.load(Fixtures.STATEFUL);
  private final Tensor words = Tensor.of(new int[] {0, 3, 4, 1}, 2, 2);
  private final Tensor price = Tensor.of(new float[] {0.5f, 2}, 2, 1);

  @AfterEach
  void close() {
    ranker.close();
    stateful.close();
  }

  /** What Keras itself gives for a layer of the ranker. */
  private static float[] kerasOutput(String layer) throws IOException {
    Properties layers = new Properties();
    try (Reader reader = Files.newBufferedReader(Fixtures.RANKER.resolve("layers.properties"))) {
      layers.load(reader);
    }
    String[] numbers = layers.getProperty(layer).split(" ", -1);
    float[] values = new float[numbers.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = Float.parseFloat(numbers[i]);
    }
    return values;
  }

  private float count() {
    return stateful.call("count", Map.of("step", scalar(0), "x", scalar(1))).get("y").floatValue();
  }

  private static Tensor scalar(float value) {
    return Tensor.scalar(value);
  }

  @Test
  void fetchesLayersWithoutTheInputsOfLaterOnes() throws IOException {
    Session.Runner runner = ranker.runner().feed("words", words);
    Result result = runner.fetch("embedding/GatherV2").fetch("pool/Mean").fetch("Relu:0").run();
    assertArrayEquals(kerasOutput("embedding"), result.get("embedding/GatherV2").toFloatArray());
    assertArrayEquals(kerasOutput("pool"), result.get("pool/Mean").toFloatArray());
    assertArrayEquals(kerasOutput("hidden"), result.get("Relu").toFloatArray());

    assertRefused(BAD, runner.fetch("score")::run, "input 'price'");
    assertArrayEquals(
        kerasOutput("score"), runner.feed("price", price).run().get(3).toFloatArray());
  }

  @Test
  void feedsALayerWithoutTheInputsOfEarlierOnes() throws IOException {
    Callable head = ranker.callable("serve").feed("pool/Mean").feed("price").fetch("score").build();
    Tensor pooled = Tensor.of(kerasOutput("pool"), 2, 3);
    assertArrayEquals(kerasOutput("score"), head.call(pooled, price).get(0).toFloatArray());
    assertRefused(BAD, () -> head.call(words, price), "ranker/pool/Mean", "float32");

    // The call of the earlier layer reads a variable, so TensorFlow has the results wait for it.
    Session.Runner runner = stateful.runner("look_up").feed("embedded", Tensor.of(new float[] {2}));
    assertArrayEquals(new float[] {120}, runner.fetch("y").run().get(0).toFloatArray());
  }

  @Test
  void fetchesAnyOutputOfANode() {
    Session.Runner runner = stateful.runner("look_up").feed("row", Tensor.scalar(1));
    Result result = runner.fetch("halves").fetch("halves:1").run();
    assertArrayEquals(new float[] {-2}, result.get(0).toFloatArray());
    assertArrayEquals(new float[] {-10}, result.get(1).toFloatArray());
    assertRefused(IndexOutOfBoundsException.class, () -> runner.fetch("halves:2"), "it has 2");
  }

  @Test
  void takesTheNamesThatPlacementsShow() throws IOException {
    Session.Runner whole = ranker.runner().feed("words", words).feed("price", price).fetch("score");
    List<String> listed = whole.nodeNames();
    for (Placement node : whole.placement()) {
      assertTrue(listed.contains(node.name()), node.name());
    }
    assertTrue(ranker.session().runner().nodeNames().containsAll(listed));
    assertFalse(listed.contains("serve_words"));

    TensorSpec hidden = whole.spec("hidden/Relu");
    assertEquals("float32[?, 4]", hidden.toString());
    assertTrue(listed.contains(hidden.name().replace(":0", "")));
    Session.Runner plain = ranker.session().runner().feed("serving_default_words", words);
    assertArrayEquals(
        kerasOutput("hidden"), plain.fetch(hidden.name()).run().get(0).toFloatArray());
  }

  @Test
  void helpsWithANameThatFitsNoNodeOrSeveral() {
    assertRefused(BAD, () -> ranker.runner().fetch("hiden/Relu"), "did you mean 'hidden/Relu'");
    // Keras exports each model under two signatures.
    assertRefused(
        BAD,
        () -> ranker.session().runner().fetch("hidden/Relu"),
        "2 nodes",
        ranker.runner("serve").spec("hidden/Relu").name().replace(":0", "'"));
  }

  @Test
  void keysOfBothDirectionsGoBeforeNodes() {
    // The signature has a constant 'mul/y'.
    Tensor row = Tensor.scalar(1);
    Session.Runner runner = stateful.runner("look_up").feed("row", row).fetch("y").fetch("row");
    assertEquals(
        "{y=float32[] 100.0, row=int32[] 1}", runner.feed("y", scalar(100)).run().toString());
    assertEquals("look_up_row:0", runner.spec("row").name());
    assertRefused(BAD, runner.feed("y", row)::run, "signature 'look_up', output 'y'");

    Callable echo = stateful.callable("steer").feed("y").fetch("y").build();
    assertEquals(7, echo.call(scalar(7)).get(0).floatValue());

    // The key stands for the whole call, and so for its update too.
    stateful.runner("count").feed("step", scalar(1)).feed("x", scalar(1)).target("old").run();
    assertEquals(11, count());
  }

  @Test
  void aConstantNeedsMoreThanTheLastPartOfItsName() {
    Session.Runner runner = stateful.runner("look_up").feed("row", Tensor.scalar(1)).fetch("y");
    assertRefused(BAD, () -> runner.fetch("multiples"), "the constant", "/Tile/multiples'");
    assertRefused(BAD, () -> runner.feed("y:0", scalar(1)), "the constant", "/mul/y'");
    runner.feed("mul/y", Tensor.of(new float[] {1, 2}));
    assertArrayEquals(new float[] {-60}, runner.run().get(0).toFloatArray());
  }

  @Test
  void aSignatureHasOnlyItsOwnNodes() {
    Session.Runner runner = stateful.runner("count");
    String keys = "signature 'count', with the inputs [step, x] and the outputs [old, y]: ";
    assertRefused(BAD, () -> runner.feed("xx", scalar(1)), keys + "it has no node named 'xx'");
    // Another signature's 'steer_x' is not suggested.
    assertEquals(
        keys + "it has no node named 'steer_xx'",
        assertThrows(BAD, () -> runner.fetch("steer_xx")).getMessage());

    String inner = stateful.runner("steer").spec("last").name().replace(":0", "");
    for (String name : List.of(inner, "steer_x")) {
      String message = keys + "node '" + name + "' belongs to another part of the graph";
      assertRefused(BAD, () -> runner.feed(name, scalar(1)), message);
      assertRefused(BAD, () -> runner.fetch(name), message);
      assertRefused(BAD, () -> runner.target(name), message);
      assertEquals(name + ":0", stateful.session().runner().spec(name).name());
    }
  }

  @Test
  void reachesIntoACallWithoutInputs() {
    float[] drawn = stateful.call("draw", Map.of()).get(0).toFloatArray();
    stateful.reset();
    Result result = stateful.runner("draw").fetch("RandomUniform").run();
    assertArrayEquals(drawn, result.get(0).toFloatArray());
  }

  @Test
  void reachesIntoACallWithoutOutputs() {
    String text =
        "node { name: 'a' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
            + " node { name: 'call' op: 'note' input: 'a' }"
            + " library { function {"
            + "   signature { name: 'note' input_arg { name: 'a' type: DT_FLOAT } }"
            + "   node_def { name: 'square' op: 'Square' input: 'a'"
            + "     attr { key: 'T' value { type: DT_FLOAT } } } } }";
    try (Graph graph = new Graph().importGraphDef(text.getBytes(StandardCharsets.UTF_8));
        Session session = new Session(graph)) {
      Session.Runner runner = session.runner().feed("a", scalar(3)).fetch("square");
      assertEquals(9, runner.run().get(0).floatValue());
      assertEquals(9, runner.target("call").run().get(0).floatValue());
    }
  }

  @Test
  void refusesNodesInLoopsAndBranches() {
    Session.Runner runner = stateful.runner("steer").feed("x", scalar(1));
    assertRefused(BAD, () -> runner.fetch("doubled"), "inside a loop or a branch", "While)");
    assertRefused(BAD, () -> runner.feed("root", scalar(1)), "inside a loop or a branch", "If)");
    assertFalse(runner.nodeNames().stream().anyMatch(name -> name.endsWith("/doubled")));
    assertEquals(-4, runner.fetch("last").run().get(0).floatValue());
  }

  @Test
  void runsOnlyTheEffectsThatComeBeforeAFetch() {
    Session.Runner before = stateful.runner("count").fetch("before");
    assertEquals(10, before.run().get(0).floatValue());
    assertEquals(10, count());

    // The product reads the count after the step is added to it.
    Session.Runner scaled = stateful.runner("count").feed("x", scalar(2)).fetch("scaled");
    assertEquals(26, scaled.feed("step", scalar(3)).run().get(0).floatValue());
    assertEquals(13, count());

    stateful.runner("count").feed("step", scalar(1)).target("add").run();
    assertEquals(14, count());
  }

  @Test
  void runsEachEffectOnceAndInOrderWhateverIsFedOrFetchedFirst() {
    Session.Runner runner = stateful.runner("count").feed("size", scalar(5)).feed("x", scalar(2));
    Result result = runner.fetch("scaled").fetch("y").fetch("before").fetch("old").run();
    assertEquals(
        "{scaled=float32[] 30.0, y=float32[] 30.0, before=float32[] 10.0, old=float32[] 10.0}",
        result.toString());
    assertEquals(15, count());

    // No fetch reads what the update gives, but the signature's outputs wait for it.
    Session.Runner cut = stateful.runner("count").feed("scaled", scalar(7)).feed("step", scalar(1));
    assertEquals(7, cut.fetch("y").run().get(0).floatValue());
    assertEquals(16, count());
  }

  @Test
  void leavesTheGraphAndOtherRunsAsTheyAre() throws IOException {
    byte[] graphDef = ranker.graph().toGraphDef();
    byte[] metaGraphDef = ranker.metaGraphDef();
    float[] score = kerasOutput("score");
    List<String> names = ranker.runner().nodeNames();
    IntStream.range(0, names.size())
        .parallel()
        .forEach(
            i -> {
              Session.Runner runner = ranker.runner().feed("words", words).feed("price", price);
              Result result = runner.target(names.get(i)).fetch("score").run();
              assertArrayEquals(score, result.get(0).toFloatArray());
              Result whole = ranker.call(Map.of("words", words, "price", price));
              assertArrayEquals(score, whole.get(0).toFloatArray());
            });
    assertArrayEquals(graphDef, ranker.graph().toGraphDef());
    assertArrayEquals(metaGraphDef, ranker.metaGraphDef());
  }

  @Test
  void aNameStaysValidOnceGradientsHaveInlinedItsCall() throws IOException {
    Session.Runner runner = ranker.runner().feed("words", words).fetch("hidden/Relu");
    Graph graph = ranker.graph();
    String call = runner.spec("score").name().replace(":0", "");
    Output input = graph.operation("serving_default_price").output(0);
    graph.addGradients(graph.operation(call).output(0), List.of(input));
    assertArrayEquals(kerasOutput("hidden"), runner.run().get(0).toFloatArray());

    Session.Runner later = ranker.runner().feed("words", words).fetch("pool/Mean");
    assertArrayEquals(kerasOutput("pool"), later.run().get(0).toFloatArray());
  }
}
