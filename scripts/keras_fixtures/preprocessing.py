"""The preprocessing layers for categories, text, images and sound."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_fixtures.operations import integers
from keras_fixtures.writer import Case, Sketch

WORDS = ["ash", "elm", "fir", "oak", "érable"]
TEXTS = ["The oak, the ELM and the fir.", "", "  it's an\térable [sic]  ", "oak oak elm"]
MODES = ["int", "one_hot", "multi_hot", "count"]
INTERPOLATIONS = ["bilinear", "nearest", "bicubic", "lanczos3", "lanczos5"]
KERAS2_INTERPOLATIONS = ["area", "gaussian", "mitchellcubic"]


def adapted(layer: Any, data: Any) -> Any:
    layer.adapt(data)
    return layer


def lookups(s: Sketch) -> None:
    strings, ints = s.layers.StringLookup, s.layers.IntegerLookup
    words = s.input(np.array([["oak", "", "yew"], ["érable", "érable", "pine"]]))
    word = s.input(np.array([["elm"], ["yew"]]))
    ids = s.input(np.array([[0, 3, -7], [40, 40, 5]]))
    data = np.array([["oak", "elm", "oak"], ["érable", "oak", "fir"]])
    s.apply(
        words,
        strings(vocabulary=WORDS),
        strings(vocabulary=["", "?", *WORDS], mask_token="", oov_token="?"),
        strings(vocabulary=WORDS, num_oov_indices=3, mask_token=""),
        strings(vocabulary=WORDS, output_mode="multi_hot", mask_token=""),
        strings(9, vocabulary=WORDS, output_mode="count", pad_to_max_tokens=True),
        strings(vocabulary=WORDS, output_mode="tf_idf", idf_weights=[0.5, 1.0, 2.0, 3.0, 4.0]),
        adapted(strings(mask_token=""), data),
        adapted(strings(output_mode="tf_idf"), data.ravel()[:, None]),
    )
    s.apply(word, adapted(strings(num_oov_indices=2, output_mode="one_hot"), data))
    s.apply(word, strings(vocabulary=["yew", "elm"], num_oov_indices=0))
    s.apply(
        ids,
        ints(vocabulary=[40, 3], num_oov_indices=3, mask_token=0),
        ints(vocabulary=[40, 3, 8], invert=True, oov_token=-5),
        adapted(ints(output_mode="count"), np.array([5, 40, 5])),
        strings(vocabulary=WORDS, invert=True, mask_token=""),
    )
    if s.version == 3:
        s.apply(ids, ints(vocabulary=[3], num_oov_indices=4, oov_method="farmhash", salt=7))
        s.apply(words, strings(vocabulary=WORDS, output_mode="one_hot", num_oov_indices=2, salt=1))
    s.keeps_weights = True


def categories(s: Sketch) -> None:
    layers = s.layers
    word, ids = s.input(np.array([["elm"], [""], ["yew"]])), integers(s, 0, 4, 3, 1, dtype="int64")
    x, bags = s.input(s.floats(3, 1)), integers(s, 0, 4, 3, 5)
    for mode in MODES:
        s.apply(word, layers.Hashing(5, output_mode=mode))
        s.apply(x, layers.Discretization([-0.5, 0.0, 0.5], output_mode=mode))
    s.apply(word, layers.Hashing(99, mask_value="", salt=[1, 2]), layers.Hashing(99, salt=3))
    s.apply(bags, layers.Hashing(99, mask_value=0), layers.CategoryEncoding(4))
    s.apply(ids, layers.CategoryEncoding(4, "one_hot"))
    s.output(layers.CategoryEncoding(5, "count")(bags, count_weights=s.input(s.floats(3, 5))))
    s.apply((word, ids), layers.HashedCrossing(99), layers.HashedCrossing(4, "one_hot"))
    s.apply(s.input(s.floats(3, 9)), adapted(layers.Discretization(num_bins=5), s.floats(300, 1)))
    s.keeps_weights = True


def text(s: Sketch) -> None:
    vectorize = s.layers.TextVectorization
    column, vector = s.input(np.array(TEXTS)[:, None]), s.input(np.array(TEXTS))
    options: list[dict[str, Any]] = [
        {},
        {"output_sequence_length": 4, "max_tokens": 6},
        {"standardize": "lower", "ngrams": 2, "output_sequence_length": 15},
        {"standardize": "strip_punctuation", "ngrams": (1, 3), "output_mode": "count"},
        {"standardize": None, "split": "character"},
        {"output_mode": "multi_hot", "max_tokens": 14, "pad_to_max_tokens": True},
        {"output_mode": "tf_idf"},
    ]
    s.apply(column, *(adapted(vectorize(**it), np.array(TEXTS[:3])) for it in options))
    s.apply(vector, vectorize(vocabulary=WORDS))
    tokens = s.input(np.array([["Oak", "elm!", ""], ["yew", "fir", "ash"]] * 2))
    s.apply(tokens, vectorize(vocabulary=WORDS, split=None, output_sequence_length=5))
    s.keeps_weights = True


def images(s: Sketch) -> None:
    layers = s.layers
    x = s.input(s.random.uniform(0, 255, (1, 5, 8, 2)).astype(np.float32))
    open_sized = s.input(s.floats(1, 7, 4, 1), open_axes=(0, 1, 2))
    pixels = integers(s, 0, 256, 1, 3, 4, 3, dtype="uint8")
    names = INTERPOLATIONS + (KERAS2_INTERPOLATIONS if s.version == 2 else [])
    s.apply(x, *(layers.Resizing(3, 4, name) for name in names))
    s.apply(x, layers.CenterCrop(2, 3), layers.CenterCrop(6, 3), layers.RandomCrop(3, 3))
    s.apply(open_sized, layers.Resizing(3, 3, crop_to_aspect_ratio=True), layers.CenterCrop(2, 3))
    s.apply(
        pixels,
        layers.Resizing(2, 3),
        layers.RandomBrightness(0.2),
        layers.RandomContrast(0.2),
        layers.RandomFlip(),
        layers.RandomRotation(0.1),
        layers.RandomTranslation(0.1, 0.1),
        layers.RandomZoom(0.1),
    )
    if s.version == 2:
        s.apply(pixels, layers.RandomHeight(0.1), layers.RandomWidth(0.1))
        s.apply(open_sized, layers.CenterCrop(3, 5))
        return
    s.apply(
        x,
        layers.Resizing(2, 3, antialias=True),
        layers.Resizing(3, 3, pad_to_aspect_ratio=True, fill_value=9.0),
        layers.Resizing(3, 3, data_format="channels_first"),
        layers.AutoContrast((0, 300)),
        layers.ContrastLimitedAdaptiveHistogramEqualization(tile_grid_size=(2, 3)),
        layers.Pipeline([layers.CenterCrop(2, 2), layers.Normalization(), layers.RandomFlip()]),
    )
    plain = "AugMix CutMix MixUp Mosaic RandAugment RandomColorJitter RandomErasing"
    plain += " RandomElasticTransform RandomGaussianBlur RandomGrayscale RandomInvert"
    plain += " RandomPerspective RandomShear Solarization"
    with_factor = "RandomColorDegeneration RandomHue RandomSaturation RandomSharpness"
    s.apply(pixels, *(getattr(layers, name)() for name in plain.split()))
    s.apply(pixels, *(getattr(layers, name)(0.5) for name in with_factor.split()))
    s.apply(pixels, layers.RandomPosterization(4))
    # These give their symbolic input back, which no model may have as a second output.
    for layer in (layers.Equalization(), layers.MaxNumBoundingBoxes(3)):
        s.output(layers.Pipeline([layer, layers.Rescaling(2.0)])(pixels + 1))
    s.finish = lambda model: [
        layer.finalize_state() for layer in model._flatten_layers() if hasattr(layer, "adapt")
    ]


def audio(s: Sketch) -> None:
    mel, stft = s.layers.MelSpectrogram, s.layers.STFTSpectrogram
    s.apply(
        s.input(s.floats(2, 40)),
        mel(16, 8, num_mel_bins=3, top_db=15.0, ref_power=2.0),
        mel(16, 12, 9, "hamming", 8000, 4, 100, 3000, power_to_db=False, mag_exp=1.0),
    )
    modes = ["log", "magnitude", "psd", "real", "imag", "angle", "stft"]
    s.apply(
        s.input(s.floats(1, 8, 2)),
        *(stft(mode, 4, 3, window=None) for mode in modes),
        stft("log", 4, window=None, padding="same", expand_dims=True),
    )


def feature_space(s: Sketch) -> None:
    s.feeds = {
        "age": s.floats(3, 1),
        "height": s.floats(3, 1),
        "tree": np.array([["oak"], ["elm"], ["oak"]]),
    }
    kinds = {"age": "float_discretized", "height": "float", "tree": "string_categorical"}
    space = s.keras.utils.FeatureSpace(
        kinds, crosses=[("age", "tree")], crossing_dim=4, num_discretization_bins=2
    )
    space.adapt(tf.data.Dataset.from_tensors(s.feeds))
    s.model = s.keras.Model(space.get_inputs(), space.get_encoded_features())
    s.keeps_weights = True


def listed_vocabulary(s: Sketch) -> None:
    """An `.h5` file has only the vocabularies that its config lists."""
    layers = s.layers
    lookup = layers.StringLookup(vocabulary=WORDS, output_mode="count")
    s.output(layers.Dense(2)(lookup(s.input(np.array([["oak", "yew", "oak"]])))))
    s.output(s.input(s.floats(1, 4))[..., 1:] / 2)


CASES = {
    "audio": Case(audio, versions=[3], slack=1e-4),
    "categories": Case(categories),
    "feature_space": Case(feature_space),
    "images": Case(images, training=False),
    "listed_vocabulary": Case(listed_vocabulary, formats=["h5"]),
    "lookups": Case(lookups),
    "text": Case(text),
}
