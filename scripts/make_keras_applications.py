"""Usage: make_keras_applications.py FOLDER [--keras2] [--h5] [--export] NAME...

Builds models of `keras.applications` with random weights, and saves each beside Keras's answers.
`TENON_FILES=FOLDER cargo test --release --test cases model_files` then checks them.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from keras_fixtures.writer import Sketch, answers, randomize, write_answers

# The smallest images that every family takes.
IMAGE_SIZE = 96
# Rounding errors add up over hundreds of layers.
SLACK = 5e-4


def calibrate(model: Any, images: Any) -> None:
    """Gives batch normalisation the statistics of these images, so that signals keep their size."""
    for layer in model.layers:
        if hasattr(layer, "moving_mean"):
            layer.momentum = 0.0
    model(images, training=True)
    for layer in model.layers:
        if hasattr(layer, "moving_variance"):
            layer.moving_variance.assign(layer.moving_variance + 0.01)


def write(name: str, version: int, suffix: str, folder: Path, exports: bool) -> None:
    sketch = Sketch(version, name)
    shape = (IMAGE_SIZE, IMAGE_SIZE, 3)
    build = getattr(sketch.keras.applications, name)
    model = build(weights=None, input_shape=shape, classes=10, classifier_activation=None)
    images = sketch.random.uniform(0, 255, (4, *shape)).astype(np.float32)
    randomize(model, sketch.random)
    calibrate(model, images)

    path = folder / f"keras{version}_{name}.{suffix}"
    model.save(str(path))
    write_answers(path, answers(model, {"images": images[:1]}, SLACK))
    if exports:
        model.export(str(path.with_suffix("")))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", help="such as ResNet50")
    parser.add_argument("--keras2", action="store_true", help="build with tf_keras")
    parser.add_argument("--h5", action="store_true", help="save as .h5, and not as .keras")
    parser.add_argument("--export", action="store_true", help="also write a SavedModel, to compare")
    options = parser.parse_args()

    options.folder.mkdir(parents=True, exist_ok=True)
    version = 2 if options.keras2 else 3
    for name in options.names:
        write(name, version, "h5" if options.h5 else "keras", options.folder, options.export)


if __name__ == "__main__":
    main()
