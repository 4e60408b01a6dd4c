package dev.tenon;

import dev.tenon.internal.bridge.generated.EagerInput;
import dev.tenon.internal.bridge.generated.EagerOutput;
import dev.tenon.internal.bridge.generated.EagerRequest;
import dev.tenon.internal.bridge.generated.NamedAttr;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * Describes one call of an op; see {@link Eager#op}. It belongs to one thread, and runs once.
 *
 * <p>Inputs are given in the order of the op's definition in TensorFlow. Attributes that have a
 * default, or that follow from the inputs' types and number, can be left out.
 */
public final class EagerCall {
  private final Eager eager;

  /** The message that describes the op to the native library, which {@link #run} sends. */
  private final EagerRequest request = new EagerRequest();

  /** Keeps the tensors among the attributes alive, even if the caller closes the originals. */
  private final List<Tensor> heldTensors = new ArrayList<>();

  private boolean hasRun;

  EagerCall(Eager eager, String type) {
    this.eager = eager;
    request.op = Objects.requireNonNull(type, "type");
    request.device = "";
    request.inputs = new ArrayList<>();
    request.attrs = new ArrayList<>();
  }

  /** Adds an input that is one value. */
  public EagerCall input(EagerValue input) {
    checkUsable();
    request.inputs.add(EagerInput.ofSingle(input.toMessage()));
    return this;
  }

  /** Adds an input that is a list of values, such as those of {@code ConcatV2}. */
  public EagerCall inputList(EagerValue... list) {
    checkUsable();
    List<EagerOutput> values = new ArrayList<>();
    for (EagerValue input : list) {
      values.add(input.toMessage());
    }
    request.inputs.add(EagerInput.ofList(values));
    return this;
  }

  /**
   * Sets an attribute to an {@code int}, {@code long}, {@code float}, {@code double}, {@code
   * boolean}, {@link String}, {@code byte[]}, {@link DataType}, {@link Shape} or {@link Tensor}, or
   * to an array of them. The caller may close a tensor at once.
   *
   * @throws IllegalArgumentException if the value is of another kind
   */
  public EagerCall attr(String name, Object value) {
    checkUsable();
    NamedAttr attr = new NamedAttr();
    attr.name = Objects.requireNonNull(name, "name");
    attr.value = AttrValues.toMessage(Objects.requireNonNull(value, name), heldTensors);
    request.attrs.add(attr);
    return this;
  }

  /** Sets the device that the op asks for, such as {@code /gpu:0}. Its outputs stay there. */
  public EagerCall device(String device) {
    checkUsable();
    request.device = Objects.requireNonNull(device, "device");
    return this;
  }

  /**
   * Runs the op. The call cannot be used again, even if this fails.
   *
   * @throws IllegalArgumentException if the op is unknown, or its inputs or attributes do not fit
   * @throws UnsupportedOperationException if Tenon lacks the op
   * @throws IndexOutOfBoundsException if it reads an iterator that is at its end
   */
  public EagerResult run() {
    checkUsable();
    hasRun = true;
    try {
      return eager.run(request);
    } finally {
      heldTensors.forEach(Tensor::close);
    }
  }

  private void checkUsable() {
    eager.checkOpen();
    if (hasRun) {
      throw new IllegalStateException("this call of " + request.op + " has already run");
    }
  }
}
