"""Convolutions, poolings and the layers that reshape."""

from typing import Any

from keras_fixtures.writer import Case, Sketch

FIRST = {"data_format": "channels_first"}


def convolution(s: Sketch) -> None:
    layers = s.layers
    s.apply(
        s.input(s.floats(2, 7, 4), open_axes=(0, 1)),
        layers.Conv1D(2, 3, 2, "same", activation="relu"),
        layers.Conv1D(2, 2, padding="causal", dilation_rate=2, groups=2, use_bias=False),
        layers.Conv1DTranspose(2, 3, 2),
        layers.Conv1DTranspose(2, 3, 2, "same", output_padding=1),
        layers.DepthwiseConv1D(2, 2, depth_multiplier=2),
        layers.SeparableConv1D(2, 3, padding="same", dilation_rate=2),
    )
    s.apply(
        s.input(s.floats(1, 5, 6, 4), open_axes=(0, 1, 2)),
        layers.Conv2D(2, (2, 3), (2, 1), "same"),
        layers.Conv2D(2, 2, dilation_rate=(2, 1), groups=2),
        layers.Conv2DTranspose(1, (1, 3), 2),
        layers.Conv2DTranspose(1, 2, 2, output_padding=(1, 0)),
        layers.Conv2DTranspose(1, 4, 2, "same"),
        layers.Conv2DTranspose(1, 2, dilation_rate=2),
        layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2),
        layers.DepthwiseConv2D(2, dilation_rate=2),
        layers.SeparableConv2D(2, 3, 2, depth_multiplier=2, activation="tanh"),
    )
    s.apply(
        s.input(s.floats(1, 3, 4, 3, 2)),
        layers.Conv3D(2, 2, (1, 2, 1), "same"),
        layers.Conv3D(2, 2, groups=2),
        layers.Conv3DTranspose(1, 2, (2, 1, 1)),
    )


def pooling(s: Sketch) -> None:
    for rank, shape in enumerate([(2, 7, 2), (1, 5, 4, 2), (1, 3, 4, 3, 2)], start=1):
        x = s.input(s.floats(*shape))
        for kind in ("Average", "Max"):
            pool = getattr(s.layers, f"{kind}Pooling{rank}D")
            whole = getattr(s.layers, f"Global{kind}Pooling{rank}D")
            s.apply(x, pool(2) if kind == "Max" else pool(3, 2, "same"))
            s.apply(x, whole() if kind == "Max" else whole(keepdims=True, **FIRST))
            if s.version == 3:
                size = (3, 2, 2)[:rank] if rank > 1 else 3
                s.apply(x, getattr(s.layers, f"Adaptive{kind}Pooling{rank}D")(size))


def reshaping(s: Sketch) -> None:
    layers = s.layers
    s.apply(s.input(s.floats(2, 3)), layers.RepeatVector(2))
    s.apply(
        s.input(s.floats(2, 4, 2), open_axes=(0, 1)),
        layers.Cropping1D((1, 0)),
        layers.Flatten(),
        layers.Identity(),
        layers.Permute((2, 1)),
        layers.Reshape((-1, 4)),
        layers.UpSampling1D(3),
        layers.ZeroPadding1D((0, 2)),
    )
    kernels = ["nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"]
    kernels += ["area", "gaussian", "mitchellcubic"] if s.version == 2 else []
    s.apply(
        s.input(s.floats(1, 2, 3, 2)),
        layers.Cropping2D(((0, 1), (1, 0)), **FIRST),
        layers.Flatten(**FIRST),
        layers.ZeroPadding2D(((1, 0), (0, 2))),
        layers.UpSampling2D((1, 2), **FIRST),
        *(layers.UpSampling2D((2, 3), interpolation=kernel) for kernel in kernels),
    )
    s.apply(
        s.input(s.floats(1, 2, 3, 2, 2)),
        layers.Cropping3D((0, 1, 0)),
        layers.UpSampling3D((2, 1, 2), **FIRST),
        layers.ZeroPadding3D(((1, 0), (0, 0), (0, 1)), **FIRST),
    )


def channels_first(s: Sketch) -> None:
    """Only Keras 3 runs these on a CPU."""
    layers = s.layers
    s.apply(
        s.input(s.floats(2, 2, 5)),
        layers.Conv1D(3, 2, padding="causal", **FIRST),
        layers.AveragePooling1D(2, **FIRST),
        layers.AdaptiveMaxPooling1D(3, **FIRST),
    )
    s.apply(
        s.input(s.floats(1, 2, 4, 5)),
        layers.Conv2D(3, 2, activation="softmax", **FIRST),
        layers.Conv2DTranspose(1, 2, 2, **FIRST),
        layers.DepthwiseConv2D(2, **FIRST),
        layers.SeparableConv2D(3, 2, **FIRST),
        layers.MaxPooling2D(2, padding="same", **FIRST),
    )
    s.apply(s.input(s.floats(1, 2, 3, 3, 2)), layers.Conv3D(3, 2, **FIRST))


def locally_connected(s: Sketch) -> None:
    line = s.input(s.floats(2, 5, 3))
    image = s.input(s.floats(2, 3, 4, 3))
    variants: list[dict[str, Any]] = [
        {},
        FIRST,
        {"implementation": 2, "padding": "same"},
        {"implementation": 3, **FIRST},
    ]
    for options in variants:
        s.apply(line, s.layers.LocallyConnected1D(2, 2, 2, **options))
        s.apply(image, s.layers.LocallyConnected2D(2, (2, 3), (2, 1), activation="elu", **options))


CASES = {
    "convolution": Case(convolution),
    "pooling": Case(pooling),
    "reshaping": Case(reshaping),
    "channels_first": Case(channels_first, versions=[3]),
    "locally_connected": Case(locally_connected, versions=[2]),
}
