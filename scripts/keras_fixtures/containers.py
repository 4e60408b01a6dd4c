"""One small model in each of the ways in which it can be stored, and files that are refused."""

import io
import json
import shutil
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from keras_fixtures.sequences import embedded
from keras_fixtures.writer import (
    FLOAT32_SLACK,
    Sketch,
    answers,
    read_zip,
    save,
    write_answers,
    write_zip,
)


def small_model(version: int) -> tuple[Any, dict[str, Any]]:
    """A model, and its answers."""
    s = Sketch(version, "small")
    x = s.layers.Dense(2, name="first")(s.input(s.floats(2, 3, 2), name="x"))
    x = s.layers.ReLU(max_value=float("inf"))(x)
    s.output(s.layers.Dense(2, name="last")(s.layers.GRU(2, name="gru")(x)))
    model = s.build()
    return model, answers(model, s.feeds, FLOAT32_SLACK)


def separate_weights(folder: Path) -> None:
    for version, name, suffix in [(2, "lists", ".h5"), (2, "checkpoint", ""), (3, "tree", "")]:
        model, arrays = small_model(version)
        config = folder / "separate" / f"keras{version}_{name}.json"
        config.parent.mkdir(exist_ok=True)
        # As an editor on Windows would save it.
        config.write_text(model.to_json(indent=1), encoding="utf-8-sig", newline="\r\n")
        model.save_weights(str(config.with_suffix(".weights.h5" if version == 3 else suffix)))
        write_answers(config, arrays)
    (folder / "separate/checkpoint").unlink()


def rewritten_hdf5(folder: Path) -> None:
    """With a user block, compressed big-endian arrays, and its list of layers in two parts."""
    model, arrays = small_model(2)
    path = folder / "keras2_rewritten.hdf5"
    plain = io.BytesIO()
    with h5py.File(plain, "w") as source:
        model.save(source)
        with h5py.File(path, "w", userblock_size=1024, libver="latest") as target:

            def copy(name: str, item: Any) -> None:
                if isinstance(item, h5py.Group):
                    target.create_group(name).attrs.update(item.attrs)
                else:
                    options = {"compression": "gzip", "shuffle": True, "track_times": False}
                    target.create_dataset(name, data=item[()].astype(">f4"), **options)

            target.attrs.update(source.attrs)
            source.visititems(copy)
            attributes = target["model_weights"].attrs
            names = list(attributes.pop("layer_names"))
            attributes.update(layer_names0=names[:2], layer_names1=names[2:])
    write_answers(path, arrays)


def rewritten_zips(folder: Path) -> None:
    """Unzipped, sharded, and with the paths that Keras 2.13 wrote on Windows."""
    model, arrays = small_model(3)
    unzipped = folder / "keras3_unzipped"
    sharded = folder / "keras3_sharded"
    for path in (unzipped, sharded):
        shutil.rmtree(path, ignore_errors=True)
        model.save(str(path), zipped=False)
        write_answers(path, arrays)
    (sharded / "model.weights.h5").unlink()
    model.save_weights(str(sharded / "model.weights.json"), max_shard_size=120 / 2**30)

    model, arrays = small_model(2)
    path = folder / "keras2_windows.keras"
    save(model, path)
    entries = read_zip(path)
    weights = io.BytesIO(entries["model.weights.h5"])
    with h5py.File(weights, "r+") as file:
        for old, new in [("dense", "dense"), ("dense_1", "dense_2"), ("gru/cell", "gru\\cell")]:
            file.move(f"layers/{old}", f"_layer_checkpoint_dependencies\\{new}")
        del file["layers"]
    write_zip(path, {**entries, "model.weights.h5": weights.getvalue()})
    write_answers(path, arrays)


def handed_on_masks(folder: Path) -> None:
    """A model of Keras 3.15, whose recurrent layers still hand their masks on."""
    s = Sketch(3, "handed_on_masks")
    x = embedded(s)
    for layer in (
        s.layers.LSTM(2, return_sequences=True),
        s.layers.Bidirectional(s.layers.GRU(2, return_sequences=True)),
        s.layers.TimeDistributed(s.layers.Dense(2)),
    ):
        layer.supports_masking = True
        x = layer(x)
    s.output(s.layers.GlobalAveragePooling1D()(x))
    model = s.build()

    path = folder / "keras3_handed_on_masks.keras"
    save(model, path)
    metadata = json.dumps({"keras_version": "3.15.0"}).encode()
    write_zip(path, {**read_zip(path), "metadata.json": metadata})
    write_answers(path, answers(model, s.feeds, FLOAT32_SLACK))


def custom_code(folder: Path) -> None:
    """A model that computes `-(2 x * [3, 4] + [1, 0])` by its own code, in a nested model."""
    for version, suffix in [(2, "h5"), (3, "keras")]:
        s = Sketch(version, "custom")

        class Scale(s.layers.Layer):  # type: ignore[name-defined, misc]
            def build(self, shape: Any) -> None:
                self.factors = self.add_weight(name="factors", shape=(2,))

            def call(self, x: Any) -> Any:
                return x * self.factors

        def negate(x: Any) -> Any:
            return -x

        doubling = s.layers.Lambda(lambda x: 2 * x, name="double")
        # The file holds the code, which would otherwise name the path of this script.
        doubling.function.__code__ = doubling.function.__code__.replace(co_filename="")
        dense = s.layers.Dense(2, negate, name="dense")
        inner = s.keras.Sequential([s.keras.Input((2,)), doubling, Scale(name="scale"), dense])
        inner.set_weights([np.array([3, 4]), np.eye(2), np.array([1, 0])])
        x = s.keras.Input((2,), name="x")
        path = folder / "refused" / f"custom.{suffix}"
        path.parent.mkdir(exist_ok=True)
        save(s.keras.Model(x, inner(x)), path)


def bad_hdf5(folder: Path) -> None:
    """Weights for a model of one `Dense`, whose kernel is at fault in each of some ways."""
    refused = folder / "refused"
    refused.mkdir(exist_ok=True)
    dense = {"units": 1, "use_bias": False, "batch_input_shape": [None, 1]}
    config = {"class_name": "Sequential", "config": [{"class_name": "Dense", "config": dense}]}
    (refused / "dense.json").write_text(json.dumps(config))

    def variables(name: str) -> Any:
        return h5py.File(refused / f"{name}.h5", "w").create_group("layers/dense/vars")

    variables("external_link")["0"] = h5py.ExternalLink("other.h5", "/kernel")
    variables("external_storage").create_dataset("0", (1, 1), "f4", external=[("other", 0, 4)])
    layout = h5py.VirtualLayout((1, 1), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "kernel", (1, 1))
    variables("virtual").create_virtual_dataset("0", layout)
    variables("absurd").create_dataset("0", (1 << 29, 1), "f4", chunks=(16, 1))
    variables("wrong_shape")["0"] = np.zeros((1, 2), np.float32)
    variables("cycle")["again"] = h5py.SoftLink("/layers")
    variables("deep").create_group("\\".join("a" * 100))
    h5py.File(refused / "empty.h5", "w").close()

    # Each name is a reference of 16 bytes, which starts with its length. All become the first.
    contents = io.BytesIO()
    long_name, count = "n" * 3000, 100
    with h5py.File(contents, "w") as file:
        file.attrs["layer_names"] = [long_name] + ["n"] * (count - 1)
    data = bytearray(contents.getvalue())
    start = data.index(len(long_name).to_bytes(4, "little"))
    data[start : start + 16 * count] = data[start : start + 16] * count
    (refused / "repeated_text.h5").write_bytes(data)


WRITERS = {
    "separate_weights": separate_weights,
    "rewritten_hdf5": rewritten_hdf5,
    "rewritten_zips": rewritten_zips,
    "handed_on_masks": handed_on_masks,
    "custom_code": custom_code,
    "bad_hdf5": bad_hdf5,
}
