"""Operators that move elements, and StableHLO's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import ReduceWindowFunction, TensorType

from .formats import BOOL, FLOAT, INT, LONG, STRING, Format, ranged
from .model import Model, Operand, Subgraph, Tensor, options


def models() -> Iterator[Model]:
    for dtype in ("float32", "int8", "uint8"):
        model = Model(f"movement_{dtype}")
        x = model.main.input(ranged(dtype), 2, 2, 3, 4)
        rearrange(model.main, x)
        pick(model.main, x)
        model.main.slack |= dict.fromkeys(model.main.table.outputs, 0)
        if dtype == "uint8":
            other = model.main.input(ranged(dtype, -3.1, 1), 1, 2, 3, 4)
            model.main.check("CONCATENATION", [x, other], options("Concatenation"))
        yield model

    model = Model("movement_unquantized")
    make(model.main)
    look_up(model.main)
    yield model

    model = Model("stablehlo")
    stablehlo_arithmetic(model.main)
    stablehlo_windows(model.main)
    stablehlo_indexing(model.main)
    yield model


def rearrange(g: Subgraph, x: Tensor) -> None:
    g.check("RESHAPE", [x, [4, -1]])
    g.check("RESHAPE", [x], options("Reshape", newShape=[-1, 6]))
    g.check("SQUEEZE", [g.op("EXPAND_DIMS", [x, [-2]])], options("Squeeze", squeezeDims=[3]))
    g.check("TRANSPOSE", [x, [2, -1, 0, 1]])
    g.check("REVERSE_V2", [x, [2]])
    g.check("TILE", [x, [1, 2, 1, 1]])
    g.check("BROADCAST_TO", [g.weights(x.format, 3), [2, 3]])
    g.check(
        "CONCATENATION", [x, g.weights(x.format, 2, 2, 1, 4)], options("Concatenation", axis=-2)
    )
    g.check("PACK", [x, x], options("Pack", valuesCount=2, axis=-1))
    g.check_many("UNPACK", [x], options("Unpack", num=3, axis=2), [x.format] * 3)
    g.check_many("SPLIT", [-1, x], options("Split", numSplits=2), [x.format] * 2)
    g.check_many("SPLIT_V", [x, [-1, 1], 2], options("SplitV", numSplits=2), [x.format] * 2)

    paddings = [[0, 0], [1, 0], [0, 2], [0, 0]]
    g.check("PAD", [x, paddings])
    g.check("PADV2", [x, paddings, g.weights(x.format, 1)])
    for mode in (0, 1):
        g.check("MIRROR_PAD", [x, paddings], options("MirrorPad", mode=mode))
    batches = g.op("SPACE_TO_BATCH_ND", [x, [1, 2], [[0, 0], [1, 0]]])
    g.output(batches)
    g.check("BATCH_TO_SPACE_ND", [batches, [2, 1], [[1, 0], [0, 0]]])
    spread = g.op("DEPTH_TO_SPACE", [x], options("DepthToSpace", blockSize=2))
    g.output(spread)
    g.check("SPACE_TO_DEPTH", [spread], options("SpaceToDepth", blockSize=2))


def pick(g: Subgraph, x: Tensor) -> None:
    g.check("SLICE", [x, [0, 1, 1, 0], [-1, 1, 2, 3]])
    backwards = options("StridedSlice", beginMask=2, endMask=8, shrinkAxisMask=1)
    g.check("STRIDED_SLICE", [x, [-1, 0, 0, 3], [0, 2, 3, 0], [1, 1, 2, -1]], backwards)
    ellipsis = options("StridedSlice", ellipsisMask=2, newAxisMask=1)
    g.check("STRIDED_SLICE", [x, [0, 0, 1], [0, 0, 3], [1, 1, 1]], ellipsis)
    by_offset = options("StridedSlice", offset=True)
    g.check("STRIDED_SLICE", [x, [1, 0, 1, 2], [1, 2, 2, 1], [1, 1, 1, 1]], by_offset)
    g.check("STRIDED_SLICE", [x, [-1, -2, 1, -2], [1, 1, 2, 2], [1, 1, 1, 1]], by_offset)
    g.check("GATHER", [x, [[2, 0]]], options("Gather", axis=-1))
    g.check("GATHER", [x, [[2], [1]]], options("Gather", axis=2, batchDims=1))
    g.check("GATHER_ND", [x, [[1, 0, 2], [0, 1, 1]]])
    other = g.weights(x.format, 2, 2, 3, 4)
    g.check("SELECT", [g.constant([True, False], BOOL), x, other], fmt=x.format)
    g.check("SELECT_V2", [g.input(BOOL, 3, 1), x, other], fmt=x.format)


def make(g: Subgraph) -> None:
    x = g.input(FLOAT, 3, 4)
    g.check("SHAPE", [x], options("Shape", outType=TensorType.INT64), LONG)
    g.check("RANK", [x], fmt=INT)
    g.check("ZEROS_LIKE", [x])
    g.check("FILL", [[2, 3], g.input(FLOAT)])
    g.check("RANGE", [2, g.input(Format("int32", 5, 12)), 3])
    g.check("BROADCAST_ARGS", [[2, 1, 3], [4, 1]], fmt=INT)
    g.check("MATRIX_DIAG", [x])
    g.check("MATRIX_SET_DIAG", [x, g.weights(FLOAT, 3)])
    g.check("REVERSE_SEQUENCE", [x, [2, 4, 3]], options("ReverseSequence", seqDim=1))
    g.check("DYNAMIC_UPDATE_SLICE", [x, g.weights(FLOAT, 2, 2), [2, 1]])
    g.check("SCATTER_ND", [[[1], [3], [1]], x, [5, 4]])
    g.check("SPARSE_TO_DENSE", [[[2, 1], [0, 0]], [3, 2], g.weights(FLOAT, 2), g.weights(FLOAT)])
    g.check("WHERE", [g.input(BOOL, 3, 3)], fmt=LONG)
    labels = g.input(Format("int32", -1, 3), 7)
    switches = [g.constant(2.0, FLOAT), g.constant(-1.0, FLOAT)]
    g.check("ONE_HOT", [labels, 3, *switches], options("OneHot", axis=0), FLOAT)
    g.check_many("UNIQUE", [labels], options("Unique"), [INT, INT])
    # The first converter wrote a scalar's shape so.
    g.check("RESHAPE", [g.input(FLOAT, 1)], options("Reshape", newShape=[0]))


def look_up(g: Subgraph) -> None:
    ids = g.input(Format("int32", 0, 2), 4)
    table = g.weights(FLOAT, 3, 2)
    g.check("EMBEDDING_LOOKUP", [ids, table], fmt=FLOAT)
    g.check("GATHER", [g.constant([b"one", b"", b"three"], STRING), ids], options("Gather"))
    g.check_many(
        "HASHTABLE_LOOKUP", [[7, 4, 99, -3], [-3, 5, 7], table], None, [FLOAT, Format("uint8")]
    )
    positions = [[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 1, 2]]
    inputs: list[Operand] = [
        ids,
        positions,
        [2, 2, 3],
        g.weights(Format("float32", 0.5, 2), 4),
        table,
    ]
    for combiner in range(3):
        settings = options("EmbeddingLookupSparse", combiner=combiner)
        g.check("EMBEDDING_LOOKUP_SPARSE", inputs, settings, FLOAT)


def reducer(model: Model, name: str | None, fmt: Format = FLOAT) -> int:
    """A subgraph of two scalars. Without an operator it gives the second."""
    body = Subgraph(model)
    old, new = body.input(fmt), body.input(fmt)
    body.output(body.op(name, [old, new]) if name else new)
    return body.index


def stablehlo_arithmetic(g: Subgraph) -> None:
    floats = [g.input(FLOAT, 2, 3), g.input(FLOAT, 2, 3)]
    for name in ("ADD", "MAXIMUM", "MINIMUM", "MULTIPLY"):
        g.check(f"STABLEHLO_{name}", floats)
    ints = [g.input(INT, 5), g.input(Format("int32", 0, 7), 5)]
    for name in ("AND", "SHIFT_LEFT"):
        g.check(f"STABLEHLO_{name}", ints)


def stablehlo_windows(g: Subgraph) -> None:
    x = g.input(FLOAT, 4, 7)
    filler = g.constant(0.5, FLOAT)
    g.check("DILATE", [x, [2, 3], filler])
    padding = {"edgePaddingLow": [1, -2], "edgePaddingHigh": [-1, 3], "interiorPadding": [0, 1]}
    g.check("STABLEHLO_PAD", [x, filler], options("StablehloPad", **padding))

    geometry = [g.constant(sizes, LONG) for sizes in ([2, 3], [2, 1], [1, 2])]
    for function in (ReduceWindowFunction.ADD, ReduceWindowFunction.MINIMUM):
        settings = options("ReduceWindow", reduceFunction=function)
        g.check("REDUCE_WINDOW", [x, filler, *geometry], settings)
    windows: dict[str, Any] = {
        "windowDimensions": [2, 3],
        "windowStrides": [1, 2],
        "baseDilations": [2, 1],
        "windowDilations": [1, 2],
        "padding": [1, 0, 2, 1],
    }
    for name in ("STABLEHLO_MAXIMUM", "STABLEHLO_MULTIPLY"):
        settings = options(
            "StablehloReduceWindow", bodySubgraphIndex=reducer(g.model, name), **windows
        )
        g.check("STABLEHLO_REDUCE_WINDOW", [x, filler], settings)
    any_body = reducer(g.model, "LOGICAL_OR", BOOL)
    settings = options("StablehloReduceWindow", bodySubgraphIndex=any_body, **windows)
    g.check("STABLEHLO_REDUCE_WINDOW", [g.input(BOOL, 4, 7), g.constant(False, BOOL)], settings)


def stablehlo_indexing(g: Subgraph) -> None:
    x = g.input(FLOAT, 3, 4, 2)
    # Some windows stick out.
    starts = g.constant(np.array([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [0, 9]]]), LONG)
    gather = options(
        "StablehloGather",
        offsetDims=[2, 3],
        collapsedSliceDims=[0],
        startIndexMap=[1, 0],
        indexVectorDim=2,
        sliceSizes=[1, 2, 2],
    )
    g.output(g.op("STABLEHLO_GATHER", [x, starts], gather, shape=[2, 3, 2, 2]))
    for name in ("STABLEHLO_ADD", "STABLEHLO_MAXIMUM", None):
        scatter = options(
            "StablehloScatter",
            updateWindowDims=[2, 3],
            insertedWindowDims=[0],
            scatterDimsToOperandDims=[1, 0],
            indexVectorDim=2,
            updateComputationSubgraphIndex=reducer(g.model, name),
        )
        g.check("STABLEHLO_SCATTER", [x, starts, g.weights(FLOAT, 2, 3, 2, 2)], scatter)
