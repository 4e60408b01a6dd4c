package dev.tenon.cli.formats;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.tenon.DataType;
import dev.tenon.Tensor;
import java.io.IOException;
import java.io.Writer;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.LongStream;

/**
 * Writes tensors as nested JSON arrays.
 *
 * <p>As in TensorFlow Serving, bytes that are no UTF-8 are <code>{"b64": …}</code>. NaN and the
 * infinities are strings, and a complex number is a pair.
 */
public final class JsonTensorWriter {
  private final JsonGenerator json;
  private final long[] sizes;
  private final ElementWriter elements;

  /** The row-major position of the element that is written next. */
  private int position;

  /** Writes the element at a row-major position. */
  private interface ElementWriter {
    void write(int position) throws IOException;
  }

  private JsonTensorWriter(JsonGenerator json, Tensor tensor) {
    this.json = json;
    sizes = sizesInJson(tensor);
    elements = elementWriter(json, tensor);
  }

  /** Writes an object of named tensors on one line. */
  public static void write(Map<String, Tensor> tensors, Writer out) throws IOException {
    try (JsonGenerator json = Json.FACTORY.createGenerator(out)) {
      json.writeStartObject();
      for (Map.Entry<String, Tensor> named : tensors.entrySet()) {
        json.writeFieldName(named.getKey());
        new JsonTensorWriter(json, named.getValue()).writeSlice(0);
      }
      json.writeEndObject();
    }
    out.write(System.lineSeparator());
  }

  /** Writes the next slice that has the axes from this one on. */
  private void writeSlice(int axis) throws IOException {
    if (axis == sizes.length) {
      elements.write(position++);
      return;
    }
    json.writeStartArray();
    for (long row = 0; row < sizes[axis]; row++) {
      writeSlice(axis + 1);
    }
    json.writeEndArray();
  }

  /** The two parts of complex numbers form an axis of their own. */
  private static long[] sizesInJson(Tensor tensor) {
    long[] sizes = tensor.shape().toArray();
    if (!tensor.dataType().isComplex()) {
      return sizes;
    }
    return LongStream.concat(Arrays.stream(sizes), LongStream.of(2)).toArray();
  }

  private static ElementWriter elementWriter(JsonGenerator json, Tensor tensor) {
    DataType type = tensor.dataType();
    if (type == DataType.STRING) {
      byte[][] strings = tensor.toByteStrings();
      return i -> writeString(json, strings[i]);
    }
    if (type == DataType.BOOL) {
      boolean[] booleans = tensor.toBooleanArray();
      return i -> json.writeBoolean(booleans[i]);
    }
    if (type == DataType.FLOAT64 || type == DataType.COMPLEX128) {
      double[] doubles = tensor.toDoubleArray();
      return i -> json.writeNumber(doubles[i]);
    }
    if (type == DataType.UINT64) {
      long[] bits = tensor.toLongArray();
      return i -> json.writeNumber(Long.toUnsignedString(bits[i]));
    }
    if (Elements.isInteger(type)) {
      long[] longs = tensor.toLongArray();
      return i -> json.writeNumber(longs[i]);
    }
    float[] floats = tensor.toFloatArray();
    return i -> json.writeNumber(floats[i]);
  }

  private static void writeString(JsonGenerator json, byte[] bytes) throws IOException {
    if (Elements.isText(bytes)) {
      json.writeString(new String(bytes, UTF_8));
      return;
    }
    json.writeStartObject();
    json.writeBinaryField(Json.BASE64_MEMBER, bytes);
    json.writeEndObject();
  }
}
