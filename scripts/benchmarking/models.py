"""The models of the benchmarks' main tables, and the ways to export one with its case files.

MiniLM has its published weights. The others have seeded random ones, which cost the same to run.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import casefile
from casefile import Array
from recording import record

SEED = 7
# Deep networks add up more rounding errors than a case file allows by default.
DEEP_TOLERANCE = 1e-3
# Ids that are ordinary words in the vocabularies of all the text models.
FIRST_TOKEN = 1000
LAST_TOKEN = 20_000

layers = keras.layers
rng = np.random.default_rng(SEED)


def normal(*shape: int) -> Array:
    return rng.standard_normal(shape, dtype=np.float32)


def tokens(batch: int, length: int) -> Array:
    return rng.integers(FIRST_TOKEN, LAST_TOKEN, (batch, length), np.int32)


def calibrate(model: Any, sample: Array) -> None:
    """Gives batch norms the sample's statistics, so that the output depends on the input."""
    for layer in model.submodules:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
            if layer.scale:
                layer.gamma.assign(rng.uniform(0.3, 0.7, layer.gamma.shape))
            layer.beta.assign(0.1 * normal(*layer.beta.shape))
    model(sample, training=True)


def image_model(path: Path, model: Any, batches: Sequence[int] = (1,), scale: float = 1.0) -> None:
    """Writes a frozen graph, and a case file for each batch size. `scale` is that of the pixels."""
    shape = model.input_shape[1:]
    calibrate(model, scale * normal(4, *shape))

    traced = tf.function(lambda input: model(input, training=False))
    concrete = traced.get_concrete_function(tf.TensorSpec(model.input_shape, name="input"))
    graph_def = convert_variables_to_constants_v2(concrete).graph.as_graph_def()
    file = path.with_suffix(".pb")
    file.write_bytes(graph_def.SerializeToString())

    for batch in batches:
        run = ({"input:0": scale * normal(batch, *shape)}, ["Identity:0"])
        record(file, [run], DEEP_TOLERANCE, f"{path.name}-b{batch}")


def application(
    name: str, path: Path, batches: Sequence[int] = (1,), scale: float = 1.0, **options: Any
) -> None:
    """Exports the model of this name in `keras.applications`, without its final softmax."""
    # Keras would wrap a convolution with groups in a function for XLA, which no peer converts.
    layers.Conv2D._jit_compiled_convolution_op = layers.Conv2D.convolution_op
    build = getattr(keras.applications, name)
    image_model(path, build(weights=None, classifier_activation=None, **options), batches, scale)


def quantized(name: str, path: Path, **options: Any) -> None:
    """Converts that model to an int8 .tflite file. The case's answer is the float32 model's."""
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None, **options)
    shape = (1, *model.input_shape[1:])
    calibrate(model, normal(4, *shape[1:]))

    image = keras.Input(batch_shape=shape, name="input")
    logits = layers.Activation("linear", name="output")(model(image))
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(image, logits))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([normal(*shape)] for _ in range(4))
    file = path.with_suffix(".tflite")
    file.write_bytes(converter.convert())

    x = normal(*shape)
    run = casefile.step({"input": x}, ["output"], [model(x).numpy()])
    lines = [f"case\t{path.name}", f"graph-file\t{file.name}", *run]
    casefile.write(path.with_name(path.name + casefile.SUFFIX), lines)


def square(path: Path) -> None:
    """The smallest model, one product of 2x2 matrices, which measures the cost of a call."""
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2, 2], name="input")
        tf.matmul(x, x, name="output")
    file = path.with_suffix(".pb")
    file.write_bytes(graph.as_graph_def().SerializeToString())
    record(file, [({"input:0": np.array([[1, 2], [3, 4]], np.float32)}, ["output:0"])])


def unet(path: Path) -> None:
    x = image = keras.Input((256, 256, 1))
    skips = []
    for width in (16, 32, 64):
        for _ in range(2):
            x = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
        skips.append(x)
        x = layers.MaxPool2D()(x)
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 2, 2)(x)
        x = layers.Concatenate()([x, skip])
        x = layers.Conv2D(skip.shape[-1], 3, padding="same", activation="relu")(x)
    image_model(path, keras.Model(image, layers.Conv2D(1, 1)(x)))


def ranker(path: Path) -> None:
    """A small recommender, with embeddings of ids and dense layers, which gives one score."""
    vocabulary = 50_000
    ids = keras.Input((12,), dtype="int32", name="ids")
    numbers = keras.Input((32,), name="numbers")
    embedded = layers.Flatten()(layers.Embedding(vocabulary, 16)(ids))
    x = layers.Concatenate()([embedded, numbers])
    for width in (256, 128, 64):
        x = layers.Dense(width, activation="relu")(x)
    score = layers.Dense(1, activation="sigmoid")(x)
    tf.saved_model.save(keras.Model([ids, numbers], score), str(path))

    for batch in (1, 256):
        inputs = {
            "ids": rng.integers(0, vocabulary, (batch, 12), np.int32),
            "numbers": normal(batch, 32),
        }
        record(path, [inputs], name=f"{path.name}-b{batch}")


def lstm(path: Path) -> None:
    series = keras.Input((None, 64), name="series")
    x = layers.LSTM(128, return_sequences=True)(series)
    model = keras.Model(series, layers.Dense(10)(layers.LSTM(128)(x)))
    tf.saved_model.save(model, str(path))
    record(path, [{"series": normal(1, 100, 64)}], name=f"{path.name}-b1")


def text_encoder(hub_name: str, path: Path, batches: Sequence[int] = (1,)) -> None:
    """A published encoder from Hugging Face, on 128 tokens."""
    # It takes long to import, and most models do without it.
    from transformers import TFAutoModel

    model = TFAutoModel.from_pretrained(hub_name)

    def encode(input_ids: Any, attention_mask: Any) -> dict[str, Any]:
        return {"hidden": model(input_ids=input_ids, attention_mask=attention_mask)[0]}

    specs = [tf.TensorSpec((None, None), tf.int32, key) for key in ("input_ids", "attention_mask")]
    module = tf.Module()
    module.weights = list(model.weights)
    tf.saved_model.save(module, str(path), signatures=tf.function(encode, input_signature=specs))

    for batch in batches:
        ids = tokens(batch, 128)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        record(path, [inputs], DEEP_TOLERANCE, f"{path.name}-b{batch}")


# Each takes the path to write to, without a suffix.
WORKLOADS: dict[str, Callable[[Path], None]] = {
    "square": square,
    "ranker": ranker,
    "lstm": lstm,
    "unet": unet,
    "mobilenet_v2": partial(application, "MobileNetV2"),
    "efficientnet_b0": partial(application, "EfficientNetB0", scale=64.0),
    "resnet50": partial(application, "ResNet50", batches=(1, 8)),
    "minilm": partial(text_encoder, "sentence-transformers/all-MiniLM-L6-v2", batches=(1, 8)),
    "resnet50-int8": partial(quantized, "ResNet50"),
    "mobilenet_v2-int8": partial(quantized, "MobileNetV2"),
    "efficientnet_b0-int8": partial(quantized, "EfficientNetB0"),
    "inception_v3-int8": partial(quantized, "InceptionV3"),
}
