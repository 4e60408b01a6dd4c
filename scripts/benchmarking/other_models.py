"""Everyday models that Tenon's kernels were not tuned on.

The Hugging Face models have their published weights, and the others seeded random ones.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras
import transformers

from benchmarking.models import DEEP_TOLERANCE, application, normal, text_encoder, tokens
from recording import record

Arrays = dict[str, Any]


def save(folder: Path, owner: Any, call: Callable[..., Any], given: Arrays, open_axes: int) -> None:
    """Exports `call` as a SavedModel, and records its results for `given` in a case file.

    `owner` holds the variables to save. The first `open_axes` axes of each input may have any size.
    """
    specs = [
        tf.TensorSpec([None] * open_axes + list(array.shape[open_axes:]), array.dtype, key)
        for key, array in given.items()
    ]
    serve = tf.function(lambda *inputs: {"output": call(*inputs)}, input_signature=specs)
    module = tf.Module()
    module.owner = owner
    tf.saved_model.save(module, str(folder), signatures=serve)
    record(folder, [given], DEEP_TOLERANCE)


def gpt2(folder: Path) -> None:
    model = transformers.TFAutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    given = {"ids": tokens(1, 61)}
    save(folder, list(model.weights), lambda ids: model(ids).logits[:, -1], given, 2)


def gpt2_generation(folder: Path) -> None:
    model = transformers.TFAutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    generate = partial(model.generate, max_new_tokens=12, pad_token_id=50256)
    save(folder, list(model.weights), generate, {"ids": tokens(1, 9)}, 0)


def t5(folder: Path) -> None:
    model = transformers.TFAutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")

    def call(ids: Any, decoded: Any) -> Any:
        return model(input_ids=ids, decoder_input_ids=decoded).logits[:, -1]

    save(folder, list(model.weights), call, {"ids": tokens(1, 47), "decoded": tokens(1, 13)}, 2)


def whisper(folder: Path) -> None:
    model = transformers.TFWhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def call(features: Any, decoded: Any) -> Any:
        return model(input_features=features, decoder_input_ids=decoded).logits[:, -1]

    given = {"features": normal(1, 80, 3000), "decoded": tokens(1, 5)}
    save(folder, list(model.weights), call, given, 1)


def vit(folder: Path) -> None:
    sizes = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768}
    model = transformers.TFViTModel(transformers.ViTConfig(**sizes))
    given = {"pixels": normal(1, 3, 224, 224)}
    model(given["pixels"])
    save(folder, list(model.weights), lambda pixels: model(pixels).pooler_output, given, 1)


def keras_encoder(library: Any, folder: Path) -> None:
    layers = library.layers
    x = start = library.Input((None, 256), name="x")
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(8, 32)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, "gelu")(x)))
    export(library.Model(start, x), folder, {"x": normal(3, 77, 256)})


def recurrent(folder: Path) -> None:
    start = keras.Input((None, 40), name="x")
    x = keras.layers.Bidirectional(keras.layers.GRU(96, return_sequences=True))(start)
    export(keras.Model(start, keras.layers.LSTM(64)(x)), folder, {"x": normal(3, 57, 40)})


def dilated(folder: Path) -> None:
    x = start = keras.Input((96, 96, 3), name="x")
    for rate in (1, 2, 4, 8):
        x = keras.layers.Conv2D(48, 3, padding="same", dilation_rate=rate, activation="relu")(x)
    x = keras.layers.UpSampling2D(interpolation="bilinear")(keras.layers.Conv2D(5, 1)(x))
    export(keras.Model(start, x), folder, {"x": normal(1, 96, 96, 3)})


def export(model: Any, folder: Path, given: Arrays) -> None:
    model.export(str(folder))
    record(folder, [given], DEEP_TOLERANCE)


def preprocessing(folder: Path) -> None:
    layers = tf_keras.layers
    words = np.array([["the quick brown fox"], ["Jumps, over the LAZY dog!"], [""]], object)
    text = tf_keras.Input((1,), dtype="string", name="text")
    number = tf_keras.Input(1, name="n")
    vectorise = layers.TextVectorization(ngrams=2, output_mode="tf_idf")
    vectorise.adapt(words)
    bucket = layers.Discretization([-1.0, 0.0, 1.0])(number)
    features = [
        vectorise(text),
        layers.StringLookup(vocabulary=["the quick brown fox"], output_mode="one_hot")(text),
        layers.Hashing(8, salt=3, output_mode="multi_hot")(text),
        layers.HashedCrossing(16, output_mode="one_hot")((text, bucket)),
        layers.IntegerLookup(vocabulary=[1, 2], output_mode="count")(bucket),
        layers.Normalization(mean=1.0, variance=2.0)(number),
    ]
    model = tf_keras.Model([text, number], layers.Dense(3)(layers.Concatenate()(features)))
    tf.saved_model.save(model, str(folder))
    record(folder, [{"text": words, "n": normal(3, 1)}])


def feature_columns(folder: Path) -> None:
    column = tf.feature_column
    age = column.bucketized_column(column.numeric_column("age"), [-0.5, 0.5])
    town = column.categorical_column_with_vocabulary_list("town", ["a", "b"], num_oov_buckets=2)
    hashed = column.categorical_column_with_hash_bucket("town", 11)
    layer = tf_keras.layers.DenseFeatures(
        [
            column.numeric_column("age"),
            column.indicator_column(column.crossed_column([age, "town"], 13)),
            column.embedding_column(town, 4, combiner="sqrtn", max_norm=1.0),
            column.indicator_column(column.weighted_categorical_column(hashed, "weight")),
        ]
    )
    towns = np.array([["a", "x"], ["b", "b"], ["y", "a"]], object)
    given = {"age": normal(3, 1), "town": towns, "weight": normal(3, 2)}
    layer(given)
    save(folder, layer, lambda *inputs: layer(dict(zip(given, inputs, strict=True))), given, 1)


# Each takes the path to write to, without a suffix.
UNTUNED: dict[str, Callable[[Path], None]] = {
    "densenet121": partial(application, "DenseNet121"),
    "inception_v3": partial(application, "InceptionV3"),
    "xception": partial(application, "Xception"),
    "resnet50v2": partial(application, "ResNet50V2"),
    "mobilenet_v3": partial(application, "MobileNetV3Large", scale=64.0, input_shape=(224, 224, 3)),
    "regnet_y": partial(application, "RegNetY004", scale=64.0, input_shape=(224, 224, 3)),
    "distilbert": partial(text_encoder, "distilbert/distilbert-base-uncased", batches=(1, 3)),
    "gpt2": gpt2,
    "gpt2_generation": gpt2_generation,
    "t5": t5,
    "whisper": whisper,
    "vit": vit,
    "keras2_encoder": partial(keras_encoder, tf_keras),
    "keras3_encoder": partial(keras_encoder, keras),
    "recurrent": recurrent,
    "dilated": dilated,
    "preprocessing": preprocessing,
    "feature_columns": feature_columns,
}
