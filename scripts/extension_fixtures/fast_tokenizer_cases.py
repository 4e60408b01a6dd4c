"""Cases for the tokenizers whose model is a FlatBuffer in a tensor."""

from collections.abc import Callable, Iterator
from functools import partial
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

from extension_fixtures import subword_models as models
from extension_fixtures.subword_cases import (
    EDGES,
    case,
    there_and_back,
)


def wordpiece_round_trip(texts: Any, tokenizer_model: Any) -> Any:
    tokens = wordpiece_ops.fast_wordpiece_tokenize_with_offsets(texts, tokenizer_model)
    ids = tf.cast(tokens[1], tf.int32)
    return tokens, wordpiece_ops.tf_text_fast_wordpiece_detokenize(ids, tokens[2], tokenizer_model)


def phrase_round_trip(texts: Any, tokenizer_model: Any) -> Any:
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


def fast_models(size: int, named: dict[str, bytes]) -> dict[str, tuple[Callable[..., Any], bytes]]:
    """The fast tokenizers' models, each with a function that builds its ops."""
    vocabulary = models.wordpiece_vocabulary(size)
    single = partial(models.wordpiece, splits_words=False)
    build_phrases = partial(
        phrases.build_phrase_model, models.phrase_vocabulary(size), "<UNK>", True
    )
    encoders = ("unigram", "bpe", "unigram_denormalized", "no_prefix", "plain_spaces")
    return {
        "wordpiece_words": (wordpiece_round_trip, single(vocabulary, max_bytes=12)),
        "wordpiece_no_mark": (
            wordpiece_round_trip,
            single(models.wordpiece_vocabulary(size, ""), mark=""),
        ),
        "wordpiece_unknown_mark": (
            wordpiece_round_trip,
            single([token for token in vocabulary if token != "#"]),
        ),
        "wordpiece_few_signs": (wordpiece_round_trip, models.small_splitting_wordpiece(vocabulary)),
        "phrases": (phrase_round_trip, build_phrases(0, False)),
        "phrases_endings": (phrase_round_trip, build_phrases(0, True)),
        "phrases_shortest": (phrase_round_trip, build_phrases(100, False)),
        "bert_normalizer": (_bert_normalized, models.small_bert_normalizer()),
    } | {
        f"sentencepiece_{name}": (_fast_encoded, converter.convert_sentencepiece_model(named[name]))
        for name in encoders
    }


def fast_cases(size: int, named: dict[str, bytes], batch: list[bytes]) -> Iterator[list[str]]:
    words = b" ".join(batch[: len(batch) // 4]).split()
    for name, (build, model) in fast_models(size, named).items():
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
    yield case("fast_wordpiece_no_vocabulary", wordpiece_round_trip, [run | {"texts": []}], [run])

    def bert(texts: Any) -> Any:
        tokenizer = text.FastBertTokenizer(
            fast_wordpiece_model_buffer=models.wordpiece(vocabulary, max_bytes=20),
            fast_bert_normalizer_model_buffer=models.small_bert_normalizer(),
        )
        return there_and_back(tokenizer, texts)

    yield case("fast_bert_tokenizer", bert, [{"texts": EDGES + batch}])
