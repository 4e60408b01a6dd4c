"""Files in the forms of Keras 1 and early Keras 2, which no longer run.

Each is written with h5py. Its answers come from the same layers in today's Keras 2, whose weights
are converted to the old layout, or from NumPy for a layer that Keras has dropped.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from tf_keras import layers

from keras_fixtures.writer import FLOAT32_SLACK, Array, Sketch, randomize, write_answers

Config = dict[str, Any]


class OldSequential:
    """A chain of layers in an old form, and the value that has gone through it so far."""

    def __init__(self, name: str, *shape: int) -> None:
        self.name = name
        self.sketch = Sketch(2, name)
        self.input = self.value = self.sketch.floats(*shape)
        self.configs: list[Config] = []
        self.weights: dict[str, Sequence[Array]] = {}

    def add(self, kind: str, config: Config, value: Array, weights: Sequence[Array] = ()) -> None:
        """Adds a layer whose output is `value`."""
        name = f"{self.name}_{len(self.configs)}"
        if not self.configs and kind != "Merge":
            config = {**config, "batch_input_shape": [None, *self.input.shape[1:]]}
        self.configs.append({"class_name": kind, "config": {"name": name, **config}})
        self.weights[name] = weights
        self.value = value

    def add_like(
        self,
        layer: Any,
        kind: str,
        config: Config,
        convert: Callable[..., Sequence[Array]] = lambda *weights: weights,
        is_channels_first: bool = False,
    ) -> None:
        """Adds a layer that computes the same as one of today's, which has its channels last."""
        x = np.moveaxis(self.value, 1, -1) if is_channels_first else self.value
        layer(x)
        randomize(layer, self.sketch.random)
        y = layer(x).numpy()
        y = np.moveaxis(y, -1, 1) if is_channels_first else y
        self.add(kind, config, y, convert(*layer.get_weights()))

    def write(self, folder: Path, attributes: dict[str, str], inputs: dict[str, Array]) -> None:
        path = folder / f"{self.name}.h5"
        config = json.dumps({"class_name": "Sequential", "config": self.configs})
        with h5py.File(path, "w") as file:
            for key, text in {**attributes, "model_config": config}.items():
                file.attrs[key] = np.bytes_(text)
            root = file.create_group("model_weights")
            root.attrs["layer_names"] = np.array(list(self.weights), dtype="S")
            for layer, weights in self.weights.items():
                group = root.create_group(layer)
                names = [f"param_{number}" for number in range(len(weights))]
                group.attrs["weight_names"] = np.array(names, dtype="S") if names else []
                for name, weight in zip(names, weights, strict=True):
                    group.create_dataset(name, data=weight, track_times=False)
        arrays = {f"in/{key}": value for key, value in inputs.items()}
        arrays["out/y"] = np.ascontiguousarray(self.value, dtype=np.float32)
        arrays["slack/y"] = np.array(FLOAT32_SLACK * max(1.0, np.abs(self.value).max()))
        write_answers(path, arrays)


def by_gate(order: Sequence[int]) -> Callable[..., list[Array]]:
    """Keras 1 has a kernel, a recurrent kernel and a bias for each gate, in an order of its own."""
    return lambda *weights: [np.split(it, len(order), -1)[at] for at in order for it in weights]


def keras1_images(folder: Path) -> None:
    model = OldSequential("keras1_images", 2, 2, 5, 4)
    window = {"nb_row": 2, "nb_col": 3, "init": "uniform", "dim_ordering": "th", "bias": True}
    model.add_like(layers.ZeroPadding2D(1), "ZeroPadding2D", {"padding": [1, 1]}, lambda: [], True)
    model.add_like(
        layers.Conv2D(3, (2, 3), dilation_rate=(2, 1), activation="tanh"),
        "AtrousConvolution2D",
        {**window, "nb_filter": 3, "atrous_rate": [2, 1], "activation": "tanh"},
        lambda kernel, bias: [kernel.transpose(3, 2, 0, 1), bias],
        is_channels_first=True,
    )
    model.add_like(
        layers.Conv2DTranspose(2, (2, 3), 2),
        "Deconvolution2D",
        {**window, "nb_filter": 2, "subsample": [2, 2], "output_shape": [None, 2, 10, 9]},
        lambda kernel, bias: [kernel.transpose(2, 3, 0, 1), bias],
        is_channels_first=True,
    )
    normalization = {"mode": 0, "axis": 1, "epsilon": 1e-3, "momentum": 0.9}
    model.add_like(layers.BatchNormalization(1), "BatchNormalization", normalization)
    pool = {"pool_size": [3, 3], "strides": [3, 3], "border_mode": "valid", "dim_ordering": "th"}
    model.add_like(layers.MaxPooling2D(3), "MaxPooling2D", pool, is_channels_first=True)
    model.add_like(layers.Flatten(), "Flatten", {})
    model.add_like(layers.Dropout(0.5), "Dropout", {"p": 0.5})
    model.add_like(layers.Dense(3), "Dense", {"output_dim": 3, "input_dim": 18, "init": "zero"})
    add_dropped_layers(model)
    model.write(folder, {"keras_version": "1.2.2"}, {"x": model.input})


def add_dropped_layers(model: OldSequential) -> None:
    """Adds the layers that only Keras 1 has, for an input of three features."""
    draw = model.sketch.floats
    kernel, gate_kernel, bias, gate_bias = draw(3, 3), draw(3, 3), draw(3), draw(3)
    x = model.value
    gate = 1 / (1 + np.exp(-x @ gate_kernel - gate_bias))
    y = np.tanh(x @ kernel + bias) * gate + (1 - gate) * x
    model.add("Highway", {"activation": "tanh"}, y, [kernel, gate_kernel, bias, gate_bias])

    left, left_slope, width, right_slope = draw(4, 3) / 2
    right = left + np.abs(width)
    y = np.where(y > right, right + right_slope * (y - right), y)
    y = np.where(model.value < left, left + left_slope * (y - left), y)
    model.add("SReLU", {"t_left_init": "zero"}, y, [left, left_slope, width, right_slope])

    alpha, beta = draw(2, 3)
    model.add("ParametricSoftplus", {}, alpha * np.log1p(np.exp(beta * y)), [alpha, beta])
    kernel, bias = draw(2, 3, 4), draw(2, 4)
    y = (np.dot(model.value, kernel) + bias).max(axis=1)
    model.add("MaxoutDense", {"output_dim": 4, "nb_feature": 2}, y, [kernel, bias])


def keras1_sequences(folder: Path) -> None:
    """Two branches that a `Merge` joins."""
    gates = {"activation": "tanh", "inner_activation": "hard_sigmoid", "return_sequences": True}
    old = {**gates, "output_dim": 2, "consume_less": "cpu", "dropout_W": 0.1, "dropout_U": 0.0}
    new = {"recurrent_activation": "hard_sigmoid", "return_sequences": True}
    left = OldSequential("left", 2, 4, 3)
    left.add_like(layers.LSTM(2, **new), "LSTM", old, by_gate([0, 2, 1, 3]))
    left.add_like(layers.LSTM(2, **new), "LSTM", {**old, "consume_less": "gpu"})
    left.add_like(layers.GRU(2, reset_after=False, **new), "GRU", old, by_gate([0, 1, 2]))
    right = OldSequential("right", 2, 5, 2)
    right.add_like(
        layers.Conv1D(3, 2),
        "Convolution1D",
        {"nb_filter": 3, "filter_length": 2, "subsample_length": 1, "input_length": 5},
        lambda kernel, bias: [kernel[:, None], bias],
    )

    model = OldSequential("keras1_sequences", 1)
    model.weights = {**left.weights, **right.weights}
    branches = [{"class_name": "Sequential", "config": it.configs} for it in (left, right)]
    merge = {"mode": "concat", "mode_type": "raw", "concat_axis": -1, "layers": branches}
    model.add("Merge", merge, np.concatenate([left.value, right.value], -1))
    model.add_like(layers.Dense(2), "TimeDistributedDense", {"output_dim": 2})
    model.add_like(layers.MaxPooling1D(2), "MaxPooling1D", {"pool_length": 2, "stride": None})
    inputs = {"left_0_input": left.input, "right_0_input": right.input}
    model.write(folder, {"keras_version": "1.2.2"}, inputs)


def theano(folder: Path) -> None:
    model = OldSequential("keras2_theano", 1, 3, 4, 2)
    model.value = np.pad(model.value, [(0, 0), (1, 1), (2, 2), (0, 0)])
    model.add_like(
        layers.Conv2D(2, (2, 3)),
        "Conv2D",
        {"filters": 2, "kernel_size": [2, 3], "padding": "full"},
        lambda kernel, bias: [kernel[::-1, ::-1], bias],
    )
    model.write(folder, {"keras_version": "2.0.8", "backend": "theano"}, {"x": model.input})


def to_cudnn(kernel: Array, recurrent_kernel: Array, bias: Array) -> list[Array]:
    gate_count = recurrent_kernel.shape[1] // recurrent_kernel.shape[0]

    def transposed(matrix: Array) -> Array:
        return np.hstack([gate.T.reshape(gate.shape) for gate in np.hsplit(matrix, gate_count)])

    both = bias.flatten() if bias.ndim == 2 else np.concatenate([bias + 1, -np.ones_like(bias)])
    return [transposed(kernel), transposed(recurrent_kernel), both]


def cudnn(folder: Path) -> None:
    model = OldSequential("keras2_cudnn", 2, 3, 4)
    sequences = {"units": 3, "return_sequences": True}
    model.add_like(layers.LSTM(**sequences), "CuDNNLSTM", sequences, to_cudnn)
    model.add_like(layers.GRU(2), "CuDNNGRU", {"units": 2}, to_cudnn)
    model.write(folder, {"keras_version": "2.2.4", "backend": "tensorflow"}, {"x": model.input})


WRITERS = {
    "keras1_images": keras1_images,
    "keras1_sequences": keras1_sequences,
    "theano": theano,
    "cudnn": cudnn,
}
