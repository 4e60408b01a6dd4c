package dev.tenon.nn;

import dev.tenon.Tensor;

/** One input, or the labels, of all the examples in a dataset. Threads can share it. */
interface Column {
  /** The number of rows. */
  int size();

  /** A new tensor of these rows, stacked along its first axis. */
  Tensor gather(int[] rows);

  /** Bytes that tell a row from others, and are the same on every machine and in every release. */
  byte[] identify(int row);
}
