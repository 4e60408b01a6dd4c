package dev.tenon;

import dev.tenon.internal.bridge.Endpoint;
import dev.tenon.internal.bridge.MemoryAccount;
import dev.tenon.internal.bridge.TensorData;
import dev.tenon.internal.bridge.generated.ProfiledRun;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The tensors of one run, in the order that they were fetched. Closing it closes them all. */
public final class Result implements AutoCloseable, Iterable<Tensor> {
  private final String[] names;
  private final Tensor[] tensors;

  /** Null unless one was asked for. */
  private final @Nullable Profile profile;

  private Result(
      String[] names, TensorData[] fetches, @Nullable Profile profile, SessionOptions options) {
    // Near a session's memory limit, this collects garbage to free earlier results that were never
    // closed. It comes before the new results are counted, since no collection could free those.
    MemoryAccount.keepWithinLimits(options.memoryLimit(), options.gpuMemoryLimit());
    this.names = names;
    this.tensors = Tensor.adoptAll(fetches);
    this.profile = profile;
  }

  static Result of(String[] names, TensorData[] fetches, SessionOptions options) {
    return new Result(names, fetches, null, options);
  }

  static Result of(String[] names, ProfiledRun run, SessionOptions options) {
    return new Result(names, run.fetches, new Profile(run.steps, options), options);
  }

  static String[] namesOf(List<Endpoint> fetches) {
    String[] names = new String[fetches.size()];
    for (int i = 0; i < names.length; i++) {
      names[i] = fetches.get(i).name;
    }
    return names;
  }

  /** Returns the number of tensors. */
  public int size() {
    return tensors.length;
  }

  /** Returns the names that were fetched, or the output keys of the signature that was called. */
  public List<String> names() {
    return List.of(names);
  }

  /**
   * Returns the tensor at a position.
   *
   * @throws IndexOutOfBoundsException if there is none
   */
  public Tensor get(int index) {
    if (index < 0 || index >= tensors.length) {
      throw new IndexOutOfBoundsException("no tensor " + index + " in a result of " + names());
    }
    return tensors[index];
  }

  /**
   * Returns the tensor with one of the {@link #names}; a final {@code :0} is optional.
   *
   * @throws IllegalArgumentException if there is none
   */
  public Tensor get(String name) {
    for (int i = 0; i < names.length; i++) {
      if (names[i].equals(name)) {
        return tensors[i];
      }
    }
    for (int i = 0; i < names.length; i++) {
      if (names[i].equals(name + ":0") || name.equals(names[i] + ":0")) {
        return tensors[i];
      }
    }
    throw new IllegalArgumentException("no tensor '" + name + "' in a result of " + names());
  }

  /**
   * Returns what each step of the run cost. It outlasts {@link #close}.
   *
   * @throws IllegalStateException unless the run was {@linkplain RunOptions#withProfile asked for
   *     one}
   */
  public Profile profile() {
    if (profile == null) {
      throw new IllegalStateException("the run has no profile: use RunOptions.withProfile");
    }
    return profile;
  }

  @Override
  public Iterator<Tensor> iterator() {
    return List.of(tensors).iterator();
  }

  /** Closes every tensor. */
  @Override
  public void close() {
    for (Tensor tensor : tensors) {
      tensor.close();
    }
  }

  /** Returns each name with its tensor. */
  @Override
  public String toString() {
    StringBuilder text = new StringBuilder("{");
    for (int i = 0; i < names.length; i++) {
      text.append(i == 0 ? "" : ", ").append(names[i]).append('=').append(tensors[i]);
    }
    return text.append('}').toString();
  }
}
