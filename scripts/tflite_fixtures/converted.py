"""Files from TensorFlow's converter: with several signatures, and with Flex operators."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tensorflow as tf

from .oracle import default_slack, storable, write_calls


def convert(module: Any, functions: dict[str, Any], allows_flex: bool) -> bytes:
    with TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, functions)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if allows_flex:
            sets = tf.lite.OpsSet
            converter.target_spec.supported_ops = [sets.TFLITE_BUILTINS, sets.SELECT_TF_OPS]
            converter._experimental_lower_tensor_list_ops = False
        return bytes(converter.convert())


def answer(name: str, function: Any, **inputs: Any) -> dict[str, Any]:
    """TensorFlow's own answer, since LiteRT's Python package has no Flex operators."""
    arrays = {"signature": np.array([name], "S")}
    arrays |= {f"in/{key}": values for key, values in inputs.items()}
    for key, result in function(**inputs).items():
        arrays[f"out/{key}"] = storable(result.numpy())
        arrays[f"slack/{key}"] = np.array(default_slack(arrays[f"out/{key}"], False))
    return arrays


def signatures(folder: Path, random: np.random.Generator) -> None:
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0, 3.0])

    def add(rows: Any) -> dict[str, Any]:
        module.total.assign_add(tf.reduce_sum(rows, 0))
        return {"count": tf.shape(rows)[0]}

    def scale(factor: Any) -> dict[str, Any]:
        return {"scaled": module.total * factor, "factor": factor}

    adder = tf.function(add).get_concrete_function(tf.TensorSpec([None, 3], name="rows"))
    scaler = tf.function(scale).get_concrete_function(tf.TensorSpec([], name="factor"))
    content = convert(module, {"add": adder, "scale": scaler}, allows_flex=False)
    calls = []
    for count in (2, 5):
        calls.append(answer("add", adder, rows=random.random([count, 3], np.float32)))
        calls.append(answer("scale", scaler, factor=np.array(count, np.float32)))
    write_calls(folder / "signatures.tflite", content, calls)


def flex(folder: Path, random: np.random.Generator) -> None:
    def compute(x: Any, text: Any) -> dict[str, Any]:
        return {
            # This is a loop over lists of tensors.
            "sums": tf.scan(lambda total, row: tf.math.erf(total) + row, x),
            "rolled": tf.roll(x, 1, 0),
            "buckets": tf.strings.to_hash_bucket_fast(text, 100),
            "words": tf.strings.split(tf.strings.lower(text)).values,
        }

    specs = [tf.TensorSpec([None, 2], name="x"), tf.TensorSpec([None], tf.string, name="text")]
    function = tf.function(compute).get_concrete_function(*specs)
    content = convert(tf.Module(), {"serving_default": function}, allows_flex=True)
    inputs = {"x": random.random([4, 2], np.float32), "text": np.array([b"One Two", b"THREE"])}
    write_calls(folder / "flex.tflite", content, [answer("serving_default", function, **inputs)])


def write_all(folder: Path) -> None:
    random = np.random.default_rng(0)
    signatures(folder, random)
    flex(folder, random)
