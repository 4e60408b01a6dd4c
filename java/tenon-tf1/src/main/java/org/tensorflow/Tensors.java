package org.tensorflow;

import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;

/** Makes tensors whose type the compiler knows. */
public final class Tensors {
  private Tensors() {}

  /** Makes a scalar of text, in UTF-8. */
  public static Tensor<String> create(String data) {
    return create(data, StandardCharsets.UTF_8);
  }

  /** Makes a scalar of text. */
  public static Tensor<String> create(String data, Charset charset) {
    return create(data.getBytes(charset));
  }

  /** Makes a scalar. */
  public static Tensor<Float> create(float data) {
    return Tensor.create(data, Float.class);
  }

  /** Makes a tensor of rank 1. */
  public static Tensor<Float> create(float[] data) {
    return Tensor.create(data, Float.class);
  }

  /** Makes a tensor of rank 2. */
  public static Tensor<Float> create(float[][] data) {
    return Tensor.create(data, Float.class);
  }

  /** Makes a tensor of rank 3. */
  public static Tensor<Float> create(float[][][] data) {
    return Tensor.create(data, Float.class);
  }

  /** Makes a tensor of rank 4. */
  public static Tensor<Float> create(float[][][][] data) {
    return Tensor.create(data, Float.class);
  }

  /** Makes a tensor of rank 5. */
  public static Tensor<Float> create(float[][][][][] data) {
    return Tensor.create(data, Float.class);
  }

  /** Makes a tensor of rank 6. */
  public static Tensor<Float> create(float[][][][][][] data) {
    return Tensor.create(data, Float.class);
  }

  /** Makes a scalar. */
  public static Tensor<Double> create(double data) {
    return Tensor.create(data, Double.class);
  }

  /** Makes a tensor of rank 1. */
  public static Tensor<Double> create(double[] data) {
    return Tensor.create(data, Double.class);
  }

  /** Makes a tensor of rank 2. */
  public static Tensor<Double> create(double[][] data) {
    return Tensor.create(data, Double.class);
  }

  /** Makes a tensor of rank 3. */
  public static Tensor<Double> create(double[][][] data) {
    return Tensor.create(data, Double.class);
  }

  /** Makes a tensor of rank 4. */
  public static Tensor<Double> create(double[][][][] data) {
    return Tensor.create(data, Double.class);
  }

  /** Makes a tensor of rank 5. */
  public static Tensor<Double> create(double[][][][][] data) {
    return Tensor.create(data, Double.class);
  }

  /** Makes a tensor of rank 6. */
  public static Tensor<Double> create(double[][][][][][] data) {
    return Tensor.create(data, Double.class);
  }

  /** Makes a scalar. */
  public static Tensor<Integer> create(int data) {
    return Tensor.create(data, Integer.class);
  }

  /** Makes a tensor of rank 1. */
  public static Tensor<Integer> create(int[] data) {
    return Tensor.create(data, Integer.class);
  }

  /** Makes a tensor of rank 2. */
  public static Tensor<Integer> create(int[][] data) {
    return Tensor.create(data, Integer.class);
  }

  /** Makes a tensor of rank 3. */
  public static Tensor<Integer> create(int[][][] data) {
    return Tensor.create(data, Integer.class);
  }

  /** Makes a tensor of rank 4. */
  public static Tensor<Integer> create(int[][][][] data) {
    return Tensor.create(data, Integer.class);
  }

  /** Makes a tensor of rank 5. */
  public static Tensor<Integer> create(int[][][][][] data) {
    return Tensor.create(data, Integer.class);
  }

  /** Makes a tensor of rank 6. */
  public static Tensor<Integer> create(int[][][][][][] data) {
    return Tensor.create(data, Integer.class);
  }

  /** Makes a scalar. */
  public static Tensor<Long> create(long data) {
    return Tensor.create(data, Long.class);
  }

  /** Makes a tensor of rank 1. */
  public static Tensor<Long> create(long[] data) {
    return Tensor.create(data, Long.class);
  }

  /** Makes a tensor of rank 2. */
  public static Tensor<Long> create(long[][] data) {
    return Tensor.create(data, Long.class);
  }

  /** Makes a tensor of rank 3. */
  public static Tensor<Long> create(long[][][] data) {
    return Tensor.create(data, Long.class);
  }

  /** Makes a tensor of rank 4. */
  public static Tensor<Long> create(long[][][][] data) {
    return Tensor.create(data, Long.class);
  }

  /** Makes a tensor of rank 5. */
  public static Tensor<Long> create(long[][][][][] data) {
    return Tensor.create(data, Long.class);
  }

  /** Makes a tensor of rank 6. */
  public static Tensor<Long> create(long[][][][][][] data) {
    return Tensor.create(data, Long.class);
  }

  /** Makes a scalar. */
  public static Tensor<Boolean> create(boolean data) {
    return Tensor.create(data, Boolean.class);
  }

  /** Makes a tensor of rank 1. */
  public static Tensor<Boolean> create(boolean[] data) {
    return Tensor.create(data, Boolean.class);
  }

  /** Makes a tensor of rank 2. */
  public static Tensor<Boolean> create(boolean[][] data) {
    return Tensor.create(data, Boolean.class);
  }

  /** Makes a tensor of rank 3. */
  public static Tensor<Boolean> create(boolean[][][] data) {
    return Tensor.create(data, Boolean.class);
  }

  /** Makes a tensor of rank 4. */
  public static Tensor<Boolean> create(boolean[][][][] data) {
    return Tensor.create(data, Boolean.class);
  }

  /** Makes a tensor of rank 5. */
  public static Tensor<Boolean> create(boolean[][][][][] data) {
    return Tensor.create(data, Boolean.class);
  }

  /** Makes a tensor of rank 6. */
  public static Tensor<Boolean> create(boolean[][][][][][] data) {
    return Tensor.create(data, Boolean.class);
  }

  /** Makes a scalar of bytes. */
  public static Tensor<String> create(byte[] data) {
    return Tensor.create(data, String.class);
  }

  /** Makes a tensor of rank 1, in which each innermost array is one string. */
  public static Tensor<String> create(byte[][] data) {
    return Tensor.create(data, String.class);
  }

  /** Makes a tensor of rank 2, in which each innermost array is one string. */
  public static Tensor<String> create(byte[][][] data) {
    return Tensor.create(data, String.class);
  }

  /** Makes a tensor of rank 3, in which each innermost array is one string. */
  public static Tensor<String> create(byte[][][][] data) {
    return Tensor.create(data, String.class);
  }

  /** Makes a tensor of rank 4, in which each innermost array is one string. */
  public static Tensor<String> create(byte[][][][][] data) {
    return Tensor.create(data, String.class);
  }

  /** Makes a tensor of rank 5, in which each innermost array is one string. */
  public static Tensor<String> create(byte[][][][][][] data) {
    return Tensor.create(data, String.class);
  }
}
