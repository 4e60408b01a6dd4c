package dev.tenon;

import static dev.tenon.Fixtures.assertMentions;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.management.ObjectName;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** The library that comes with the classes, in the places where programs are deployed. */
@Timeout(120)
class DeploymentTest {
  private static final String SQUARED = "float32[2, 2] [[18.0, 18.0], [18.0, 18.0]]";

  @TempDir Path folder;
  private Path temporary;

  public static final class Square {
    private Square() {}

    public static void main(String[] args) {
      try (Graph graph = new Graph().importGraphDef(Path.of("graph.pb"));
          Session session = new Session(graph)) {
        Tensor x = Tensor.of(new float[] {3, 3, 3, 3}, 2, 2);
        System.out.println(session.runner().feed("input", x).fetch("output").run().get(0));
      }
    }
  }

  static final class TwoLoaders {
    private TwoLoaders() {}

    public static void main(String[] args) throws Exception {
      URL[] classes =
          Stream.of(Tenon.class, Square.class)
              .map(type -> type.getProtectionDomain().getCodeSource().getLocation())
              .toArray(URL[]::new);
      for (int i = 0; i < 2; i++) {
        ClassLoader loader = new URLClassLoader(classes, ClassLoader.getPlatformClassLoader());
        Class<?> square = loader.loadClass(Square.class.getName());
        square.getMethod("main", String[].class).invoke(null, (Object) args);
        requireOwnException(loader);
      }
      ObjectName all = new ObjectName("dev.tenon:type=NativeMemory,*");
      System.out.println(ManagementFactory.getPlatformMBeanServer().queryNames(all, null).size());
    }

    /** The thread's context class loader has a copy of Tenon too, which must not be used. */
    private static void requireOwnException(ClassLoader loader) throws Exception {
      Class<?> model = loader.loadClass(SavedModel.class.getName());
      Class<?> thrown = null;
      try {
        model.getMethod("load", String.class, String[].class).invoke(null, "absent", new String[0]);
      } catch (InvocationTargetException e) {
        thrown = e.getCause().getClass();
      }
      if (thrown != loader.loadClass(TenonException.class.getName())) {
        throw new AssertionError("not its own exception: " + thrown);
      }
    }
  }

  /** Looks like a JVM on Alpine, by having a file of that name mapped. */
  static final class OnMusl {
    private OnMusl() {}

    public static void main(String[] args) throws IOException {
      Path loader = Path.of(System.getProperty("java.library.path"), "ld-musl-x86_64.so.1");
      try (FileChannel file = FileChannel.open(Files.writeString(loader, "x"))) {
        MappedByteBuffer mapped = file.map(FileChannel.MapMode.READ_ONLY, 0, 1);
        try {
          Square.main(args);
        } finally {
          Reference.reachabilityFence(mapped);
        }
      }
    }
  }

  @BeforeEach
  void makeTemporaryFolder() throws IOException {
    temporary = Files.createDirectory(folder.resolve("temporary"));
  }

  private String run(Class<?> main, String... flags) throws Exception {
    List<String> all =
        new ArrayList<>(List.of("-Djava.io.tmpdir=" + temporary, "-Dtenon.device=cpu"));
    all.addAll(List.of(flags));
    return Jvm.run(
        Files.createTempDirectory(folder, "jvm"), main, Map.of(), all.toArray(new String[0]));
  }

  private List<Path> files() throws IOException {
    try (Stream<Path> all = Files.walk(temporary)) {
      return all.filter(Files::isRegularFile).collect(Collectors.toList());
    }
  }

  @Test
  void jvmsThatStartAtOnceLeaveOneFile() throws Exception {
    Callable<String> start = () -> run(Square.class);
    ExecutorService pool = Executors.newCachedThreadPool();
    for (Future<String> printed : pool.invokeAll(List.of(start, start, start, start))) {
      assertEquals(SQUARED, printed.get());
    }
    pool.shutdown();
    assertEquals(1, files().size());
  }

  @Test
  void eachClassLoaderGetsACopyAndABean() throws Exception {
    String twice = SQUARED + "\n" + SQUARED + "\n";
    assertEquals(twice + 2, run(TwoLoaders.class, "-Dtenon.jmx"));
    assertEquals(twice + 0, run(TwoLoaders.class, "-Dtenon.library=" + NativeLibrary.load()));
  }

  @Test
  void aTruncatedCopyIsReplacedAndOtherBuildsGo() throws Exception {
    run(Square.class);
    Path copy = Files.writeString(files().get(0), "truncated");
    Path other = Files.createFile(copy.resolveSibling("0.0.1-" + copy.getFileName()));
    Files.setLastModifiedTime(other, FileTime.fromMillis(0));
    assertEquals(SQUARED, run(Square.class));
    assertEquals(List.of(copy), files());
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "Windows has no POSIX permissions")
  void aFolderThatOthersCanWriteToIsNotUsed() throws Exception {
    run(Square.class);
    Path planted = files().get(0);
    Files.write(planted, new byte[(int) Files.size(planted)]);
    Files.setPosixFilePermissions(
        planted.getParent(), PosixFilePermissions.fromString("rwxrwxrwx"));
    String printed = run(Square.class, "-Ddev.tenon.NativeLibrary.DEBUG=1");
    assertMentions(printed, SQUARED);
    assertFalse(printed.contains(planted.toString()), printed);
    assertEquals(List.of(planted), files());
  }

  @Test
  void anUnusableFolderNamesThePropertyThatHelps() throws Exception {
    String unusable = "-Djava.io.tmpdir=" + Files.createFile(folder.resolve("file"));
    assertMentions(run(Square.class, unusable), "UnsatisfiedLinkError", "-Dtenon.tmpdir");
    assertMentions(run(Square.class, unusable, "-Dtenon.tmpdir=" + temporary), SQUARED);
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void muslIsNamedAsTheCause() throws Exception {
    assertMentions(run(OnMusl.class), "UnsatisfiedLinkError", "C library is musl", "linux-musl-");
  }
}
