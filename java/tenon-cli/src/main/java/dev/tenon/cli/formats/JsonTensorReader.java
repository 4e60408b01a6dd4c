package dev.tenon.cli.formats;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.io.JsonEOFException;
import dev.tenon.DataType;
import dev.tenon.Ops;
import dev.tenon.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Reads tensors from nested JSON arrays. An instance reads one tensor.
 *
 * <p>A string may also be <code>{"b64": …}</code> with its bytes in Base64, NaN and the infinities
 * may be in quotes, and a complex number is a pair.
 */
public final class JsonTensorReader {
  private static final int UNKNOWN = -1;
  private static final int PEEKED_BYTES = 4096;

  private final JsonParser parser;
  private final DataType type;

  /** The size of each axis so far. It is unknown until the first array on that axis has ended. */
  private final List<Long> sizes = new ArrayList<>();

  /** The depth at which the elements lie. It is unknown until the first of them is read. */
  private int rank = UNKNOWN;

  private final List<byte[]> strings = new ArrayList<>();

  /** The elements of any other type: integers as they are, and floats as the bits of doubles. */
  private final LongStream.Builder numbers = LongStream.builder();

  private JsonTensorReader(JsonParser parser, DataType type) {
    this.parser = parser;
    this.type = type;
  }

  /**
   * Reads one tensor, or an object of named ones, and offers each to the sink. The sink calls back
   * with the model's input that the tensor is for, whose type says how to parse the elements.
   * Integers come as int64, and floats as float64.
   */
  public static void read(InputStream json, TensorSink sink) throws IOException {
    try (JsonParser parser = Json.FACTORY.createParser(json)) {
      TensorSink.Decoder nextValue =
          input -> new JsonTensorReader(parser, input.dataType()).readTensor();
      if (parser.nextToken() == JsonToken.START_OBJECT) {
        for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
          parser.nextToken();
          sink.accept(name, nextValue);
        }
      } else {
        sink.accept(null, nextValue);
      }
      if (parser.nextToken() != null) {
        throw new IllegalArgumentException("more follows the first JSON value" + where(parser));
      }
    } catch (JsonProcessingException e) {
      String line = e.getLocation() == null ? "" : ", in line " + e.getLocation().getLineNr();
      throw new IllegalArgumentException("bad JSON" + line + ": " + e.getOriginalMessage(), e);
    }
  }

  /**
   * Whether a stream has JSON rather than CSV: an array, an object, or one value and nothing more.
   * It must support marks, and is left where it was.
   */
  public static boolean startsLikeJson(InputStream in) throws IOException {
    in.mark(PEEKED_BYTES);
    byte[] start = in.readNBytes(PEEKED_BYTES);
    in.reset();
    try (JsonParser parser = Json.FACTORY.createParser(start)) {
      JsonToken first = parser.nextToken();
      return first == null || first.isStructStart() || parser.nextToken() == null;
    } catch (JsonEOFException longString) {
      return true;
    } catch (JsonProcessingException e) {
      return false;
    }
  }

  private Tensor readTensor() throws IOException {
    readValue(0);
    if (type.isComplex()) {
      // The last axis holds the two parts of each number.
      boolean endsInPairs = !sizes.isEmpty() && sizes.get(sizes.size() - 1) == 2;
      require(endsInPairs, "a complex number is a pair");
      sizes.remove(sizes.size() - 1);
    }
    try (Tensor vector = elementsAsVector()) {
      return Ops.reshape(vector, sizes.stream().mapToLong(Long::longValue).toArray());
    }
  }

  private Tensor elementsAsVector() {
    if (type == DataType.STRING) {
      return Tensor.ofByteStrings(strings.toArray(new byte[0][]));
    }
    if (isIntegral()) {
      return Tensor.of(numbers.build().toArray());
    }
    Tensor doubles = Tensor.of(numbers.build().mapToDouble(Double::longBitsToDouble).toArray());
    if (!type.isComplex()) {
      return doubles;
    }
    try (doubles;
        Tensor pairs = Tensor.of(DataType.COMPLEX128, doubles.toDoubleArray())) {
      return Ops.cast(pairs, type);
    }
  }

  /** Reads the array or the element at the current token, which is inside so many arrays. */
  private void readValue(int depth) throws IOException {
    require(parser.currentToken() != null, "it is empty");
    if (parser.currentToken() == JsonToken.START_ARRAY) {
      readArray(depth);
      return;
    }
    if (rank == UNKNOWN) {
      rank = sizes.size();
    }
    require(depth == rank, "the arrays differ in depth");
    readElement();
  }

  private void readArray(int axis) throws IOException {
    require(rank == UNKNOWN || axis < rank, "the arrays differ in depth");
    if (axis == sizes.size()) {
      sizes.add((long) UNKNOWN);
    }

    long length = 0;
    while (parser.nextToken() != JsonToken.END_ARRAY) {
      readValue(axis + 1);
      length++;
    }
    long earlierLength = sizes.set(axis, length);
    require(earlierLength == UNKNOWN || earlierLength == length, "the rows differ in length");
  }

  private void readElement() throws IOException {
    if (type == DataType.STRING) {
      strings.add(readString());
    } else if (isIntegral()) {
      numbers.add(readInteger());
    } else {
      numbers.add(Double.doubleToRawLongBits(readFloat()));
    }
  }

  private byte[] readString() throws IOException {
    if (parser.currentToken() == JsonToken.VALUE_STRING) {
      return parser.getText().getBytes(UTF_8);
    }
    if (parser.currentToken() != JsonToken.START_OBJECT) {
      throw wrongType();
    }
    String complaint = "an object can only be {\"b64\": …}";
    require(Json.BASE64_MEMBER.equals(parser.nextFieldName()), complaint);
    require(parser.nextToken() == JsonToken.VALUE_STRING, complaint);
    byte[] bytes = parser.getBinaryValue();
    require(parser.nextToken() == JsonToken.END_OBJECT, complaint);
    return bytes;
  }

  private long readInteger() throws IOException {
    JsonToken token = parser.currentToken();
    if (type == DataType.BOOL && token.isBoolean()) {
      return parser.getBooleanValue() ? 1 : 0;
    }
    boolean isWholeNumber = token.isNumeric() && parser.getDoubleValue() % 1 == 0;
    if (!isWholeNumber) {
      throw wrongType();
    }
    return parser.getLongValue();
  }

  private double readFloat() throws IOException {
    if (!parser.currentToken().isNumeric() && !parser.getText().matches("NaN|-?Infinity")) {
      throw wrongType();
    }
    return Double.parseDouble(parser.getText());
  }

  private boolean isIntegral() {
    return type == DataType.BOOL || Elements.isInteger(type);
  }

  private IllegalArgumentException wrongType() throws IOException {
    return new IllegalArgumentException(parser.getText() + " is no " + type + where(parser));
  }

  private void require(boolean condition, String complaint) {
    if (!condition) {
      throw new IllegalArgumentException(complaint + where(parser));
    }
  }

  private static String where(JsonParser parser) {
    return ", in line " + parser.currentLocation().getLineNr();
  }
}
