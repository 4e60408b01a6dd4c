import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.translate.NoopTranslator;
import java.nio.file.Path;
import java.util.Arrays;

/** Computes and predicts with DJL's TensorFlow engine. Its argument is the model affine. */
public final class Djl {
  private Djl() {}

  public static void main(String[] args) throws Exception {
    try (NDManager manager = NDManager.newBaseManager("TensorFlow");
        Model model = Model.newInstance("affine", "TensorFlow")) {
      NDArray matrix = manager.create(new float[][] {{1, 2}, {3, 4}});
      expect(matrix.matMul(matrix).sum(new int[] {0}), 22, 32);
      expect(matrix.transpose().concat(matrix).argMax(0).toType(matrix.getDataType(), false), 3, 1);

      // This writes into the memory of a result.
      NDArray changed = matrix.neg();
      changed.set(new float[] {5, 6, 7, 8});
      expect(changed.addi(1), 6, 7, 8, 9);

      model.load(Path.of(args[0]));
      try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator())) {
        NDArray x = manager.create(new float[][] {{1, 2, 3}});
        x.setName("x");
        NDArray scale = manager.create(2f);
        scale.setName("scale");
        expect(predictor.predict(new NDList(x, scale)).get("y"), 45, 55);
      }
    }
  }

  private static void expect(NDArray actual, float... expected) {
    if (!Arrays.equals(expected, actual.toFloatArray())) {
      throw new AssertionError("expected " + Arrays.toString(expected) + ", but got " + actual);
    }
  }
}
