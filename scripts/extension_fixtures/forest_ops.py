"""One SavedModel that holds many forests, and feeds YDF's ops directly.

It is far smaller than an export of each, and takes values that an export's graph never passes on.
"""

import gzip
import shutil
import struct
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import ydf
from ydf_tf import op
from yggdrasil_decision_forests.dataset.data_spec_pb2 import ColumnType
from yggdrasil_decision_forests.model.random_forest.random_forest_pb2 import Header

import casefile
import recording
from casefile import Array

tf1 = tf.compat.v1

BLOB_HEADER_BYTES = 8
INPUT_TYPES = {
    "numerical_features": "float32",
    "boolean_features": "float32",
    "categorical_int_features": "int32",
    "categorical_set_int_features_values": "int32",
    "categorical_set_int_features_row_splits_dim_1": "int64",
    "categorical_set_int_features_row_splits_dim_2": "int64",
}

# Forests of these names get special treatment.
BY_IDENTIFIER = "by_identifier"
SHARDED = "sharded"
TF_RECORD = "tf_record"
GZIPPED_TF_RECORD = "gzipped_tf_record"


def draw_inputs(model: Any, seed: int, rows: int) -> dict[str, Array]:
    """The ops' inputs, with values that are missing, infinite, on a threshold or out of range."""
    random = np.random.default_rng(seed)
    specs = [model.data_spec().columns[each.column_idx] for each in model.input_features()]

    def numbers(spec: Any) -> Array:
        values = random.normal(spec.numerical.mean, spec.numerical.standard_deviation, rows)
        # Thresholds between integers are halves.
        values = np.round(values * 2) / 2 if spec.name == "age" else np.round(values, 2)
        odd = random.choice([np.nan] * 8 + [np.inf, -np.inf, -0.0], rows)
        return np.where(random.random(rows) < 0.15, odd, values)

    def categories(spec: Any, count: int) -> Array:
        values = random.integers(-2, spec.categorical.number_of_unique_values + 1, count)
        return np.where(random.random(count) < 0.1, -1, values)

    def items(spec: Any) -> Array:
        if random.random() < 0.1:
            return np.array([-1])
        values = categories(spec, int(random.integers(6)))
        return np.delete(values, values == -1)

    def of_type(*types: int) -> list[Any]:
        return [spec for spec in specs if spec.type in types]

    def matrix(columns: list[Array]) -> Array:
        return np.stack(columns, axis=1) if columns else np.zeros((0, 0))

    numerical = of_type(ColumnType.NUMERICAL, ColumnType.DISCRETIZED_NUMERICAL)
    truths = [0, 0, 0, 1, 1, 1, np.nan, 0.3, 0.5, -1]
    set_specs = of_type(ColumnType.CATEGORICAL_SET)
    sets = [items(spec) for _ in range(rows) for spec in set_specs]
    values = [
        matrix([numbers(spec) for spec in numerical]),
        matrix([random.choice(truths, rows) for _ in of_type(ColumnType.BOOLEAN)]),
        matrix([categories(spec, rows) for spec in of_type(ColumnType.CATEGORICAL)]),
        np.concatenate([[], *sets]),
        np.cumsum([0, *map(len, sets)]),
        np.arange(rows + 1 if sets else 1) * len(set_specs),
    ]
    typed = zip(INPUT_TYPES.items(), values, strict=True)
    return {f"{name}:0": value.astype(dtype) for (name, dtype), value in typed}


def gives_one_logit(model: Any) -> bool:
    is_boosted = isinstance(model, ydf.GradientBoostedTreesModel)
    is_binary = model.task() == ydf.Task.CLASSIFICATION and len(model.label_classes()) == 2
    return bool(is_boosted and is_binary and model.output_logits())


def add_forest(name: str, model: Any, files: Path, inputs: Mapping[str, Any]) -> list[str]:
    """Adds the nodes that load a forest and run it, and returns the outputs to fetch.

    Only its file `done` is listed as an asset.
    """
    prefix = "" if name == BY_IDENTIFIER else f"{name}_"
    model.save(str(files), ydf.ModelIOOptions(file_prefix=prefix))
    done = tf.constant(str(files / f"{prefix}done"))
    tf1.add_to_collection(tf1.GraphKeys.ASSET_FILEPATHS, done)
    folder = tf.strings.regex_replace(done, f"{prefix}done$", "")

    has_classes = model.task() == ydf.Task.CLASSIFICATION and not gives_one_logit(model)
    width = len(model.label_classes()) if has_classes else 1
    if name == BY_IDENTIFIER:
        load = op.SimpleMLLoadModelFromPath(path=folder, model_identifier=name)
        tf1.add_to_collection("loads", load)
        outputs = op.SimpleMLInferenceOp(**inputs, model_identifier=name, dense_output_dim=width)
        return [output.name for output in outputs]

    def handle(output_types: list[str]) -> Any:
        resource = op.SimpleMLCreateModelResource(name="forest")
        load = op.SimpleMLLoadModelFromPathWithHandle(
            model_handle=resource,
            path=folder,
            output_types=output_types,
            file_prefix=prefix,
            name="load",
        )
        tf1.add_to_collection("loads", load)
        return resource

    def predict(resource: Any) -> Any:
        return op.SimpleMLInferenceOpWithHandle(
            **inputs, model_handle=resource, dense_output_dim=width, name="predict"
        )

    # Asking for leaves selects YDF's slow engine. That one refuses anomalies, and writes a lone
    # logit beyond its row.
    slow = handle(["LEAVES"])
    leaves = op.SimpleMLInferenceLeafIndexOpWithHandle(**inputs, model_handle=slow, name="leaves")
    outputs = [*predict(handle([])), leaves]
    if model.task() != ydf.Task.ANOMALY_DETECTION and not gives_one_logit(model):
        outputs.append(predict(slow)[0])
    return [output.name for output in outputs]


def blobs_of(file: Path) -> Iterator[bytes]:
    rest = file.read_bytes()[BLOB_HEADER_BYTES:]
    while rest:
        end = 4 + int.from_bytes(rest[:4], "little")
        yield rest[4:end]
        rest = rest[end:]


def change_header(files: Path, name: str, **fields: Any) -> None:
    file = files / f"{name}_random_forest_header.pb"
    header = Header.FromString(file.read_bytes())
    header.MergeFrom(Header(**fields))
    file.write_bytes(header.SerializeToString())


def shard(files: Path, name: str, count: int) -> None:
    """Cuts a random forest's nodes into shards, as YDF does only with a huge forest."""
    whole = files / f"{name}_nodes-00000-of-00001"
    start = whole.read_bytes()[:BLOB_HEADER_BYTES]
    parts = np.array_split(np.array(list(blobs_of(whole)), object), count)
    whole.unlink()
    for index, blobs in enumerate(parts):
        records = b"".join(struct.pack("<I", len(blob)) + blob for blob in blobs)
        (files / f"{name}_nodes-{index:05}-of-{count:05}").write_bytes(start + records)
    change_header(files, name, num_node_shards=count)


def store_as_tf_records(files: Path, name: str) -> None:
    """Rewrites a random forest's nodes in the format that today's op no longer reads."""
    file = files / f"{name}_nodes-00000-of-00001"
    blobs = list(blobs_of(file))
    with tf.io.TFRecordWriter(str(file)) as writer:
        for blob in blobs:
            writer.write(blob)
    if name == GZIPPED_TF_RECORD:
        file.write_bytes(gzip.compress(file.read_bytes(), mtime=0))
    change_header(files, name, node_format="TFE_TFRECORD")


def bad_inputs(good: dict[str, Array]) -> Iterator[dict[str, Array]]:
    """Inputs that the op refuses, given good ones for a forest with features of every kind."""
    numerical, boolean, categorical, _, item_splits, set_splits = good
    yield good | {numerical: good[numerical][:, 1:]}
    yield good | {boolean: good[boolean][1:]}
    yield good | {categorical: np.tile(good[categorical], 2)}
    yield good | {item_splits: good[item_splits][:-1]}
    yield good | {set_splits: good[set_splits] * 2}


def write(folder: Path, models: Mapping[str, Any], batches: list[int]) -> None:
    """Writes the model to a folder, and beside it a case with these batches for each forest."""
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary, tf.Graph().as_default():
        inputs = {name: tf1.placeholder(dtype, name=name) for name, dtype in INPUT_TYPES.items()}
        fetches = {}
        for name, model in models.items():
            with tf.name_scope(name):
                fetches[name] = add_forest(name, model, Path(temporary), inputs)
        if SHARDED in models:
            shard(Path(temporary), SHARDED, 3)
        # The builder keeps the name of each asset, and drops its folder.
        builder = tf1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            tf1.Session(),
            ["serve"],
            assets_collection=tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS),
            main_op=tf.group(tf1.get_collection("loads")),
            strip_default_attrs=True,
        )
        builder.save()
        shutil.copytree(temporary, folder / "assets", dirs_exist_ok=True)

    lines = [f"case\tforest_{folder.name}", f"saved-model\t{folder.name}\tserve", "tolerance\t1e-5"]
    session, _ = recording.open_session(folder)
    with session:
        for seed, (name, model) in enumerate(models.items()):
            for rows in batches:
                feeds = draw_inputs(model, seed, rows)
                lines += casefile.step(feeds, fetches[name], session.run(fetches[name], feeds))

        name, model = next(iter(models.items()))
        for feeds in bad_inputs(draw_inputs(model, 0, 3)):
            try:
                session.run(fetches[name][0], feeds)
            except tf.errors.OpError:
                lines += casefile.step(feeds, fetches[name][:1], None)
            else:
                raise ValueError(f"TensorFlow accepts {feeds}")
    casefile.write(folder.with_name(folder.name + casefile.SUFFIX), lines)

    for name in {TF_RECORD, GZIPPED_TF_RECORD} & set(models):
        store_as_tf_records(folder / "assets", name)
