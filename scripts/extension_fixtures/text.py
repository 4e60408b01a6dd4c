"""The ops of TensorFlow Text that have no serialized model: BERT's chain, and its relatives."""

import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text as text

import casefile
from extension_fixtures import text_models, text_ops, texts
from extension_fixtures.text_models import BUILDING_BLOCKS, PIPELINES, TOKENIZERS, Model
from fixtures.oracle import Call, write_family
from fixtures.values import Draw, strings
from recording import open_session, serving_run

tf1 = tf.compat.v1

RESERVED = (b"[PAD]", b"[UNK]", b"[CLS]", b"[SEP]", b"[MASK]", b"[unused1]")
SAMPLE_SIZE = 50_000
SAMPLE_ROUNDS = 15
CATEGORIES = (
    *("C", "Cc", "Cf", "Co", "L", "Ll", "Lm", "Lo", "Lt", "Lu", "M", "Mc", "Me", "Mn", "N", "Nd"),
    *("Nl", "No", "P", "Pc", "Pd", "Pe", "Pf", "Pi", "Po", "Ps", "S", "Sc", "Sk", "Sm", "So", "Z"),
    *("Common", "Inherited", "Latin", "Arabic", "Cyrillic", "Han"),
)
# Tenon's patterns know these, as TensorFlow 2.22's do. Those of 2.21 do not.
UNICODE_15_1 = {*range(0x2FFC, 0x3000), 0x31EF, *range(0x2EBF0, 0x2EE5E)}


def vocabulary(size: int) -> list[bytes]:
    """The most frequent words, characters and parts of words."""
    counts: Counter[str] = Counter()
    for line in (*texts.prose(size, 1), *texts.awkward(size // 8, 1, invalid=False)):
        for word in line.decode().split():
            counts.update([word, word[0], word[:3], f"##{word[-3:]}"])
            counts.update(f"##{character}" for character in word[1:])
    pieces = (piece.encode() for piece, _ in counts.most_common(size))
    return list(dict.fromkeys([*RESERVED, *pieces]))


def table_of(initializer: Any) -> Any:
    return tf.lookup.StaticVocabularyTable(initializer, num_oov_buckets=1)


def outputs_of(model: Model, batch: Any, table: Any) -> list[Any]:
    return list(tf.nest.flatten(model(batch, table), expand_composites=True))


def inline_case(name: str, model: Model, pieces: Sequence[bytes], batch: list[bytes]) -> list[str]:
    with tf.Graph().as_default() as graph, tf1.Session() as session:
        ids = tf.range(len(pieces), dtype=tf.int64)
        table = table_of(tf.lookup.KeyValueTensorInitializer(pieces, ids))
        outputs = outputs_of(model, tf1.placeholder(tf.string, [None], "text"), table)
        initializer = tf1.tables_initializer()
        session.run(initializer)

        fetches = [output.name for output in outputs]
        feeds = {"text:0": strings(batch)}
        needed = [initializer.name, *(output.op.name for output in outputs)]
        graph_def = tf1.graph_util.extract_sub_graph(graph.as_graph_def(), needed)
        return [
            f"case\t{name}",
            f"graph\t{casefile.b64(graph_def.SerializeToString(deterministic=True))}",
            *("run", f"target\t{initializer.name}"),
            *casefile.step(feeds, fetches, session.run(fetches, feeds)),
        ]


def export(
    path: Path, model: Model, pieces: Sequence[bytes], batches: Iterable[list[bytes]]
) -> None:
    """Writes a SavedModel whose vocabulary is an asset, and a case with a run for each batch."""
    with tempfile.TemporaryDirectory() as folder:
        asset = Path(folder) / "vocabulary.txt"
        asset.write_bytes(b"".join(piece + b"\n" for piece in pieces))
        module = tf.Module()
        whole_line, line_number = (
            tf.lookup.TextFileIndex.WHOLE_LINE,
            tf.lookup.TextFileIndex.LINE_NUMBER,
        )
        module.table = table_of(
            tf.lookup.TextFileInitializer(str(asset), tf.string, whole_line, tf.int64, line_number)
        )
        serve = tf.function(lambda text: outputs_of(model, text, module.table), autograph=False)
        signature = serve.get_concrete_function(tf.TensorSpec([None], tf.string))
        tf.saved_model.save(module, str(path), signature)

    lines = [f"case\t{path.name}", f"saved-model\t{path.name}\tserve"]
    session, signatures = open_session(path)
    with session:
        for batch in batches:
            feeds, fetches = serving_run(signatures, {"text": strings(batch)})
            lines += casefile.step(feeds, fetches, session.run(fetches, feeds))
    casefile.write(path.with_name(path.name + casefile.SUFFIX), lines)


def write_fixtures(folder: Path) -> None:
    write_family(text_ops.TABLE, folder / f"ops{casefile.SUFFIX}")
    pieces = vocabulary(120)
    batch = [*strings(text_ops.SPELLINGS), b"[unused1]", *texts.prose(1, 2), *texts.awkward(3, 2)]
    models = BUILDING_BLOCKS | {name: TOKENIZERS[name] for name in ("bert_uncased", "bert_cased")}
    models["wordpiece_lengths"] = text_models.word_lengths
    cases = (inline_case(name, model, pieces, batch) for name, model in models.items())
    casefile.write(folder / f"models{casefile.SUFFIX}", (line for case in cases for line in case))


def all_characters() -> list[bytes]:
    """Every code point, with spaces between them."""
    codes = [code for code in range(0x110000) if code not in texts.SURROGATES]
    characters = [chr(code) for code in codes if code not in UNICODE_15_1]
    return [" ".join(characters[at : at + 64]).encode() for at in range(0, len(characters), 64)]


def clusters(count: int) -> list[bytes]:
    """Strings of characters that normalisation changes or reorders, and of their parts."""
    characters = b" ".join(all_characters()).split()
    decomposed = text.normalize_utf8(characters, "NFKD").numpy()
    pairs = zip(characters, decomposed, strict=True)
    changed = [(old + new).decode() for old, new in pairs if old != new]
    groups = [it for it in changed if not "\uac40" < it[0] < "\ud7a4"]
    marks = "\u0301\u0316\u0323\u0334\u0340\u0345\u05b0\u0f73\u3099\u00ad\u1161\u11a8"
    draw = random.Random(0)

    def cluster() -> str:
        group: str = draw.choice(groups)
        start = draw.randrange(2)
        return group[start : draw.randint(1, 4)] + "".join(draw.choices(marks, k=draw.randrange(3)))

    return ["".join(cluster() for _ in range(5)).encode() for _ in range(count)]


def write_sample(folder: Path) -> None:
    def repeated(make: Callable[[Draw], Iterable[Call]], draw: Draw) -> Iterator[Call]:
        return (call for _ in range(SAMPLE_ROUNDS) for call in make(draw))

    calls = {op: partial(repeated, make) for op, make in text_ops.TABLE.items()}
    write_family(calls, folder / f"ops{casefile.SUFFIX}")

    pieces = vocabulary(8000)
    awkward = texts.awkward(SAMPLE_SIZE, 3)
    everything = all_characters()
    spellings = [everything, clusters(SAMPLE_SIZE)]
    for name, model in (BUILDING_BLOCKS | TOKENIZERS).items():
        is_about_spelling = name.startswith(("offsets", "case_fold", "bert"))
        more = spellings if is_about_spelling else [everything] * (name == "scripts")
        # TensorFlow crashes on the offsets of no strings.
        empty = [b""] * name.startswith("offsets")
        export(folder / name, model, pieces, [awkward, empty, *more])

    older = [
        it for it in awkward[:500] if UNICODE_15_1.isdisjoint(map(ord, it.decode(errors="ignore")))
    ]
    for name, model in PIPELINES.items():
        export(folder / name, model, pieces, [older, texts.prose(20, 3), [b""]])

    def members(batch: Any, _: Any) -> Any:
        return [tf.strings.regex_replace(batch, rf"\P{{{name}}}", "") for name in CATEGORIES]

    export(folder / "categories", members, pieces, [everything])


def write_workloads(folder: Path) -> None:
    workloads: dict[str, Model] = {
        "bert_tokenizer": text_models.ids,
        "bert_inputs": partial(text_models.encoder_inputs, text.RoundRobinTrimmer, length=128),
        "whitespace_tokenizer": TOKENIZERS["whitespace"],
        "script_tokenizer": TOKENIZERS["scripts"],
    }
    pieces = vocabulary(8000)
    for name, model in workloads.items():
        export(folder / name, model, pieces, [texts.prose(256, 4)])
