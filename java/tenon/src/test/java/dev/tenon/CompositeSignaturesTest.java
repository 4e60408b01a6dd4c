package dev.tenon;

import static dev.tenon.Fixtures.FILES;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** The models are written by {@code scripts/fixtures/files.py}. */
class CompositeSignaturesTest {
  @Test
  void sparseAndRaggedInputsAreFedByTheirComponents() {
    try (SavedModel model = SavedModel.load(FILES.resolve("composite-1"))) {
      assertEquals(
          "{ragged/row_splits_0=int64[?], ragged/values=int32[?], sparse/dense_shape=int64[2],"
              + " sparse/indices=int64[?, 2], sparse/values=float32[?]}",
          model.signatures().get("serving_default").inputs().toString());
      Signature signature = model.signatures().get("serving_default");
      assertEquals(Map.of(), signature.denseInputs());
      assertEquals(Set.of("dense"), signature.denseOutputs().keySet());
      model.warmUp();
      Result result =
          model.call(
              Map.of(
                  "sparse/indices", Tensor.of(new long[] {0, 2, 1, 0}, 2, 2),
                  "sparse/values", Tensor.of(new float[] {5, 7}),
                  "sparse/dense_shape", Tensor.of(new long[] {2, 3}),
                  "ragged/values", Tensor.of(new int[] {1, 2, 3}),
                  "ragged/row_splits_0", Tensor.of(new long[] {0, 1, 3})));
      assertArrayEquals(new float[] {0, 0, 5, 7, 0, 0}, result.get("dense").toFloatArray());
      assertArrayEquals(new float[] {10, 14}, result.get("twice/values").toFloatArray());
      assertArrayEquals(new int[] {2, 3, 4}, result.get("next/values").toIntArray());
      assertArrayEquals(new long[] {0, 1, 3}, result.get("next/row_splits_0").toLongArray());
    }
  }

  @Test
  void sparseAndRaggedOutputsComeAsTheirComponents() {
    try (SavedModel model = SavedModel.load(FILES.resolve("composite-2"));
        Result result = model.call(Map.of("x", Tensor.of(new int[] {0, 4, 6, 0}, 2, 2)))) {
      assertArrayEquals(new long[] {0, 1, 1, 0}, result.get("nonzero/indices").toLongArray());
      assertArrayEquals(new int[] {4, 6}, result.get("nonzero/values").toIntArray());
      assertArrayEquals(new long[] {2, 2}, result.get("nonzero/dense_shape").toLongArray());
      assertArrayEquals(new int[] {0, 4, 6, 0}, result.get("rows/values").toIntArray());
      assertArrayEquals(new long[] {0, 2}, result.get("rows/row_splits_0").toLongArray());
      assertArrayEquals(new long[] {0, 1, 4}, result.get("rows/row_splits_1").toLongArray());
    }
  }
}
