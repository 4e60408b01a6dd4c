package dev.tenon;

/** An output, in the numbers that the native graph knows it by. */
final class Endpoint {
  final int node;
  final int index;

  Endpoint(int node, int index) {
    this.node = node;
    this.index = index;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Endpoint
        && ((Endpoint) other).node == node
        && ((Endpoint) other).index == index;
  }

  @Override
  public int hashCode() {
    return 31 * node + index;
  }
}
