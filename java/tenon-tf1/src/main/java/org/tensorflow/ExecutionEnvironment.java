package org.tensorflow;

/** Where operations are built. The only one is {@link Graph}. */
public interface ExecutionEnvironment {
  /** Starts an operation of a type such as {@code MatMul}, under a name that is not taken. */
  OperationBuilder opBuilder(String type, String name);
}
