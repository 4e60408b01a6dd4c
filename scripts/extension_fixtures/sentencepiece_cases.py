"""Cases for SentencePiece's ops, and for the tokenizers that sample."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text as text
from sentencepiece import sentencepiece_model_pb2 as messages
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer as ops

from extension_fixtures import subword_models as models
from extension_fixtures.subword_cases import (
    EDGES,
    FLAGS,
    best_cuts,
    case,
    flag_runs,
    round_trip,
)

# So many samples of one text give each id's frequency to within about 0.005.
DRAWS = 40_000
FREQUENCY_TOLERANCE = 0.06

ALL_FLAGS = " ".join(FLAGS)
SYMBOLS = {"user_defined_symbols": ["<sep>", "An", "st", "\u00bd!"], "control_symbols": ["<cls>"]}


def sentencepiece_models(size: int, sentences: int, **shared: Any) -> dict[str, bytes]:
    """A model for each algorithm, and for each setting that changes encoding or decoding."""

    def train(size: int, **settings: Any) -> bytes:
        return models.trained(size, sentences, **shared, **settings)

    unigram, bpe = (train(size, model_type=kind, **SYMBOLS) for kind in ("unigram", "bpe"))
    renamed = {"unk_id": 3, "bos_id": 0, "bos_piece": "[B]", "eos_piece": "[E]", "unk_surface": "?"}
    return {
        "unigram": unigram,
        "bpe": bpe,
        "word": train(size, model_type="word", **renamed),
        "char": train(size, model_type="char", **SYMBOLS),
        "unigram_unused": models.with_unused_pieces(unigram),
        "bpe_unused": models.with_unused_pieces(bpe),
        "unigram_suffix": train(size, treat_whitespace_as_suffix=True),
        "unigram_denormalized": train(size, denormalizes=True, **renamed),
        "bpe_bytes": train(
            size + 256,
            model_type="bpe",
            byte_fallback=True,
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
        ),
        "no_prefix": models.with_normalizer(unigram, add_dummy_prefix=False),
        "plain_spaces": models.with_normalizer(
            unigram,
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            escape_whitespaces=False,
        ),
    }


def _decoding_case(name: str, model: bytes, row_count: int) -> list[str]:
    """Rows of random ids, which no text would be encoded to, and lookups of those."""

    def build(ids: Any, splits: Any, pieces: Any) -> Any:
        handle = ops.sentencepiece_op(model=model)
        return (
            ops.sentencepiece_detokenize_op(handle, ids, splits, False, False, False),
            ops.sentencepiece_id_to_string_op(handle, ids),
            ops.sentencepiece_string_to_id_op(handle, pieces),
            ops.sentencepiece_vocab_size_op(handle),
        )

    pieces = [piece.piece.encode() for piece in messages.ModelProto.FromString(model).pieces]
    # Control pieces and the lone space are where the decoder's rules meet.
    rare = [0, 1, 2, *(id_ for id_, piece in enumerate(pieces) if piece == "\u2581".encode())]
    draw = np.random.default_rng(0)
    splits = np.cumsum([0, *draw.integers(0, 6, row_count)])
    ids = draw.choice([*range(len(pieces)), *rare * (len(pieces) // 8)], splits[-1])
    looked_up = [*pieces[:4], b"", b"a", b"a\0", b"no such piece"]
    run = {"ids": ids.astype(np.int32), "splits": splits, "pieces": looked_up}
    return case(f"sentencepiece_{name}_decoding", build, [run])


def sentencepiece_cases(named: dict[str, bytes], batch: list[bytes]) -> Iterator[list[str]]:
    for name, model in named.items():
        runs = flag_runs(EDGES, "") + flag_runs(batch, "", "add_eos", ALL_FLAGS)
        yield case(f"sentencepiece_{name}", round_trip(model), runs)
        if name in ("unigram_suffix", "unigram_denormalized", "bpe_bytes", "plain_spaces"):
            yield _decoding_case(name, model, max(len(batch), 40))
    runs = [{"texts": EDGES[:12] + batch[: len(batch) // 20], "count": count} for count in (1, 4)]
    for name in ("unigram", "unigram_unused"):
        yield case(f"sentencepiece_{name}_best_cuts", best_cuts(named[name]), runs)


def tie_cases(longest: int) -> Iterator[list[str]]:
    """Runs of one letter, whose cuts tie but for rounding."""
    scores = {"a": -2.1, "aa": -3.3, "aaa": -4.7, "b": -1.0, "bb": -2.0, "ab": -3.1}
    batch = [letter * length for letter in (b"a", b"b", b"aab") for length in range(1, longest)]
    flags = flag_runs(batch, "")
    yield case("sentencepiece_unigram_ties", round_trip(models.of_pieces(scores)), flags)
    equal_scores = dict.fromkeys(scores, 0.0) | {"ab": -0.0, "bb": 1.0}
    yield case("sentencepiece_bpe_ties", round_trip(models.of_pieces(equal_scores, "BPE")), flags)
    runs = [{"texts": batch[::4], "count": count} for count in (1, 5)]
    runs.append({"texts": [b"aaaa"], "count": 5000})
    # So many ties make the search drop most of its open paths.
    runs.append({"texts": [b"a" * 400], "count": 3})
    refused = [{"texts": [b"a"], "count": 0}]
    yield case("sentencepiece_tied_cuts", best_cuts(models.of_pieces(scores)), runs, refused)


def setting_cases() -> Iterator[list[str]]:
    """Settings for each text, empty batches, and what must be refused."""

    def tokenize(model: bytes) -> Callable[..., Any]:
        def build(texts: Any, size: Any, alpha: Any, add_bos: Any) -> Any:
            handle = ops.sentencepiece_op(model=model)
            return ops.sentencepiece_tokenize_op(handle, texts, size, alpha, add_bos, False, False)

        return build

    def detokenize(ids: Any, splits: Any) -> Any:
        handle = ops.sentencepiece_op(model=models.of_pieces(scores))
        return ops.sentencepiece_detokenize_op(handle, ids, splits, False, False, False)

    scores = {"a": -2.0, "aa": -3.0}
    run = {"texts": [b"aa", b"aaaa", b"ab"], "size": 0, "alpha": 0.0, "add_bos": False}
    # These values of alpha leave nothing to chance.
    for kind, alpha in (("UNIGRAM", [0.0, 99.0, 1.0]), ("BPE", [1.0, 1.0, 0.0])):
        runs = [run | {"size": [1, -1, 2], "alpha": alpha}, run | {"texts": []}]
        refused = [run | {"size": 513}, run | {"add_bos": True}]
        yield case(
            f"sentencepiece_{kind.lower()}_settings",
            tokenize(models.of_pieces(scores, kind)),
            runs,
            refused,
        )
    yield case(
        "sentencepiece_word_sampled",
        tokenize(models.of_pieces(scores, "WORD")),
        [run],
        [run | {"size": -1}],
    )
    refused = [{"texts": [b"a"], "count": 2}]
    yield case(
        "sentencepiece_bpe_best_cuts", best_cuts(models.of_pieces(scores, "BPE")), [], refused
    )

    valid = models.of_pieces(scores)
    broken = {
        "empty": b"",
        "cut_short": valid[:-3],
        "twice": valid + valid,
        "empty_piece": models.of_pieces({"": 0.0}),
    }
    for name, model in broken.items():
        yield case(f"sentencepiece_model_{name}", tokenize(model), [], [run])
    refused = [{"ids": [id_], "splits": [0, 1]} for id_ in (-1, 3)]
    runs = [{"ids": [1, 2, 0], "splits": splits} for splits in ([0], [1, 1, 2])]
    yield case("sentencepiece_rows", detokenize, runs, refused)


def sampling_cases() -> Iterator[list[str]]:
    """How often each id occurs in the samples of one text. These differ each time they are made."""

    def frequencies(ids: Any) -> Any:
        return tf.reduce_sum(tf.one_hot(ids, 5), 0) / DRAWS

    def sampler(model: bytes) -> Callable[..., Any]:
        def build(texts: Any, size: Any, alpha: Any) -> Any:
            handle = ops.sentencepiece_op(model=model)
            batch = tf.tile(texts, [DRAWS])
            return frequencies(
                ops.sentencepiece_tokenize_op(handle, batch, size, alpha, *[False] * 3)[0]
            )

        return build

    def sample_phrases(texts: Any) -> Any:
        tokenizer = text.PhraseTokenizer(["<UNK>", "a", "a b", "a b a", "b"], prob=30)
        return frequencies(tokenizer.tokenize(tf.tile(texts, [DRAWS])).values)

    scores = {"a": -1.0, "b": -2.0, "ab": -2.5, "aba": -5.0}
    runs = [{"texts": [b"abab"], "size": size, "alpha": 0.4} for size in (-1, 2)]
    for kind in ("UNIGRAM", "BPE"):
        build = sampler(models.of_pieces(scores, kind))
        yield case(
            f"sentencepiece_{kind.lower()}_sampling", build, runs, tolerance=FREQUENCY_TOLERANCE
        )
    yield case(
        "phrase_sampling", sample_phrases, [{"texts": [b"a b a"]}], tolerance=FREQUENCY_TOLERANCE
    )
