package dev.tenon.cli;

import dev.tenon.DataType;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import dev.tenon.cli.formats.CsvRequest;
import dev.tenon.cli.formats.CsvTensorReader;
import dev.tenon.cli.formats.FileFormat;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;

/**
 * The tables of a command line. They are read after all other sources, and give only the inputs
 * that are still lacking, so {@code -i scale=2} overrides a column of that name.
 */
final class CsvSources {
  /** In front of a source, it says that this is a table, whatever its name. */
  private static final String PREFIX = "csv:";

  private final CsvOptions options;
  private final List<String> keptColumns;
  private final PrintWriter notes;
  private final List<Source> sources = new ArrayList<>();

  /** For each table that has been read, its name and its columns. */
  private final List<String> headers = new ArrayList<>();

  CsvSources(CsvOptions options, List<String> keptColumns, PrintWriter notes) {
    this.options = options;
    this.keptColumns = keptColumns;
    this.notes = notes;
  }

  /** Whether a source is a table by its name. */
  static boolean isTable(String source) {
    return hasPrefix(source) || FileFormat.of(source) == FileFormat.CSV;
  }

  /** Adds a table, for one input or, if the key is null, for any. */
  void add(String source, String key, InputStream standardInput) {
    boolean hasPrefix = hasPrefix(source);
    String name = hasPrefix ? source.substring(PREFIX.length()) : source;
    boolean isStandardInput = name.equals(InputOptions.STANDARD_INPUT);
    sources.add(new Source(name, key, isStandardInput ? standardInput : null, hasPrefix));
  }

  void readInto(Feeds feeds) throws IOException {
    sources.sort(Comparator.comparing(source -> source.key == null));
    for (Source source : sources) {
      try (InputStream file = source.open()) {
        read(source, file, feeds);
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(source + ": " + e.getMessage(), e);
      }
    }
    for (String name : keptColumns) {
      if (!feeds.keptColumns.containsKey(name)) {
        throw new IllegalArgumentException(
            "--keep: no CSV file has a column '" + name + "'" + describeColumns());
      }
    }
  }

  /** Returns the end of a message about a missing column. It is empty if no table was read. */
  String describeColumns() {
    return String.join("", headers);
  }

  private void read(Source source, InputStream file, Feeds feeds) throws IOException {
    if (source.key == null && feeds.tensors.size() == feeds.inputs.size()) {
      throw new IllegalArgumentException("no input is left for it, since other sources give all");
    }
    CsvRequest request = options.request(feeds, source.key);
    request.keptColumns = new ArrayList<>(keptColumns);
    request.keptColumns.removeIf(feeds.keptColumns::containsKey);
    Consumer<String> note = text -> notes.println("tenon: " + source + ": " + text);

    CsvTensorReader reader = new CsvTensorReader(file, request);
    if (!reader.namesAnInput() && mayBeBytes(source, feeds)) {
      byte[] bytes = Files.readAllBytes(Path.of(source.name));
      feeds.add(source.key, input -> Tensor.scalar(bytes));
      note.accept(
          String.format(
              "no column is called '%s', so that input takes the whole file as one string; to read rows, pass --columns=COLUMN or --csv-header=LINE",
              source.key != null ? source.key : feeds.keyOf(null)));
      return;
    }
    feeds.keptColumns.putAll(reader.read(feeds::add, note));
    headers.add("; " + source + " has the columns " + reader.header());
  }

  /** A model may parse CSV itself, and then takes a file's bytes as it takes any other file's. */
  private boolean mayBeBytes(Source source, Feeds feeds) {
    boolean isMeantAsTable =
        source.hasPrefix || source.stream != null || options.areGiven() || !keptColumns.isEmpty();
    if (isMeantAsTable || (source.key == null && feeds.inputs.size() != 1)) {
      return false;
    }
    TensorSpec input = feeds.inputs.get(feeds.keyOf(source.key));
    return input.dataType() == DataType.STRING && input.shape().rank() <= 1;
  }

  private static boolean hasPrefix(String source) {
    return source.startsWith(PREFIX) && !new File(source).exists();
  }

  private static final class Source {
    final String name;

    /** Null if the header is to name the inputs. */
    final String key;

    /** Null for a file. */
    final InputStream stream;

    final boolean hasPrefix;

    Source(String name, String key, InputStream stream, boolean hasPrefix) {
      this.name = name;
      this.key = key;
      this.stream = stream;
      this.hasPrefix = hasPrefix;
    }

    InputStream open() throws IOException {
      if (stream != null) {
        return stream;
      } else if (new File(name).isDirectory()) {
        throw new IllegalArgumentException("it is a folder, and no file");
      }
      return Files.newInputStream(Path.of(name));
    }

    @Override
    public String toString() {
      return stream != null ? "standard input" : name;
    }
  }
}
