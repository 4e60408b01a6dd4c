"""Asks LiteRT for a model's answers, and writes both as the tests of model files read them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .formats import Array
from .model import Model

# Sums in another order, and other approximations of functions, differ by a few units in the last
# place of the largest terms.
FLOAT_TOLERANCE = 1e-5
# Float32's own error can tip a result that is very near to halfway between two levels.
QUANTIZED_SLACK = 1
# The size of open axes in the first call. It is one more in each call after that.
FIRST_OPEN_SIZE = 2


def default_slack(values: Array, is_quantized: bool) -> float:
    if values.dtype.kind in "fc":
        return FLOAT_TOLERANCE * (1 + float(np.abs(values[np.isfinite(values)]).max(initial=0)))
    return QUANTIZED_SLACK if is_quantized else 0


def storable(values: Any) -> Array:
    array = np.array(values, order="C")
    return array.astype("S") if array.dtype == object else array


def write_calls(path: Path, content: bytes, calls: Iterable[dict[str, Any]]) -> None:
    path.write_bytes(content)
    arrays: dict[str, Any] = {}
    for number, call in enumerate(calls):
        prefix = f"{number}/" if number else ""
        arrays |= {prefix + key: storable(values) for key, values in call.items()}
    np.savez_compressed(f"{path}.npz", **arrays)


def call(interpreter: Any, model: Model, open_size: int) -> dict[str, Any]:
    main = model.main
    arrays: dict[str, Any] = {}
    for tensor, shape in main.inputs:
        if -1 in shape:
            sizes = [open_size if size < 0 else size for size in shape]
            interpreter.resize_tensor_input(tensor.index, sizes, strict=True)
    if open_size == FIRST_OPEN_SIZE or any(-1 in shape for _, shape in main.inputs):
        # This also resets the state.
        interpreter.allocate_tensors()
    for (tensor, _), details in zip(main.inputs, interpreter.get_input_details(), strict=True):
        values = tensor.format.draw(model.random, list(details["shape"]))
        interpreter.set_tensor(tensor.index, values)
        arrays[f"in/{details['name']}"] = values
    interpreter.invoke()

    for details in interpreter.get_output_details():
        values = storable(interpreter.get_tensor(details["index"]))
        slack = default_slack(values, details["quantization"][0] != 0)
        # LiteRT renames some outputs.
        name = main.table.tensors[details["index"]].name
        arrays[f"out/{name}"] = values
        arrays[f"slack/{name}"] = np.float32(main.slack.get(details["index"], slack))
    return arrays


def write(model: Model, folder: Path, content: bytes | None = None) -> None:
    """The answers are those of LiteRT's built-in kernels."""
    content = content or model.to_bytes()
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    if model.needs_delegate:
        kernels = OpResolverType.BUILTIN
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    calls = [
        call(interpreter, model, FIRST_OPEN_SIZE + number) for number in range(model.call_count)
    ]
    write_calls(folder / f"{model.name}.tflite", content, calls)
