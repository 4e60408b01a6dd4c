"""Small programs on the public API of TensorFlow Text.

Each takes a vector of strings and a vocabulary's table, and gives any structure of tensors.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.python.ops.wordpiece_tokenizer import gen_wordpiece_tokenizer

from extension_fixtures.text_ops import DELIMITERS, FORMS

Model = Callable[[Any, Any], Any]

START, END, MASK = 2, 3, 4


def with_offsets(tokenizer: Any, strings: Any) -> Any:
    """The starts and ends have the rows of the tokens, so only their values are kept."""
    tokens, starts, ends = tokenizer.tokenize_with_offsets(strings)
    return tokens, tf.cast(starts.flat_values, tf.int32), tf.cast(ends.flat_values, tf.int32)


def bert(**options: Any) -> Model:
    return lambda strings, table: with_offsets(text.BertTokenizer(table, **options), strings)


def wordpiece(**options: Any) -> Model:
    def model(strings: Any, table: Any) -> Any:
        tokenizer = text.WordpieceTokenizer(table, token_out_type=tf.string, **options)
        return with_offsets(tokenizer, tf.strings.split(strings).values)

    return model


def source_offsets(form: str, strings: Any, _: Any) -> Any:
    """Maps every offset, and one more at either end."""
    normalized, maps = text.normalize_utf8_with_offsets_map(strings, form)
    lengths = tf.cast(tf.strings.length(normalized), tf.int64)
    offsets = text.find_source_offsets(
        maps, tf.ragged.range(tf.constant(-1, tf.int64), lengths + 2)
    )
    return normalized, tf.cast(offsets.values, tf.int32)


def regex_split(pattern: str, strings: Any, _: Any) -> Any:
    return text.regex_split(strings, pattern, r"\S+")


def ids(strings: Any, table: Any) -> Any:
    return text.BertTokenizer(table, lower_case=True).tokenize(strings).merge_dims(1, 2)


def encoder_inputs(trimmer: Any, strings: Any, table: Any, length: int = 24) -> Any:
    """What BERT takes, for pairs of the strings from both ends."""
    segments = trimmer(length - 3).trim([ids(strings, table), ids(strings[::-1], table)])
    combined, types = text.combine_segments(segments, START, END)
    return text.pad_model_inputs(combined, length), text.pad_model_inputs(types, length)[0]


def trimmed_words(strings: Any, table: Any) -> Any:
    words = text.BertTokenizer(table).tokenize(strings)
    trimmer = text.RoundRobinTrimmer(9, axis=1)
    flat = words.merge_dims(1, 2)
    return trimmer.trim([words, words]), trimmer.generate_mask([flat, flat])


def masked(strings: Any, table: Any) -> Any:
    selectors = (text.FirstNItemSelector(2, [START]), text.LastNItemSelector(2))
    chooser = text.MaskValuesChooser(100, MASK, mask_token_rate=1.0, random_token_rate=0.0)
    tokens = ids(strings, table)
    return [text.mask_language_model(tokens, selector, chooser) for selector in selectors]


def detokenized(strings: Any, table: Any) -> Any:
    return text.BertTokenizer(table).detokenize(ids(strings, table))


def characters(strings: Any, _: Any) -> Any:
    tokenizer = text.UnicodeCharTokenizer()
    return with_offsets(tokenizer, strings), tokenizer.detokenize(tokenizer.tokenize(strings))


def word_shapes(strings: Any, _: Any) -> Any:
    words = text.WhitespaceTokenizer().tokenize(strings).values
    return [text.wordshape(words, shape) for shape in text.WordShape]


def windows(strings: Any, table: Any) -> Any:
    numbers = ids(strings, table)
    words = text.WhitespaceTokenizer().tokenize(strings)
    return (
        text.sliding_window(numbers, 2),
        text.ngrams(numbers, 3, reduction_type=text.Reduction.SUM),
        text.ngrams(tf.cast(numbers, tf.float32), 2, reduction_type=text.Reduction.MEAN),
        text.ngrams(words, 2, reduction_type=text.Reduction.STRING_JOIN),
        text.pad_along_dimension(words, left_pad=["<"], right_pad=[">", ">"]),
        text.concatenate_segments([numbers, numbers]),
        text.gather_with_default(strings, [0, -1], "none"),
    )


def spans(strings: Any, _: Any) -> Any:
    _, *words = text.WhitespaceTokenizer().tokenize_with_offsets(strings)
    _, *scripts = text.UnicodeScriptTokenizer().tokenize_with_offsets(strings)
    words, scripts = ([tf.cast(it, tf.int32) for it in pair] for pair in (words, scripts))
    tags = text.offsets_to_boise_tags(*scripts, *words, tf.strings.as_string(words[0]))
    return (
        text.span_overlaps(*words, *scripts, contains=True),
        text.span_alignment(*words, *scripts, partial_overlap=True),
        text.boise_tags_to_offsets(*scripts, tags),
    )


def matrices(strings: Any, table: Any) -> Any:
    """Tokenizers on ranks other than 1."""
    tokenizers = (
        text.BertTokenizer(table),
        text.WhitespaceTokenizer(),
        text.UnicodeScriptTokenizer(),
    )
    matrix = tf.stack([strings, strings[::-1]], axis=1)
    scalar = text.WhitespaceTokenizer().tokenize(strings[0])
    return scalar, [tokenizer.tokenize(matrix) for tokenizer in tokenizers]


def small_functions(strings: Any, _: Any) -> Any:
    return (
        text.coerce_to_structurally_valid_utf8(strings),
        text.utf8_binarize(strings, 2, 8),
        text.ByteSplitter().split(strings),
        text.RegexSplitter().split_with_offsets(strings),
    )


def word_lengths(strings: Any, _: Any) -> Any:
    """WordPiece as old exports have it, on a mutable table in which one piece has no id."""
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    pieces = ["Plain", "P", "##lain ", "##ASCII", "e", ""]
    with tf.control_dependencies([table.insert(pieces, [-1, 0, 1, 2, 3, 4])]):
        return gen_wordpiece_tokenizer.wordpiece_tokenize_with_offsets(
            tf.concat([strings, ["", "Plain"]], 0), table.resource_handle, "##", 100, True, "?"
        )


def decoders(strings: Any, table: Any) -> Any:
    """What takes a model's scores, which here are hashes of the ids."""
    numbers = ids(strings, table)
    scores = tf.cast(numbers.to_tensor(shape=[None, 36]) * 7919 % 1009, tf.float32)
    steps, graphs = tf.reshape(scores, [-1, 18, 2]), tf.reshape(scores, [-1, 6, 6])
    short = tf.strings.substr(text.coerce_to_structurally_valid_utf8(strings), 0, 18, "UTF8_CHAR")
    words, starts, ends = text.UnicodeScriptTokenizer().tokenize_with_offsets(strings)
    return (
        text.viterbi_constrained_sequence(steps, transition_weights=tf.ones([3, 3])),
        text.greedy_constrained_sequence(steps, use_start_and_end_states=False),
        text.max_spanning_tree(tf.fill(tf.shape(strings), 6), graphs)[0],
        text.metrics.rouge_l(numbers, numbers[::-1]),
        text.SplitMergeFromLogitsTokenizer().tokenize(short, steps),
        text.SplitMergeTokenizer().tokenize(short, tf.cast(scores, tf.int32) % 3),
        text.sentence_fragments(words, starts, ends, tf.zeros_like(starts)),
    )


# These are small graphs, and have the ops that a single call cannot test.
BUILDING_BLOCKS: dict[str, Model] = {
    "wordpiece": wordpiece(),
    "wordpiece_short": wordpiece(max_bytes_per_word=9, max_chars_per_token=2, suffix_indicator=""),
    "wordpiece_characters": wordpiece(split_unknown_characters=True, unknown_token="?"),
    "wordpiece_no_unknown": wordpiece(split_unknown_characters=True, unknown_token=None),
    "wordpiece_whole_words": wordpiece(max_bytes_per_word=20, unknown_token=None),
    **{f"offsets_{form}": partial(source_offsets, form) for form in FORMS},
}
TOKENIZERS: dict[str, Model] = {
    "bert_uncased": bert(lower_case=True, token_out_type=tf.int32),
    "bert_cased": bert(normalization_form="NFKC", preserve_unused_token=True, keep_whitespace=True),
    "whitespace": lambda strings, _: with_offsets(text.WhitespaceTokenizer(), strings),
    "scripts": lambda strings, _: with_offsets(text.UnicodeScriptTokenizer(), strings),
    "scripts_and_spaces": lambda strings, _: with_offsets(
        text.UnicodeScriptTokenizer(True), strings
    ),
    "sentences": lambda strings, _: text.StateBasedSentenceBreaker().break_sentences(strings),
    "case_fold": lambda strings, _: text.case_fold_utf8(strings),
    **{f"regex_{number}": partial(regex_split, it) for number, it in enumerate(DELIMITERS[:6])},
}
PIPELINES: dict[str, Model] = {
    "round_robin": partial(encoder_inputs, text.RoundRobinTrimmer),
    "waterfall": partial(encoder_inputs, text.WaterfallTrimmer),
    "shrink_longest": partial(encoder_inputs, text.ShrinkLongestTrimmer),
    "trimmed_words": trimmed_words,
    "masked": masked,
    "detokenized": detokenized,
    "characters": characters,
    "word_shapes": word_shapes,
    "windows": windows,
    "spans": spans,
    "decoders": decoders,
    "matrices": matrices,
    "small_functions": small_functions,
}
