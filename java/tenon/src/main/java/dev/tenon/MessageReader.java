package dev.tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Unpacks a native call's reply, which has the form that {@link MessageWriter} describes. */
final class MessageReader {
  private final ByteBuffer buffer;

  MessageReader(byte[] message) {
    buffer = ByteBuffer.wrap(message).order(ByteOrder.nativeOrder());
  }

  int getInt() {
    return buffer.getInt();
  }

  long getLong() {
    return buffer.getLong();
  }

  double getDouble() {
    return buffer.getDouble();
  }

  byte[] getBytes() {
    byte[] bytes = new byte[getInt()];
    buffer.get(bytes);
    return bytes;
  }

  String getString() {
    return new String(getBytes(), UTF_8);
  }

  Map<String, String> getStringMap() {
    Map<String, String> map = new LinkedHashMap<>();
    for (int i = getInt(); i > 0; i--) {
      map.put(getString(), getString());
    }
    return Collections.unmodifiableMap(map);
  }

  <T> List<T> getList(Function<MessageReader, T> element) {
    List<T> list = new ArrayList<>();
    for (int i = getInt(); i > 0; i--) {
      list.add(element.apply(this));
    }
    return Collections.unmodifiableList(list);
  }

  Device getDevice() {
    return Device.ofCode(getInt());
  }

  DataType getDataType() {
    return DataType.ofCode(getInt());
  }

  Shape getShape() {
    int rank = getInt();
    if (rank < 0) {
      return Shape.unknown();
    }
    long[] sizes = new long[rank];
    for (int axis = 0; axis < rank; axis++) {
      sizes[axis] = getLong();
    }
    return new Shape(sizes);
  }

  Endpoint getEndpoint() {
    return new Endpoint(getInt(), getInt());
  }
}
