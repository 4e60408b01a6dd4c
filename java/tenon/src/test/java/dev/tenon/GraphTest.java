package dev.tenon;

import static dev.tenon.DataType.BOOL;
import static dev.tenon.DataType.FLOAT32;
import static dev.tenon.DataType.INT32;
import static dev.tenon.DataType.RESOURCE;
import static dev.tenon.Fixtures.apply;
import static dev.tenon.Fixtures.assertRefused;
import static dev.tenon.Fixtures.constant;
import static dev.tenon.Fixtures.placeholder;
import static dev.tenon.Fixtures.square;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.net.URI;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class GraphTest {
  private static List<String> names(Graph graph) {
    return graph.operations().stream().map(Operation::name).collect(toList());
  }

  @Test
  void describesItsOperations() {
    try (Graph graph = square()) {
      assertEquals(List.of("input", "output"), names(graph));
      Output input = graph.operation("input").output(0);
      Operation product = graph.operation("output");
      assertEquals("MatMul", product.type());
      assertEquals(List.of(input, input), product.inputs());
      assertEquals("output:0", product.output(0).name());
      assertEquals(FLOAT32, product.output(0).dataType());
      assertEquals(Shape.of(2, 2), product.output(0).shape());
      assertEquals(Optional.of(product), graph.findOperation("output"));
      assertEquals(Optional.empty(), graph.findOperation("outpt"));
      assertRefused(IllegalArgumentException.class, () -> graph.operation("outpt"), "'output'");
      assertRefused(IndexOutOfBoundsException.class, () -> product.output(1), "'output'");
    }
  }

  @Test
  void exportsAndImportsUnderAPrefix() {
    try (Graph first = square();
        Graph second = new Graph()) {
      second.importGraphDef(first.toGraphDef(), "größe🙂").importGraphDef(Fixtures.SQUARE, "b");
      assertEquals(
          List.of("größe🙂/input", "größe🙂/output", "b/input", "b/output"), names(second));
      assertRefused(
          IllegalArgumentException.class,
          () -> second.importGraphDef(Fixtures.SQUARE, "größe🙂"),
          "größe🙂/input");
      assertEquals(4, second.operations().size());
    }
  }

  @Test
  void importsFromAnyFileSystem(@TempDir Path folder) throws IOException {
    URI zip = URI.create("jar:" + folder.resolve("models.zip").toUri());
    try (FileSystem files = FileSystems.newFileSystem(zip, Map.of("create", "true"));
        Graph graph = new Graph()) {
      graph.importGraphDef(Files.copy(Fixtures.SQUARE, files.getPath("square.pb")));
      assertEquals(List.of("input", "output"), names(graph));
    }
  }

  @Test
  void refusesBadFiles(@TempDir Path folder) throws IOException {
    byte[] whole = Files.readAllBytes(Fixtures.SQUARE);
    Path cut = Files.write(folder.resolve("cut.pb"), Arrays.copyOf(whole, 100));
    try (Graph graph = new Graph()) {
      assertRefused(
          IllegalArgumentException.class, () -> graph.importGraphDef(cut), "cut.pb", "truncated");
      assertRefused(
          TenonException.class, () -> graph.importGraphDef(folder.resolve("none.pb")), "none.pb");
      assertThrows(NullPointerException.class, () -> graph.importGraphDef((byte[]) null));
      assertEquals(List.of(), graph.operations());
    }
  }

  @Test
  void buildsOperationsAndInfersTheirShapes() {
    try (Graph graph = new Graph()) {
      Output x = placeholder(graph, "x", FLOAT32, Shape.of(-1, 3));
      Operation first = graph.opBuilder("NoOp", "first").build();
      Operation joined =
          graph
              .opBuilder("ConcatV2", "joined")
              .inputList(x, x)
              .input(constant(graph, "axis", Tensor.scalar(1)))
              .controlInput(first)
              .device("/cpu:0")
              .build();
      assertEquals(Shape.of(-1, 6), joined.output(0).shape());
      assertEquals(List.of(first), joined.controlInputs());
      assertEquals("/cpu:0", joined.device());
      assertEquals(List.of(), first.outputs());
      assertEquals(Shape.unknown(), placeholder(graph, "any", BOOL, Shape.unknown()).shape());
      Operation variable =
          graph
              .opBuilder("VarHandleOp", "v")
              .attr("dtype", FLOAT32)
              .attr("shape", Shape.scalar())
              .build();
      assertEquals(RESOURCE, variable.output(0).dataType());
    }
  }

  @Test
  void passesAttributesToTheEngine() {
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      Output image = constant(graph, "image", Tensor.of(new float[] {-8, -6, 2, 1}, 1, 1, 4, 1));
      long[] pairs = {1, 1, 2, 1};
      Output pooled =
          graph
              .opBuilder("MaxPool", "pool")
              .input(image)
              .attr("ksize", pairs)
              .attr("strides", pairs)
              .attr("padding", "VALID")
              .build()
              .output(0);
      Output leaky =
          graph.opBuilder("LeakyRelu", "leaky").input(pooled).attr("alpha", 0.5f).build().output(0);
      Output column =
          graph
              .opBuilder("Squeeze", "column")
              .input(leaky)
              .attr("squeeze_dims", new long[] {0, 1})
              .build()
              .output(0);
      graph
          .opBuilder("MatMul", "norm")
          .input(column)
          .input(column)
          .attr("transpose_a", true)
          .build();
      assertEquals(13f, session.runner().fetch("norm").run().get(0).floatValue());
    }
  }

  @Test
  void keepsAnAttributeWhoseTensorIsClosed() {
    int[] values = IntStream.range(0, 5000).toArray();
    try (Graph graph = new Graph();
        Session session = new Session(graph)) {
      OperationBuilder builder = graph.opBuilder("Const", "c").attr("dtype", INT32);
      try (Tensor value = Tensor.of(values)) {
        builder.attr("value", value);
      }
      builder.build();
      assertArrayEquals(values, session.runner().fetch("c").run().get(0).toIntArray());
      assertRefused(IllegalStateException.class, builder::build, "already been built");
    }
  }

  @Test
  void refusesBadOperations() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    try (Graph graph = square();
        Graph other = square()) {
      Output x = graph.operation("input").output(0);
      Output wide = placeholder(graph, "wide", FLOAT32, Shape.of(3, 3));
      assertRefused(bad, () -> apply(graph, "Matmul", "y", x, x), "'y'", "'MatMul'");
      assertRefused(bad, () -> apply(graph, "MatMul", "y", x), "'y'", "inputs");
      assertRefused(bad, () -> apply(graph, "MatMul", "y", x, wide), "'y'", "[3, 3]");
      assertRefused(bad, () -> apply(graph, "MatMul", "output", x, x), "'output'");
      assertRefused(bad, () -> apply(other, "MatMul", "y", x, x), "another graph");
      assertEquals(List.of("input", "output", "wide"), names(graph));
    }
  }

  @Test
  void refusesUseAfterClose() {
    Graph graph = square();
    Output output = graph.operation("output").output(0);
    graph.close();
    graph.close();
    assertEquals("output:0", output.name());
    for (Executable use :
        List.<Executable>of(
            graph::operations, graph::toGraphDef, output::shape, () -> new Session(graph))) {
      assertRefused(IllegalStateException.class, use, "the Graph is closed");
    }
  }
}
