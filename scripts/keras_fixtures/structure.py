"""Merging and normalisation, nested and shared layers, and types other than float32."""

import importlib
from typing import Any

import numpy as np
import tensorflow as tf

from keras_fixtures.writer import Case, Sketch

BOTH_FORMATS = ("keras", "h5")


def merging(s: Sketch) -> None:
    layers = s.layers
    x, y, row = s.input(s.floats(2, 3, 4)), s.input(s.floats(2, 3, 4)), s.input(s.floats(2, 4))
    s.apply([x, y, row], layers.Add(), layers.Average(), layers.Minimum(), layers.Multiply())
    s.apply([x, y], layers.Maximum(), layers.Subtract(), layers.Concatenate(1))
    s.apply([x, y], layers.Dot(1), layers.Dot(-1, normalize=True))
    s.output(layers.Dot((2, 1))([x, row]), layers.Dot(1)([row, row]))


def normalization(s: Sketch) -> None:
    layers = s.layers
    x = s.input(s.floats(2, 4, 2, 4))
    s.apply(
        x,
        layers.BatchNormalization(momentum=0.75, name="batch"),
        layers.BatchNormalization(1, epsilon=0.1, center=False),
        layers.BatchNormalization(scale=False, renorm=True),
        layers.LayerNormalization(),
        layers.LayerNormalization([1, 3], scale=False),
        layers.GroupNormalization(2),
        layers.GroupNormalization(-1, axis=1, center=False),
        layers.UnitNormalization([1, 2]),
        layers.SpectralNormalization(layers.Dense(2)),
    )
    if s.version == 2:
        s.apply(x, layers.BatchNormalization([1, 3]))
    else:
        s.apply(x, layers.RMSNormalization(), layers.LayerNormalization(rms_scaling=True))


def batch_statistics(s: Sketch) -> None:
    s.output(s.layers.BatchNormalization()(s.input(s.floats(3, 2, 2)), training=True))


def nested(s: Sketch) -> None:
    """An .h5 file lists a nested model's weights in an order that depends on what is frozen."""
    layers = s.layers
    shared = layers.Dense(3, name="dense")
    frozen = [layers.Dense(3, trainable=False, name="frozen"), layers.BatchNormalization()]
    top = layers.Dense(3, name="top")
    tower = s.keras.Sequential([s.keras.Input((3,)), *frozen, top], name="tower")
    first, second = s.keras.Input((3,)), s.keras.Input((3,))
    pair = s.keras.Model([first, second], [tower(first), tower(second)], name="pair")

    x = s.input(s.floats(2, 3), name="x")
    y = s.input(s.floats(2, 3), name="y")
    left, right = pair([shared(x), layers.Dense(3, name="dense_1")(y)])
    s.output(pair([right, shared(left)]))


def shared_between_models(s: Sketch) -> None:
    shared = s.layers.Dense(3)
    inner = s.keras.Sequential([s.keras.Input((3,)), shared, s.layers.Dense(3)])
    s.output(s.layers.Dense(2)(shared(inner(s.input(s.floats(2, 3))))))


def shared_within_model(s: Sketch) -> None:
    """An .h5 file lists these weights once for `both`, whose config has their layers twice."""
    shared = [s.layers.Dense(3), s.layers.BatchNormalization()]
    short = s.keras.Sequential([s.keras.Input((3,)), *shared])
    long = s.keras.Sequential([s.keras.Input((3,)), s.layers.Dense(3), *shared, s.layers.Dense(3)])
    x = s.keras.Input((3,))
    both = s.keras.Model(x, s.layers.Add()([short(x), long(x)]), name="both")
    s.output(both(s.input(s.floats(2, 3))))


def constants(s: Sketch) -> None:
    """A tensor that depends on no input, such as embedded positions, is saved in the config."""
    layers = s.layers
    x = s.input(s.floats(2, 3, 2), open_axes=())
    table, state = tf.constant(s.floats(2, 3, 2)), tf.constant(s.floats(2, 2))
    mask = tf.constant([[True, False, True], [True, True, False]])
    s.apply([x, table], layers.Add(), layers.Dot(2), layers.Attention())
    s.output(layers.GRU(2)(x, initial_state=state, mask=mask))
    s.output(layers.LSTM(2)(x, initial_state=[state, 2 * state]))
    s.output(layers.Softmax(1)(x, mask=mask[..., None]))
    s.output(layers.MultiHeadAttention(1, 2)(x, x, key=table))


def masks_by_position(s: Sketch) -> None:
    x = s.input(s.floats(1, 3, 2))
    first, second = (s.input(np.array([[True, it, not it]])) for it in (True, False))
    s.output(s.layers.MultiHeadAttention(1, 2)(x, x, x, first, second))


def wrapped(s: Sketch) -> None:
    """The layers that hold other layers, whose weights the two formats store differently."""
    layers = s.layers
    x = s.input(s.floats(2, 3, 2))
    x = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)
    x = layers.RNN([layers.GRUCell(2), layers.LSTMCell(2)], return_sequences=True)(x)
    x = layers.TimeDistributed(layers.BatchNormalization())(x)
    x = layers.SpectralNormalization(layers.Dense(2))(x)
    s.output(layers.MultiHeadAttention(2, 2)(x, x))


def dicts(s: Sketch) -> None:
    inputs = {key: s.input(s.floats(2, 3), name=key) for key in ("b", "a")}
    total = s.layers.Subtract()([inputs["a"], inputs["b"]])
    s.model = s.keras.Model(inputs, {"z": total, "y": s.layers.Dense(2)(total)})


def built_late(s: Sketch) -> None:
    s.model = s.keras.Sequential([s.layers.Dense(2), s.layers.PReLU()])
    s.feeds["x"] = s.floats(2, 3)
    s.model.build((None, 3))


def built_by_call(s: Sketch) -> None:
    """The config states the size of the first batch, and the answers are for another."""
    s.model = s.keras.Sequential([s.layers.Flatten(), s.layers.Dense(2)])
    s.model(s.floats(4, 3, 2))
    s.feeds["x"] = s.floats(1, 3, 2)


def mixed_precision(s: Sketch) -> None:
    layers = s.layers
    x = s.input(s.floats(2, 3, 4))
    ids = s.input(np.array([[2049.0, 3.0]], dtype=np.float32))
    for policy in ("mixed_float16", "mixed_bfloat16", "float16"):
        y = layers.Conv1D(3, 2, dtype=policy)(x)
        y = layers.BatchNormalization(dtype=policy)(y)
        y = layers.GRU(3, dtype=policy, return_sequences=True)(y)
        y = layers.LayerNormalization(dtype=policy)(y)
        s.output(layers.Dense(2, dtype="float32")(y))
    s.apply(x, layers.Dense(2, dtype="float64"))
    s.apply(ids, layers.Embedding(2050, 1, dtype="mixed_float16"))
    if s.version == 3:
        s.output(layers.Dense(2)(layers.Dense(2, dtype="bfloat16")(x)))


def matrices(s: Sketch) -> list[Any]:
    """Adds one of each layer that can be quantised or adapted."""
    chain = [
        s.layers.Embedding(5, 4),
        s.layers.Dense(3, "tanh"),
        s.layers.EinsumDense("abc,cde->abde", (None, 2, 2), bias_axes="de"),
    ]
    x = s.input(s.random.integers(0, 5, (2, 3)).astype(np.int32))
    for layer in chain:
        x = layer(x)
    s.output(x)
    return chain


def int8(s: Sketch) -> None:
    matrices(s)
    s.finish = lambda model: model.quantize("int8")


def lora(s: Sketch) -> None:
    for layer in matrices(s)[:2]:
        layer.enable_lora(2, lora_alpha=3)


def applications(s: Sketch) -> None:
    package = f"{s.keras.__name__.split('.')[0]}.src.applications"
    convnext = importlib.import_module(f"{package}.convnext")
    inception = importlib.import_module(f"{package}.inception_resnet_v2")
    x = s.input(s.floats(2, 3))
    y = convnext.StochasticDepth(0.1)(convnext.LayerScale(0.5, 3)(x))
    s.output(inception.CustomScaleLayer(0.17)([x, y]))


def with_losses(s: Sketch) -> None:
    x = s.layers.Dense(2)(s.input(s.floats(2, 3)))
    s.model = s.keras.Model(s.inputs, x)
    s.model.add_loss(s.layers.Dense(1)(x))
    s.model.add_metric(x, name="mean")


CASES = {
    "merging": Case(merging),
    "normalization": Case(normalization),
    "batch_statistics": Case(batch_statistics),
    "nested": Case(nested, formats=BOTH_FORMATS),
    "shared_between_models": Case(shared_between_models),
    "shared_within_model": Case(shared_within_model, formats=["h5"]),
    "constants": Case(constants, formats=BOTH_FORMATS),
    "masks_by_position": Case(masks_by_position, versions=[3]),
    "wrapped": Case(wrapped, formats=BOTH_FORMATS),
    "dicts": Case(dicts),
    "built_late": Case(built_late, formats=BOTH_FORMATS),
    "built_by_call": Case(built_by_call),
    "mixed_precision": Case(mixed_precision, slack=0.04),
    "int8": Case(int8, versions=[3], formats=BOTH_FORMATS),
    "lora": Case(lora, versions=[3], formats=BOTH_FORMATS),
    "applications": Case(applications),
    "with_losses": Case(with_losses, versions=[2], formats=["h5"]),
}
