package org.tensorflow;

/** A node of a {@link Graph}, or an op that an {@link EagerSession} has run. */
public interface Operation {
  /** Returns its name, which in a graph is unique. */
  String name();

  /** Returns the name of its op. */
  String type();

  /** Returns how many tensors it gives. */
  int numOutputs();

  /** Returns how many tensors an output of the op's definition stands for. */
  int outputListLength(String name);

  /** Returns {@code length} consecutive outputs, from the one at {@code first}. */
  Output<?>[] outputList(int first, int length);

  /** Returns one output. The index is checked when the output is used. */
  <T> Output<T> output(int index);

  /** Returns how many tensors an input of the op's definition stands for. */
  int inputListLength(String name);
}
