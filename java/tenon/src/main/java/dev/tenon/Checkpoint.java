package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Path;
import java.util.Map;

/**
 * The weights that a TensorFlow checkpoint stores, read one at a time and without a graph. It is
 * safe to share between threads.
 *
 * <pre>{@code
 * try (Checkpoint checkpoint = Checkpoint.open("training/model.ckpt-500");
 *     Tensor kernel = checkpoint.weight("dense/kernel")) {
 *   ...
 * }
 * }</pre>
 */
public final class Checkpoint implements AutoCloseable {
  private final NativeCheckpoint handle;
  private final Map<String, TensorSpec> weights;
  private final Runnable removeCopy;

  private Checkpoint(ModelFiles files) {
    MessageReader description = new MessageReader(NativeCheckpoint.open(files.message().array()));
    handle = new NativeCheckpoint(description.getLong());
    weights = TensorSpec.byKey(description);
    removeCopy = files.keep(handle);
  }

  /**
   * Opens a checkpoint by its prefix or by one of its files, the latest in a folder, or that of a
   * SavedModel. Of numbered versions the newest complete one is taken. The path may be on any file
   * system, and may be that of a zip.
   *
   * @throws TenonException if the index is missing or corrupt
   */
  public static Checkpoint open(Path path) {
    return ModelFiles.read(ModelFiles.at(path), Checkpoint::new);
  }

  /** Opens a checkpoint, as {@link #open(Path)} does. */
  public static Checkpoint open(String path) {
    return ModelFiles.read(ModelFiles.at(path), Checkpoint::new);
  }

  /** Returns the type and the shape of each weight, sorted by name. */
  public Map<String, TensorSpec> weights() {
    return weights;
  }

  /**
   * Reads a weight. One that is stored in pieces comes back whole.
   *
   * @throws TenonException if there is none of this name, or its file is missing or corrupt
   */
  public Tensor weight(String name) {
    return Tensor.takeFrom(new MessageReader(handle.read(handle.id, name.getBytes(UTF_8))));
  }

  /** Frees the index. Tensors that were read stay valid. */
  @Override
  public void close() {
    handle.close();
    removeCopy.run();
  }
}
