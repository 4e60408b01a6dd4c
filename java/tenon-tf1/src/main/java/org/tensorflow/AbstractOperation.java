package org.tensorflow;

import java.util.Arrays;

/**
 * What the operations of a graph and of an eager session share, and what an output asks of them.
 */
abstract class AbstractOperation implements Operation {
  @Override
  public Output<?>[] outputList(int first, int length) {
    Output<?>[] outputs = new Output<?>[length];
    Arrays.setAll(outputs, i -> output(first + i));
    return outputs;
  }

  @Override
  public <T> Output<T> output(int index) {
    return new Output<>(this, index);
  }

  @Override
  public String toString() {
    return "<" + type() + " '" + name() + "'>";
  }

  abstract dev.tenon.Shape outputShape(int index);

  abstract dev.tenon.DataType outputType(int index);

  abstract Tensor<?> outputTensor(int index);
}
