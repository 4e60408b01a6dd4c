package dev.tenon.nn;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.tenon.Tensor;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A base that computes price - cost, whose keys sort the other way round. */
class PretrainedInputsTest {
  private final Input price = Input.of(1).named("price");
  private final Input cost = Input.of(1).named("cost");
  private final Input first = Input.of(1);
  private final Input second = Input.of(1);
  private Pretrained base;

  @BeforeEach
  void exportTheBase(@TempDir Path folder) {
    Symbol margin = Layers.add().apply(price, cost.then(Layers.rescaling(-1, 0)));
    try (Model model = Model.of(List.of(price, cost), margin)) {
      model.export(folder);
    }
    base = Examples.base(folder);
  }

  private static float withTenAndThree(Input ten, Input three, Symbol output) {
    try (Model model = Model.of(List.of(ten, three), output)) {
      return model
          .predict(Tensor.of(new float[] {10}, 1, 1), Tensor.of(new float[] {3}, 1, 1))
          .floatValue();
    }
  }

  @Test
  void namesBindInAnyOrder() {
    assertEquals(7, withTenAndThree(price, cost, base.apply(price, cost)));
    assertEquals(7, withTenAndThree(price, cost, base.apply(cost, price)));
    assertEquals(7, withTenAndThree(price, second, base.apply(price, second)));
    Symbol doubled = first.then(Layers.rescaling(2, 0).named("price"));
    assertEquals(17, withTenAndThree(first, second, base.apply(doubled, second)));
  }

  @Test
  void aMapSaysWhichIsWhich() {
    assertEquals(
        7, withTenAndThree(first, second, base.apply(Map.of("price", first, "cost", second))));
    assertEquals(
        -7, withTenAndThree(price, cost, base.apply(Map.of("price", cost, "cost", price))));
    Examples.assertRefused("[cost, price], not [price]", () -> base.apply(Map.of("price", first)));
  }

  @Test
  void whatNamesLeaveOpenIsRefused() {
    String advice = "apply(Map.of(\"cost\", ..., \"price\", ...))";
    Examples.assertRefused(advice, () -> base.apply(first, second));
    Examples.assertRefused(advice, () -> base.apply(price, price));
    Examples.assertRefused("[cost, price]", () -> Model.sequential(price, base));
  }
}
