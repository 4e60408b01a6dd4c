"""Writes and reads case files, which record models with their inputs and TensorFlow's results.

A file is gzipped text, in which a line is a keyword and its fields, separated by tabs.
docs/testing.md lists the keywords.
"""

import base64
import gzip
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SUFFIX = ".cases.gz"
DEFAULT_TOLERANCE = 1e-4
LARGE_FILE_BYTES = 8 << 20


def b64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def encode(value: Any) -> str:
    """A tensor as three fields: its type, its sizes, and its elements in base64."""
    array = np.array(value, object) if isinstance(value, bytes) else np.asarray(value)
    dims = ",".join(map(str, array.shape))
    if array.dtype == object:
        return f"string\t{dims}\t{','.join(map(b64, array.flat))}"
    return f"{array.dtype.name}\t{dims}\t{b64(array.tobytes())}"


def step(
    feeds: Mapping[str, Array], fetches: Sequence[str], results: Sequence[Any] | None
) -> list[str]:
    """The lines of one run. Without results, the run must be refused."""
    lines = ["run", *(f"feed\t{name}\t{encode(value)}" for name, value in feeds.items())]
    if results is None:
        return lines + [f"refuse\t{name}" for name in fetches]
    pairs = zip(fetches, results, strict=True)
    return lines + [f"fetch\t{name}\t{encode(value)}" for name, value in pairs]


def write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(f"{line}\n" for line in lines).encode()
    # The best compression suits a fixture, but would take minutes for a large sample.
    level = 9 if len(text) < LARGE_FILE_BYTES else 1
    path.write_bytes(gzip.compress(text, level, mtime=0))


@dataclass
class Workload:
    """A model and one run of it. The arrays are by their names in the graph."""

    model: Path
    feeds: dict[str, Array]
    fetches: dict[str, Array]


def read_workload(path: Path) -> Workload:
    """The last run of a file with one case, whose model is a file or a folder."""
    workload = Workload(Path(), {}, {})
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for line in lines:
            match line.rstrip("\n").split("\t"):
                case ["graph-file" | "saved-model", model, *_]:
                    workload.model = path.parent / model
                case ["run"]:
                    workload = Workload(workload.model, {}, {})
                case ["feed", name, dtype, dims, data]:
                    workload.feeds[name] = decode(dtype, dims, data)
                case ["fetch", name, dtype, dims, data]:
                    workload.fetches[name] = decode(dtype, dims, data)
    # A race checks the first result, which must be numbers.
    by_type = sorted(workload.fetches.items(), key=lambda fetch: fetch[1].dtype == object)
    return Workload(workload.model, workload.feeds, dict(by_type))


def decode(dtype: str, dims: str, data: str) -> Array:
    shape = [int(size) for size in dims.split(",") if size]
    if dtype == "string":
        strings = [base64.b64decode(text) for text in data.split(",")[: math.prod(shape)]]
        return np.array(strings, object).reshape(shape)
    return np.frombuffer(bytearray(base64.b64decode(data)), dtype).reshape(shape)
