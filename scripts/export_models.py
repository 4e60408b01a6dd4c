"""Usage: export_models.py OUT NAME...

Exports models to check and time Tenon on, each with its case files. A NAME is that of a model,
`workloads` for those that the kernels were tuned on (300 MB), or `untuned` for the others (2 GB).
Needs scripts/requirements-benchmarks.txt.
"""

import sys
from pathlib import Path

import keras
import tf_keras

from benchmarking.models import SEED, WORKLOADS
from benchmarking.other_models import UNTUNED

MODELS = WORKLOADS | UNTUNED
GROUPS = {"workloads": list(WORKLOADS), "untuned": list(UNTUNED)}


def main(out: Path, names: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name in names:
        tf_keras.utils.set_random_seed(SEED)
        keras.utils.set_random_seed(SEED)
        MODELS[name](out / name)
        print("wrote", name, flush=True)


if __name__ == "__main__":
    chosen = [name for word in sys.argv[2:] for name in GROUPS.get(word, [word])]
    if not chosen or not set(chosen) <= set(MODELS):
        sys.exit(f"{__doc__}\nThe models are {', '.join(MODELS)}.")
    main(Path(sys.argv[1]), chosen)
