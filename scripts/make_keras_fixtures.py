"""Usage: make_keras_fixtures.py [CASE...]

Saves seeded Keras models beside Keras's answers, in tests/fixtures/model_files/keras.
By default all cases are written.
"""

import sys
from pathlib import Path

from keras_fixtures import (
    containers,
    dense,
    old_files,
    op_layers,
    operations,
    preprocessing,
    sequences,
    spatial,
    structure,
)
from keras_fixtures.writer import write_case

FOLDER = Path(__file__).resolve().parent.parent / "tests/fixtures/model_files/keras"

CASES = {
    **dense.CASES,
    **spatial.CASES,
    **sequences.CASES,
    **structure.CASES,
    **operations.CASES,
    **op_layers.CASES,
    **preprocessing.CASES,
}
# These write their files themselves.
WRITERS = {**containers.WRITERS, **old_files.WRITERS}


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or [*CASES, *WRITERS]:
        if name in WRITERS:
            WRITERS[name](FOLDER)
        else:
            write_case(FOLDER, name, CASES[name])


if __name__ == "__main__":
    main()
