/**
 * TensorFlow 1.15's Java API for graphs, sessions, eager execution and SavedModels, as thin
 * delegates to {@link dev.tenon}. Signatures and exception types are TensorFlow's; unlike there,
 * nothing hangs or leaks when objects are closed in the wrong order, or not at all.
 *
 * <p>Each class holds its counterpart in {@code dev.tenon} as a field {@code delegate}, and uses
 * only that package's public API. Its own checks are there to throw what TensorFlow throws.
 */
package org.tensorflow;
