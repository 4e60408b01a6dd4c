package dev.tenon.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.DataType;
import dev.tenon.Tensor;
import dev.tenon.TensorSpec;
import dev.tenon.cli.formats.FileFormat;
import dev.tenon.cli.formats.ImageConverter;
import dev.tenon.cli.formats.JsonTensorReader;
import dev.tenon.cli.formats.NpyReader;
import dev.tenon.cli.formats.TensorSink;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The part of a command line that gives a model's inputs, in files or as JSON. */
final class InputOptions {
  static final String STANDARD_INPUT = "-";

  /** Text that starts like a JSON array, object or string. */
  private static final Pattern OPENS_JSON = Pattern.compile("(?s)\\s*[\\[{\"].*");

  private static final Pattern JSON_NUMBER_OR_BOOLEAN =
      Pattern.compile("\\s*(-?[\\d.]+([eE][-+]?\\d+)?|true|false)");

  /** What {@code numpy.savez} calls the first array that it is given no name for. */
  private static final String UNNAMED_ARRAY = "arr_0";

  @Spec(Spec.Target.MIXEE)
  private CommandSpec command;

  @Option(
      names = {"-i", "--input"},
      paramLabel = "[NAME=]SOURCE",
      description =
          "A .npy, .npz, .json, .csv, .tsv or image file, - for JSON or CSV on standard input, or"
              + " JSON itself. An .npz, a JSON object or a CSV header gives inputs by name.")
  private List<String> arguments = new ArrayList<>();

  @Mixin private ImageOptions imageOptions;
  @Mixin private CsvOptions csvOptions;

  /**
   * Adds the inputs that were given, and the columns of tables that are to be kept.
   *
   * @return the end of a message about a missing input, which lists the tables' columns
   */
  String readInto(Feeds feeds, List<String> keptColumns) throws IOException {
    InputStream standardInput = new BufferedInputStream(System.in);
    CsvSources tables = new CsvSources(csvOptions, keptColumns, command.commandLine().getErr());
    for (String argument : arguments) {
      // An equals sign may also be part of JSON, or of a file's name.
      int equals = argument.indexOf('=');
      boolean isNamed = equals >= 0 && !OPENS_JSON.matcher(argument).matches() && !exists(argument);
      String source = isNamed ? argument.substring(equals + 1) : argument;
      String key = isNamed ? feeds.keyOf(argument.substring(0, equals)) : null;

      boolean isStandardInput = source.equals(STANDARD_INPUT);
      if (isStandardInput ? !JsonTensorReader.startsLikeJson(standardInput) : isTable(source)) {
        tables.add(source, key, standardInput);
        continue;
      }

      // A reader hands the sink each tensor that it finds, as a name and a function that decodes
      // it. A name on the command line overrides those inside the source.
      TensorSink sink = (nameInSource, decoder) -> feeds.add(isNamed ? key : nameInSource, decoder);
      try {
        if (isStandardInput) {
          JsonTensorReader.read(standardInput, sink);
        } else {
          read(source, sink, feeds.inputs.size() == 1);
        }
      } catch (IllegalArgumentException e) {
        String culprit = exists(source) ? source : "--input";
        throw new IllegalArgumentException(culprit + ": " + e.getMessage(), e);
      }
    }
    tables.readInto(feeds);
    return tables.describeColumns();
  }

  /** How images become tensors, and tensors images. */
  ImageConverter images() {
    return imageOptions.converter();
  }

  /**
   * Hands the sink each tensor of a source. A tensor without a name is offered under null, which
   * stands for the model's only input.
   */
  private void read(String source, TensorSink sink, boolean hasOneInput) throws IOException {
    if (!exists(source) && looksLikeJson(source)) {
      JsonTensorReader.read(new ByteArrayInputStream(source.getBytes(UTF_8)), sink);
    } else if (new File(source).isDirectory()) {
      throw new IllegalArgumentException("it is a folder, and no file");
    } else if (FileFormat.of(source) == FileFormat.NPZ) {
      NpyReader.readArchive(
          Path.of(source),
          (name, decoder) -> {
            boolean isUnnamed = hasOneInput && name.equals(UNNAMED_ARRAY);
            sink.accept(isUnnamed ? null : name, decoder);
          });
    } else {
      readFile(source, sink);
    }
  }

  private void readFile(String name, TensorSink sink) throws IOException {
    Path path = Path.of(name);
    try (InputStream file = Files.newInputStream(path)) {
      switch (FileFormat.of(name)) {
        case JSON:
          JsonTensorReader.read(file, sink);
          break;
        case NPY:
          sink.accept(null, input -> NpyReader.read(file));
          break;
        default:
          sink.accept(null, input -> readBytesOrImage(path, file, input));
      }
    }
  }

  /** An input that takes a string gets the file's bytes, for the model to decode. */
  private Tensor readBytesOrImage(Path path, InputStream file, TensorSpec input)
      throws IOException {
    if (input.dataType() == DataType.STRING) {
      return Tensor.scalar(file.readAllBytes());
    }
    return images().read(path, input);
  }

  private static boolean isTable(String source) {
    return CsvSources.isTable(source) && (exists(source) || !looksLikeJson(source));
  }

  private static boolean looksLikeJson(String text) {
    return OPENS_JSON.matcher(text).matches() || JSON_NUMBER_OR_BOOLEAN.matcher(text).matches();
  }

  /** Unlike {@link Path#of}, a {@link File} takes text that is no valid path, such as JSON. */
  private static boolean exists(String source) {
    return new File(source).exists();
  }
}
