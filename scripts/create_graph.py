"""Writes graph.pb, the demo's model: `output` is the square of the 2x2 matrix `input`."""

from pathlib import Path

import tensorflow as tf


def main() -> None:
    with tf.Graph().as_default() as graph:
        matrix = tf.compat.v1.placeholder(tf.float32, [2, 2], name="input")
        tf.matmul(matrix, matrix, name="output")
    path = Path(__file__).resolve().parent.parent / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
