"""The ways in which a file can store its constants."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from . import oracle
from .formats import FLOAT, Array, Format, fixed, ranged, symmetric
from .model import Model, Subgraph, Tensor, options, table

ALIGNMENT = 16


def sparse(
    g: Subgraph, dense: Array, order: list[int], blocks: dict[int, int], kinds: list[str]
) -> Tensor:
    """Stores a constant in levels. Each is "dense", or compressed with indices of a type."""
    # Each blocked axis is split in two, and its inner part is moved to the end.
    split = dense
    for axis, size in blocks.items():
        shape = [*split.shape[:axis], -1, size, *split.shape[axis + 1 :]]
        split = np.moveaxis(split.reshape(shape), axis + 1, -1)

    nodes = [split.transpose(order)]
    levels = []
    for kind in kinds:
        level = table("DimensionMetadata", denseSize=len(nodes[0]))
        kept = [
            [i for i, child in enumerate(node) if kind == "dense" or child.any()] for node in nodes
        ]
        nodes = [node[i] for node, indices in zip(nodes, kept, strict=True) for i in indices]
        if kind != "dense":
            level.format = schema.DimensionType.SPARSE_CSR
            level.arraySegmentsType = level.arrayIndicesType = getattr(
                schema.SparseIndexVector, kind
            )
            level.arraySegments = table(kind, values=np.cumsum([0, *map(len, kept)]).tolist())
            level.arrayIndices = table(kind, values=[i for indices in kept for i in indices])
        levels.append(level)

    tensor = g.constant(np.array(nodes), dense.dtype.name)
    stored = g.table_of(tensor)
    stored.shape = list(dense.shape)
    stored.sparsity = table("SparsityParameters", traversalOrder=order, dimMetadata=levels)
    stored.sparsity.blockMap = list(blocks)
    return tensor


def sparse_weights() -> Model:
    model = Model("sparse")
    g = model.main

    def pruned(dtype: str, *shape: int) -> Array:
        values = Format(dtype, -9, 9).draw(model.random, list(shape))
        return np.where(model.random.random(shape) < 0.2, values, 0).astype(dtype)

    rows = sparse(g, pruned("float32", 4, 8), [0, 1], {}, ["dense", "Int32Vector"])
    for tensor in [
        rows,
        sparse(g, pruned("int8", 4, 6), [1, 0], {}, ["Uint8Vector", "Uint16Vector"]),
        sparse(g, pruned("float16", 3, 1, 2, 4), [0, 1, 2, 3], {}, ["dense"] * 3 + ["Uint8Vector"]),
        sparse(
            g,
            pruned("float32", 4, 6),
            [0, 1, 2, 3],
            {0: 2, 1: 3},
            ["dense", "Uint8Vector", "dense", "dense"],
        ),
    ]:
        g.check("DENSIFY", [tensor], slack=0)
    blocked = sparse(
        g, pruned("float32", 3, 8), [0, 1, 2], {1: 4}, ["dense", "Int32Vector", "dense"]
    )
    x = g.input(FLOAT, 2, 8)
    for weights in (rows, blocked):
        g.check("FULLY_CONNECTED", [x, weights, None], options("FullyConnected"))
    return model


def blockwise_weights() -> Model:
    model = Model("blockwise")
    g = model.main
    weights = g.weights(Format("int4", -8, 7), 4, 64)
    scales = g.weights(Format("float16", 0.01, 0.1), 4, 2)
    details = table("BlockwiseQuantization", scales=scales.index, zeroPoints=-1, blockSize=32)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    g.table_of(weights).quantization = table(
        "QuantizationParameters", detailsType=kind, details=details
    )
    settings = options("FullyConnected", asymmetricQuantizeInputs=True)
    g.check("FULLY_CONNECTED", [g.input(FLOAT, 2, 64), weights, g.weights(FLOAT, 4)], settings)
    g.check("EMBEDDING_LOOKUP", [[3, 1], weights], fmt=FLOAT)
    g.check("DEQUANTIZE", [g.weights(symmetric("int4"), 3, 3)], fmt=FLOAT)
    return model


def narrow_weights() -> Model:
    model = Model("narrow")
    g = model.main
    unsigned = g.constant(model.random.integers(0, 16, [3, 3]), fixed("uint4", 0.5, 7))
    g.check("DEQUANTIZE", [unsigned], fmt=FLOAT)
    weights = g.constant(model.random.integers(-2, 2, [2, 8]), Format("int2", scales=(0.1, 0.2)))
    g.check("EMBEDDING_LOOKUP", [[1, 0], weights], fmt=FLOAT)
    for fmt in (FLOAT, ranged("int8")):
        g.check("FULLY_CONNECTED", [g.input(fmt, 2, 8), weights, None], options("FullyConnected"))
    return model


def with_appendices(model: Model) -> bytes:
    """The file with its buffers after the FlatBuffer, and then a zip as metadata brings one."""
    buffers: list[tuple[Any, bytes]] = [(it, bytes(it.data)) for it in model.root.buffers[1:]]
    for buffer, data in buffers:
        buffer.data, buffer.offset, buffer.size = None, 1, len(data)
    # The offsets' values do not change the FlatBuffer's size.
    tail = b""
    start = len(model.to_bytes())
    for buffer, data in buffers:
        tail += bytes(-(start + len(tail)) % ALIGNMENT)
        buffer.offset = start + len(tail)
        tail += data

    file = io.BytesIO(model.to_bytes() + tail)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "cat\ndog\n")
    return file.getvalue()


def write_all(folder: Path) -> list[Model]:
    models = [sparse_weights(), blockwise_weights(), narrow_weights()]
    for model in models:
        oracle.write(model, folder)

    appended = Model("appended")
    g = appended.main
    inputs = [g.input(FLOAT, 1, 3), g.weights(FLOAT, 2, 3), g.weights(FLOAT, 2)]
    g.check("FULLY_CONNECTED", inputs, options("FullyConnected"))
    oracle.write(appended, folder, with_appendices(appended))
    return [*models, appended]
