package dev.tenon.internal.loader;

import static java.util.stream.Collectors.toCollection;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.jr.ob.JSON;
import dev.tenon.DataType;
import dev.tenon.internal.tensor.Elements;
import java.io.IOException;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Compares the jar's metadata for GraalVM with the sources of {@code native/jni}, and with the
 * classes that it names. {@code scripts/check-native-image} tries it in an executable.
 */
class NativeImageMetadataTest {
  private static final String JNI = "jni-config.json";
  private static final String REFLECTION = "reflect-config.json";

  /** The deepest nesting of arrays that the docs promise. */
  private static final int MAX_RANK = 8;

  /** The version of the crate jni whose own lookups, in its macro bind_java_type, are listed. */
  private static final String CRATE_VERSION = "0.22.5";

  /** What may be called on the crate's Env: these look up only what is listed or checked here. */
  private static final Set<String> KNOWN_CALLS =
      Set.of(
          "byte_array_from_slice",
          "call_method",
          "call_static_method",
          "cast_local",
          "exception_check",
          "find_class",
          "new_direct_byte_buffer",
          "new_global_ref",
          "new_local_ref",
          "new_weak_ref",
          "throw_new",
          "with_env");

  /** The crate's types that are in use. Each looks up its class and all the methods that it has. */
  private static final Set<String> KNOWN_TYPES =
      Set.of("JByteArray", "JByteBuffer", "JClass", "JObject");

  /** An entry of a file of metadata. */
  public static final class Entry {
    public String name;
    public Map<String, String> condition;
    public List<Member> methods = List.of();
    public boolean allPublicConstructors;

    boolean isInThisJdk() {
      return !name.equals("java.lang.VirtualThread") || Runtime.version().feature() >= 21;
    }
  }

  /** A method or a constructor. */
  public static final class Member {
    public String name;
    public List<String> parameterTypes;

    /** Throws if the class does not declare it. */
    String descriptorIn(Class<?> owner) throws ReflectiveOperationException {
      Class<?>[] parameters = new Class<?>[parameterTypes.size()];
      for (int i = 0; i < parameters.length; i++) {
        parameters[i] = classNamed(parameterTypes.get(i));
      }
      if (name.equals("<init>")) {
        parameters = owner.getDeclaredConstructor(parameters).getParameterTypes();
        return MethodType.methodType(void.class, parameters).toMethodDescriptorString();
      }
      Class<?> result = owner.getDeclaredMethod(name, parameters).getReturnType();
      return MethodType.methodType(result, parameters).toMethodDescriptorString();
    }
  }

  @Test
  void eachNameAndSignatureOfTheNativeCodeIsListed() throws Exception {
    Set<String> listed = new HashSet<>();
    for (Entry entry : read(JNI)) {
      listed.add(entry.name.replace('.', '/'));
      for (Member method : entry.methods) {
        listed.add(method.name);
        listed.add(method.descriptorIn(classNamed(entry.name)));
      }
    }
    assertAllAmong(listed, inNativeCode("jni_(?:str|sig)!\\(\\s*\"?([^\"]*)"), JNI);
  }

  @Test
  void eachExceptionCanBeFoundAndThrown() throws IOException {
    Set<String> constructible = new HashSet<>();
    for (Entry entry : read(JNI)) {
      if (entry.allPublicConstructors
          || entry.methods.stream().anyMatch(method -> method.name.equals("<init>"))) {
        constructible.add(entry.name);
      }
    }
    Set<String> thrown = new TreeSet<>();
    for (String name : inNativeCode("\"([\\w/]+(?:Exception|Error))\"")) {
      thrown.add(name.replace('/', '.'));
    }
    assertAllAmong(constructible, thrown, JNI + ", with a constructor");
    // The crate first asks Class.forName.
    assertAllAmong(namesIn(REFLECTION), thrown, REFLECTION);
  }

  @Test
  void theNativeCodeLooksNothingUpInAnotherWay() throws IOException {
    String advice = "this test, once the metadata has all that they look up";
    assertAllAmong(KNOWN_CALLS, inNativeCode("\\benv\\s*\\.(\\w+)"), advice);
    assertAllAmong(KNOWN_TYPES, inNativeCode("\\b(J[A-Z][a-z]\\w+)\\b"), advice);
    assertEquals(
        Set.of(CRATE_VERSION),
        matches("name = \"jni\"\\s+version = \"(.*)\"", Files.readString(Path.of("Cargo.lock"))),
        "compare " + JNI + " with the uses of bind_java_type in the crate jni");
  }

  @Test
  void eachClassExists() throws Exception {
    for (String file : List.of(JNI, REFLECTION)) {
      for (String name : namesIn(file)) {
        assertEquals(name, classNamed(name).getTypeName());
      }
    }
  }

  @Test
  void eachTypeOfTensorHasItsNestedArrays() throws IOException {
    Set<String> arrays = new TreeSet<>();
    for (DataType type : DataType.values()) {
      for (int rank = 1; rank <= MAX_RANK; rank++) {
        arrays.add(Elements.javaType(type).getName() + "[]".repeat(rank));
      }
    }
    assertAllAmong(namesIn(REFLECTION), arrays, REFLECTION);
  }

  @Test
  void theLibraryIsAmongTheResources() throws IOException {
    String config = JSON.std.asString(JSON.std.anyFrom(metadata("resource-config.json")));
    Set<String> patterns = matches("\"pattern\":\"([^\"]*)\"", config);
    assertTrue(patterns.stream().anyMatch(LibrarySearch.resourceName()::matches), config);
  }

  private static void assertAllAmong(Set<String> listed, Set<String> used, String where) {
    assertFalse(used.isEmpty());
    List<String> missing = used.stream().filter(name -> !listed.contains(name)).collect(toList());
    assertEquals(List.of(), missing, "add these to " + where);
  }

  private static URL metadata(String file) {
    return LibrarySearch.class.getResource("/META-INF/native-image/dev.tenon/tenon/" + file);
  }

  private static List<Entry> read(String file) throws IOException {
    List<Entry> entries = JSON.std.listOfFrom(Entry.class, metadata(file));
    return entries.stream().filter(Entry::isInThisJdk).collect(toList());
  }

  private static Set<String> namesIn(String file) throws IOException {
    return read(file).stream().map(entry -> entry.name).collect(toCollection(TreeSet::new));
  }

  /** The inverse of {@link Class#getTypeName}. */
  private static Class<?> classNamed(String name) throws ClassNotFoundException {
    if (name.endsWith("[]")) {
      Class<?> element = classNamed(name.substring(0, name.length() - "[]".length()));
      return Array.newInstance(element, 0).getClass();
    }
    // Class.forName finds no primitive type.
    for (DataType type : DataType.values()) {
      if (Elements.javaType(type).getName().equals(name)) {
        return Elements.javaType(type);
      }
    }
    return Class.forName(name, /* initialize= */ false, LibrarySearch.class.getClassLoader());
  }

  private static Set<String> inNativeCode(String pattern) throws IOException {
    Set<String> found = new TreeSet<>();
    try (Stream<Path> files = Files.walk(Path.of("native/jni"))) {
      for (Path file : files.filter(path -> path.toString().endsWith(".rs")).collect(toList())) {
        String withoutComments = Files.readString(file).replaceAll("(?m)^ *//.*", "");
        found.addAll(matches(pattern, withoutComments));
      }
    }
    return found;
  }

  /** The first group of each match. */
  private static Set<String> matches(String pattern, String text) {
    return Pattern.compile(pattern)
        .matcher(text)
        .results()
        .map(match -> match.group(1))
        .collect(toCollection(TreeSet::new));
  }
}
