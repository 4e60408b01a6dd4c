package dev.tenon;

import java.lang.reflect.Array;

/** Writes a tensor's elements as nested lists, leaving out the middle of a large one. */
final class TensorText {
  private static final int MOST_ELEMENTS = 64;
  private static final int EDGE = 3;
  private static final int MOST_CHARACTERS = 40;

  private final Tensor tensor;
  private final StringBuilder text = new StringBuilder();
  private int written;

  private TensorText(Tensor tensor) {
    this.tensor = tensor;
  }

  static String of(Tensor tensor) {
    if (tensor.device().isGpu()) {
      return "on " + tensor.device();
    } else if (tensor.elementCount() == 0) {
      return "[]";
    }
    TensorText writer = new TensorText(tensor);
    writer.append(0, 0);
    return writer.text.toString();
  }

  private void append(int axis, long index) {
    if (axis == tensor.shape().rank()) {
      text.append(element(index));
      written++;
      return;
    }
    long size = tensor.shape().size(axis);
    boolean skipsMiddle = tensor.elementCount() > MOST_ELEMENTS && size > 2 * EDGE;
    text.append('[');
    for (long i = 0; i < size; i++) {
      text.append(i == 0 ? "" : ", ");
      if (written == MOST_ELEMENTS) {
        text.append("...");
        break;
      }
      if (skipsMiddle && i == EDGE) {
        text.append("..., ");
        i = size - EDGE;
      }
      append(axis + 1, index * size + i);
    }
    text.append(']');
  }

  private String element(long index) {
    DataType type = tensor.dataType();
    Object values = tensor.values(Elements.javaType(type), index, 1);
    Object value = Array.get(values, 0);
    if (type == DataType.COMPLEX64) {
      String imaginary = Array.get(values, 1).toString();
      return value + (imaginary.startsWith("-") ? "" : "+") + imaginary + "i";
    } else if (type == DataType.UINT64) {
      return Long.toUnsignedString((Long) value);
    }
    return type == DataType.STRING ? quote((String) value) : value.toString();
  }

  private static String quote(String string) {
    StringBuilder quoted = new StringBuilder("\"");
    for (int c : string.codePoints().limit(MOST_CHARACTERS).toArray()) {
      if (Character.isISOControl(c)) {
        quoted.append(String.format("\\x%02x", c));
      } else {
        quoted.append(c == '"' || c == '\\' ? "\\" : "").appendCodePoint(c);
      }
    }
    boolean cut = string.codePointCount(0, string.length()) > MOST_CHARACTERS;
    return quoted.append(cut ? "...\"" : "\"").toString();
  }
}
