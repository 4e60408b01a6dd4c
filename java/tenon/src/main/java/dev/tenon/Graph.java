package dev.tenon;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/**
 * TensorFlow operations and the tensors that flow between them; a {@link Session} runs them.
 *
 * <p>A graph only grows, and may do so while sessions use it. It is safe to share between threads.
 */
public final class Graph implements AutoCloseable {
  final NativeGraph handle;

  /** Makes an empty graph. */
  public Graph() {
    this(NativeGraph.empty());
  }

  Graph(NativeGraph handle) {
    this.handle = handle;
  }

  /**
   * Adds the operations of a serialized {@code GraphDef}, and returns this graph.
   *
   * @throws IllegalArgumentException if it is malformed or a name is taken; nothing is added then
   */
  public Graph importGraphDef(byte[] graphDef) {
    return importGraphDef(graphDef, "");
  }

  /** Adds the operations of a serialized {@code GraphDef}, each named {@code prefix/name}. */
  public Graph importGraphDef(byte[] graphDef, String prefix) {
    return importGraphDef(graphDef, prefix, ImportOptions.defaults());
  }

  /** Adds the operations of a serialized {@code GraphDef}, with a prefix unless it is empty. */
  public Graph importGraphDef(byte[] graphDef, String prefix, ImportOptions options) {
    handle.importBytes(graphDef, prefix, options);
    return this;
  }

  /** Adds the operations of a {@code GraphDef} file, and returns this graph. */
  public Graph importGraphDef(Path file) {
    return importGraphDef(file, "");
  }

  /** Adds the operations of a {@code GraphDef} file, each named {@code prefix/name}. */
  public Graph importGraphDef(Path file, String prefix) {
    return importGraphDef(file, prefix, ImportOptions.defaults());
  }

  /** Adds the operations of a {@code GraphDef} file, with a prefix unless it is empty. */
  public Graph importGraphDef(Path file, String prefix, ImportOptions options) {
    if (file.getFileSystem().equals(FileSystems.getDefault())) {
      handle.importFile(file.toFile(), prefix, options);
      return this;
    }
    try {
      return importGraphDef(Files.readAllBytes(file), prefix, options);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * Returns the operation of this name.
   *
   * @throws IllegalArgumentException if there is none; the message suggests the nearest name
   */
  public Operation operation(String name) {
    return operation(handle.node(name));
  }

  Operation operation(int node) {
    return new Operation(this, node, new MessageReader(handle.describe(handle.id, node)));
  }

  /** Returns the operation of this name, if there is one. */
  public Optional<Operation> findOperation(String name) {
    int node = handle.findNode(name);
    return node < 0 ? Optional.empty() : Optional.of(operation(node));
  }

  /** Returns the operations that the graph has now. */
  public List<Operation> operations() {
    int size = handle.size(handle.id);
    List<Operation> operations = new ArrayList<>(size);
    for (int node = 0; node < size; node++) {
      operations.add(operation(node));
    }
    return Collections.unmodifiableList(operations);
  }

  /**
   * Starts a new operation.
   *
   * @param type the name of a TensorFlow op, such as {@code MatMul}
   * @param name a name that no other operation of this graph has
   */
  public OperationBuilder opBuilder(String type, String name) {
    return new OperationBuilder(this, type, name);
  }

  /** Returns the graph as a serialized {@code GraphDef}. */
  public byte[] toGraphDef() {
    return handle.export(handle.id);
  }

  /** Gives up the graph. Sessions that are open on it go on working until they are closed. */
  @Override
  public void close() {
    handle.close();
  }
}
