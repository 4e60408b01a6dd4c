package dev.tenon;

import java.util.List;

/** An output that a run feeds or fetches. */
final class Port {
  // What a fed string is. The other end is STRING_KINDS in native/jni/message.rs.
  private static final int TEXT = 0;
  private static final int TEXT_OR_PREFIX = 1;
  private static final int PATH = 2;

  final String name;
  final Endpoint endpoint;

  /** Where its tensor has to lie; null if that is open. */
  final Device device;

  Port(String name, Endpoint endpoint, Device device) {
    this.name = name;
    this.endpoint = endpoint;
    this.device = device;
  }

  static String[] names(List<Port> ports) {
    String[] names = new String[ports.size()];
    for (int i = 0; i < names.length; i++) {
      names[i] = ports.get(i).name;
    }
    return names;
  }

  /** The position of the port with the same output, or -1. */
  int positionIn(List<Port> ports) {
    for (int i = 0; i < ports.size(); i++) {
      if (ports.get(i).endpoint.equals(endpoint)) {
        return i;
      }
    }
    return -1;
  }

  void checkFeed(Tensor tensor) {
    if (tensor == null) {
      throw new NullPointerException("the tensor fed to '" + name + "' is null");
    } else if (device != null && !device.equals(tensor.device())) {
      throw new IllegalArgumentException(
          "'" + name + "' takes a tensor on " + device + ", not one on " + tensor.device());
    }
  }

  /** The flag is as in {@link SessionOptions#withSaverPrefixes}. */
  void putFeed(Tensor tensor, boolean saverPrefixes, MessageWriter message) {
    if (tensor.isClosed()) {
      throw new IllegalStateException("the Tensor fed to '" + name + "' is closed");
    }
    tensor.putIn(message);
    if (tensor.holdsPaths) {
      message.putInt(PATH);
    } else if (tensor.dataType() == DataType.STRING) {
      message.putInt(saverPrefixes ? TEXT_OR_PREFIX : TEXT);
    }
  }

  @Override
  public String toString() {
    return name;
  }
}
