"""Usage: make_fixtures.py [FAMILY...]

Asks TensorFlow for the answers to seeded cases, and writes them to tests/fixtures.
A family is a group of ops, `models`, `files`, `datasets` or `derivatives`; by default all are
written.
"""

import sys
from pathlib import Path

from fixtures import (
    approximate,
    binary,
    cells,
    complex128,
    control,
    conv,
    ctc,
    datasets,
    deployment,
    derivatives,
    diagonal,
    example,
    files,
    gradient,
    graph,
    image,
    index,
    levels,
    linalg,
    lists,
    matmul,
    media,
    models,
    precision,
    quantized,
    ragged,
    randomness,
    recurrent,
    reduce,
    search,
    segment,
    serialized,
    shape,
    signal,
    sparse,
    sparse_reductions,
    special,
    text,
    training,
    unary,
    variables,
    variants,
    webp,
    windows,
)
from fixtures.oracle import Table, write_family
from fixtures.programs import write_programs
from fixtures.values import Draw

FOLDER = Path(__file__).resolve().parent.parent / "tests/fixtures"

OP_TABLES: dict[str, Table] = {
    "unary": unary.TABLE,
    "binary": binary.TABLE,
    "reduce": reduce.TABLE,
    "matmul": matmul.TABLE,
    "linalg": linalg.TABLE,
    "special": special.TABLE,
    "complex128": complex128.TABLE,
    "conv": conv.TABLE,
    "shape": shape.TABLE,
    "diagonal": diagonal.TABLE,
    "index": index.TABLE,
    "search": search.TABLE,
    "segment": segment.TABLE,
    "image": image.TABLE,
    "example": example.TABLE,
    "ragged": ragged.TABLE,
    "signal": signal.TABLE,
    "sparse": sparse.TABLE,
    "text": text.TABLE,
    "graph": graph.TABLE,
    "variables": variables.TABLE,
    "gradient": gradient.TABLE,
    "training": training.TABLE,
    "random": randomness.TABLE,
    "media": media.TABLE,
    "ctc": ctc.TABLE,
    "cells": cells.TABLE,
    "levels": levels.TABLE,
    "deployment": deployment.TABLE,
    "webp": webp.TABLE,
    "windows": windows.TABLE,
    "serialized": serialized.TABLE,
    "sparse_reductions": sparse_reductions.TABLE,
}
PROGRAMS = {
    "control": control.programs,
    "lists": lists.programs,
    "variants": variants.programs,
    "approximate": approximate.programs,
    "recurrent": recurrent.programs,
    "precision": precision.programs,
    "quantized": quantized.programs,
    "cell_loops": cells.programs,
    "deployed": deployment.programs,
}


def main(names: list[str]) -> None:
    known = [*OP_TABLES, *PROGRAMS, "models", "files", "datasets", "derivatives"]
    if not set(names) <= set(known):
        sys.exit(f"{__doc__}\nThe families are {', '.join(known)}.")
    for name in names or known:
        if name == "models":
            models.write_all(FOLDER / "models")
        elif name == "files":
            files.write_all(FOLDER / "files")
        elif name == "datasets":
            datasets.write(FOLDER / "ops/datasets.cases.gz")
        elif name == "derivatives":
            derivatives.write(FOLDER / "gradients.gz")
        elif name in PROGRAMS:
            write_programs(PROGRAMS[name](Draw(name)), FOLDER / f"ops/{name}.cases.gz")
        else:
            write_family(OP_TABLES[name], FOLDER / f"ops/{name}.cases.gz")


if __name__ == "__main__":
    main(sys.argv[1:])
