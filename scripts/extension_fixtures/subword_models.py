"""Serialized models for the subword tokenizers, made from our own seeded texts."""

import io
import struct
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import sentencepiece
from sentencepiece import sentencepiece_model_pb2 as messages
from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as wordpieces

from extension_fixtures import texts

Piece = messages.ModelProto.SentencePiece

# Rules that shrink, grow, delete, make spaces, and start with another rule.
RULES = {
    "A": "a",
    "E": "e",
    "\t": " ",
    "\u00a0": " ",
    "\u3000": "  ",
    "\u00ad": "",
    "e\u0301": "\u00e9",
    "e\u0301\u0302": "ee",
    "\u00bd": " 1 / 2 ",
    "\ufb01": "fi",
}
DENORMALIZATION_RULES = {"a": "A", "th": "\u00fe", "e ": "e_"}


def _write_rules(path: Path, rules: Mapping[str, str]) -> str:
    def codes(text: str) -> str:
        return " ".join(f"{ord(character):X}" for character in text)

    path.write_text("".join(f"{codes(old)}\t{codes(new)}\n" for old, new in rules.items()))
    return str(path)


def trained(size: int, sentences: int, *, denormalizes: bool = False, **settings: Any) -> bytes:
    """A SentencePiece model. It has our own rules, unless the settings name built-in ones."""
    output = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        if "normalization_rule_name" not in settings:
            settings["normalization_rule_tsv"] = _write_rules(Path(folder, "in"), RULES)
        if denormalizes:
            rules = _write_rules(Path(folder, "out"), DENORMALIZATION_RULES)
            settings["denormalization_rule_tsv"] = rules
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts.prose(sentences, seed=1)),
            model_writer=output,
            vocab_size=size,
            hard_vocab_limit=False,
            num_threads=1,
            minloglevel=2,
            **{"character_coverage": 0.98} | settings,
        )
    model = messages.ModelProto.FromString(output.getvalue())
    for spec in (model.normalizer_spec, model.denormalizer_spec):
        spec.ClearField("normalization_rule_tsv")
    return bytes(model.SerializeToString())


def with_normalizer(serialized: bytes, **flags: bool) -> bytes:
    """The model with other flags, some of which the trainer would refuse."""
    model = messages.ModelProto.FromString(serialized)
    model.normalizer_spec.MergeFrom(messages.NormalizerSpec(**flags))
    return bytes(model.SerializeToString())


def with_unused_pieces(serialized: bytes) -> bytes:
    """The model with every third normal piece unused."""
    model = messages.ModelProto.FromString(serialized)
    for piece in [piece for piece in model.pieces if piece.type == Piece.NORMAL][::3]:
        piece.type = Piece.UNUSED
    return bytes(model.SerializeToString())


def of_pieces(scores: Mapping[str, float], model_type: str = "UNIGRAM") -> bytes:
    """A model of the unknown piece and these, which normalises nothing."""
    model = messages.ModelProto(
        pieces=[Piece(piece="<unk>", type=Piece.UNKNOWN)],
        trainer_spec=messages.TrainerSpec(model_type=model_type),
        normalizer_spec=messages.NormalizerSpec(add_dummy_prefix=False),
    )
    model.pieces.extend(Piece(piece=piece, score=score) for piece, score in scores.items())
    return bytes(model.SerializeToString())


def _frequent_words(sentences: int) -> list[str]:
    words = Counter(b" ".join(texts.prose(sentences, seed=1)).decode().split())
    return [word for word, _ in words.most_common()]


def wordpiece_vocabulary(size: int, mark: str = "##") -> list[str]:
    """Letters, some signs, frequent words, and their endings."""
    words = [word.strip(",.?!") for word in _frequent_words(size)][:size]
    letters = [*"abcdefghilmnoprstuvw0123\u00e9\u4e00"]
    starts = ["[UNK]", *letters, *".,!#\u3002", "a.", "a b", *words]
    endings = [*letters, ".", *(word[-3:] for word in words[::2])]
    return list(dict.fromkeys(filter(None, [*starts, *(mark + end for end in endings if end)])))


def phrase_vocabulary(size: int) -> list[str]:
    """Frequent words, runs of the most frequent, and what can be split off a word."""
    words = _frequent_words(size)[:size]
    pairs = [f"{first} {second}" for first in words[:5] for second in words[:5]]
    triples = [f"{pair} {words[0]}" for pair in pairs[::3]]
    return list(dict.fromkeys([*words, "<UNK>", *pairs, *triples, ".", ",", "'s", "'ll", "\u00e9"]))


def wordpiece(
    vocabulary: list[str],
    *,
    mark: str = "##",
    max_bytes: int = 100,
    splits_words: bool = True,
    can_detokenize: bool = True,
) -> bytes:
    arguments = (max_bytes, mark, "[UNK]", not splits_words, can_detokenize)
    return bytes(wordpieces.build_fast_wordpiece_model(vocabulary, *arguments))


def small_splitting_wordpiece(vocabulary: list[str]) -> bytes:
    """A model that splits words, without the 350 KB that give all punctuation a place in its trie.

    It is a model of single words, whose field `end_to_end` shares `support_detokenization`'s byte.
    """
    model = bytearray(wordpiece(vocabulary, splits_words=False))
    (table,) = struct.unpack_from("<I", model)
    (distance,) = struct.unpack_from("<i", model, table)
    slot = table - distance + 4 + 2 * 10
    model[slot : slot + 2] = model[slot + 2 : slot + 4]
    return bytes(model)


def _darts(values: Mapping[bytes, int]) -> list[int]:
    """A trie in Darts-clone's format, with a block of 256 units for each node's children."""
    value_flag, has_value, offset_shift = 1 << 31, 1 << 8, 10
    prefixes = sorted({key[:length] for key in values for length in range(len(key) + 1)})
    blocks = {prefix: 256 * (1 + number) for number, prefix in enumerate(prefixes)}
    units = [value_flag] * (256 * (1 + len(prefixes)))
    for prefix, block in blocks.items():
        label = prefix[-1] if prefix else 0
        index = blocks[prefix[:-1]] + label if prefix else 0
        units[index] = (index ^ block) << offset_shift | has_value * (prefix in values) | label
        units[block] = value_flag | values.get(prefix, 0)
    return units


def small_bert_normalizer() -> bytes:
    """A model for FastBertNormalizer with our own rules, in place of Unicode's 250 KB."""
    is_replaced, length_bits = 1 << 30, 6
    pool = b" "
    entries = {}
    for old, new in RULES.items():
        if len(old) == 1:
            entries[old.encode()] = is_replaced | len(pool) << length_bits | len(new.encode())
            pool += new.encode()

    builder = flatbuffers.Builder()
    trie = builder.CreateNumpyVector(np.array(_darts(entries), np.uint32))
    pool_vector = builder.CreateByteVector(pool)
    builder.StartObject(4)
    builder.PrependUOffsetTRelativeSlot(1, trie, 0)
    # U+0000 becomes the space that the pool starts with.
    builder.PrependInt32Slot(2, is_replaced | 1, 0)
    builder.PrependUOffsetTRelativeSlot(3, pool_vector, 0)
    builder.Finish(builder.EndObject())
    return bytes(builder.Output())
