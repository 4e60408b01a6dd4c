"""Builds graphs around the subword tokenizers, and records TensorFlow Text's answers as cases."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer as ops

import casefile
import recording
from casefile import Array

tf1 = tf.compat.v1

Feeds = Mapping[str, Any]

FLAGS = ("add_bos", "add_eos", "reverse")

# The places where the tokenizers' rules meet.
_VALID_EDGES = (
    *("", " ", "   ", "\t a\u3000 b \u00a0", "\u3000a", "a\u00ad", "\u00ad", "a\r\nb\n", "a\0b"),
    *("\u00bd\u00bd! \u00bd", "e\u0301e\u0301\u0302 \ufb01", "An<sep>st <cls><s><unk>"),
    *("\u2581a \u2581 ", "\u4e00\u4e01\u3002a\u2e5da", "a's a'll 's . a, a?", "a b", "a" * 101),
    *("## ##a a##b ###", "##", "##a", "#", "[UNK]", "a.b a. ..a,,q q."),
    # The first sign is punctuation since Unicode 16, and the second only since Unicode 17.
    "a\u1b4ea a\U00010ed0a",
)
EDGES = [*(edge.encode() for edge in _VALID_EDGES), b"\xffa\xe4\xb8 \xc3", b"a\xf0\x9f\x98"]


def as_feed(value: Any) -> Array:
    """Bytes are a model, a list of bytes is texts, and other numbers are of 32 bits."""
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, list) and all(isinstance(item, bytes) for item in value):
        return np.array(value, object)
    return np.asarray(tf.constant(value))


def case(
    name: str,
    build: Callable[..., Any],
    runs: Sequence[Feeds],
    refused: Sequence[Feeds] = (),
    tolerance: float = casefile.DEFAULT_TOLERANCE,
) -> list[str]:
    """The lines of a case. `build` takes a placeholder for each feed, and gives the fetches."""
    steps = [
        {f"{key}:0": as_feed(value) for key, value in feeds.items()} for feeds in (*runs, *refused)
    ]
    with tf.Graph().as_default() as graph, tf1.Session() as session:
        placeholders = {}
        for feed, array in steps[0].items():
            has_one_rank = all(step[feed].ndim == array.ndim for step in steps)
            shape = [None] * array.ndim if has_one_rank else None
            key = feed.removesuffix(":0")
            placeholders[key] = tf1.placeholder(tf.as_dtype(array.dtype), shape, key)
        outputs = tf.nest.flatten(build(**placeholders), expand_composites=True)
        fetches = list(dict.fromkeys(output.name for output in outputs))

        graph_def = casefile.b64(graph.as_graph_def().SerializeToString(deterministic=True))
        lines = [f"case\t{name}", f"graph\t{graph_def}", f"tolerance\t{tolerance}"]
        for feeds in steps[: len(runs)]:
            lines += casefile.step(feeds, fetches, session.run(fetches, feeds))
        for feeds in steps[len(runs) :]:
            with contextlib.suppress(tf.errors.OpError):
                session.run(fetches, feeds)
                raise AssertionError(f"{name}: TensorFlow accepts {feeds}")
            lines += casefile.step(feeds, fetches, None)
    return lines


def flag_runs(batch: list[bytes], *settings: str) -> list[Feeds]:
    """A run for each setting, which lists the flags that are set. They share the batch out."""
    return [
        {"texts": batch[number :: len(settings)]} | {flag: flag in setting for flag in FLAGS}
        for number, setting in enumerate(settings)
    ]


def round_trip(model: bytes) -> Callable[..., Any]:
    """SentencePiece's ids with their offsets, its strings, and the texts that either give back."""

    def build(texts: Any, **flags: Any) -> Any:
        handle = ops.sentencepiece_op(model=model)
        ids = ops.sentencepiece_tokenize_with_offsets_op(handle, texts, 0, 1.0, **flags)
        pieces = ops.sentencepiece_tokenize_op(
            handle, texts, 1, 1.0, **flags, out_type=tf.string, Tsplits=tf.int32
        )
        back = [
            ops.sentencepiece_detokenize_op(handle, *rows[:2], **flags) for rows in (ids, pieces)
        ]
        return ids, pieces, back

    return build


def best_cuts(model: bytes) -> Callable[..., Any]:
    def build(texts: Any, count: Any) -> Any:
        handle = ops.sentencepiece_op(model=model)
        return ops.sentencepiece_tokenize_with_offsets_op(
            handle, texts, count, 1.0, False, False, False, return_nbest=True
        )

    return build


def there_and_back(tokenizer: Any, batch: Any, *, with_offsets: bool = True) -> Any:
    """What a tokenizer of the public API gives for some texts, and for their tokens."""
    tokens = tokenizer.tokenize_with_offsets(batch) if with_offsets else [tokenizer.tokenize(batch)]
    return tokens, tokenizer.detokenize(tokens[0])


def write_saved_model(
    folder: Path, tokenizer: Any, serve: Callable[[Any, Any], Any], batches: Sequence[list[bytes]]
) -> None:
    """Exports `serve(tokenizer, texts)` as a SavedModel, and records a run for each batch."""

    def signature(texts: Any) -> dict[str, Any]:
        outputs = tf.nest.flatten(serve(tokenizer, texts), expand_composites=True)
        return {f"output_{number}": output for number, output in enumerate(outputs)}

    module = tf.Module()
    module.tokenizer = tokenizer
    module.serve = tf.function(signature, input_signature=[tf.TensorSpec([None], tf.string)])
    tf.saved_model.save(module, str(folder), signatures=module.serve)
    recording.record(folder, [{"texts": as_feed(batch)} for batch in batches])
