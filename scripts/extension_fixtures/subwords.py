"""Cases for the tokenizers that carry a serialized model: SentencePiece, and the fast ones."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.core.pybinds import pywrap_model_converter as converter
from tensorflow_text.core.pybinds import pywrap_phrase_tokenizer_model_builder as phrases
from tensorflow_text.python.ops.fast_bert_normalizer import gen_fast_bert_normalizer as bert_ops
from tensorflow_text.python.ops.fast_sentencepiece_tokenizer import (
    gen_fast_sentencepiece_tokenizer as fast_ops,
)
from tensorflow_text.python.ops.fast_wordpiece_tokenizer import (
    gen_fast_wordpiece_tokenizer as wordpiece_ops,
)
from tensorflow_text.python.ops.phrase_tokenizer import gen_phrase_tokenizer as phrase_ops
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer as ops

import casefile
from extension_fixtures import subword_models as models
from extension_fixtures import texts
from extension_fixtures.subword_cases import (
    FLAGS,
    best_cuts,
    case,
    flag_runs,
    round_trip,
    there_and_back,
    write_saved_model,
)

SAMPLE_SIZE = 50_000
WORKLOAD_SIZE = 2_000
# So many samples of one text give each id's frequency to within about 0.005.
DRAWS = 40_000
FREQUENCY_TOLERANCE = 0.06

ALL_FLAGS = " ".join(FLAGS)
SYMBOLS = {"user_defined_symbols": ["<sep>", "An", "st", "\u00bd!"], "control_symbols": ["<cls>"]}

# The places where the tokenizers' rules meet.
EDGES = [
    *(edge.encode() for edge in ("", " ", "   ", "\t a\u3000 b \u00a0", "\u3000a", "a\u00ad", "\u00ad")),
    *(edge.encode() for edge in ("\u00bd\u00bd! \u00bd", "e\u0301e\u0301\u0302 \ufb01", "a\r\nb\n", "a\0b")),
    *(edge.encode() for edge in ("An<sep>st <cls><s><unk>", "\u2581a \u2581 ", "\u4e00\u4e01\u3002a\u2e5da")),
    *(b"## ##a a##b ###", b"##", b"##a", b"#", b"[UNK]", b"a.b a. ..a,,q q.", b"a b", b"a" * 101),
    *(b"a's a'll 's . a, a?", b"\xffa\xe4\xb8 \xc3", b"a\xf0\x9f\x98"),
]


def _sentencepiece_models(size: int, sentences: int, **shared: Any) -> dict[str, bytes]:
    """A model for each algorithm, and for each setting that changes encoding or decoding."""
    train = partial(models.trained, sentences=sentences, **shared)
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
            unigram, add_dummy_prefix=False, remove_extra_whitespaces=False, escape_whitespaces=False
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

    pieces = [piece.piece.encode() for piece in models.messages.ModelProto.FromString(model).pieces]
    # Control pieces and the lone space are where the decoder's rules meet.
    rare = [0, 1, 2, *(id_ for id_, piece in enumerate(pieces) if piece == "\u2581".encode())]
    draw = np.random.default_rng(0)
    splits = np.cumsum([0, *draw.integers(0, 6, row_count)])
    ids = draw.choice([*range(len(pieces)), *rare * (len(pieces) // 8)], splits[-1])
    looked_up = [*pieces[:4], b"", b"a", b"a\0", b"no such piece"]
    run = {"ids": ids.astype(np.int32), "splits": splits, "pieces": looked_up}
    return case(f"sentencepiece_{name}_decoding", build, [run])


def _sentencepiece_cases(named: dict[str, bytes], batch: list[bytes]) -> Iterator[list[str]]:
    for name, model in named.items():
        runs = flag_runs(EDGES, "") + flag_runs(batch, "", "add_eos", ALL_FLAGS)
        yield case(f"sentencepiece_{name}", round_trip(model), runs)
        if name in ("unigram_suffix", "unigram_denormalized", "bpe_bytes", "plain_spaces"):
            yield _decoding_case(name, model, max(len(batch), 40))
    runs = [{"texts": EDGES[:12] + batch[: len(batch) // 20], "count": count} for count in (1, 4)]
    for name in ("unigram", "unigram_unused"):
        yield case(f"sentencepiece_{name}_best_cuts", best_cuts(named[name]), runs)


def _tie_cases(longest: int) -> Iterator[list[str]]:
    """Runs of one letter, whose cuts tie but for rounding."""
    scores = {"a": -2.1, "aa": -3.3, "aaa": -4.7, "b": -1.0, "bb": -2.0, "ab": -3.1}
    batch = [letter * length for letter in (b"a", b"b", b"aab") for length in range(1, longest)]
    flags = flag_runs(batch, "")
    yield case("sentencepiece_unigram_ties", round_trip(models.of_pieces(scores)), flags)
    equal_scores = dict.fromkeys(scores, 0.0) | {"ab": -0.0, "bb": 1.0}
    yield case("sentencepiece_bpe_ties", round_trip(models.of_pieces(equal_scores, "BPE")), flags)
    runs = [{"texts": batch[::4], "count": count} for count in (1, 5)]
    runs.append({"texts": [b"aaaa"], "count": 5000})
    refused = [{"texts": [b"a"], "count": 0}]
    yield case("sentencepiece_tied_cuts", best_cuts(models.of_pieces(scores)), runs, refused)


def _setting_cases() -> Iterator[list[str]]:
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
        yield case(f"sentencepiece_{kind.lower()}_settings", tokenize(models.of_pieces(scores, kind)), runs, refused)
    yield case("sentencepiece_word_sampled", tokenize(models.of_pieces(scores, "WORD")), [run], [run | {"size": -1}])
    refused = [{"texts": [b"a"], "count": 2}]
    yield case("sentencepiece_bpe_best_cuts", best_cuts(models.of_pieces(scores, "BPE")), [], refused)

    valid = models.of_pieces(scores)
    broken = {"empty": b"", "cut_short": valid[:-3], "twice": valid + valid, "empty_piece": models.of_pieces({"": 0.0})}
    for name, model in broken.items():
        yield case(f"sentencepiece_model_{name}", tokenize(model), [], [run])
    refused = [{"ids": [id_], "splits": [0, 1]} for id_ in (-1, 3)]
    runs = [{"ids": [1, 2, 0], "splits": splits} for splits in ([0], [1, 1, 2])]
    yield case("sentencepiece_rows", detokenize, runs, refused)


def _sampling_cases() -> Iterator[list[str]]:
    """How often each id occurs in the samples of one text. These differ each time they are made."""

    def frequencies(ids: Any) -> Any:
        return tf.reduce_sum(tf.one_hot(ids, 5), 0) / DRAWS

    def sampler(model: bytes) -> Callable[..., Any]:
        def build(texts: Any, size: Any, alpha: Any) -> Any:
            handle = ops.sentencepiece_op(model=model)
            batch = tf.tile(texts, [DRAWS])
            return frequencies(ops.sentencepiece_tokenize_op(handle, batch, size, alpha, *[False] * 3)[0])

        return build

    def sample_phrases(texts: Any) -> Any:
        tokenizer = text.PhraseTokenizer(["<UNK>", "a", "a b", "a b a", "b"], prob=30)
        return frequencies(tokenizer.tokenize(tf.tile(texts, [DRAWS])).values)

    scores = {"a": -1.0, "b": -2.0, "ab": -2.5, "aba": -5.0}
    runs = [{"texts": [b"abab"], "size": size, "alpha": 0.4} for size in (-1, 2)]
    for kind in ("UNIGRAM", "BPE"):
        build = sampler(models.of_pieces(scores, kind))
        yield case(f"sentencepiece_{kind.lower()}_sampling", build, runs, tolerance=FREQUENCY_TOLERANCE)
    yield case("phrase_sampling", sample_phrases, [{"texts": [b"a b a"]}], tolerance=FREQUENCY_TOLERANCE)


def _wordpiece(texts: Any, tokenizer_model: Any) -> Any:
    tokens = wordpiece_ops.fast_wordpiece_tokenize_with_offsets(texts, tokenizer_model)
    ids = tf.cast(tokens[1], tf.int32)
    return tokens, wordpiece_ops.tf_text_fast_wordpiece_detokenize(ids, tokens[2], tokenizer_model)


def _phrases(texts: Any, tokenizer_model: Any) -> Any:
    tokens = phrase_ops.phrase_tokenize(texts, tokenizer_model)
    ids = tf.cast(tokens[1], tf.int32)
    return tokens, phrase_ops.tf_text_phrase_detokenize(ids, tokens[2], tokenizer_model)


def _bert_normalized(texts: Any, tokenizer_model: Any) -> Any:
    return [bert_ops.fast_bert_normalize(texts, tokenizer_model, flag) for flag in (False, True)]


def _fast_encoded(texts: Any, tokenizer_model: Any) -> Any:
    tokenize = partial(fast_ops.tf_text_fast_sentencepiece_tokenize, tokenizer_model, texts, 0, 0)
    return tokenize(False, False, False), tokenize(True, False, True), tokenize(False, True, False)


def _fast_decoded(ids: Any, splits: Any, tokenizer_model: Any) -> Any:
    return fast_ops.tf_text_fast_sentencepiece_detokenize(tokenizer_model, ids, splits)


def _fast_models(size: int, named: dict[str, bytes]) -> dict[str, tuple[Callable[..., Any], bytes]]:
    """The fast tokenizers' models, each with a function that builds its ops."""
    vocabulary = models.wordpiece_vocabulary(size)
    single = partial(models.wordpiece, splits_words=False)
    build_phrases = partial(phrases.build_phrase_model, models.phrase_vocabulary(size), "<UNK>", True)
    encoders = ("unigram", "bpe", "unigram_denormalized", "no_prefix", "plain_spaces")
    return {
        "wordpiece_words": (_wordpiece, single(vocabulary, max_bytes=12)),
        "wordpiece_no_mark": (_wordpiece, single(models.wordpiece_vocabulary(size, ""), mark="")),
        "wordpiece_unknown_mark": (_wordpiece, single([token for token in vocabulary if token != "#"])),
        "wordpiece_few_signs": (_wordpiece, models.small_splitting_wordpiece(vocabulary)),
        "phrases": (_phrases, build_phrases(0, False)),
        "phrases_endings": (_phrases, build_phrases(0, True)),
        "phrases_shortest": (_phrases, build_phrases(100, False)),
        "bert_normalizer": (_bert_normalized, models.small_bert_normalizer()),
    } | {
        f"sentencepiece_{name}": (_fast_encoded, converter.convert_sentencepiece_model(named[name]))
        for name in encoders
    }


def _fast_cases(size: int, named: dict[str, bytes], batch: list[bytes]) -> Iterator[list[str]]:
    words = b" ".join(batch[: len(batch) // 4]).split()
    for name, (build, model) in _fast_models(size, named).items():
        all_texts = EDGES + (words if name == "wordpiece_words" else batch)
        yield case(f"fast_{name}", build, [{"texts": all_texts, "tokenizer_model": model}])

    for name in ("unigram", "no_prefix"):
        model = converter.convert_sentencepiece_model_for_decoder(named[name])
        ids = np.arange(size // 2, dtype=np.int32)
        run = {"ids": ids, "splits": [0, *range(0, len(ids), 2)], "tokenizer_model": model}
        refused = [run | {"ids": ids + size}]
        yield case(f"fast_sentencepiece_{name}_decoding", _fast_decoded, [run], refused)

    vocabulary = models.wordpiece_vocabulary(size)
    model = models.wordpiece(vocabulary, splits_words=False, can_detokenize=False)
    run = {"texts": [b"a"], "tokenizer_model": model}
    yield case("fast_wordpiece_no_vocabulary", _wordpiece, [run | {"texts": []}], [run])

    def bert(texts: Any) -> Any:
        tokenizer = text.FastBertTokenizer(
            fast_wordpiece_model_buffer=models.wordpiece(vocabulary, max_bytes=20),
            fast_bert_normalizer_model_buffer=models.small_bert_normalizer(),
        )
        return there_and_back(tokenizer, texts)

    yield case("fast_bert_tokenizer", bert, [{"texts": EDGES + batch}])


def _write(path: Path, cases: Iterator[list[str]]) -> None:
    casefile.write(path.with_name(path.name + casefile.SUFFIX), (line for lines in cases for line in lines))


def write_fixtures(folder: Path) -> None:
    size = 100
    batch = texts.awkward(4, seed=2) + texts.prose(4, seed=2, words=10)
    named = _sentencepiece_models(size, sentences=100)
    _write(folder / "sentencepiece", _sentencepiece_cases(named, batch))
    _write(folder / "ties", _tie_cases(longest=20))
    _write(folder / "settings", _setting_cases())
    _write(folder / "sampling", _sampling_cases())
    _write(folder / "fast", _fast_cases(size, named, batch))

    # The fuzzer's seeds.
    fast = {name: model for name, (_, model) in _fast_models(size, named).items()}
    seeds = {name: named[name] for name in ("unigram_denormalized", "bpe_unused", "bpe_bytes")}
    for name in ("wordpiece_few_signs", "phrases_endings", "bert_normalizer", "sentencepiece_unigram"):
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
    named = _sentencepiece_models(size, sentences=3_000, **built_in)

    # The variants of each tokenizer get a tenth of the texts.
    _write(folder / "sentencepiece", _sentencepiece_cases(named, batch[::10]))
    _write(folder / "ties", _tie_cases(longest=400))
    _write(folder / "fast", _fast_cases(size, named, batch[::10]))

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
        "fast_wordpiece": (text.FastWordpieceTokenizer(vocabulary, support_detokenization=True), there_and_back),
        "fast_bert": (
            text.FastBertTokenizer(vocabulary, support_detokenization=True, lower_case_nfd_strip_accents=True),
            there_and_back,
        ),
        "fast_bert_normalizer": (text.FastBertNormalizer(True), text.FastBertNormalizer.normalize_with_offsets),
        "phrases": (text.PhraseTokenizer(models.phrase_vocabulary(size), split_end_punctuation=True), without_offsets),
    }
    for name, (tokenizer, serve) in exports.items():
        write_saved_model(folder / name, tokenizer, serve, [EDGES + batch])

    # Without the punctuation in its trie, a model asks for the class of every character.
    characters = _every_character()
    checks = (
        ("wordpiece", _wordpiece, models.wordpiece(vocabulary)),
        ("classes", _wordpiece, models.small_splitting_wordpiece(vocabulary)),
        ("phrases", _phrases, _fast_models(size, named)["phrases"][1]),
    )
    for name, build, model in checks:
        run = {"texts": characters, "tokenizer_model": model}
        _write(folder / f"every_character_{name}", iter([case(name, build, [run])]))


def write_workloads(folder: Path) -> None:
    train = partial(models.trained, 8_000, 10_000, normalization_rule_name="nmt_nfkc", character_coverage=0.995)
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
