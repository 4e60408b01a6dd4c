package org.tensorflow.types;

/** Stands for unsigned bytes in {@code Tensor<UInt8>}. It has no instances. */
public class UInt8 extends Number {
  private static final long serialVersionUID = 1L;

  private UInt8() {}

  @Override
  public double doubleValue() {
    return 0;
  }

  @Override
  public float floatValue() {
    return 0;
  }

  @Override
  public int intValue() {
    return 0;
  }

  @Override
  public long longValue() {
    return 0;
  }
}
