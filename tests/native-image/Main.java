import dev.tenon.Cancellation;
import dev.tenon.CustomLayer;
import dev.tenon.CustomOp;
import dev.tenon.DataType;
import dev.tenon.DeadlineExceededException;
import dev.tenon.Graph;
import dev.tenon.ImportOptions;
import dev.tenon.IncompleteModelException;
import dev.tenon.OperationBuilder;
import dev.tenon.Output;
import dev.tenon.RunOptions;
import dev.tenon.SavedModel;
import dev.tenon.Session;
import dev.tenon.SessionOptions;
import dev.tenon.Tenon;
import dev.tenon.TenonException;
import dev.tenon.Tensor;
import dev.tenon.nn.Dataset;
import dev.tenon.nn.Input;
import dev.tenon.nn.Layers;
import dev.tenon.nn.Loss;
import dev.tenon.nn.Model;
import dev.tenon.nn.Optimizer;
import dev.tenon.nn.Trainer;
import dev.tenon.serving.ServedModel;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.logging.Logger;
import javax.management.ObjectName;

/**
 * Uses each part of Tenon that needs reachability metadata. {@code scripts/check-native-image}
 * compiles it to an executable, and runs that in the repository's root with a scratch folder.
 * With {@code tenon} as its first argument it is that command, which spares a second build.
 */
public final class Main {
  private static final Path AFFINE = Path.of("java/fixtures/affine");
  private static final Duration SOON = Duration.ofMillis(200);
  private static final Duration LATE = Duration.ofSeconds(10);

  /** Ends a run that has missed its cancellation, so that its step fails and does not hang. */
  private static final RunOptions AT_LAST = RunOptions.defaults().withTimeout(LATE);

  private interface Step {
    void run() throws Exception;
  }

  private Main() {}

  public static void main(String[] args) {
    if (args[0].equals("tenon")) {
      dev.tenon.cli.Main.main(Arrays.copyOfRange(args, 1, args.length));
    }
    Path scratch = Path.of(args[0]);
    Map<String, Step> steps = new LinkedHashMap<>();
    steps.put("a model from a path", () -> callAffine(SavedModel.load(AFFINE)));
    steps.put("a model from a resource", Main::resources);
    steps.put("errors", () -> errors(scratch));
    steps.put("the log", () -> log(scratch));
    steps.put("nested arrays", Main::nestedArrays);
    steps.put("a custom op", Main::customOp);
    steps.put("a custom layer", Main::customLayer);
    steps.put("a deadline and a cancellation", Main::cancellation);
    steps.put("an interrupt", () -> interrupt(Thread.ofPlatform()));
    steps.put("an interrupt of a virtual thread", () -> interrupt(Thread.ofVirtual()));
    steps.put("the JMX bean", Main::bean);
    steps.put("org.tensorflow", Main::tensorFlowApi);
    steps.put("serving", () -> serving(scratch));
    steps.put("training", () -> training(scratch));

    int failures = 0;
    for (Map.Entry<String, Step> step : steps.entrySet()) {
      try {
        step.getValue().run();
        System.out.println("ok: " + step.getKey());
      } catch (Throwable failure) {
        failures++;
        System.out.println("FAILED: " + step.getKey());
        failure.printStackTrace(System.out);
      }
    }
    System.exit(failures);
  }

  private static void callAffine(SavedModel model) {
    try (model) {
      Tensor x = Tensor.of(new float[] {1, 2, 3}, 1, 3);
      Tensor y = model.call(Map.of("x", x, "scale", Tensor.scalar(2f))).get("y");
      expect(new float[][] {{45, 55}}, y.toNested());
    }
  }

  private static void resources() {
    for (String name : List.of("/affine", "/affine/", "/affine/saved_model.pb")) {
      callAffine(SavedModel.loadResource(Main.class, name));
    }
    thrown(TenonException.class, () -> SavedModel.loadResource(Main.class, "/absent"));
  }

  private static void errors(Path scratch) throws Exception {
    thrown(TenonException.class, () -> SavedModel.load(scratch.resolve("absent")));
    thrown(IllegalArgumentException.class, () -> new Graph().opBuilder("Neg", "no input").build());
    Path unfinished = Files.createDirectories(scratch.resolve("unfinished/1"));
    thrown(IncompleteModelException.class, () -> SavedModel.load(unfinished.getParent()));
  }

  /** The native library warns of a version that it passes over. */
  private static void log(Path scratch) throws Exception {
    Path versions = scratch.resolve("versions");
    Files.createDirectories(versions.resolve("2"));
    Files.createSymbolicLink(versions.resolve("1"), AFFINE.toAbsolutePath());
    List<String> messages = new ArrayList<>();
    Logger logger = Logger.getLogger("dev.tenon");
    logger.setFilter(record -> !messages.add(record.getMessage()));
    callAffine(SavedModel.load(versions));
    expect(true, messages.toString().contains("passing over"));

    // The library has to catch this, and the load must go on.
    logger.setFilter(
        record -> {
          throw new IllegalStateException("a broken logger");
        });
    callAffine(SavedModel.load(versions));
    logger.setFilter(null);
  }

  /** The program names none of these array classes, so only the metadata has them. */
  private static void nestedArrays() {
    String types = "BOOL INT8 INT16 INT32 INT64 FLOAT32 FLOAT64 STRING";
    long[] shape = new long[8];
    Arrays.fill(shape, 1);
    for (String type : types.split(" ")) {
      Tensor zeros = Tensor.zeros(DataType.valueOf(type), shape);
      expect(shape, Tensor.fromNested(zeros.toNested()).shape().toArray());
    }
  }

  private static void customOp() {
    CustomOp square =
        (node, inputs) -> {
          float x = inputs.get(0).floatValue();
          if (x < 0) {
            throw new ArithmeticException("negative");
          }
          return List.of(Tensor.scalar(x * x));
        };
    SessionOptions options = SessionOptions.defaults().withOp("Snapshot", square);
    try (Graph graph = new Graph();
        Session session = new Session(graph, options)) {
      Output x = constant(graph, "x", Tensor.scalar(3f));
      Output y = apply(graph, "Snapshot", x);
      expect(9f, session.runner().fetch(y).run().get(0).floatValue());
      Session.Runner failing = session.runner().feed(x, Tensor.scalar(-1f)).fetch(y);
      expect("negative", thrown(TenonException.class, failing::run).getCause().getMessage());
    }
  }

  private static void customLayer() {
    CustomLayer same = call -> List.of(call.op("Identity", call.input()));
    ImportOptions layers =
        ImportOptions.defaults()
            .withLayer("Gain", same)
            .withLayer("double", same)
            .withLayer("cube", call -> List.of(call.op("ZerosLike", call.input())));
    try (SavedModel model =
        SavedModel.load("tests/fixtures/formats/custom.keras", SessionOptions.defaults(), layers)) {
      Tensor y = model.call(Map.of("x", Tensor.of(new float[] {1, 2}, 1, 2))).get("y");
      expect(new float[] {0, 0}, y.toFloatArray());
    }
  }

  private static void cancellation() {
    thrown(DeadlineExceededException.class, () -> loop(RunOptions.defaults().withTimeout(SOON)));
    Cancellation stop = new Cancellation();
    CompletableFuture.delayedExecutor(SOON.toMillis(), TimeUnit.MILLISECONDS).execute(stop::cancel);
    thrown(CancellationException.class, () -> loop(AT_LAST.withCancellation(stop)));
  }

  private static void interrupt(Thread.Builder kind) throws Exception {
    FutureTask<?> run =
        new FutureTask<>(() -> thrown(CancellationException.class, () -> loop(AT_LAST)));
    Thread thread = kind.start(run);
    Thread.sleep(SOON);
    thread.interrupt();
    run.get();
  }

  /** Runs a loop that never ends by itself. */
  private static void loop(RunOptions options) {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      List<Output> last =
          graph.whileLoop(
              List.of(constant(graph, "start", Tensor.scalar(1L))),
              (test, now) -> apply(test, "Equal", now.get(0), now.get(0)),
              (body, now) -> List.of(apply(body, "Neg", now.get(0))),
              "loop");
      session.runner().fetch(last.get(0)).run(options);
    }
  }

  private static void bean() throws Exception {
    Tenon.registerMBean();
    ObjectName name = new ObjectName("dev.tenon:type=NativeMemory");
    try (Tensor megabyte = Tensor.zeros(DataType.INT8, 1 << 20)) {
      Object bytes = ManagementFactory.getPlatformMBeanServer().getAttribute(name, "LiveHostBytes");
      expect(true, (Long) bytes >= megabyte.elementCount());
    }
  }

  private static void tensorFlowApi() throws Exception {
    try (org.tensorflow.Graph graph = new org.tensorflow.Graph();
        org.tensorflow.Session session = new org.tensorflow.Session(graph)) {
      graph.importGraphDef(Files.readAllBytes(Path.of("graph.pb")));
      org.tensorflow.Tensor<?> x = org.tensorflow.Tensor.create(new float[][] {{1, 2}, {3, 4}});
      org.tensorflow.Tensor<?> y = session.runner().feed("input", x).fetch("output").run().get(0);
      expect(new float[][] {{7, 10}, {15, 22}}, y.copyTo(new float[2][2]));
    }
  }

  private static void serving(Path scratch) throws Exception {
    Path versions = Files.createDirectories(scratch.resolve("served"));
    Files.createSymbolicLink(versions.resolve("7"), AFFINE.toAbsolutePath());
    Tensor x = Tensor.of(new float[] {1, 2, 3}, 1, 3);
    Map<String, Tensor> inputs = Map.of("x", x, "scale", Tensor.scalar(2f));
    try (ServedModel model = ServedModel.open(versions)) {
      expect(7L, model.call(inputs).version());
      expect(new float[] {45, 55}, model.callAsync(inputs).get().get("y").toFloatArray());
    }
  }

  private static void training(Path scratch) {
    Dataset data = Dataset.of(new float[][] {{0, 1}, {1, 0}}, new int[] {0, 1});
    try (Model model = Model.sequential(Input.of(2), Layers.dense(2))) {
      Trainer trainer = new Trainer(model, Loss.crossEntropy(), Optimizer.adam(0.5));
      double[] losses = trainer.checkpoints(scratch.resolve("run")).fit(data, 3).values("loss");
      expect(true, losses[2] < losses[0]);
      model.export(scratch.resolve("export"));
    }
    SavedModel.load(scratch.resolve("export")).close();
  }

  private static Output constant(Graph graph, String name, Tensor value) {
    OperationBuilder node = graph.opBuilder("Const", name).attr("dtype", value.dataType());
    return node.attr("value", value).build().output(0);
  }

  private static Output apply(Graph graph, String type, Output... inputs) {
    OperationBuilder node = graph.opBuilder(type, type);
    for (Output input : inputs) {
      node.input(input);
    }
    return node.build().output(0);
  }

  private static void expect(Object expected, Object actual) {
    if (!Objects.deepEquals(expected, actual)) {
      Object[] both = {expected, actual};
      throw new AssertionError("these differ: " + Arrays.deepToString(both));
    }
  }

  private static Exception thrown(Class<? extends Exception> expected, Step step) {
    try {
      step.run();
    } catch (Exception e) {
      if (e.getClass() != expected) {
        throw new AssertionError("expected " + expected.getName(), e);
      }
      return e;
    }
    throw new AssertionError("expected " + expected.getName());
  }
}
