package dev.tenon.serving;

import dev.tenon.Tensor;
import java.util.Collections;
import java.util.Map;

/** The outputs of one call, and the version that computed them. Closing it closes them all. */
public final class Response implements AutoCloseable {
  private final long version;
  private final Map<String, Tensor> outputs;

  Response(long version, Map<String, Tensor> outputs) {
    this.version = version;
    this.outputs = Collections.unmodifiableMap(outputs);
  }

  /** Returns the number of the version that computed all the outputs. */
  public long version() {
    return version;
  }

  /** Returns the outputs, sorted by their keys in the signature. */
  public Map<String, Tensor> outputs() {
    return outputs;
  }

  /**
   * Returns the output with this key.
   *
   * @throws IllegalArgumentException if there is none
   */
  public Tensor get(String key) {
    Tensor output = outputs.get(key);
    if (output == null) {
      throw new IllegalArgumentException("no output '" + key + "' among " + outputs.keySet());
    }
    return output;
  }

  /** Closes every output. */
  @Override
  public void close() {
    outputs.values().forEach(Tensor::close);
  }

  /** Returns the version, and each key with its tensor. */
  @Override
  public String toString() {
    return "version " + version + ": " + outputs;
  }
}
