"""Decision forests that YDF trains on seeded data, with the answers of its TensorFlow ops."""

import itertools
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import ydf

import recording
from casefile import Array
from extension_fixtures import forest_ops
from extension_fixtures.forest_data import ALL_FEATURES, NO_SETS, Recipe, Table, draw_table

Boosted = ydf.GradientBoostedTreesLearner
Random = ydf.RandomForestLearner

TOLERANCE = 1e-5
NUMBERS = ("age", "vector")

LOCAL = {"missing_value_policy": "LOCAL_IMPUTATION"}
OBLIQUE = {"split_axis": "SPARSE_OBLIQUE"}
DISCRETIZED = {"discretize_numerical_columns": True, "num_discretized_numerical_bins": 16}
NA_CONDITIONS = {"allow_na_conditions": True}
LOGITS = {"apply_link_function": False}
PRIORS = {"multinomial_initial_class_priors": True}
LARGE_TREE = {
    "num_trees": 1,
    "max_depth": 30,
    "min_examples": 1,
    "bootstrap_training_dataset": False,
}
AVERAGED = {"winner_take_all": False}


def compress(model: Any) -> None:
    model.set_node_format(ydf.NodeFormat.BLOB_SEQUENCE_GZIP)


def ask_what_is_missing(model: Any) -> None:
    """Adds a tree for each feature, which tests whether it is missing. Learners rarely do."""
    tree = ydf.tree
    for feature in model.input_features():
        condition = tree.IsMissingInCondition(missing=True, score=0, attribute=feature.column_idx)
        values = [tree.RegressionValue(num_examples=1, value=v) for v in (0, feature.column_idx)]
        no, yes = map(tree.Leaf, values)
        model.add_tree(tree.Tree(tree.NonLeaf(condition=condition, pos_child=yes, neg_child=no)))


FEW = ("age", "colour")
RECIPES = {
    "binary": Recipe(Boosted, "binary"),
    "classes": Recipe(Boosted, "classes", PRIORS | {"num_trees": 2}, NO_SETS, compress),
    "class_logits": Recipe(Boosted, "integers", PRIORS | LOGITS | {"num_trees": 1}, FEW),
    "logit": Recipe(Boosted, "binary", LOGITS | {"loss": "BINARY_FOCAL_LOSS"}, FEW),
    "two_way_softmax": Recipe(Boosted, "binary", {"loss": "MULTINOMIAL_LOG_LIKELIHOOD"}, FEW),
    "poisson": Recipe(Boosted, "counts", {"loss": "POISSON", "forest_extraction": "DART"}, FEW),
    "ranking": Recipe(Boosted, "ranking", DISCRETIZED, NUMBERS),
    "oblique": Recipe(Boosted, "regression", OBLIQUE | {"loss": "MEAN_AVERAGE_ERROR"}, NO_SETS),
    "local": Recipe(Boosted, "regression", LOCAL, NO_SETS),
    "local_oblique": Recipe(Boosted, "regression", LOCAL | OBLIQUE, NO_SETS),
    "local_discretized": Recipe(Boosted, "regression", LOCAL | DISCRETIZED, NUMBERS),
    "missing": Recipe(Boosted, "regression", NA_CONDITIONS, edit=ask_what_is_missing),
    # Its many trees and categories cross the bounds of groups of trees, and of words of bits.
    "many_trees": Recipe(
        Boosted,
        "regression",
        {"num_trees": 19, "early_stopping": "NONE"},
        ("member", "town", "words"),
    ),
    "large_tree": Recipe(Random, "regression", LARGE_TREE, edit=compress),
    "votes": Recipe(Random, "classes", {"max_depth": 12, "num_trees": 2}, edit=compress),
    "averaged": Recipe(Random, "binary", AVERAGED, ("member", "town", "words")),
    "uplift": Recipe(Random, "categorical_uplift", {}, FEW),
    "anomalies": Recipe(ydf.IsolationForestLearner, "anomaly", {}, FEW),
    forest_ops.BY_IDENTIFIER: Recipe(ydf.CartLearner, "integers", {}, FEW),
    forest_ops.SHARDED: Recipe(Random, "numerical_uplift", {}, FEW),
    forest_ops.TF_RECORD: Recipe(Random, "regression", {}, FEW),
    forest_ops.GZIPPED_TF_RECORD: Recipe(Random, "binary", {}, FEW),
}


def examples_of(table: Table, features: Sequence[str]) -> Array:
    """A table's rows as serialized `Example` records, which leave missing values out."""
    records = []
    for row in range(len(table["score"])):
        example = tf.train.Example()
        for name in features:
            values = np.atleast_1d(table[name][row])
            feature = example.features.feature[name]
            if name == "words" or values.dtype.kind == "U":
                feature.bytes_list.value.extend(str(value).encode() for value in values)
            elif values.dtype.kind == "f":
                feature.float_list.value.extend(values)
            else:
                feature.int64_list.value.extend(values.astype(int))
            if values.tolist() == [""]:
                del example.features.feature[name]
        records.append(example.SerializeToString(deterministic=True))
    return np.array(records, object)


def tensors_of(table: Table, features: Sequence[str]) -> dict[str, Array]:
    """The inputs of an export's signature. It takes a set as its items and its row splits."""

    def encoded(strings: Any) -> Array:
        return np.array([string.encode() for string in strings], object)

    inputs = {}
    for name in features:
        values = table[name]
        if name == "words":
            inputs["features"] = encoded(itertools.chain(*values))
            inputs["features_1"] = np.cumsum([0, *map(len, values)])
        else:
            inputs[name] = encoded(values) if values.dtype == object else values
    return inputs


def export(
    folder: Path, model: Any, features: Sequence[str], tables: list[Table], **options: Any
) -> None:
    """Exports a model as YDF does, and records a run on each table."""
    shutil.rmtree(folder, ignore_errors=True)
    model.to_tensorflow_saved_model(str(folder), mode="tf", **options)
    runs: list[Mapping[str, Array]]
    if options.get("feed_example_proto"):
        runs = [{"inputs": examples_of(table, features)} for table in tables]
    else:
        runs = [tensors_of(table, features) for table in tables]
    recording.record(folder, runs, TOLERANCE)


def write_fixtures(folder: Path) -> None:
    table = draw_table(0, 400, width=2)
    size = {"num_trees": 3, "max_depth": 4, "pure_serving_model": True, "max_vocab_count": 40}
    models = {name: recipe.train(table, **size) for name, recipe in RECIPES.items()}
    forest_ops.write(folder / "ops", models, batches=[1, 130])

    tables = [draw_table(1, rows, width=2) for rows in (20, 0)]
    export(folder / "plain", Recipe(Random, "binary", {}, FEW).train(table, **size), FEW, tables)

    features = ("age", "colour", "words")
    model = Recipe(Boosted, "classes", {}, features).train(table, **size)
    export(folder / "served", model, features, tables, servo_api=True, feed_example_proto=True)


def sweep() -> Iterator[tuple[str, Recipe]]:
    """Each learner and goal, with each kind of split and of missing values."""
    goals = [(Boosted, goal) for goal in ("binary", "classes", "regression", "ranking")]
    goals += [(Random, goal) for goal in ("binary", "integers", "regression")]
    goals += [(ydf.CartLearner, "classes")]
    variants: dict[str, tuple[Mapping[str, Any], tuple[str, ...]]] = {
        "plain": ({}, ALL_FEATURES),
        "oblique": (OBLIQUE | {"sparse_oblique_weights": "CONTINUOUS"}, ALL_FEATURES),
        "discretized": (DISCRETIZED, ALL_FEATURES),
        "na": (NA_CONDITIONS | {"categorical_algorithm": "RANDOM"}, ALL_FEATURES),
        "best_first": ({"growing_strategy": "BEST_FIRST_GLOBAL", "max_depth": -1}, ALL_FEATURES),
        "deep": ({"max_depth": 10, "min_examples": 1}, ALL_FEATURES),
        "local": (LOCAL, ALL_FEATURES),
        "local_numbers": (LOCAL, NUMBERS),
        "local_oblique": (LOCAL | OBLIQUE, NO_SETS),
        "local_discretized": (LOCAL | DISCRETIZED, NUMBERS),
        "random_local": ({"missing_value_policy": "RANDOM_LOCAL_IMPUTATION"}, NO_SETS),
    }
    for (learner, goal), (variant, (settings, features)) in itertools.product(
        goals, variants.items()
    ):
        name = f"{learner.__name__.lower()}_{goal}_{variant}"
        yield name, Recipe(learner, goal, settings, features)
    yield from RECIPES.items()
    yield "honest", Recipe(Random, "classes", AVERAGED | {"honest": True})
    yield "stumps", Recipe(Boosted, "regression", {"max_depth": 2})
    yield "no_splits", Recipe(Random, "regression", {"max_depth": 1})
    yield "log_counts", Recipe(Boosted, "counts", LOGITS | {"loss": "POISSON"})
    yield "entropy", Recipe(Boosted, "ranking", {"loss": "XE_NDCG_MART"})
    yield "local_logits", Recipe(Boosted, "classes", LOCAL | LOGITS | PRIORS)
    yield "oblique_anomalies", Recipe(ydf.IsolationForestLearner, "anomaly", OBLIQUE, FEW)


def write_sample(folder: Path) -> None:
    table = draw_table(0, 2000, towns=150)
    recipes = dict(sweep())
    models = {name: recipe.train(table, num_trees=12) for name, recipe in recipes.items()}
    forest_ops.write(folder / "ops", models, batches=[1, 5, 2000])

    # The tables have towns that the models have never seen.
    tables = [draw_table(1, rows, towns=170) for rows in (1, 2000)]
    for name in [name for name in recipes if name.endswith("_plain")] + ["oblique", "uplift"]:
        is_served = recipes[name].goal in ("binary", "classes", "integers", "regression")
        for servo, examples in itertools.product({False, is_served}, [False, True]):
            options = {"servo_api": servo, "feed_example_proto": examples}
            path = folder / f"{name}_{servo:d}{examples:d}"
            export(path, models[name], recipes[name].features, tables, **options)


def write_workloads(folder: Path) -> None:
    """Forests of YDF's default sizes, on 24 features. Their inputs are all numbers."""
    table = draw_table(0, 10_000, width=21)
    features = ("age", "grade", "member", "vector")
    whole = {"early_stopping": "NONE"}
    recipes = {
        "boosted_trees": Recipe(Boosted, "binary", whole, features),
        "boosted_classes": Recipe(Boosted, "classes", whole | {"num_trees": 100}, features),
        "random_forest": Recipe(Random, "binary", {"compute_oob_performances": False}, features),
        "oblique": Recipe(Boosted, "regression", whole | OBLIQUE, features),
    }
    for name, recipe in recipes.items():
        export(folder / name, recipe.train(table), features, [draw_table(1, 1000, width=21)])
