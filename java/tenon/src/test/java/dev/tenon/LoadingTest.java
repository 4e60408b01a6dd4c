package dev.tenon;

import static dev.tenon.Fixtures.FILES;
import static dev.tenon.Fixtures.assertRefused;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The models are written by {@code scripts/fixtures/files.py}. */
class LoadingTest {
  private static final Path VOCABULARY = FILES.resolve("vocabulary");
  private static final String TMPDIR = "java.io.tmpdir";

  private final String ownTmpdir = System.getProperty(TMPDIR);
  @TempDir Path folder;
  @TempDir Path temporary;

  /** A class whose loader the tests choose. */
  static final class Owner {}

  @BeforeEach
  void watchTemporaryFiles() {
    NativeLibrary.load();
    System.setProperty(TMPDIR, temporary.toString());
  }

  @AfterEach
  void leavesNoTemporaryFiles() throws IOException {
    System.setProperty(TMPDIR, ownTmpdir);
    assertEquals(List.of(), list(temporary));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "./", "my modèle 木/", "export/1700000000/", "windows\\"})
  void loadsAZipFromAFileOrAStream(String top) throws IOException {
    Map<String, byte[]> entries = contents(VOCABULARY, top);
    entries.put("__MACOSX/" + top + "._saved_model.pb", new byte[4]);
    entries.put(".DS_Store", new byte[4]);
    Path zip = zip("model.zip", entries);
    assertServes(SavedModel.load(zip));
    try (InputStream stream = Files.newInputStream(zip)) {
      assertServes(SavedModel.load(stream, "serve"));
    }
  }

  @Test
  void assetsAreListedAlsoIfOnlyTensorFlow1sCollectionNamesThem() {
    try (SavedModel model = SavedModel.load(FILES.resolve("text"))) {
      assertEquals(Set.of("asset_path:0"), model.assetOutputs());
    }
  }

  @Test
  void keepsAPrivateCopyOnlyForAssets() throws IOException {
    try (SavedModel plain = SavedModel.load(zip("plain.zip", contents(Fixtures.AFFINE, "")))) {
      assertEquals(List.of(), list(temporary));
      assertEquals(2, plain.signatures().size());
    }
    SavedModel model = SavedModel.load(zip("assets.zip", contents(VOCABULARY, "")));
    Path copy = list(temporary).get(0);
    if (copy.getFileSystem().supportedFileAttributeViews().contains("posix")) {
      assertEquals("rwx------", PosixFilePermissions.toString(Files.getPosixFilePermissions(copy)));
    }
    assertServes(model);
  }

  @Test
  void namesTheZipAndWhatIsWrongWithIt() throws IOException {
    Map<String, byte[]> entries = contents(VOCABULARY, "m/");
    byte[] whole = Files.readAllBytes(zip("whole.zip", entries));
    InputStream cut = new ByteArrayInputStream(Arrays.copyOf(whole, whole.length / 2));
    assertRefused(TenonException.class, () -> SavedModel.load(cut), "the stream", "truncated");

    entries.remove("m/assets/words.txt");
    Path lacking = zip("lacking.zip", entries);
    assertRefused(TenonException.class, () -> SavedModel.load(lacking), "lacking.zip", "words.txt");
  }

  @Test
  void loadsFromAnyFileSystem() throws IOException {
    Map<String, byte[]> entries = contents(VOCABULARY, "a bucket/10/");
    entries.putAll(contents(Fixtures.AFFINE, "a bucket/9/"));
    entries.putAll(contents(FILES.resolve("training"), "training/"));
    entries.put("inner.zip", Files.readAllBytes(zip("inner.zip", contents(VOCABULARY, ""))));
    try (FileSystem store =
        FileSystems.newFileSystem(zip("all.zip", entries), (ClassLoader) null)) {
      for (String path : List.of("a bucket", "a bucket/10/saved_model.pb", "inner.zip")) {
        assertServes(SavedModel.load(store.getPath(path)));
      }
      try (SavedModel model = SavedModel.load(store.getPath("training/model.ckpt-2"));
          Checkpoint checkpoint = Checkpoint.open(store.getPath("training/checkpoint"))) {
        assertArrayEquals(
            checkpoint.weight("int64_2").toLongArray(), model.weight("int64_2").toLongArray());
      }
      assertRefused(
          TenonException.class, () -> SavedModel.load(store.getPath("no")), "all.zip!/no");
    }
  }

  @Test
  void loadsResourcesFromAJarOrAFolder() throws Exception {
    Map<String, byte[]> entries = contents(VOCABULARY, "my models/words/");
    entries.putAll(contents(Fixtures.FORMATS, "formats/"));
    entries.put("square.pb", Files.readAllBytes(Fixtures.SQUARE));
    try (InputStream code = Owner.class.getResourceAsStream("LoadingTest$Owner.class")) {
      entries.put("dev/tenon/LoadingTest$Owner.class", code.readAllBytes());
    }
    for (Path root : List.of(zip("app.jar", entries), write("classes", entries))) {
      try (URLClassLoader loader = new URLClassLoader(new URL[] {root.toUri().toURL()}, null);
          Graph graph = new Graph()) {
        Class<?> owner = loader.loadClass(Owner.class.getName());
        assertServes(SavedModel.loadResource(owner, "/my models/words"));
        for (String name :
            List.of("ranker.keras", "ranker.h5", "ranker.tflite", "apart/ranker.json")) {
          try (SavedModel model = SavedModel.loadResource(owner, "/formats/" + name)) {
            assertEquals(4, model.weights().size());
          }
        }
        assertEquals(2, graph.importResource(owner, "/square.pb").operations().size());
        assertRefused(
            TenonException.class, () -> SavedModel.loadResource(owner, "square.pb"), "with /");
      }
    }
  }

  @Test
  void importsAGraphFromAStreamOrAZip() throws IOException {
    byte[] text = "node { name: 'nothing' op: 'NoOp' }".getBytes(UTF_8);
    Path zip = zip("graph.zip", Map.of("top/graph.pbtxt", text, "top/labels.txt", text));
    try (Graph graph = new Graph().importGraphDef(new ByteArrayInputStream(text))) {
      assertEquals("NoOp", graph.importGraphDef(zip, "zip").operation("zip/nothing").type());
      assertEquals(2, graph.operations().size());
    }
  }

  @Test
  void runsAnOldGraphFromATrainingCluster() {
    String floats = "attr { key: 'T' value { type: DT_FLOAT } }";
    String text =
        "node { name: 'y' op: 'MatMul' input: ['x', 'x'] device: '/job:ps/task:3/gpu:7' "
            + floats
            + " attr { key: '_output_shapes' value { list { shape { dim { size: 9 } } } } } }"
            + " node { name: 'x' op: 'Placeholder' device: '/job:worker/replica:1/device:CPU:2'"
            + " attr { key: 'dtype' value { type: DT_FLOAT } }"
            + " attr { key: 'shape' value { shape {} } } }";
    try (Graph graph = new Graph().importGraphDef(text.getBytes(UTF_8));
        Session session = new Session(graph)) {
      Fixtures.assertMatrix(
          2, 18, session.runner().feed("x", Fixtures.matrix(2, 3)).fetch("y").run());
    }
  }

  /** A Path cannot hold these letters in every locale, so a graph writes the files. */
  @Test
  void loadsFromAPathWithAnyLetters() throws IOException {
    String odd = folder + "/größe 木 %20 #1 🙂";
    try (Graph graph = new Graph();
        Session session = new Session(graph, SessionOptions.defaults().withWritablePaths(folder))) {
      Output path = Fixtures.placeholder(graph, "path", DataType.STRING, Shape.scalar());
      Output bytes = Fixtures.placeholder(graph, "bytes", DataType.STRING, Shape.scalar());
      Operation write = graph.opBuilder("WriteFile", "write").input(path).input(bytes).build();
      contents(VOCABULARY, odd + "/")
          .forEach(
              (name, file) ->
                  session
                      .runner()
                      .feed(path, Tensor.scalar(name))
                      .feed(bytes, Tensor.scalar(file))
                      .target(write)
                      .run());
    }
    assertServes(SavedModel.load(odd));
  }

  private static void assertServes(SavedModel model) {
    try (model;
        Result result = model.call(Map.of("words", Tensor.of(new String[] {"ash", "fir"})))) {
      assertArrayEquals(new long[] {1, -1}, result.get("ids").toLongArray());
      assertEquals("hardwood", result.get("note").stringValue());
      assertTrue(result.get("calls").intValue() > 10);
    }
  }

  private static Map<String, byte[]> contents(Path model, String top) throws IOException {
    Map<String, byte[]> entries = new HashMap<>();
    try (Stream<Path> files = Files.walk(model)) {
      for (Path file : files.filter(Files::isRegularFile).collect(toList())) {
        String name = model.relativize(file).toString().replace('\\', '/');
        entries.put(top + name, Files.readAllBytes(file));
      }
    }
    return entries;
  }

  private Path zip(String name, Map<String, byte[]> entries) throws IOException {
    try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(folder.resolve(name)))) {
      for (Map.Entry<String, byte[]> entry : entries.entrySet()) {
        zip.putNextEntry(new ZipEntry(entry.getKey()));
        zip.write(entry.getValue());
      }
    }
    return folder.resolve(name);
  }

  private Path write(String name, Map<String, byte[]> entries) throws IOException {
    for (Map.Entry<String, byte[]> entry : entries.entrySet()) {
      Path file = folder.resolve(name).resolve(entry.getKey());
      Files.createDirectories(file.getParent());
      Files.write(file, entry.getValue());
    }
    return folder.resolve(name);
  }

  private static List<Path> list(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.collect(toList());
    }
  }
}
