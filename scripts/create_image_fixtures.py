"""Writes what TensorFlow and Keras make of images, for the Java test of the steps of `Images`.

A line has four fields: the source's shape, the steps, the result's shape, and the answer. A small
result's answer is its values. A large one checks the rounding of sizes and offsets: it is resized
with the nearest pixel, which is exact, and its answer is a CRC-32.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Size = tuple[int, int]
# The name of a method of `Images`, and its arguments.
Step = tuple[Any, ...]

METHODS = [
    "bilinear",
    "nearest",
    "bicubic",
    "area",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "mitchellcubic",
]
# As a limit to a side, this leaves the other side to decide.
UNLIMITED = 1 << 24


def resize_to_fit(x: tf.Tensor, height: int, width: int, method: str, antialias: bool) -> tf.Tensor:
    return tf.image.resize(x, (height, width), method, True, antialias)


def resize_shorter_side(x: tf.Tensor, length: int, method: str, antialias: bool) -> tf.Tensor:
    height, width = (length, UNLIMITED) if x.shape[0] < x.shape[1] else (UNLIMITED, length)
    return resize_to_fit(x, height, width, method, antialias)


def resize_with_crop(
    x: tf.Tensor, height: int, width: int, method: str, antialias: bool
) -> tf.Tensor:
    return keras.ops.image.resize(x, (height, width), method, antialias, crop_to_aspect_ratio=True)


STEPS: dict[str, Callable[..., tf.Tensor]] = {
    "resize": lambda x, h, w, method, alias: tf.image.resize(x, (h, w), method, antialias=alias),
    "resizeToFit": resize_to_fit,
    "resizeShorterSide": resize_shorter_side,
    "resizeWithPad": tf.image.resize_with_pad,
    "resizeWithCrop": resize_with_crop,
    "cropOrPad": tf.image.resize_with_crop_or_pad,
    "centralCrop": tf.image.central_crop,
    "crop": tf.image.crop_to_bounding_box,
    "pad": tf.image.pad_to_bounding_box,
}


def source(size: Size, channels: int) -> tf.Tensor:
    """An uneven pattern without black, so that padding shows. The test draws the same."""
    y, x, channel = np.indices((*size, channels))
    return tf.constant(1 + (7 * y * y + 31 * x + 13 * x * y + 101 * channel) % 255, tf.uint8)


def transform(image: tf.Tensor, steps: list[Step]) -> tf.Tensor:
    result = tf.cast(image, tf.float32)
    for name, *arguments in steps:
        result = STEPS[name](result, *arguments)
    return result


def words(items: Any) -> str:
    return " ".join(str(item) for item in items)


def line(image: tf.Tensor, steps: list[Step], result: tf.Tensor, answer: str) -> str:
    fields = [words(image.shape), ", ".join(map(words, steps)), words(result.shape), answer]
    return " | ".join(fields)


def floats(size: Size, channels: int, *steps: Step) -> str:
    image = source(size, channels)
    result = transform(image, list(steps))
    values = words(f"{value:.3f}" for value in result.numpy().flat)
    return line(image, list(steps), result, f"float32 {values}")


def levels(size: Size, target: Size, method: str) -> str:
    """Keras gives uint8 for uint8, where `tf.image.resize` gives float32."""
    image = source(size, 1)
    result = keras.ops.image.resize(image, target, method)
    assert result.dtype == tf.uint8
    steps = [("resize", *target, method, False)]
    return line(image, steps, result, f"uint8 {words(result.numpy().flat)}")


def checksum(size: Size, *steps: Step) -> str:
    image = source(size, 1)
    result = transform(image, list(steps))
    crc = zlib.crc32(result.numpy().astype(np.uint8).tobytes())
    return line(image, list(steps), result, f"crc32 {crc}")


def value_cases() -> list[str]:
    # One axis shrinks and the other grows.
    cases = [
        floats((11, 3), 1, ("resize", 3, 5, method, antialias))
        for method in METHODS
        for antialias in (False, True)
    ]
    bilinear = ("bilinear", False)
    return [
        *cases,
        floats((3, 3), 1, ("resize", 3, 3, "gaussian", False)),
        floats((1, 1), 3, ("resize", 2, 2, *bilinear)),
        floats((7, 12), 3, ("resizeShorterSide", 4, *bilinear), ("cropOrPad", 2, 3)),
        floats((9, 8), 3, ("centralCrop", 0.6), ("resize", 2, 2, *bilinear)),
        floats((5, 13), 1, ("resizeWithPad", 5, 6, "bicubic", True)),
        floats((13, 6), 1, ("resizeWithCrop", 3, 4, "lanczos3", True)),
        floats((13, 6), 1, ("resizeToFit", 5, 5, "area", False)),
        floats((6, 6), 1, ("resize", 4, 5, *bilinear), ("resize", 3, 3, "nearest", False)),
        floats((6, 7), 3, ("crop", 1, 4, 2, 2), ("pad", 1, 0, 3, 3)),
        # Halving makes halves to round, and Lanczos overshoots at both ends.
        levels((2, 18), (2, 9), "bilinear"),
        levels((12, 2), (6, 2), "bilinear"),
        levels((1, 19), (1, 40), "lanczos5"),
    ]


def geometry_cases() -> list[str]:
    nearest = ("nearest", False)
    sizes = [(375, 500), (500, 333), (224, 224), (97, 301), (448, 225), (227, 448), (300, 5)]
    # For these, float32 puts the longer side of `resize_with_pad` just below 224.
    sizes += [(side, 100) for side in range(225, 600) if is_rounded_short(side, 224)][:2]
    recipes: list[list[Step]] = [
        [("resizeToFit", 224, 224, *nearest)],
        [("resizeWithPad", 224, 224, *nearest)],
        [("resizeWithPad", 101, 150, *nearest)],
        [("resizeWithCrop", 224, 224, *nearest)],
        [("resizeWithCrop", 2, 151, *nearest)],
        [("resizeShorterSide", 112, *nearest)],
        [("resizeShorterSide", 256, *nearest), ("cropOrPad", 224, 224)],
        [("cropOrPad", 230, 300)],
        [("centralCrop", 0.875)],
        [("centralCrop", 0.8)],
    ]
    return [checksum(size, *steps) for size in sizes for steps in recipes]


def is_rounded_short(side: int, target: int) -> bool:
    return bool(np.float32(side) / (np.float32(side) / np.float32(target)) < target)


def main() -> None:
    file = Path(__file__).resolve().parent.parent / "java" / "fixtures" / "image_steps.txt"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(value_cases() + geometry_cases()) + "\n")


if __name__ == "__main__":
    main()
