"""Writes seeded .tflite files, with LiteRT's answers, to tests/fixtures/model_files/tflite."""

import shutil
from pathlib import Path

from tflite_fixtures import (
    arithmetic,
    converted,
    layers,
    movement,
    oracle,
    programs,
    recurrent,
    refused,
    storage,
)

FOLDER = Path(__file__).resolve().parent.parent / "tests/fixtures/model_files/tflite"


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    families = [arithmetic, layers, movement, programs, recurrent]
    models = [model for family in families for model in family.models()]
    for model in models:
        oracle.write(model, FOLDER)
    models += storage.write_all(FOLDER)
    converted.write_all(FOLDER)
    refused.write_all(FOLDER / "refused")

    # A test checks that this list has every operator that Tenon translates.
    operators = sorted({operator for model in models for operator in model.operators})
    (FOLDER / "operators.txt").write_text("".join(f"{operator}\n" for operator in operators))


if __name__ == "__main__":
    main()
