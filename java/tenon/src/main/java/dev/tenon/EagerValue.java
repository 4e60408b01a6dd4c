package dev.tenon;

import dev.tenon.internal.bridge.generated.EagerOutput;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.TensorInfo;

/**
 * What the ops of an {@link Eager} take and give: a tensor, an object such as a list or a dataset,
 * or the handle of a variable, a table or an iterator. It needs no closing.
 */
public final class EagerValue {
  private final EagerResult result;
  private final int index;
  private final TensorInfo info;

  EagerValue(EagerResult result, int index, TensorInfo info) {
    this.result = result;
    this.index = index;
    this.info = info;
  }

  /**
   * Returns the type that TensorFlow gives it, which may be {@code RESOURCE} or {@code VARIANT}.
   */
  public DataType dataType() {
    return DataType.ofCode(info.dataType);
  }

  /** Returns its shape. Objects and handles are scalars. */
  public Shape shape() {
    return Shape.wrap(info.shape);
  }

  /**
   * Returns its elements, as a new tensor for the caller to close.
   *
   * @throws IllegalArgumentException if it is an object or a handle
   * @throws IllegalStateException if its {@link Eager} is closed
   */
  public Tensor tensor() {
    return Tensor.adopt(Natives.eagerTensor(toMessage()));
  }

  /** Returns text such as {@code float32[2, 3]}. */
  @Override
  public String toString() {
    return dataType().toString() + shape();
  }

  EagerOutput toMessage() {
    EagerOutput output = new EagerOutput();
    output.result = result.openHandle();
    output.index = index;
    return output;
  }
}
