"""Seeded texts for tokenizers: plain prose, and strings made to find their differences."""

import itertools
import random
from collections.abc import Callable

# Ranges of code points, with both ends included.
SCRIPTS = (
    (0x0041, 0x007A),  # ASCII letters, and the signs between the two cases
    (0x00A0, 0x024F),  # Latin-1 and the Latin extensions
    (0x0370, 0x052F),  # Greek and Cyrillic
    (0x0590, 0x06FF),  # Hebrew and Arabic
    (0x0900, 0x0E7F),  # the scripts of India, and Thai
    (0x1100, 0x11FF),  # Hangul's letters, which compose
    (0x1E00, 0x1FFF),  # Latin and Greek with several accents
    (0x2000, 0x27BF),  # punctuation, letter-like signs and symbols
    (0x3000, 0x33FF),  # CJK punctuation, kana and squared words
    (0x4E00, 0x4FFF),  # CJK ideographs
    (0xAC00, 0xAFFF),  # Hangul's syllables
    (0xF900, 0xFFFF),  # compatibility forms
    (0x1D400, 0x1D7FF),  # mathematical letters
    (0x1F300, 0x1FAFF),  # emoji
    (0x20000, 0x200FF),  # CJK ideographs of four bytes
)
COMBINING_MARKS = (0x0300, 0x036F)
SURROGATES = range(0xD800, 0xE000)

SPACES = ("", " ", " ", " ", " ", "  ", "\t", "\n", "\r\n", "\u00a0", "\u2003", "\u3000", "\u0085")
CONTROLS = "\x00\x01\x07\x0b\x1c\x1f\x7f\x80\x9f\u00ad\u200b\u200d\u202e\ufeff\ufffd"
EMOJI_SEQUENCES = (
    "\U0001f468\u200d\U0001f469\u200d\U0001f467",
    "\U0001f44d\U0001f3fd",
    "\U0001f1eb\U0001f1f7",
    "1\ufe0f\u20e3",
)
INVALID_UTF8 = (
    b"\x80",  # a continuation with no start
    b"\xc3",  # sequences that are cut short
    b"\xe4\xb8",
    b"\xf0\x9f\x98",
    b"\xc0\xaf",  # overlong forms
    b"\xe0\x80\x80",
    b"\xed\xa0\x80",  # a surrogate
    b"\xf4\x90\x80\x80",  # past the last code point
    b"\xff",
)

ONSETS = (*"bcdfghlmnprstvw", "ch", "st", "th", "tr", "pl")
VOWELS = (*"aeiouaeio", "ea", "ou")
CODAS = ("", "", "", *"nrstl", "ng", "nd")
LEXICON_SIZE = 20_000
RARE_SCRIPT_SHARE = 0.02


def _made_up_word(draw: random.Random) -> str:
    parts = (ONSETS, VOWELS, CODAS) * draw.choice((1, 1, 2, 2, 3))
    return "".join(map(draw.choice, parts))


def _word_of_a_script(draw: random.Random) -> str:
    first, last = draw.choice(SCRIPTS)
    return "".join(chr(draw.randint(first, last)) for _ in range(draw.randint(1, 6)))


def _word_with_marks(draw: random.Random) -> str:
    marks = (chr(draw.randint(*COMBINING_MARKS)) for _ in range(draw.randint(1, 4)))
    return _made_up_word(draw) + "".join(marks)


def _any_character(draw: random.Random) -> str:
    point = draw.randrange(0x110000 if draw.random() < 0.2 else 0x20000)
    return "" if point in SURROGATES else chr(point)


_PIECES: tuple[Callable[[random.Random], str], ...] = (
    _made_up_word,
    _made_up_word,
    lambda draw: _made_up_word(draw).upper(),
    lambda draw: _made_up_word(draw) * draw.choice((1, 1, 1, 30)),
    lambda draw: str(draw.randrange(10_000)),
    lambda draw: draw.choice("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"),
    lambda draw: draw.choice(CONTROLS),
    lambda draw: draw.choice(EMOJI_SEQUENCES),
    _word_of_a_script,
    _word_of_a_script,
    _word_with_marks,
    _any_character,
)


def awkward(count: int, seed: int, *, invalid: bool = True) -> list[bytes]:
    """Strings of up to 24 pieces from all of Unicode. With `invalid`, a fourth have bad UTF-8."""
    draw = random.Random(seed)

    def text() -> bytes:
        length = draw.randrange(25)
        pieces = [
            (draw.choice(_PIECES)(draw) + draw.choice(SPACES)).encode() for _ in range(length)
        ]
        if invalid and draw.random() < 0.25:
            pieces.insert(draw.randint(0, length), draw.choice(INVALID_UTF8))
        return b"".join(pieces)

    return [text() for _ in range(count)]


def prose(count: int, seed: int, *, words: int = 30) -> list[bytes]:
    """Sentences of about so many made-up words, as frequent as a language's are (Zipf's law).

    Every seed has the same lexicon, so a vocabulary that is trained on one suits the others.
    """
    lexicon_draw = random.Random(0)
    lexicon = [_made_up_word(lexicon_draw) for _ in range(LEXICON_SIZE)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, LEXICON_SIZE + 1)))
    draw = random.Random(seed)

    def varied(word: str) -> str:
        if draw.random() < RARE_SCRIPT_SHARE:
            return _word_of_a_script(draw)
        return draw.choices((word, word.capitalize(), f"{word},"), (20, 1, 2))[0]

    def sentence() -> bytes:
        length = draw.randint(words // 2, words * 3 // 2)
        chosen = draw.choices(lexicon, cum_weights=weights, k=length)
        return (" ".join(map(varied, chosen)) + draw.choice("...?!")).encode()

    return [sentence() for _ in range(count)]
