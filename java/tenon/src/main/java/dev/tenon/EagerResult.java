package dev.tenon;

import dev.tenon.internal.bridge.Handle;
import dev.tenon.internal.bridge.generated.EagerResponse;
import dev.tenon.internal.bridge.generated.NativeEagerResult;
import dev.tenon.internal.bridge.generated.Natives;
import dev.tenon.internal.bridge.generated.TensorInfo;
import java.util.List;

/** The outputs of an op that an {@link Eager} has run. It is immutable, and needs no closing. */
public final class EagerResult {
  private final Eager eager;
  private final Handle<NativeEagerResult> handle;
  private final List<TensorInfo> outputs;

  EagerResult(Eager eager, EagerResponse response) {
    this.eager = eager;
    handle = response.result;
    outputs = response.outputs;
  }

  /** Returns how many outputs there are. */
  public int size() {
    return outputs.size();
  }

  /**
   * Returns one output.
   *
   * @throws IndexOutOfBoundsException if there is no such output
   */
  public EagerValue get(int index) {
    if (index < 0 || index >= size()) {
      throw new IndexOutOfBoundsException(
          "the op has " + size() + " outputs, and none at index " + index);
    }
    return new EagerValue(this, index, outputs.get(index));
  }

  /**
   * Returns how many values an input of the op's definition, such as {@code values}, stood for.
   *
   * @throws IllegalArgumentException if the op has no such input
   */
  public int inputListLength(String argument) {
    return Natives.eagerInputListLength(eager.handle, openHandle(), argument);
  }

  /** As {@link #inputListLength}, for an output. */
  public int outputListLength(String argument) {
    return Natives.eagerOutputListLength(eager.handle, openHandle(), argument);
  }

  Handle<NativeEagerResult> openHandle() {
    eager.checkOpen();
    return handle;
  }
}
