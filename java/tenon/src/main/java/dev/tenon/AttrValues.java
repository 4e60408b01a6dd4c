package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.internal.bridge.generated.AttrValue;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;

/**
 * Converts the values of a node's attributes between Java objects and {@link AttrValue}, the
 * message in which they cross to and from the native library.
 */
final class AttrValues {
  private AttrValues() {}

  /**
   * Takes a snapshot of a number, a {@code Boolean}, {@code String}, {@code byte[]}, {@link
   * DataType}, {@link Shape} or {@link Tensor}, or of an array of them.
   *
   * @param heldTensors gets a hold on each tensor, to be closed once the message is sent
   */
  static AttrValue toMessage(Object value, List<Tensor> heldTensors) {
    if (value instanceof Long || value instanceof Integer) {
      return AttrValue.ofInteger(((Number) value).longValue());
    } else if (value instanceof Float || value instanceof Double) {
      return AttrValue.ofReal(((Number) value).floatValue());
    } else if (value instanceof Boolean) {
      return AttrValue.ofFlag((Boolean) value);
    } else if (value instanceof String) {
      return AttrValue.ofText(((String) value).getBytes(UTF_8));
    } else if (value instanceof byte[]) {
      return AttrValue.ofText(((byte[]) value).clone());
    } else if (value instanceof DataType) {
      return AttrValue.ofDataType(((DataType) value).code());
    } else if (value instanceof Shape) {
      return AttrValue.ofShape(((Shape) value).sizes);
    } else if (value instanceof Tensor) {
      Tensor held = ((Tensor) value).share();
      heldTensors.add(held);
      return AttrValue.ofTensor(held.data);
    } else if (!value.getClass().isArray()) {
      throw new IllegalArgumentException("an attribute cannot be a " + value.getClass().getName());
    }

    List<AttrValue> elements = new ArrayList<>();
    for (int i = 0; i < Array.getLength(value); i++) {
      elements.add(toMessage(Array.get(value, i), heldTensors));
    }
    return AttrValue.ofList(elements);
  }

  /** The inverse of {@link #toMessage}, but text is always a {@code byte[]}, and a list a List. */
  static Object fromMessage(AttrValue value) {
    switch (value.tag) {
      case AttrValue.INTEGER_TAG:
        return value.integer;
      case AttrValue.REAL_TAG:
        return value.real;
      case AttrValue.FLAG_TAG:
        return value.flag;
      case AttrValue.TEXT_TAG:
        return value.text;
      case AttrValue.DATA_TYPE_TAG:
        return DataType.ofCode(value.dataType);
      case AttrValue.SHAPE_TAG:
        return Shape.wrap(value.shape);
      case AttrValue.TENSOR_TAG:
        return Tensor.adopt(value.tensor);
      default:
        List<Object> elements = new ArrayList<>();
        for (AttrValue element : value.list) {
          elements.add(fromMessage(element));
        }
        return Collections.unmodifiableList(elements);
    }
  }

  /**
   * Returns a value from {@link #fromMessage} as an instance of {@code kind}, or throws if it is of
   * another. A {@code byte[]} is copied, and a tensor is a new one that the caller must close.
   */
  static <T> T convert(String name, Object stored, Class<T> kind) {
    Object value = stored;
    if (stored instanceof byte[]) {
      byte[] bytes = (byte[]) stored;
      value = kind == String.class ? new String(bytes, UTF_8) : bytes.clone();
    }

    if (!kind.isInstance(value)) {
      String own = value instanceof List ? "List" : value.getClass().getSimpleName();
      throw new IllegalArgumentException(
          "attribute '" + name + "' is a " + own + ", not a " + kind.getSimpleName());
    }
    return kind.cast(value instanceof Tensor ? ((Tensor) value).share() : value);
  }

  /** As {@link #convert}, for each element of a list. */
  static <T> List<T> convertList(String name, List<?> elements, Class<T> kind) {
    List<T> list = new ArrayList<>();
    for (Object element : elements) {
      list.add(convert(name, element, kind));
    }
    return Collections.unmodifiableList(list);
  }

  /** Closes the tensors in a value from {@link #fromMessage}. */
  static void close(Object value) {
    if (value instanceof Tensor) {
      ((Tensor) value).close();
    } else if (value instanceof List) {
      for (Object element : (List<?>) value) {
        close(element);
      }
    }
  }

  static IllegalArgumentException missing(String name, Set<String> known) {
    return new IllegalArgumentException("there is no attribute '" + name + "' in " + known);
  }
}
