package dev.tenon.serving;

import dev.tenon.DataType;
import dev.tenon.Device;
import dev.tenon.Shape;
import dev.tenon.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What the requests of a batch have in common: the signature, the device, the keys, types and
 * shapes of their rows, and the values of their scalars. So nothing is ever padded or converted,
 * and a request of a wrong type or shape meets only others that are as wrong.
 */
final class BatchKey {
  /**
   * Copies of the scalars, for a batch to be fed. No caller can refill or close these, and a path
   * has become mere text, since the right to use a file is one caller's alone.
   */
  final Map<String, Tensor> scalars = new HashMap<>();

  private final List<Object> parts = new ArrayList<>();
  private final int hash;

  /** The inputs must be sorted by key. */
  BatchKey(String signature, Optional<Device> device, Map<String, Tensor> inputs) {
    parts.add(signature);
    parts.add(device);
    for (Map.Entry<String, Tensor> input : inputs.entrySet()) {
      Tensor tensor = input.getValue();
      parts.add(input.getKey());
      parts.add(tensor.dataType());
      parts.add(Rows.isScalar(tensor) ? copyScalar(input.getKey(), tensor) : rowShapeOf(tensor));
    }
    hash = parts.hashCode();
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof BatchKey && parts.equals(((BatchKey) other).parts);
  }

  @Override
  public int hashCode() {
    return hash;
  }

  /** Keeps a copy, and returns its bytes in a buffer that equals those with the same bytes. */
  private ByteBuffer copyScalar(String key, Tensor scalar) {
    if (scalar.dataType() == DataType.STRING) {
      byte[] text = scalar.bytesValue();
      scalars.put(key, Tensor.scalar(text));
      return ByteBuffer.wrap(text);
    }
    ByteBuffer bytes = ByteBuffer.allocate(scalar.dataType().byteSize());
    scalar.copyTo(bytes.order(ByteOrder.nativeOrder()));
    scalars.put(key, Tensor.of(scalar.dataType(), bytes.rewind(), Shape.scalar()));
    return bytes.rewind();
  }

  private static Shape rowShapeOf(Tensor tensor) {
    long[] sizes = tensor.shape().toArray();
    return Shape.of(Arrays.copyOfRange(sizes, 1, sizes.length));
  }
}
