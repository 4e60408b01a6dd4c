"""Calls of single ops of TensorFlow Text, in the manner of the families in scripts/fixtures."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import tensorflow_text as text

from extension_fixtures import texts
from fixtures.oracle import Call, Table, bad, good
from fixtures.values import Array, Draw, array, f32, i32, i64, strings

FORMS = ("NFC", "NFD", "NFKC", "NFKD")
# Compositions, marks out of order, Hangul, Unicode 16, and what only case folding changes.
SPELLINGS = (
    "Plain ASCII",
    "e\u0301 \u00e9\u0323 a\u0301\u0316\u0334 \u0301\ufb01\u0301 \u212b\u0344",
    "\u1100\u1161\u11a8\u0301 \uac00\u11a8 \uac01 \u3131\u314f \uff76\uff9e",
    "\U000105d2\u0307 \U0001ccd6 \U00016d63\U00016d67\U00016d67 \u1c89 \ua7ce \ua7f1",
    "Stra\u00dfe \u0130 \u03a3\u03c2 \u1fb3\u0301 a\u00ad\u0301 \u200b\u13f8\uab70",
    b"e\xff\xcc\x81\xe4\xb8\xc3\x89",
)
DELIMITERS = (
    *(r"(\s+|\p{P})", r"(\W)", r"([^a-z]+)", r"(\p{Mn}|\pC)", r"(^.|\d$)", r"((?i)[^a-z ])"),
    *(r"\s(\S)", r"a"),
)
SENTENCE_PARTS = (
    *("Cats", "purr", "U.S.", "A.", "O.O", "XD", "D:<", ":)", ":-))", ":(|)", ";-*", "=(", ">.<"),
    *(".", ".", "...", "!", "?", "(", ")", "]", "<", ">", '"', "''", "-", "\u2026", "\u3002"),
    *("\u300c", "\u300d", "\u037e", "\u2003", " ", " ", "\n"),
)
EMOTICON, ACRONYM = 0x80, 0x100


def awkward(draw: Draw, count: int = 2) -> Array:
    return strings([b"", *texts.awkward(count, draw.between(0, 2**30))])


def splits_of(lengths: Sequence[int]) -> Array:
    return i64(np.cumsum([0, *lengths]))


def normalize(draw: Draw) -> Iterator[Call]:
    for form in (*FORMS, "nfkc"):
        yield good(input=strings([SPELLINGS]), normalization_form=form)
    yield good(input=awkward(draw), normalization_form=draw.choice(FORMS))
    yield bad(input=strings("a"), normalization_form="NFKC_CF")


def regex_split(draw: Draw) -> Iterator[Call]:
    malformed = b"a\xed\xa0\x80b\xe0\x80\x80c\xf4\x90\x80\x80d\xffe\x00f g"
    for delimiter in DELIMITERS:
        kept = strings(draw.choice(("", "()", r"(\S)", delimiter)))
        data = strings([malformed, *awkward(draw, 1)])
        patterns = {"delim_regex_pattern": strings(delimiter), "keep_delim_regex_pattern": kept}
        yield good(input=data, **patterns)
    for wrong in ("(", ["a"]):
        yield bad(input=data, delim_regex_pattern=strings(wrong), keep_delim_regex_pattern=kept)


def whitespace(draw: Draw) -> Iterator[Call]:
    for config in (text.WhitespaceTokenizer()._config, b"\x00" * 12 + b"\x02\x00"):
        yield good(input_values=awkward(draw), input_config=strings(config))


def code_points(options: Sequence[dict[str, bool]], draw: Draw) -> Iterator[Call]:
    for chosen in options:
        rows = [[*map(ord, row.decode(errors="replace"))] for row in awkward(draw)]
        rows.append([-1, 0x110000, 0xD800, *map(ord, "1 ! \u1680\u1681 \u1680a  ")])
        splits = draw.index(splits_of([*map(len, rows)]))
        codes = i32([code for row in rows for code in row])
        yield good(input_values=codes, input_splits=splits, **chosen)


def ngrams(draw: Draw) -> Iterator[Call]:
    for width in (1, 2, 4):
        options = {"width": width, "axis": -1, "string_separator": draw.choice(("", " | "))}
        # TensorFlow reads past the end of a dense tensor whose strings have 24 bytes in all.
        dense = strings([*"abcdefghijkl"]).reshape(draw.choice(([12], [4, 3], [2, 2, 3])))
        yield good(input_values=dense, input_row_splits=[], **options)
        levels = [i64([0, 1, 4]), i64([0, 5, 5, 6, 8])][draw.between(0, 1) :]
        yield good(input_values=draw.tensor([8], "string"), input_row_splits=levels, **options)
    yield bad(input_values=dense, input_row_splits=[], width=1, axis=0, string_separator="")


def round_robin(draw: Draw) -> Iterator[Call]:
    for segment_count, dtype in ((1, "float32"), (2, "string"), (3, "int64"), (4, "int32")):
        splits = [splits_of(draw.several(4, 0, 6)) for _ in range(segment_count)]
        splits_dtype = draw.index_type()
        yield good(
            max_sequence_length=i32(draw.between(0, 4 * segment_count)),
            input_values=[draw.tensor([each[-1]], dtype) for each in splits],
            input_row_splits=[array(each, splits_dtype) for each in splits],
        )


def split_by_offsets(_: Draw) -> Iterator[Call]:
    given = {"input_values": strings(["né", "", "tenon"]), "input_row_splits": i64([0, 1, 1, 3])}
    yield good(input_start_offsets=i32([1, 5, 0]), input_end_offsets=i32([2, 5, 5]), **given)
    for start, end in ((-1, 1), (2, 1), (0, 6)):
        starts, ends = i32([0, 0, start]), i32([0, 0, end])
        yield bad(input_start_offsets=starts, input_end_offsets=ends, **given)


def binarize(draw: Draw) -> Iterator[Call]:
    for length, bits, replacement in ((3, 24, 0xFFFD), (2, 4, 5), (1, 34, -2)):
        options = {"word_length": length, "bits_per_char": bits, "replacement_char": replacement}
        yield good(input_tokens=strings([b"\xe4\xb8a", *awkward(draw)]), **options)


def labelled_texts(draw: Draw) -> tuple[Array, int]:
    """Strings and the bytes in the longest. TensorFlow reads past a character that is cut short."""
    data = strings([row + b"end" if row else row for row in awkward(draw)])
    return data, max(map(len, data))


def split_by_labels(draw: Draw) -> Iterator[Call]:
    for is_forced in (True, False):
        data, longest = labelled_texts(draw)
        labels, splits = i32(draw.several(3 * longest, 0, 3)), i32(splits_of([longest] * 3))
        options = {"force_split_at_break_character": is_forced}
        yield good(input_values=data, labels=labels, row_splits=splits, **options)
    yield bad(input_values=strings(["né"]), labels=i32([0]), row_splits=i32([0, 1]))


def split_by_logits(draw: Draw) -> Iterator[Call]:
    for is_forced in (True, False):
        data, longest = labelled_texts(draw)
        options = {"force_split_at_break_character": array(is_forced, "bool")}
        yield good(strings=data, logits=f32(draw.tensor([3, longest, 2], "bool")), **options)
    for shape in ([1, 1, 2], [1, 2, 3], [2, 2, 2]):
        yield bad(strings=strings(["né"]), logits=np.zeros(shape, "float32"), **options)


def sentence_parts(draw: Draw, count: int) -> list[str]:
    return [draw.choice(SENTENCE_PARTS) for _ in range(count)]


def fragments_of_texts(draw: Draw) -> Iterator[Call]:
    documents = ["".join(sentence_parts(draw, 40)) for _ in range(6)]
    yield good(doc=strings([*documents, *awkward(draw)]))


def fragments_of_tokens(draw: Draw) -> Iterator[Call]:
    for encoding in ("UTF-8", "UTF-16-BE"):
        words = [word.encode(encoding) for word in sentence_parts(draw, 120)]
        yield good(
            row_lengths=i64([50, 0, 70]),
            token_start=i64([0] * 120),
            token_end=i64([0] * 120),
            token_word=strings(words),
            token_properties=i64([draw.choice((0, 0, 0, 1, EMOTICON, ACRONYM)) for _ in words]),
            input_encoding=encoding,
        )


def intervals(draw: Draw, name: str, lengths: Sequence[int], widest: int) -> dict[str, Array]:
    """The inputs for rows of ascending tokens or spans."""
    rows = [np.cumsum(draw.several(2 * length, 0, widest)) for length in lengths]
    bounds = i32(np.concatenate(rows))
    offsets = {
        f"input_{name}_begin_offsets": bounds[::2],
        f"input_{name}_end_offsets": bounds[1::2],
    }
    return offsets | {
        f"input_{name}_{end}_row_splits": splits_of(lengths) for end in ("begin", "end")
    }


def spans_to_tags(draw: Draw) -> Iterator[Call]:
    for is_strict, widest in product((True, False), (2, 7)):
        yield good(
            **intervals(draw, "token", [20, 0, 9, 3], 3),
            **intervals(draw, "span", [9, 1, 5, 0], widest),
            input_span_type=strings([*"abcdefghijklmno"]),
            input_span_type_row_splits=splits_of([9, 1, 5, 0]),
            input_use_strict_boundary_mode=array(is_strict, "bool"),
        )


def tags_to_spans(draw: Draw) -> Iterator[Call]:
    tags = [draw.choice(("O", "B-a", "I-b", "E-c", "S-d", "B-", "Other", "x")) for _ in range(60)]
    given = intervals(draw, "token", [30, 0, 30], 3) | {"input_boise_tags": strings(tags)}
    yield good(input_boise_tags_row_splits=splits_of([30, 0, 30]), **given)
    yield bad(input_boise_tags_row_splits=splits_of([29, 1, 30]), **given)


def constrained_sequence(draw: Draw) -> Iterator[Call]:
    for viterbi, log_space, has_ends in product((True, False), repeat=3):
        size = 3 + has_ends
        allowed = draw.tensor([size, size], "bool") if draw.flag() else array([], "bool")
        call: dict[str, Any] = {
            "scores": draw.tensor([3, 6, 3]) if log_space else draw.positive([3, 6, 3]),
            "sequence_lengths": draw.index([6, *draw.several(2, 0, 5)]),
            "allowed_transitions": allowed,
            "transition_weights": abs(draw.tensor([size, size] if draw.flag() else [0])),
            "use_viterbi": viterbi,
            "use_log_space": log_space,
            "use_start_and_end_states": has_ends,
        }
        yield good(**call)
    yield good(**call | {"scores": draw.positive([4, 3]), "sequence_lengths": i32(3)})
    yield bad(**call | {"sequence_lengths": i32([7, 1, 1])})
    yield bad(**call | {"transition_weights": -draw.positive([3, 3])})
    yield bad(**call | {"transition_weights": draw.positive([4, 4])})


def max_spanning_tree(draw: Draw) -> Iterator[Call]:
    for forest, dtype in product((True, False), ("float32", "float64", "int32")):
        # Scores are far apart, since a tie may go either way.
        scores = array(draw.rng.integers(-(2**19), 2**19, [3, 7, 7]), dtype)
        if dtype != "int32":
            scores[:, 1::2, ::3] = -np.inf
        yield good(num_nodes=i32([7, 1, draw.between(2, 6)]), scores=scores, forest=forest)
    yield bad(num_nodes=i32([8, 1, 1]), scores=scores)
    yield bad(num_nodes=i32([2]), scores=f32([[[1, -np.inf], [-np.inf, 1]]]))


def rouge_l(draw: Draw) -> Iterator[Call]:
    for dtype, alpha in (("string", 0.5), ("int32", -1), ("int64", 1), ("int64", 0)):
        call = {
            "hyp_values": draw.tensor([30], dtype),
            "hyp_splits": i64([0, 0, 20, 28, 30]),
            "ref_values": draw.tensor([25], dtype),
            "ref_splits": i64([0, 1, 14, 25, 25]),
        }
        yield good(alpha=f32(alpha), **call)
    yield bad(alpha=f32(1.5), **call)


TABLE: Table = {
    "CaseFoldUTF8": lambda draw: [good(input=strings(SPELLINGS)), good(input=awkward(draw))],
    "ConstrainedSequence": constrained_sequence,
    "MaxSpanningTree": max_spanning_tree,
    "NormalizeUTF8": normalize,
    "RegexSplitWithOffsets": regex_split,
    "RougeL": rouge_l,
    "SentenceFragments": fragments_of_tokens,
    "SentenceFragmentsV2": fragments_of_texts,
    "SplitMergeTokenizeWithOffsets": split_by_labels,
    "TFText>BoiseTagsToOffsets": tags_to_spans,
    "TFText>ByteSplitByOffsets": split_by_offsets,
    "TFText>ByteSplitWithOffsets": lambda draw: [good(input_values=awkward(draw, 1))],
    "TFText>NgramsStringJoin": ngrams,
    "TFText>OffsetsToBoiseTags": spans_to_tags,
    "TFText>RoundRobinGenerateMasks": round_robin,
    "TFText>RoundRobinTrim": round_robin,
    "TFText>Utf8Binarize": binarize,
    "TFText>WhitespaceTokenizeWithOffsetsV2": whitespace,
    "TokenizerFromLogits": split_by_logits,
    "UnicodeScriptTokenizeWithOffsets": partial(code_points, [{}, {"keep_whitespace": True}]),
    "WhitespaceTokenizeWithOffsets": partial(code_points, [{}]),
}
