/**
 * Reads tables from CSV files as people save them. This package is no API. It knows nothing of
 * tensors or models, and uses no other package of Tenon.
 *
 * <p>{@link dev.tenon.cli.table.TableStart} finds the separator and the header, {@link
 * dev.tenon.cli.table.TableReader} gives the rows one at a time, and {@link
 * dev.tenon.cli.table.CellReader} gives their cells as text, numbers or booleans. What a file
 * cannot tell, its user says in a {@link dev.tenon.cli.table.Dialect}.
 *
 * <p>A malformed or ambiguous file causes an {@link IllegalArgumentException}. Its message names
 * the line and the fix, and calls the file "it".
 */
package dev.tenon.cli.table;
