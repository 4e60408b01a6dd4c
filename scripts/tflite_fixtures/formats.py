"""The types of tensors, with the range of their real values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

QUANTIZED = ("int8", "uint8", "int16")


@dataclass(frozen=True)
class Format:
    """A NumPy type, or "int2", "int4", "uint4", "string" or "resource". It may be quantised."""

    dtype: str
    low: float = -2
    high: float = 2
    scales: tuple[float, ...] = ()
    zero_point: int = 0
    axis: int = 0

    def draw(self, random: np.random.Generator, shape: list[int]) -> Array:
        if self.dtype == "bool":
            return np.asarray(random.random(shape) < 0.5)
        real = np.asarray(random.uniform(self.low, self.high, shape))
        if self.scales:
            real = real / max(self.scales) + self.zero_point
        if "int" not in self.dtype:
            return real.astype(self.dtype)
        storage = self.dtype.replace("int4", "int8")
        limits = np.iinfo(storage)
        return np.asarray(np.clip(np.round(real), limits.min, limits.max), storage)


def ranged(dtype: str, low: float = -2, high: float = 2.5) -> Format:
    """Floats in a range, or integers that are quantised to it as a converter would do it."""
    if dtype not in QUANTIZED:
        return Format(dtype, low, high)
    if dtype == "int16":
        return Format(dtype, low, high, (max(-low, high) / 32767,))
    scale = (high - min(low, 0)) / 255
    return Format(dtype, low, high, (scale,), int(np.iinfo(dtype).min - round(min(low, 0) / scale)))


def fixed(dtype: str, scale: float, zero_point: int = 0) -> Format:
    """Integers with the scale that a kernel demands."""
    return Format(dtype, scales=(scale,), zero_point=zero_point)


def symmetric(dtype: str = "int8", channels: int = 1, axis: int = 0, limit: float = 0.5) -> Format:
    """Quantised weights, with a different scale for each channel."""
    step = limit / {"int4": 7, "int8": 127, "int16": 32767}[dtype]
    scales = tuple(step / (1 + 0.13 * channel) for channel in range(channels))
    return Format(dtype, -limit, limit, scales, axis=axis)


def bias_for(x: Format, weights: Format) -> Format:
    if not x.scales:
        return Format("float32", -1, 1)
    scales = tuple(x.scales[0] * scale for scale in weights.scales)
    return Format("int64" if x.dtype == "int16" else "int32", -1, 1, scales)


FLOAT = Format("float32")
POSITIVE = Format("float32", 0.1, 3)
INT = Format("int32", -20, 20)
LONG = Format("int64", -20, 20)
BOOL = Format("bool")
STRING = Format("string")
RESOURCE = Format("resource")
