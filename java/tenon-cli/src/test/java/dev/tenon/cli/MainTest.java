package dev.tenon.cli;

import static dev.tenon.cli.Commands.assertMentions;
import static dev.tenon.cli.Commands.tenon;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.jr.ob.JSON;
import dev.tenon.DataType;
import dev.tenon.Device;
import dev.tenon.Graph;
import dev.tenon.Images;
import dev.tenon.Output;
import dev.tenon.SavedModelWriter;
import dev.tenon.Shape;
import dev.tenon.nn.ImageFiles;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import javax.imageio.ImageIO;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class MainTest {
  private static final String AFFINE = "java/fixtures/affine";
  private static final String FORMATS = "tests/fixtures/formats/";

  @TempDir Path folder;

  /** A graph of one op, from {@code x} to a node with an awkward name. */
  private Path graph(String op, DataType type, Shape shape) throws IOException {
    try (Graph graph = new Graph()) {
      Output x =
          graph
              .opBuilder("Placeholder", "x")
              .attr("dtype", type)
              .attr("shape", shape)
              .build()
              .output(0);
      graph.opBuilder(op, "y\"\\").input(x).build();
      return Files.write(folder.resolve("graph.pb"), graph.toGraphDef());
    }
  }

  private static String only(String json) {
    return json.substring(json.indexOf(':') + 1, json.length() - 1);
  }

  @Test
  void devicesEndsWithTheCpu() throws IOException {
    assertMentions(tenon(0, "devices"), "cuda: ", "cpu: available");
    Map<String, Object> report = JSON.std.mapFrom(tenon(0, "devices", "--json"));
    assertTrue(((List<?>) report.get("devices")).contains("cpu:0"));
  }

  @Test
  void devicesChecksEachGpuAndRemembersItsVerdict() throws IOException {
    String report = tenon(0, "devices", "--check");
    assertMentions(report, System.getProperty("os.version"));
    int gpus = Device.list().size() - 1;
    for (String line : List.of("check: passed", "speed: products", "the CPU's speed: products")) {
      assertEquals(gpus, report.lines().filter(it -> it.strip().startsWith(line)).count(), report);
    }
    String json = tenon(0, "devices", "--json");
    assertEquals(gpus, json.lines().filter(it -> it.contains("\"usable\" : true")).count(), json);
  }

  @Test
  void inspectSeesIntoFunctions() throws IOException {
    Path dot = folder.resolve("model.dot");
    Map<String, Object> report =
        JSON.std.mapFrom(tenon(0, "inspect", AFFINE, "--json", "--dot", dot, "--device", "cpu"));
    assertEquals(8, report.get("parameters"));
    assertEquals(1, ((Map<?, ?>) report.get("ops")).get("MatMul"));
    assertMentions(Files.readString(dot), "MatMul on cpu:0", " -> ");
    assertMentions(
        tenon(0, "inspect", AFFINE),
        "Signature bias",
        "input  x: float32[?, 3]",
        "Unsupported ops: none");
  }

  @Test
  void kerasAndLiteFilesAreInspectedRunAndTimed() throws IOException {
    Path features = Files.writeString(folder.resolve("features.json"), "[1, 2, 3]");
    for (String name : List.of("ranker.keras", "ranker.h5", "ranker.tflite", "apart/ranker.json")) {
      String format = name.endsWith(".tflite") ? "TensorFlow Lite" : "Keras";
      assertMentions(tenon(0, "inspect", FORMATS + name), name + ": " + format, "11 parameters");
      assertEquals("[[18.5]]", only(tenon(0, "run", FORMATS + name, "-i", features, "--json")));
    }
    assertMentions(
        tenon(0, "bench", FORMATS + "ranker.keras", "--seconds=0.01", "--warmup=0"),
        "features=float32[1, 3]");

    Path config = Files.copy(Path.of(FORMATS, "apart/ranker.json"), folder.resolve("alone.json"));
    String weights = "--weights-file=" + FORMATS + "apart/ranker.weights.h5";
    assertMentions(tenon(0, "inspect", config, weights), "withWeights(");
    assertMentions(tenon(1, "inspect", config), "weights");
    assertMentions(tenon(3, "inspect", FORMATS + "custom.keras"), "Gain", "double", "cube");
  }

  @Test
  void anImageSpansAnInt8Input() throws IOException {
    String model = FORMATS + "brightest_int8.tflite";
    assertMentions(tenon(0, "inspect", model), "int8[?, 2, 2, 3], scale 0.0039", "zero point -128");
    assertMentions(tenon(0, "inspect", model, "--json"), "\"zeroPoints\" : [ -128 ]");

    BufferedImage image = new BufferedImage(2, 2, BufferedImage.TYPE_INT_RGB);
    image.setRGB(1, 0, 0xff8000);
    Path file = folder.resolve("orange.png");
    ImageIO.write(image, "png", file.toFile());
    assertEquals("[[[[127,0,-128]]]]", only(tenon(0, "run", model, "-i", file, "--json")));
  }

  @Test
  void anUnsupportedOpIsShownAndThenRefused() throws IOException {
    Path graph = graph("RiscAbs", DataType.FLOAT32, Shape.of(1, 1));
    Path dot = folder.resolve("model.dot");
    assertMentions(
        tenon(0, "inspect", graph, "--dot", dot), "Unsupported ops: RiscAbs", "input  x");
    assertMentions(Files.readString(dot), "y\\\"\\\\\\nRiscAbs");
    assertMentions(tenon(3, "run", graph, "-i", "[[4]]"), "RiscAbs");
  }

  @ParameterizedTest
  @ValueSource(strings = {AFFINE, "tests/fixtures/models/cnn.pb", ""})
  void theSnippetCompilesAndRuns(String given) throws Exception {
    Object model = given.isEmpty() ? graph("Neg", DataType.INT32, Shape.of(-1)) : given;
    Object snippet = JSON.std.mapFrom(tenon(0, "inspect", model, "--json")).get("java");
    String source =
        "import dev.tenon.*; import java.nio.file.Path; import java.util.Map;\npublic class Snippet implements Runnable { public void run() {\n"
            + snippet
            + "}}";
    Path file = Files.writeString(folder.resolve("Snippet.java"), source);
    assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, file.toString()));
    try (var loader = new URLClassLoader(new URL[] {folder.toUri().toURL()})) {
      ((Runnable) loader.loadClass("Snippet").getConstructor().newInstance()).run();
    }
  }

  @Test
  void runTakesJsonAsWindowsSavesIt() throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("in.JSON"), "\uFEFF{\"x\": [1, 2, 3],\r\n\"scale\": 2}\r\n", UTF_16LE);
    assertEquals(
        "{\"total\":[100.0],\"y\":[[45.0,55.0]]}", tenon(0, "run", AFFINE, "-i", file, "--json"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "FLOAT32|[[1.5,\"NaN\"],[\"-Infinity\",0.0]]",
        "BFLOAT16|[1.5]",
        "FLOAT64|0.1",
        "INT64|[9007199254740993,-1]",
        "UINT8|[[],[]]",
        "BOOL|[true,false]",
        "COMPLEX64|[[1.0,2.0]]",
        "COMPLEX128|[[0.1,-1.0E300]]",
        "STRING|[\"007\",\"élan 𝄞\",\"\"]",
        "STRING|[{\"b64\":\"/wA=\"},\"a\"]"
      })
  void everyTypeSurvivesEveryFormat(DataType type, String value) throws IOException {
    Path graph = graph("Identity", type, Shape.unknown());
    Path file = folder.resolve(value.contains("b64") ? "out.json" : "out.npy");
    assertEquals(value, only(tenon(0, "run", graph, "-i", value, "-o", file, "--json")));
    assertEquals(value, only(tenon(0, "run", graph, "-i", "x=" + file, "--json")));
  }

  @Test
  void anArchiveGivesInputsByName() throws IOException {
    Path graph = graph("Identity", DataType.INT32, Shape.of(2));
    Path file = folder.resolve("both.npz");
    tenon(0, "run", graph, "-i", "[1,2]", "--fetch", "x", "-o", file);
    assertEquals("[1,2]", only(tenon(0, "run", graph, "-i", file, "--json")));
  }

  @Test
  void runFeedsAndFetchesNodesInsideFunctions() {
    String ranker = "java/fixtures/ranker";
    assertEquals(
        "{\"pool/Mean\":[[0.0,1.0,0.75]]}",
        tenon(0, "run", ranker, "-i", "words=[0,3]", "--fetch", "pool/Mean", "--json"));

    String head = " --feed pool/Mean --feed price -i pool/Mean=[0,1,0.75] -i price=[0.5] --json";
    Object[] arguments = ("run " + ranker + head).split(" ");
    assertEquals("[[-0.453125,1.28125]]", only(tenon(0, arguments)));

    assertMentions(
        tenon(1, "run", ranker, "-i", "words=[0,3]", "--fetch", "join/concat"),
        "signature 'serving_default', input 'price'");
    assertMentions(
        tenon(1, "run", ranker, "-i", "words=[0,99]", "-i", "price=[1]"),
        "signature 'serving_default', node '");
  }

  @Test
  void runTakesKeysBeforeNodesAndNamesTheSignature() throws IOException {
    Path model = folder.resolve("model");
    try (Graph graph = new Graph().importGraphDef(graph("Neg", DataType.INT32, Shape.scalar()))) {
      Output x = graph.operation("x").output(0);
      Output square = graph.opBuilder("Square", "count").input(x).build().output(0);
      Output negative = graph.opBuilder("Neg", "in").input(square).build().output(0);
      graph.opBuilder("Sign", "outside").input(x).build();
      new SavedModelWriter(graph)
          .signature("only", Map.of("in", x), Map.of("count", negative))
          .write(model);
    }
    Map.of("count", "-9", "count:0", "9", "in", "3", "outside", "1")
        .forEach(
            (name, value) ->
                assertEquals(
                    "{\"" + name + "\":" + value + "}",
                    tenon(0, "run", model, "-i", "in=3", "--fetch", name, "--json")));
    assertEquals("-9", only(tenon(0, "run", model, "--feed", "in", "-i", "in=3", "--json")));
    assertMentions(
        tenon(1, "run", model, "-i", "in=[1,2]"), "signature 'only': the input 'in' is int32[]");
  }

  @Test
  void npyMayBeBigEndianAndByColumns() throws IOException {
    String header = "{'descr': '>f8', 'fortran_order': True, 'shape': (2, 2), }\n";
    ByteBuffer bytes = ByteBuffer.allocate(10 + header.length() + 32);
    bytes.put(("\u0093NUMPY\1\0" + (char) header.length() + "\0" + header).getBytes(ISO_8859_1));
    bytes.asDoubleBuffer().put(new double[] {1, 3, 2, 4});
    Path file = Files.write(folder.resolve("x.npy"), bytes.array());
    assertEquals(
        "output: float32[2, 2] [[7.0, 10.0], [15.0, 22.0]]",
        tenon(0, "run", "graph.pb", "-i", file));
    Files.write(file, Arrays.copyOf(bytes.array(), bytes.capacity() - 1));
    assertMentions(tenon(1, "run", "graph.pb", "-i", file), file + ": it is truncated");
  }

  @Test
  void anImageIsFittedToTheModelAndWrittenBack() throws IOException {
    BufferedImage image = new BufferedImage(1, 1, BufferedImage.TYPE_INT_RGB);
    image.setRGB(0, 0, 0xff0000);
    Path file = folder.resolve("red.png");
    ImageIO.write(image, "png", file.toFile());
    tenon(
        0,
        "run",
        graph("Neg", DataType.FLOAT32, Shape.of(-1, 2, 4, 3)),
        "-i",
        file,
        "--image-range=-1,1",
        "-o",
        file);
    BufferedImage inverse = ImageIO.read(file.toFile());
    assertEquals(
        List.of(4, 2, 0xff00ffff),
        List.of(inverse.getWidth(), inverse.getHeight(), inverse.getRGB(3, 1)));
  }

  @Test
  void anImageIsStretchedCroppedOrPadded() throws IOException {
    BufferedImage image = new BufferedImage(4, 2, BufferedImage.TYPE_BYTE_GRAY);
    image.getRaster().setPixels(0, 0, 4, 2, new int[] {0, 70, 140, 210, 0, 70, 140, 210});
    Path file = folder.resolve("ramp.png");
    ImageIO.write(image, "png", file.toFile());
    Path graph = graph("Identity", DataType.UINT8, Shape.of(2, 2, 1));
    Map.of(
            "--image-fit=stretch", "[[[50],[160]],[[50],[160]]]",
            "--image-antialias=false", "[[[35],[175]],[[35],[175]]]",
            "--image-method=nearest", "[[[70],[210]],[[70],[210]]]",
            "--image-fit=crop", "[[[70],[140]],[[70],[140]]]",
            "--image-fit=pad", "[[[50],[160]],[[0],[0]]]")
        .forEach(
            (option, pixels) ->
                assertEquals(pixels, only(tenon(0, "run", graph, "-i", file, option, "--json"))));
    assertMentions(tenon(2, "run", graph, "--image-method=cubic"), "'cubic'", "bicubic");
  }

  @Test
  void anImageIsResizedAsForTraining() throws IOException {
    BufferedImage noise = new BufferedImage(61, 47, BufferedImage.TYPE_INT_RGB);
    noise.setRGB(0, 0, 61, 47, new Random(0).ints(61 * 47).toArray(), 0, 61);
    Path file = folder.resolve("noise.png");
    ImageIO.write(noise, "png", file.toFile());
    Path graph = graph("Identity", DataType.FLOAT32, Shape.of(9, 7, 3));
    String json = only(tenon(0, "run", graph, "-i", file, "--image-range=0,255", "--json"));
    String[] levels = json.replaceAll("[\\[\\]]", "").split(",", -1);

    // A dataset rounds to whole levels.
    assertArrayEquals(
        Images.rgb().withRange(0, 255).toTensor(ImageFiles.read(file, 9, 7)).toDoubleArray(),
        Arrays.stream(levels).mapToDouble(Double::parseDouble).toArray(),
        0.501);
  }

  @Test
  void badInputIsNamedAndLeavesTheOutputAlone() throws IOException {
    Path graph = graph("Identity", DataType.INT8, Shape.of(-1, 2));
    Path kept = Files.writeString(folder.resolve("kept.png"), "old");
    Map.of(
            "[[1,2],[3]]", "differ in length",
            "[[1,2],3]", "differ in depth",
            "[[1,200]]", "int8 cannot hold",
            "[[1,0.5]]", "0.5 is no int8",
            "[[1,\"2\"]]", "2 is no int8",
            "[[1,2,3]]", "is int8[?, 2], but was given",
            "[[1,2]", "bad JSON",
            "z=[1,2]", "there is no input 'z'",
            "absent.npy", "absent.npy does not exist")
        .forEach(
            (input, words) ->
                assertMentions(tenon(1, "run", graph, "-i", input, "-o", kept), words));
    assertMentions(
        tenon(1, "run", graph("Identity", DataType.INT8, Shape.of(2)), "-i", "[1,2]", "-o", kept),
        "not one grey or RGB image");
    graph("Identity", DataType.INT32, Shape.of(1, 2));
    assertMentions(tenon(1, "run", graph, "-i", "[[1,256]]", "-o", kept), "uint8 cannot hold");
    assertMentions(tenon(1, "run", graph, "-i", folder), folder + ": it is a folder");
    assertMentions(tenon(1, "inspect", graph, "--dot", folder), folder + " is a folder");
    assertEquals("old", Files.readString(kept));
    assertEquals(2, folder.toFile().list().length);
  }

  @Test
  void aWrongCommandLineHasItsOwnCode() {
    assertMentions(tenon(2), "Usage");
    assertMentions(tenon(2, "run", AFFINE, "-i", "scale=1"), "Missing --input x=");
    assertMentions(tenon(2, "run", AFFINE, "-o", "both.npy"), "holds one output");
    assertMentions(tenon(2, "bench", AFFINE, "--callers", 0), "--callers");
    assertMentions(tenon(1, "inspect", folder.resolve("absent")), "absent");
    assertMentions(tenon(0, "bench", "--help"), "--trace");
  }

  @Test
  void helpExplainsTheCommands() {
    assertEquals(tenon(0, "--help"), tenon(0, "help"));
    for (String command : List.of("devices", "inspect", "run", "bench", "help")) {
      assertMentions(tenon(0, "help"), "  " + command + " ");
      assertMentions(tenon(0, "help", command), "Usage: tenon " + command);
      assertEquals(tenon(0, command, "--help"), tenon(0, "help", command));
    }
  }

  @Test
  void anUnknownCommandOrOptionIsNamed() {
    String complaint = tenon(2, "predict", AFFINE);
    assertMentions(complaint, "no command 'predict'", "inspect, run", "See 'tenon help'.");
    assertEquals(complaint, tenon(2, "help", "predict"));
    assertEquals(complaint, tenon(2, "predict", "--help"));
    assertMentions(tenon(2, "run", AFFINE, "--inptu=1"), "--inptu", "--input", "'tenon help run'");
  }

  @Test
  void benchGeneratesWhatIsNotGiven() throws IOException {
    Path trace = folder.resolve("trace.json");
    Map<String, Object> report =
        JSON.std.mapFrom(
            tenon(
                0,
                "bench",
                AFFINE,
                "-i",
                "scale=2",
                "--batch=5",
                "--callers=2",
                "--seconds=0.01",
                "--warmup=0",
                "--trace",
                trace,
                "--profile",
                "--json"));
    assertEquals(Map.of("scale", "float32[]", "x", "float32[5, 3]"), report.get("inputs"));
    assertTrue(
        ((Map<?, ?>) report.get("latencyMillis")).keySet().containsAll(List.of("p50", "p99")));
    assertMentions(report.get("profile").toString(), "MatMul");
    assertMentions(JSON.std.anyFrom(trace.toFile()).toString(), "MatMul");
  }
}
