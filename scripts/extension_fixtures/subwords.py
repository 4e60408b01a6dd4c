"""Cases for the tokenizers that carry a serialized model: SentencePiece, and the fast ones."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.core.pybinds import pywrap_model_converter as converter

import casefile
from extension_fixtures import subword_models as models
from extension_fixtures import texts
from extension_fixtures.fast_tokenizer_cases import (
    fast_cases,
    fast_models,
    phrase_round_trip,
    wordpiece_round_trip,
)
from extension_fixtures.sentencepiece_cases import (
    sampling_cases,
    sentencepiece_cases,
    sentencepiece_models,
    setting_cases,
    tie_cases,
)
from extension_fixtures.subword_cases import (
    EDGES,
    case,
    there_and_back,
    write_saved_model,
)

SAMPLE_SIZE = 50_000
WORKLOAD_SIZE = 2_000


def _write(path: Path, cases: Iterator[list[str]]) -> None:
    casefile.write(
        path.with_name(path.name + casefile.SUFFIX), (line for lines in cases for line in lines)
    )


def write_fixtures(folder: Path) -> None:
    size = 100
    batch = texts.awkward(4, seed=2) + texts.prose(4, seed=2, words=10)
    named = sentencepiece_models(size, sentences=100)
    _write(folder / "sentencepiece", sentencepiece_cases(named, batch))
    _write(folder / "ties", tie_cases(longest=20))
    _write(folder / "settings", setting_cases())
    _write(folder / "sampling", sampling_cases())
    _write(folder / "fast", fast_cases(size, named, batch))

    # The fuzzer's seeds.
    fast = {name: model for name, (_, model) in fast_models(size, named).items()}
    seeds = {name: named[name] for name in ("unigram_denormalized", "bpe_unused", "bpe_bytes")}
    for name in (
        "wordpiece_few_signs",
        "phrases_endings",
        "bert_normalizer",
        "sentencepiece_unigram",
    ):
        seeds[f"fast_{name}"] = fast[name]
    seeds["fast_decoder"] = converter.convert_sentencepiece_model_for_decoder(named["unigram"])
    (folder / "models").mkdir(exist_ok=True)
    for name, model in seeds.items():
        (folder / "models" / f"{name}.model").write_bytes(model)


def _every_character() -> list[bytes]:
    """Each code point between two letters, where its class decides how the word is split."""
    points = [point for point in range(0x110000) if point not in texts.SURROGATES]
    rows = (points[start : start + 64] for start in range(0, len(points), 64))
    return [" ".join(f"a{chr(point)}a" for point in row).encode() for row in rows]


def write_sample(folder: Path) -> None:
    size = 3_000
    batch = texts.awkward(SAMPLE_SIZE, seed=3) + texts.prose(SAMPLE_SIZE // 10, seed=3)
    built_in = {"normalization_rule_name": "nmt_nfkc", "character_coverage": 0.995}
    named = sentencepiece_models(size, sentences=3_000, **built_in)

    # The variants of each tokenizer get a tenth of the texts.
    _write(folder / "sentencepiece", sentencepiece_cases(named, batch[::10]))
    _write(folder / "ties", tie_cases(longest=400))
    _write(folder / "fast", fast_cases(size, named, batch[::10]))

    vocabulary = models.wordpiece_vocabulary(size)
    folded = models.trained(size, 3_000, normalization_rule_name="nmt_nfkc_cf")
    without_offsets = partial(there_and_back, with_offsets=False)
    exports: dict[str, tuple[Any, Callable[..., Any]]] = {
        "unigram": (text.SentencepieceTokenizer(named["unigram"], add_eos=True), there_and_back),
        "unigram_folded": (text.SentencepieceTokenizer(folded, tf.string), there_and_back),
        "bpe": (text.SentencepieceTokenizer(named["bpe"]), there_and_back),
        "bpe_bytes": (text.SentencepieceTokenizer(named["bpe_bytes"]), there_and_back),
        "word": (text.SentencepieceTokenizer(named["word"]), there_and_back),
        "char": (text.SentencepieceTokenizer(named["char"]), without_offsets),
        "fast_sentencepiece": (text.FastSentencepieceTokenizer(named["unigram"]), without_offsets),
        "fast_wordpiece": (
            text.FastWordpieceTokenizer(vocabulary, support_detokenization=True),
            there_and_back,
        ),
        "fast_bert": (
            text.FastBertTokenizer(
                vocabulary, support_detokenization=True, lower_case_nfd_strip_accents=True
            ),
            there_and_back,
        ),
        "fast_bert_normalizer": (
            text.FastBertNormalizer(True),
            text.FastBertNormalizer.normalize_with_offsets,
        ),
        "phrases": (
            text.PhraseTokenizer(models.phrase_vocabulary(size), split_end_punctuation=True),
            without_offsets,
        ),
    }
    for name, (tokenizer, serve) in exports.items():
        write_saved_model(folder / name, tokenizer, serve, [EDGES + batch])

    # Without the punctuation in its trie, a model asks for the class of every character.
    characters = _every_character()
    checks = (
        ("wordpiece", wordpiece_round_trip, models.wordpiece(vocabulary)),
        ("classes", wordpiece_round_trip, models.small_splitting_wordpiece(vocabulary)),
        ("phrases", phrase_round_trip, fast_models(size, named)["phrases"][1]),
    )
    for name, build, model in checks:
        run = {"texts": characters, "tokenizer_model": model}
        _write(folder / f"every_character_{name}", iter([case(name, build, [run])]))


def write_workloads(folder: Path) -> None:
    train = partial(
        models.trained, 8_000, 10_000, normalization_rule_name="nmt_nfkc", character_coverage=0.995
    )
    tokenizers = {
        "sentencepiece_unigram": text.SentencepieceTokenizer(train(model_type="unigram")),
        "sentencepiece_bpe": text.SentencepieceTokenizer(train(model_type="bpe")),
        "fast_bert_tokenizer": text.FastBertTokenizer(
            models.wordpiece_vocabulary(8_000), lower_case_nfd_strip_accents=True
        ),
    }
    batch = texts.prose(WORKLOAD_SIZE, seed=4)
    for name, tokenizer in tokenizers.items():
        write_saved_model(folder / name, tokenizer, type(tokenizer).tokenize, [batch])
