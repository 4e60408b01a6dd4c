"""Dense layers, embeddings, activations, and the layers that do nothing at inference."""

import numpy as np

from keras_fixtures.writer import Case, Sketch

KERAS2_ACTIVATIONS = [
    *("elu", "exponential", "gelu", "hard_sigmoid", "linear", "mish", "relu", "selu", "sigmoid"),
    *("softmax", "softplus", "softsign", "swish", "tanh"),
]
KERAS3_ACTIVATIONS = [
    *("celu", "glu", "hard_shrink", "hard_silu", "hard_tanh", "leaky_relu", "log_sigmoid"),
    *("log_softmax", "relu6", "soft_shrink", "sparse_plus", "sparse_sigmoid", "sparsemax"),
    *("squareplus", "tanh_shrink"),
]


def activations(s: Sketch) -> None:
    layers = s.layers
    x = s.input(3 * s.floats(2, 3, 4))
    names = KERAS2_ACTIVATIONS + (KERAS3_ACTIVATIONS if s.version == 3 else [])
    s.apply(x, *(layers.Activation(name, name=f"{name}_function") for name in names))
    s.apply(
        x,
        layers.ELU(),
        layers.ELU(0.3),
        layers.LeakyReLU(0.1),
        layers.PReLU(),
        layers.PReLU(shared_axes=[1]),
        layers.ReLU(),
        layers.ReLU(6),
        layers.ReLU(2.5),
        layers.ReLU(negative_slope=0.2),
        layers.ReLU(threshold=0.5),
        layers.ReLU(2.0, 0.1, 0.5),
        layers.Softmax(),
        layers.Softmax(1),
        layers.Softmax([1, 2]),
    )
    s.output(layers.Softmax()(x, mask=s.input(s.floats(2, 3, 4) > -0.5)))
    if s.version == 2:
        s.apply(x, layers.ThresholdedReLU(0.7))
    else:
        s.apply(x, layers.Lambda(s.keras.activations.softplus))


def dense(s: Sketch) -> None:
    layers = s.layers
    x = s.input(s.floats(2, 3, 4), open_axes=(0, 1))
    ids = s.input(s.random.integers(0, 7, (2, 3)).astype(np.float32))
    s.apply(s.input(s.floats(2, 4)), layers.Dense(3, "relu"), layers.Dense(2, use_bias=False))
    s.apply(ids, layers.Embedding(7, 4))
    if s.version == 3:
        s.apply(s.input(np.array([[-1, 2, -3]])), layers.Embedding(4, 2))
    s.apply(
        x,
        layers.Dense(3, layers.LeakyReLU(0.1), kernel_regularizer="l2"),
        layers.EinsumDense("abc,cde->abde", (None, 2, 3), "tanh", bias_axes="d"),
        layers.EinsumDense("...x,xy->...y", 5),
    )
    if s.version == 2:
        s.apply(s.inputs[-1], layers.experimental.RandomFourierFeatures(3))
    else:
        s.apply(x, layers.TernaryDense(3), layers.TernaryDense(3, threshold=0.2))
        for is_tied in (True, False):
            table = layers.ReversibleEmbedding(7, 4, tie_weights=is_tied, logit_soft_cap=2.0)
            s.output(table(table(ids), reverse=True))


def inactive(s: Sketch) -> None:
    layers = s.layers
    x = s.input(s.floats(2, 3, 4))
    for layer in (
        layers.ActivityRegularization(0.1, 0.2),
        layers.AlphaDropout(0.1),
        layers.Dropout(0.25, name="quarter"),
        layers.Dropout(0.5, noise_shape=(None, 1, 4), seed=3),
        layers.GaussianDropout(0.2),
        layers.GaussianNoise(0.3),
        layers.SpatialDropout1D(0.4),
    ):
        x = layer(x)
    s.output(x)
    s.apply(s.input(s.floats(1, 2, 2, 2)), layers.SpatialDropout2D(0.1, "channels_first"))
    s.apply(s.input(s.floats(1, 2, 2, 2, 2)), layers.SpatialDropout3D(0.1))


def scaling(s: Sketch) -> None:
    layers = s.layers
    s.apply(
        s.input(s.floats(2, 3, 4)),
        layers.Rescaling(0.5, -1),
        layers.Rescaling([1.0, 2.0, 3.0, 4.0]),
        layers.Normalization(),
        layers.Normalization(axis=(1, 2)),
        layers.Normalization(axis=None),
        layers.Normalization(axis=1, mean=[1.0, 2.0, 3.0], variance=[2.0, 1.0, 0.5], invert=True),
    )
    s.apply(s.input(s.random.integers(0, 255, (2, 3)).astype(np.uint8)), layers.Rescaling(1 / 255))
    # The layer keeps copies of its statistics, which assigning its weights does not change.
    s.finish = lambda model: [
        layer.finalize_state() for layer in model.layers if hasattr(layer, "finalize_state")
    ]


CASES = {
    "activations": Case(activations),
    "dense": Case(dense),
    "inactive": Case(inactive),
    "scaling": Case(scaling),
}
