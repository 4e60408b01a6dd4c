"""Saves a model in each of Keras's formats, beside its answers.

A case is a function that gets a `Sketch`, adds inputs and outputs to it, and is run once with
Keras 3 and once with Keras 2. `tests/model_files/mod.rs` reads what is written.
"""

import io
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from numpy.typing import NDArray

Array = NDArray[Any]

# How far a float32 result may be off, as a part of the output's greatest magnitude.
FLOAT32_SLACK = 2e-5
# Zips get this time, so that they do not change with each run.
ZIP_TIME = (2020, 1, 1, 0, 0, 0)


class Sketch:
    """A model that a case is putting together, and the inputs that it will be called on."""

    def __init__(self, version: int, seed: str) -> None:
        self.version = version
        self.keras: Any = keras if version == 3 else tf_keras
        self.layers: Any = self.keras.layers
        self.random = np.random.default_rng(zlib.crc32(seed.encode()))
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        # The value of each input, by its key in the signature.
        self.feeds: dict[str, Array] = {}
        # A case sets this if its model is not simply that of `inputs` and `outputs`.
        self.model: Any = None
        # A case sets this if its weights are what `adapt` has learned.
        self.keeps_weights = False
        # What is to be done with the model once its weights are random, such as quantising it.
        self.finish: Callable[[Any], object] = lambda model: None
        self.keras.backend.clear_session()

    def floats(self, *shape: int) -> Array:
        return self.random.normal(size=shape).astype(np.float32)

    def input(self, value: Array, open_axes: Sequence[int] = (0,), name: str = "") -> Any:
        """Adds an input that is fed this value. The model is not told the sizes of `open_axes`."""
        name = name or f"input{len(self.inputs)}"
        shape = [None if axis in open_axes else size for axis, size in enumerate(value.shape)]
        dtype = "string" if value.dtype.kind in "SUO" else value.dtype.name
        self.inputs.append(self.keras.Input(shape[1:], shape[0], name=name, dtype=dtype))
        self.feeds[name] = value
        return self.inputs[-1]

    def output(self, *tensors: Any) -> None:
        self.outputs.extend(tf.nest.flatten(tensors))

    def apply(self, x: Any, *layers: Any) -> None:
        """Adds the outputs of each layer for the same input."""
        self.output([layer(x) for layer in layers])

    def build(self) -> Any:
        """The model, with random weights."""
        model = self.model or self.keras.Model(self.inputs, self.outputs)
        if not self.keeps_weights:
            randomize(model, self.random)
        self.finish(model)
        return model


@dataclass(frozen=True)
class Case:
    describe: Callable[[Sketch], None]
    versions: Sequence[int] = (2, 3)
    formats: Sequence[str] = ("keras",)
    slack: float = FLOAT32_SLACK
    # How often the model is called, which matters if it keeps a state.
    calls: int = 1
    # The argument of those calls. Keras 3 augments images unless it is False.
    training: bool | None = None


def randomize(model: Any, random: np.random.Generator) -> None:
    """Replaces the float weights, many of which start as zeros or ones and so hide mistakes."""
    for weight in model.weights:
        if not hasattr(weight, "assign") or "float" not in str(weight.dtype):
            continue
        shape = tuple(weight.shape)
        if "variance" in weight.name:
            weight.assign(random.uniform(0.5, 1.5, shape))
        else:
            fan_in = int(np.prod(shape[:-1]))
            weight.assign(random.normal(size=shape) / np.sqrt(max(fan_in, 2)))


def output_keys(model: Any) -> list[str]:
    """The signature's keys: a dict's own, or else the layers' names, numbered if they recur."""
    if isinstance(getattr(model, "output", None), dict):
        return sorted(model.output)
    names = [output._keras_history[0].name for output in model.outputs]
    keys: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in range(1, 2 * len(names)))
        taken = {*keys, *names}
        keys.append(next(it for it in numbered if it not in taken) if name in keys else name)
    return keys


def answers(
    model: Any, feeds: dict[str, Array], slack: float, training: bool | None = None
) -> dict[str, Array]:
    """Calls a model. The result has the arrays of one call, named as the tests expect them."""
    tensors = {key: tf.constant(value) for key, value in feeds.items()}
    takes_dict = isinstance(getattr(model, "input", None), dict)
    arguments = tensors if takes_dict else list(tensors.values())
    results = model(
        arguments if len(feeds) > 1 else tf.nest.flatten(arguments)[0], training=training
    )
    arrays = {f"in/{key}": storable(value) for key, value in feeds.items()}
    for key, result in zip(output_keys(model), tf.nest.flatten(results), strict=True):
        value = storable(result.numpy())
        is_float = value.dtype.kind == "f"
        magnitude = np.abs(value[np.isfinite(value)]).max(initial=1.0) if is_float else 0.0
        arrays[f"out/{key}"] = value
        arrays[f"slack/{key}"] = np.array(slack * float(magnitude))
    return arrays


def storable(value: Array) -> Array:
    """The array in C's order, with any strings as UTF-8 of a fixed width."""
    if value.dtype.kind == "U":
        value = np.char.encode(value, "utf-8")
    return np.array(value, dtype="S" if value.dtype.kind == "O" else None, order="C")


def read_zip(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path: Path, entries: dict[str, bytes]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in entries.items():
            archive.writestr(zipfile.ZipInfo(name, ZIP_TIME), contents, zipfile.ZIP_DEFLATED)


def write_answers(model_path: Path, arrays: dict[str, Array]) -> None:
    entries = {}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array)
        entries[f"{name}.npy"] = buffer.getvalue()
    write_zip(model_path.with_name(f"{model_path.name}.npz"), entries)


def save(model: Any, path: Path) -> None:
    """Saves a model in the format that the path's suffix names, and compresses a zip."""
    model.save(str(path))
    if path.suffix == ".keras":
        write_zip(path, read_zip(path))


def write_case(folder: Path, name: str, case: Case) -> None:
    for version in case.versions:
        sketch = Sketch(version, name)
        case.describe(sketch)
        model = sketch.build()
        paths = [folder / f"keras{version}_{name}.{suffix}" for suffix in case.formats]
        for path in paths:
            save(model, path)

        arrays = {}
        for call in range(case.calls):
            prefix = f"{call}/" if call else ""
            for key, array in answers(model, sketch.feeds, case.slack, case.training).items():
                arrays[prefix + key] = array
        for path in paths:
            write_answers(path, arrays)
