package dev.tenon.spark;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.BooleanParam;
import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamValidators;
import org.apache.spark.ml.param.StringArrayParam;
import org.apache.spark.ml.util.Identifiable;
import org.apache.spark.ml.util.MLReader;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.NullMarked;

/**
 * Adds a model's outputs to each row of a DataFrame. It holds the model's files, so a saved
 * pipeline needs nothing else.
 *
 * <pre>{@code
 * Dataset<Row> scored =
 *     TenonTransformer.of(spark, "hdfs:///models/ranker")
 *         .setInput("x", "features")
 *         .setOutput("y", "score")
 *         .transform(rows);
 * }</pre>
 */
@NullMarked
public final class TenonTransformer extends Transformer implements MLWritable {
  private static final long serialVersionUID = 1;
  private static final int DEFAULT_BATCH_SIZE = 64;

  private final String uid;
  private final Param<String> signature;
  private final StringArrayParam inputKeys;
  private final StringArrayParam inputCols;
  private final StringArrayParam outputKeys;
  private final StringArrayParam outputCols;
  private final IntParam batchSize;
  private final BooleanParam vectorOutputs;
  private final Param<String> handleInvalid;

  /**
   * The model's files and signatures. This is no Spark parameter, so copying and saving a stage
   * must each take care of it.
   */
  @SuppressWarnings("NullAway.Init") // Whoever has called the constructor sets it.
  transient PackedModel model;

  /** For Spark, which makes copies and restores pipelines with it. Programs call {@link #of}. */
  public TenonTransformer(String uid) {
    this.uid = uid;
    signature =
        StringParams.of(
            uid, "signature", "the signature; if empty, the only one or serving_default");
    inputKeys = new StringArrayParam(this, "inputKeys", "inputs of the signature");
    inputCols = new StringArrayParam(this, "inputCols", "the column of each of inputKeys");
    outputKeys =
        new StringArrayParam(this, "outputKeys", "outputs of the signature; if empty, all");
    outputCols = new StringArrayParam(this, "outputCols", "the column of each of outputKeys");
    batchSize = new IntParam(uid, "batchSize", "the most rows in a run", ParamValidators.gt(0));
    vectorOutputs =
        new BooleanParam(uid, "vectorOutputs", "whether arrays of numbers become vectors");
    handleInvalid =
        StringParams.of(
            uid,
            "handleInvalid",
            "what becomes of a row that does not fit the model: error, skip or keep",
            ParamValidators.inArray(new String[] {"error", "skip", "keep"}));

    for (StringArrayParam names : List.of(inputKeys, inputCols, outputKeys, outputCols)) {
      setDefault(names, new String[0]);
    }
    setDefault(signature, "");
    setDefault(batchSize, DEFAULT_BATCH_SIZE);
    setDefault(vectorOutputs, false);
    setDefault(handleInvalid, "error");
  }

  /**
   * Reads a model on the driver.
   *
   * @param path a SavedModel's folder, a Keras or TensorFlow Lite file, a folder of numbered
   *     versions, or a zip of one, on any of Spark's file systems
   * @param tags which of its graphs to use, if it has several
   */
  public static TenonTransformer of(SparkSession spark, String path, String... tags) {
    TenonTransformer transformer = new TenonTransformer(Identifiable.randomUID("tenon"));
    transformer.model = PackedModel.pack(spark, path, List.of(tags));
    return transformer;
  }

  /** Returns the reader of what {@link #write} saves. */
  public static MLReader<TenonTransformer> read() {
    return new Persistence.Reader();
  }

  /** Reads what {@link #save} wrote. */
  public static TenonTransformer load(String path) {
    return read().load(path);
  }

  /** Chooses the signature, in place of the only one or {@code serving_default}. */
  public TenonTransformer setSignature(String name) {
    return (TenonTransformer) set(signature, name);
  }

  /**
   * Feeds an input of the signature from a column or a nested field, named as in Spark. By default
   * that is the column with the input's name.
   */
  public TenonTransformer setInput(String key, String column) {
    return putColumn(inputKeys, inputCols, key, column);
  }

  /** Adds a column for an output. If none is chosen, each gets one, under its own name. */
  public TenonTransformer setOutput(String key, String column) {
    return putColumn(outputKeys, outputCols, key, column);
  }

  /** Sets the most rows in one run, which are 64 by default. A model's fixed size wins. */
  public TenonTransformer setBatchSize(int rows) {
    return (TenonTransformer) set(batchSize, rows);
  }

  /** Sets whether an output with several numbers for each row is a vector, and not an array. */
  public TenonTransformer setVectorOutputs(boolean vectors) {
    return (TenonTransformer) set(vectorOutputs, vectors);
  }

  /**
   * Sets what becomes of a row with a null or a wrong length: {@code error}, the default, fails the
   * job and names the column; {@code skip} drops it; {@code keep} gives it null outputs.
   */
  public TenonTransformer setHandleInvalid(String choice) {
    return (TenonTransformer) set(handleInvalid, choice);
  }

  /** See {@link #setSignature}. */
  public Param<String> signature() {
    return signature;
  }

  /** See {@link #setInput}. */
  public StringArrayParam inputKeys() {
    return inputKeys;
  }

  /** See {@link #setInput}. */
  public StringArrayParam inputCols() {
    return inputCols;
  }

  /** See {@link #setOutput}. */
  public StringArrayParam outputKeys() {
    return outputKeys;
  }

  /** See {@link #setOutput}. */
  public StringArrayParam outputCols() {
    return outputCols;
  }

  /** See {@link #setBatchSize}. */
  public IntParam batchSize() {
    return batchSize;
  }

  /** See {@link #setVectorOutputs}. */
  public BooleanParam vectorOutputs() {
    return vectorOutputs;
  }

  /** See {@link #setHandleInvalid}. */
  public Param<String> handleInvalid() {
    return handleInvalid;
  }

  @Override
  public String uid() {
    return uid;
  }

  @Override
  public StructType transformSchema(StructType schema) {
    // Spark resolves the names of columns only on a DataFrame.
    Dataset<Row> empty = SparkSession.active().createDataFrame(List.<Row>of(), schema);
    return bind(schema, new Sources(empty)).schema;
  }

  @Override
  public Dataset<Row> transform(Dataset<?> rows) {
    Dataset<Row> given = rows.toDF();
    Sources sources = new Sources(given);
    // The binding ties the signature's inputs and outputs to columns. Scoring then runs the model,
    // which is broadcast to the executors, on each partition's rows.
    Binding binding = bind(given.schema(), sources);
    Scoring scoring =
        new Scoring(
            model.ship(rows.sparkSession()),
            binding,
            (Integer) getOrDefault(batchSize),
            InvalidRows.of(getOrDefault(handleInvalid)));
    return scoring.applyTo(sources);
  }

  @Override
  public TenonTransformer copy(ParamMap extra) {
    TenonTransformer copy = defaultCopy(extra);
    copy.model = model;
    return copy;
  }

  @Override
  public MLWriter write() {
    return new Persistence.Writer(this);
  }

  @Override
  public void save(String path) throws IOException {
    write().save(path);
  }

  private Binding bind(StructType schema, Sources sources) {
    return Binding.of(
        model.signature(getOrDefault(signature)),
        schema,
        sources,
        columnsByKey(inputKeys, inputCols),
        columnsByKey(outputKeys, outputCols),
        (Boolean) getOrDefault(vectorOutputs));
  }

  /** Sets the column of one key, in the two parallel arrays that stand for a map. */
  private TenonTransformer putColumn(
      StringArrayParam keys, StringArrayParam columns, String key, String column) {
    Map<String, String> byKey = columnsByKey(keys, columns);
    byKey.put(key, column);
    set(keys, byKey.keySet().toArray(new String[0]));
    set(columns, byKey.values().toArray(new String[0]));
    return this;
  }

  /** Spark has no parameter that is a map, so a map is kept as two arrays of one length. */
  private Map<String, String> columnsByKey(StringArrayParam keys, StringArrayParam columns) {
    String[] keyNames = getOrDefault(keys);
    String[] columnNames = getOrDefault(columns);
    if (keyNames.length != columnNames.length) {
      throw new IllegalArgumentException(
          keys.name() + " and " + columns.name() + " differ in length");
    }
    Map<String, String> byKey = new LinkedHashMap<>();
    for (int i = 0; i < keyNames.length; i++) {
      byKey.put(keyNames[i], Objects.requireNonNull(columnNames[i], "column"));
    }
    return byKey;
  }
}
