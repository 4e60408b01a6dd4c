"""Writes the Keras and TensorFlow Lite files that the Java tests and the docs' samples load.

Their weights are small whole numbers and halves, so a test can state the results.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "formats"


@keras.saving.register_keras_serializable("demo")
class Gain(keras.layers.Layer):  # type: ignore[misc]
    """Multiplies each feature by a weight of its own, and adds a fixed offset."""

    def __init__(self, offset: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.offset = offset

    def build(self, shape: tuple[int, ...]) -> None:
        self.gain = self.add_weight(shape=shape[-1:], name="gain")

    def call(self, x: tf.Tensor, shifts: bool = False) -> tf.Tensor:
        return x * self.gain + (self.offset if shifts else 0)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "offset": self.offset}


@keras.saving.register_keras_serializable("demo")  # type: ignore[untyped-decorator]
def cube(x: tf.Tensor) -> tf.Tensor:
    return x * x * x


def ranker() -> keras.Model:
    features = keras.Input((3,), name="features")
    hidden = keras.layers.Dense(2, "relu", name="hidden")(features)
    model = keras.Model(features, keras.layers.Dense(1, name="score")(hidden))
    weights = [[[1, 2], [3, 4], [5, 6]], [0.5, -0.5], [[2], [-1]], [1]]
    model.set_weights([np.array(weight) for weight in weights])
    return model


def custom() -> keras.Model:
    double = keras.layers.Lambda(lambda x: 2 * x, name="double")
    # Keras stores the bytecode, which would name the folder that this script is in.
    double.function.__code__ = double.function.__code__.replace(co_filename="model.py")

    x = keras.Input((2,), name="x")
    doubled = double(Gain(0.5, name="gain")(x, shifts=True))
    model = keras.Model(x, keras.layers.Activation(cube, name="y")(doubled))
    model.set_weights([np.array([2, -1])])
    return model


def to_tflite(model: keras.Model, highest_input: float | None = None) -> bytes:
    """Converts a model. Given the highest of its inputs, which start at 0, it quantises to int8."""
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if highest_input is not None:

        def extremes() -> Iterator[list[np.ndarray]]:
            for value in (0, highest_input):
                yield [np.full((1, *model.input_shape[1:]), value, np.float32)]

        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = extremes
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    model = ranker()
    model.save(FOLDER / "ranker.keras")
    model.save(FOLDER / "ranker.h5")
    (FOLDER / "ranker.tflite").write_bytes(to_tflite(model))
    (FOLDER / "ranker_int8.tflite").write_bytes(to_tflite(model, highest_input=3))

    (FOLDER / "apart").mkdir()
    (FOLDER / "apart" / "ranker.json").write_text(model.to_json())
    model.save_weights(FOLDER / "apart" / "ranker.weights.h5")

    custom().save(FOLDER / "custom.keras")
    brightest = keras.Sequential([keras.Input((2, 2, 3)), keras.layers.MaxPooling2D()])
    (FOLDER / "brightest_int8.tflite").write_bytes(to_tflite(brightest, highest_input=1))


if __name__ == "__main__":
    main()
