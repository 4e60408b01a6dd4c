"""Files that must be refused. The tests in tests/model_files/tflite.rs have the reasons."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from flatbuffers import flexbuffers

from .formats import FLOAT, STRING
from .model import Model, Subgraph, Tensor, options
from .storage import sparse

HUGE = 40_000


def unsupported(g: Subgraph, x: Tensor) -> None:
    for name in ("SKIP_GRAM", "MyOwnOp", "FlexCholeskyGrad"):
        g.check(name, [x])


def edge_tpu(g: Subgraph, x: Tensor) -> None:
    g.check("edgetpu-custom-op", [x])


def reads_file(g: Subgraph, _: Tensor) -> None:
    node = bytes(flexbuffers.Dumps(["ReadFile", "\x12\x08ReadFile"]))
    g.check("FlexReadFile", [g.constant(b"labels.txt", STRING)], node)


def call(g: Subgraph, x: Tensor, callee: int) -> Tensor:
    settings = options("StableHLOComposite", decompositionSubgraphIndex=callee)
    return g.op("STABLEHLO_COMPOSITE", [x], settings)


def recursive(g: Subgraph, x: Tensor) -> None:
    g.output(call(g, x, g.index))


def chain_of_calls(g: Subgraph, x: Tensor, depth: int, calls_per_level: int) -> None:
    for _ in range(depth):
        callee = Subgraph(g.model)
        for _ in range(calls_per_level):
            x = call(g, x, callee.index)
        g.output(x)
        g, x = callee, callee.input(FLOAT, 2)
    g.output(x)


def deep(g: Subgraph, x: Tensor) -> None:
    chain_of_calls(g, x, 70, 1)


def exponential(g: Subgraph, x: Tensor) -> None:
    chain_of_calls(g, x, 20, 3)


def many_calls(g: Subgraph, x: Tensor) -> None:
    """It expands to fewer nodes than the limit, but to far more than so small a file warrants."""
    chain_of_calls(g, x, 16, 2)


def bad_index(g: Subgraph, x: Tensor) -> None:
    g.check("ADD", [x, Tensor(99, FLOAT)])


def unwritten(g: Subgraph, x: Tensor) -> None:
    g.check("ADD", [x, g.tensor(FLOAT, [2])])


def short_buffer(g: Subgraph, x: Tensor) -> None:
    weights = g.weights(FLOAT, 2)
    g.table_of(weights).shape = [100, 2]
    g.check("ADD", [x, weights])


def huge_state(g: Subgraph, _: Tensor) -> None:
    g.check("NEG", [g.state(FLOAT, HUGE, HUGE)])


def sparse_identity(g: Subgraph) -> Tensor:
    return sparse(g, np.eye(2, dtype=np.float32), [0, 1], {}, ["dense", "Int32Vector"])


def huge_sparse(g: Subgraph, _: Tensor) -> None:
    weights = sparse_identity(g)
    g.table_of(weights).shape = [2, HUGE * HUGE]
    g.check("DENSIFY", [weights])


def bad_sparse_index(g: Subgraph, _: Tensor) -> None:
    weights = sparse_identity(g)
    g.table_of(weights).sparsity.dimMetadata[1].arrayIndices.values = [0, 2]
    g.check("DENSIFY", [weights])


def shared_buffer(g: Subgraph, _: Tensor) -> None:
    """Each of these tensors is small enough by itself."""
    first = sparse_identity(g)
    g.table_of(first).shape = [2, 5_000_000]
    g.table.tensors.append(g.table_of(first))
    g.output(first, Tensor(first.index + 1, FLOAT))


def external(g: Subgraph, x: Tensor) -> None:
    weights = g.tensor(FLOAT, [2])
    g.table_of(weights).externalBuffer = 1
    g.check("ADD", [x, weights])


CASES: list[Callable[[Subgraph, Tensor], None]] = [
    bad_index,
    bad_sparse_index,
    deep,
    edge_tpu,
    exponential,
    external,
    huge_sparse,
    huge_state,
    many_calls,
    reads_file,
    recursive,
    shared_buffer,
    short_buffer,
    unsupported,
    unwritten,
]


def write_all(folder: Path) -> None:
    folder.mkdir()
    for case in CASES:
        model = Model(case.__name__)
        case(model.main, model.main.input(FLOAT, 2))
        (folder / f"{model.name}.tflite").write_bytes(model.to_bytes())
