package dev.tenon.cli.table;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/**
 * Gives the rows of a table that are data, one at a time. It holds only a few, so a file of any
 * length can be read. {@link TableStart} opens it.
 */
public final class TableReader {
  /** The rows that are read ahead, and from which the decimal mark is learnt. */
  private static final int ROWS_AHEAD = 1000;

  /** Fewer rows are read ahead if they have more cells than this. */
  private static final int CELLS_AHEAD = 100_000;

  private static final Pattern TOTALS_LABEL =
      Pattern.compile("(?iu)((grand |sub)?tota(l|ls|le|al)|sum|summe|gesamt|итого|合計|合计|总计)\\s*:?");

  private final Records records;
  private final char separator;
  private final Dialect dialect;
  private final Consumer<String> notes;

  /** Null if the file has none. */
  private final Row headerRow;

  private final Header header;

  /** The cells that a row must have. Separators after the header's last name do not count. */
  private final int width;

  private final int footerRows;
  private final Deque<Row> ahead = new ArrayDeque<>();
  private boolean hasReadAll;
  private long rowCount;

  /** The first blank line below the last row that has been read, or 0. */
  private long firstBlankLine;

  private boolean hasNotedBlankLine;

  /** The records start with the header, or with the first row if there is none. */
  TableReader(Records records, char separator, Dialect dialect, Consumer<String> notes)
      throws IOException {
    this.records = records;
    this.separator = separator;
    this.dialect = dialect;
    this.notes = notes;
    footerRows = dialect.footerRows == null ? 0 : dialect.footerRows;

    Row first = records.next();
    width = Math.max(first.filledSize(), 1);
    if (TableStart.hasNoHeader(dialect)) {
      headerRow = null;
      header = Header.numbered(first.size());
      ahead.add(first);
    } else {
      headerRow = first;
      header = Header.of(first);
    }

    for (int skipped = 0; skipped < dialect.skippedRows; skipped++) {
      readAhead();
      if (ahead.poll() == null) {
        break;
      }
    }
    readAhead();
  }

  /** Returns the names of the columns. */
  public Header header() {
    return header;
  }

  /**
   * Refuses a header that may be a row of values, unless the user has said which it is. A caller
   * that takes columns by their position needs this, or a file without a header would lose a row.
   *
   * @param holdsText whether the cells are text, which cannot be told from names
   */
  public void requireCertainHeader(boolean holdsText) {
    if (dialect.headerLine != null) {
      return;
    }
    for (int column : header.namedColumns()) {
      String name = header.name(column);
      if (holdsText || CellReader.isValue(name)) {
        throw new IllegalArgumentException(
            String.format(
                "line %s: %s may be a column's name or a value; pass %s if this line is the header, or %s if there is none",
                headerRow.line,
                Row.quote(name),
                Dialect.option("header", headerRow.line),
                Dialect.option("header", Dialect.NO_HEADER)));
      }
    }
  }

  /**
   * Returns a reader for the cells of this table. Call it before the first row is read.
   *
   * @param numberColumns the columns that will be read as numbers, which share a decimal mark
   */
  public CellReader cells(Collection<Integer> numberColumns) {
    DecimalMark mark = new DecimalMark(dialect.decimalMark, separator);
    for (Row row : ahead) {
      for (int column : numberColumns) {
        mark.learnFrom(row.cell(column), row.line);
      }
    }
    return new CellReader(header, mark, /* checksEncoding= */ dialect.encoding == null);
  }

  /** Returns the next row, or null after the last. A table without any is refused. */
  public Row next() throws IOException {
    readAhead();
    if (ahead.size() <= footerRows) {
      if (rowCount == 0) {
        throw new IllegalArgumentException("it has no rows of values");
      }
      return null;
    }
    Row row = ahead.remove();
    rowCount++;
    if (ahead.isEmpty() && dialect.footerRows == null) {
      refuseTotals(row);
    }
    checkWidth(row);
    return row;
  }

  /** Returns how to leave out the row that was read last, if it is the first or the last one. */
  public String adviceToSkipRow() {
    if (rowCount == 1 && ahead.size() > footerRows) {
      return "; if this row is no data, pass " + Dialect.option("skip", dialect.skippedRows + 1L);
    } else if (rowCount > 1 && ahead.size() == footerRows) {
      return "; if this row is no data, pass " + Dialect.option("footer", footerRows + 1L);
    }
    return "";
  }

  /** Reads at least two rows beyond the footer, so that the last row is known as such. */
  private void readAhead() throws IOException {
    long wanted = footerRows + 2L + Math.min(ROWS_AHEAD, CELLS_AHEAD / width);
    while (!hasReadAll && ahead.size() < wanted) {
      Row row = records.next();
      if (row == null) {
        hasReadAll = true;
      } else if (row.isBlank()) {
        firstBlankLine = firstBlankLine == 0 ? row.line : firstBlankLine;
      } else if (!repeatsHeader(row)) {
        noteBlankLineAbove();
        ahead.add(row);
      }
    }
  }

  /** A blank line between rows may have been meant as an example whose values are all missing. */
  private void noteBlankLineAbove() {
    if (firstBlankLine > 0 && !ahead.isEmpty() && !hasNotedBlankLine) {
      notes.accept("empty rows are left out, such as line " + firstBlankLine);
      hasNotedBlankLine = true;
    }
    firstBlankLine = 0;
  }

  /** Files that were joined have their header again. In one column it could be a value. */
  private boolean repeatsHeader(Row row) {
    if (headerRow == null || width == 1) {
      return false;
    }
    for (int column = 0; column < width; column++) {
      if (!row.cell(column).equals(headerRow.cell(column))) {
        return false;
      }
    }
    return true;
  }

  private void refuseTotals(Row last) {
    String label = "";
    for (int column = 0; column < last.size() && label.isEmpty(); column++) {
      label = last.cell(column);
    }
    if (rowCount > 1 && width > 1 && TOTALS_LABEL.matcher(label).matches()) {
      throw new IllegalArgumentException(
          String.format(
              "line %s: the last row starts with %s; pass %s to leave it out, or %s if it is data",
              last.line,
              Row.quote(label),
              Dialect.option("footer", 1),
              Dialect.option("footer", 0)));
    }
  }

  /** A row with too many or too few cells has its values under the wrong names. */
  private void checkWidth(Row row) {
    boolean isShort = row.size() < width;
    boolean isLong = row.size() > header.size() && row.filledSize() > width;
    if (isShort || isLong) {
      throw new IllegalArgumentException(
          String.format(
              "line %s, which starts with %s, has %s cells, but the table has %s columns%s%s",
              row.line,
              Row.quote(row.cell(0)),
              row.size(),
              width,
              isLong ? "; a cell that contains the separator must be in quotes" : "",
              adviceToSkipRow()));
    }
  }
}
