package dev.tenon.cli.table;

import java.util.Objects;

/** The cells of one record, without the quotes or the spaces around them. */
public final class Row {
  /** A message shows at most so many characters of a file's text. */
  private static final int MOST_SHOWN = 60;

  /** The line of the file in which it starts, counted from 1. */
  public final long line;

  /** An empty cell is null, unless it was in quotes. */
  private final String[] cells;

  Row(long line, String[] cells) {
    this.line = line;
    this.cells = cells;
  }

  /** Returns the text of a column, which is empty beyond the row's end. */
  public String cell(int column) {
    return column < cells.length ? Objects.requireNonNullElse(cells[column], "") : "";
  }

  int size() {
    return cells.length;
  }

  /** The number of cells up to the last that has text. */
  int filledSize() {
    int size = cells.length;
    while (size > 0 && cell(size - 1).isEmpty()) {
      size--;
    }
    return size;
  }

  /**
   * Whether it is only layout: an empty line, bare separators, or the fence around a table that was
   * copied from Markdown. A lone {@code ""} is not, since a table of one column has an empty cell
   * written so.
   */
  boolean isBlank() {
    if (cells.length == 1) {
      return cells[0] == null || (cells[0].startsWith("```") && cells[0].matches("```[a-z]*"));
    }
    return filledSize() == 0;
  }

  /** Text from a file as a message shows it: in quotes, short, and without control characters. */
  static String quote(String text) {
    String start = text.length() > MOST_SHOWN ? text.substring(0, MOST_SHOWN) + "..." : text;
    return "'" + start.replaceAll("\\p{Cc}", "?") + "'";
  }
}
