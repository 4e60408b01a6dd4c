/**
 * Runs TensorFlow models. Start from {@link dev.tenon.SavedModel}, or for a GraphDef from {@link
 * dev.tenon.Graph} and {@link dev.tenon.Session}.
 *
 * <pre>{@code
 * try (SavedModel model = SavedModel.load("models/ranker");
 *     Tensor x = Tensor.of(new float[] {1, 2, 3}, 1, 3);
 *     Result result = model.call(Map.of("x", x))) {
 *   float[] scores = result.get("scores").toFloatArray();
 * }
 * }</pre>
 *
 * <p>Whatever can be closed can be closed at any time, from any thread and more than once; calls
 * under way finish, and later ones throw {@link java.lang.IllegalStateException}. What is never
 * closed is freed after it has been garbage collected.
 *
 * <p>A malformed model or input throws {@link java.lang.IllegalArgumentException}; an op that Tenon
 * lacks, {@link java.lang.UnsupportedOperationException}; a missing or corrupt file, {@link
 * dev.tenon.TenonException}. A session stays usable after any of them.
 */
@NullMarked
package dev.tenon;

import org.jspecify.annotations.NullMarked;
