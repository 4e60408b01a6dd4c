"""Writes the SavedModel that the Java tests load: two signatures over two variables."""

import shutil
from pathlib import Path

import tensorflow as tf


def main() -> None:
    model = tf.Module()
    model.weights = tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    model.bias = tf.Variable([0.5, -0.5])

    def affine(x: tf.Tensor, scale: tf.Tensor) -> dict[str, tf.Tensor]:
        y = (x @ model.weights + model.bias) * scale
        return {"y": y, "total": tf.reduce_sum(y, axis=1)}

    def bias() -> dict[str, tf.Tensor]:
        return {"bias": tf.identity(model.bias)}

    inputs = [tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([], name="scale")]
    signatures = {
        "serving_default": tf.function(affine, input_signature=inputs),
        "bias": tf.function(bias, input_signature=[]),
    }
    folder = Path(__file__).resolve().parent.parent / "java" / "fixtures" / "affine"
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(model, str(folder), signatures)
    (folder / "fingerprint.pb").unlink()


if __name__ == "__main__":
    main()
