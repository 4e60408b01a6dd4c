/**
 * TensorFlow 1.15's Java API for graphs, sessions and SavedModels, as thin delegates to {@link
 * dev.tenon}. Signatures and exception types are TensorFlow's; unlike there, nothing hangs or leaks
 * when objects are closed in the wrong order, or not at all.
 */
package org.tensorflow;
