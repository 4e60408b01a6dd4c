/**
 * A model that reloads, batches and reports, inside a program's own server. Start at {@link
 * dev.tenon.serving.ServedModel}.
 *
 * <p>Inside, {@code VersionWatcher} decides which version serves, and {@code Scheduler} when each
 * request runs and with which others. They meet only in {@code ServingVersion}, from which each run
 * borrows a model.
 */
@NullMarked
package dev.tenon.serving;

import org.jspecify.annotations.NullMarked;
