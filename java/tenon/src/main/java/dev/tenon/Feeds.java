package dev.tenon;

import dev.tenon.internal.bridge.Endpoint;
import dev.tenon.internal.bridge.TensorData;
import dev.tenon.internal.bridge.generated.RunInputs;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Checks the tensors that are fed to a run, and collects them in {@link RunInputs}, the message
 * that takes them to the native library.
 *
 * <p>That message is filled in three steps. {@link #newInputs} makes it with an empty slot for each
 * feed, {@link #put} fills one slot, and just before a run the caller sets its field {@code stop}
 * to the timeout and the cancellation, if any.
 */
final class Feeds {
  private Feeds() {}

  static void checkNotNull(RunNames names, Endpoint feed, @Nullable Tensor tensor) {
    if (tensor == null) {
      throw new NullPointerException(
          names.message("the tensor fed to '" + feed.name + "' is null"));
    }
  }

  /**
   * Starts the message for a run on this thread, whose current device may become the run's default.
   * The caller must {@link #put} each feed.
   */
  static RunInputs newInputs(int feedCount, SessionOptions options, RunNames names) {
    RunInputs inputs = new RunInputs();
    inputs.feeds = new TensorData[feedCount];
    inputs.pathFeeds = List.of();
    inputs.saverPrefixes = names.allowSaverPrefixes();
    inputs.signature = names.signaturePosition;
    inputs.defaultDevice = options.deviceOfRun();
    return inputs;
  }

  /**
   * Puts a tensor into the slot of the feed at this position. {@code names} and {@code feed} only
   * name it in an error. If the tensor was made from paths, the position is also noted in {@code
   * pathFeeds}, which lets the run's file ops use those files.
   */
  static void put(RunInputs inputs, int position, RunNames names, Endpoint feed, Tensor tensor) {
    if (tensor.isClosed()) {
      throw new IllegalStateException(
          names.message("the Tensor fed to '" + feed.name + "' is closed"));
    }
    inputs.feeds[position] = tensor.data;

    if (tensor.holdsPaths) {
      // The list starts as the immutable empty one, which spares most runs an allocation. So it is
      // copied before it is added to.
      inputs.pathFeeds = new ArrayList<>(inputs.pathFeeds);
      inputs.pathFeeds.add(position);
    }
  }
}
