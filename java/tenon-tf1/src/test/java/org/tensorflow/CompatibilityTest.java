package org.tensorflow;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Arrays;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.tensorflow.op.Ops;

/**
 * Compares signatures with those of TensorFlow's own jar, which a class loader of its own reads.
 */
class CompatibilityTest {
  private static final URL JAR = Ops.class.getProtectionDomain().getCodeSource().getLocation();

  @ParameterizedTest
  @ValueSource(
      strings = {
        "DataType",
        "EagerSession",
        "EagerSession$DevicePlacementPolicy",
        "EagerSession$Options",
        "EagerSession$ResourceCleanupStrategy",
        "ExecutionEnvironment",
        "Graph",
        "Graph$WhileSubgraphBuilder",
        "GraphOperation",
        "GraphOperationBuilder",
        "Operand",
        "Operation",
        "OperationBuilder",
        "Output",
        "SavedModelBundle",
        "SavedModelBundle$Loader",
        "Session",
        "Session$Run",
        "Session$Runner",
        "Shape",
        "Tensor",
        "TensorFlow",
        "TensorFlowException",
        "Tensors",
        "types.UInt8"
      })
  void hasTensorFlowsPublicMembers(String name) throws Exception {
    try (URLClassLoader theirs = new URLClassLoader(new URL[] {JAR}, null)) {
      assertEquals(
          describe(Class.forName("org.tensorflow." + name, false, theirs)),
          describe(Class.forName("org.tensorflow." + name)));
    }
  }

  private static Set<String> describe(Class<?> type) {
    Set<String> lines = new TreeSet<>(Set.of(type.toGenericString()));
    for (Class<?> level = type; level != null; level = level.getSuperclass()) {
      Stream.of(level.getGenericInterfaces()).forEach(face -> lines.add("implements " + face));
    }
    Stream.of(type.getFields()).forEach(field -> lines.add(field.toGenericString()));
    Stream.of(type.getConstructors()).forEach(maker -> lines.add(maker.toGenericString()));
    // Which class declares a method, and whether it is native, does not matter to a caller.
    for (Method method : type.getMethods()) {
      lines.add(
          Modifier.isStatic(method.getModifiers())
              + " "
              + method.getReturnType()
              + " "
              + method.getName()
              + Arrays.toString(method.getParameterTypes())
              + method.isVarArgs());
    }
    return lines;
  }
}
