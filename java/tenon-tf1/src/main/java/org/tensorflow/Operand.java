package org.tensorflow;

/**
 * Anything that stands for an {@link Output}.
 *
 * @param <T> the class of its elements
 */
public interface Operand<T> {
  /** Returns the output. */
  Output<T> asOutput();
}
