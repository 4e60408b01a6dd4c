import dev.tenon.DataType;
import dev.tenon.Graph;
import dev.tenon.Output;
import dev.tenon.SavedModel;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Tenon's half of {@code scripts/check_interop.py}. Its argument is the folder that they share. */
final class WriteFiles {
  public static void main(String[] args) throws IOException {
    Path folder = Path.of(args[0]);
    try (SavedModel model = SavedModel.load(folder.resolve("before"))) {
      model.session().runner().target("change").run();
      model.saveCheckpoint(folder.resolve("after"));
      Files.write(folder.resolve("exported.meta"), model.metaGraphDef());
    }
    try (Graph graph = new Graph()) {
      Output x =
          graph
              .opBuilder("Placeholder", "x")
              .attr("dtype", DataType.FLOAT32)
              .attr("shape", Shape.of(-1, 2))
              .build()
              .output(0);
      Output w = constant(graph, "w", Tensor.of(new float[] {1, 2, 3, 4}, 2, 2));
      Output product =
          graph.opBuilder("MatMul", "xw").input(x).input(w).attr("transpose_b", true).build().output(0);
      Output axis = constant(graph, "axis", Tensor.scalar(1));
      graph.opBuilder("ConcatV2", "y").inputList(product, x).input(axis).build();
      constant(graph, "text", Tensor.of(new String[] {"tenon", ""}));
      Files.write(folder.resolve("built.pb"), graph.toGraphDef());
    }
  }

  private static Output constant(Graph graph, String name, Tensor value) {
    return graph.opBuilder("Const", name).attr("dtype", value.dataType()).attr("value", value).build().output(0);
  }
}
