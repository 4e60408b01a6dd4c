package org.tensorflow;

/** Where operations are built: a {@link Graph} or an {@link EagerSession}. */
public interface ExecutionEnvironment {
  /**
   * Starts an operation of a type such as {@code MatMul}, under a name, which in a graph must be
   * new.
   */
  OperationBuilder opBuilder(String type, String name);
}
