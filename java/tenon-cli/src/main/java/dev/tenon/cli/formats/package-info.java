/**
 * The files that the {@code tenon} command reads and writes: NumPy's arrays, JSON, CSV and images.
 * This package is no API, and knows nothing of the command line.
 *
 * <p>A reader throws {@link IllegalArgumentException} for a malformed file. Its message calls the
 * file "it", and the caller puts the file's name in front.
 */
package dev.tenon.cli.formats;
