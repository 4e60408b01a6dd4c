package dev.tenon.internal.tensor;

import dev.tenon.DataType;
import dev.tenon.internal.bridge.TensorData;
import java.lang.reflect.Array;

/** Writes a tensor's elements as nested lists, leaving out the middle of a large one. */
public final class TensorText {
  private static final int MAX_ELEMENTS = 64;
  private static final int MAX_CHARACTERS = 40;

  /** How many entries are shown at each end of an axis whose middle is left out. */
  private static final int EDGE_ITEMS = 3;

  private final DataType type;
  private final TensorData tensor;
  private final boolean isLarge;
  private final StringBuilder text = new StringBuilder();
  private int written;

  private TensorText(DataType type, TensorData tensor, boolean isLarge) {
    this.type = type;
    this.tensor = tensor;
    this.isLarge = isLarge;
  }

  /** The text of a tensor on the host that has so many elements. */
  public static String of(DataType type, TensorData tensor, long count) {
    if (count == 0) {
      return "[]";
    }
    TensorText writer = new TensorText(type, tensor, count > MAX_ELEMENTS);
    writer.append(0, 0);
    return writer.text.toString();
  }

  /** Appends the slice that starts at an axis. The index is its flat position among such slices. */
  private void append(int axis, long index) {
    if (axis == tensor.sizes.length) {
      text.append(element(index));
      written++;
      return;
    }
    long size = tensor.sizes[axis];
    boolean skipsMiddle = isLarge && size > 2 * EDGE_ITEMS;
    text.append('[');
    for (long i = 0; i < size; i++) {
      text.append(i == 0 ? "" : ", ");
      if (written == MAX_ELEMENTS) {
        text.append("...");
        break;
      }
      if (skipsMiddle && i == EDGE_ITEMS) {
        text.append("..., ");
        i = size - EDGE_ITEMS;
      }
      append(axis + 1, index * size + i);
    }
    text.append(']');
  }

  private String element(long index) {
    Object values = Elements.read(type, tensor, index, 1, Elements.javaType(type));
    Object value = Array.get(values, 0);
    if (type.isComplex()) {
      String imaginary = Array.get(values, 1).toString();
      return value + (imaginary.startsWith("-") ? "" : "+") + imaginary + "i";
    } else if (type == DataType.UINT64) {
      return Long.toUnsignedString((Long) value);
    }
    return type == DataType.STRING ? quote((String) value) : value.toString();
  }

  private static String quote(String string) {
    StringBuilder quoted = new StringBuilder("\"");
    for (int c : string.codePoints().limit(MAX_CHARACTERS).toArray()) {
      if (Character.isISOControl(c)) {
        quoted.append(String.format("\\x%02x", c));
      } else {
        quoted.append(c == '"' || c == '\\' ? "\\" : "").appendCodePoint(c);
      }
    }
    boolean cut = string.codePointCount(0, string.length()) > MAX_CHARACTERS;
    return quoted.append(cut ? "...\"" : "\"").toString();
  }
}
