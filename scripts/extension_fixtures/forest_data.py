"""Seeded tables of examples, and forests that YDF trains on them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import ydf

from casefile import Array

Table = dict[str, Any]

MISSING_SHARE = 0.1
COLOURS = np.array(["red", "green", "blue", "grey", "pink"], object)
WORD_COUNT = 150
MEAN_SCORE = 3.5


def draw_table(seed: int, rows: int, width: int = 3, towns: int = 45) -> Table:
    """Features of every kind, with missing values, and a `score` that depends on all of them.

    `vector` has `width` numbers, and `town` is one of so many categories.
    """
    random = np.random.default_rng(seed)

    def with_gaps(values: Array, gap: object) -> Array:
        values[random.random(values.shape) < MISSING_SHARE] = gap
        return values

    vector = random.normal(size=(rows, width)).astype(np.float32)
    age = with_gaps(random.integers(18, 80, rows).astype(np.float32), np.nan)
    member = random.random(rows) < 0.4
    colour = random.integers(len(COLOURS), size=rows)
    town = random.integers(towns, size=rows)
    grade = random.integers(1, 6, rows)
    words = [random.zipf(1.2, random.integers(6)) % WORD_COUNT for _ in range(rows)]
    score = (
        np.sin(vector * 2) @ np.cos(np.arange(width))
        + np.nan_to_num(age, nan=110) / 30
        + member
        + np.cos(colour * 2)
        + np.sin(town * 5)
        + grade % 2
        + np.array([2 * np.any(each % 5 == 2) for each in words])
        + random.normal(scale=0.5, size=rows)
    )
    return {
        "age": age,
        "colour": with_gaps(COLOURS[colour], ""),
        "grade": grade,
        "member": member,
        "town": with_gaps(np.array([f"t{each}" for each in town], object), ""),
        "vector": with_gaps(vector, np.nan),
        "words": [[f"w{word}" for word in each] for each in words],
        "score": (score - MEAN_SCORE).astype(np.float32),
    }


SEMANTICS = {
    "age": ydf.Semantic.NUMERICAL,
    "colour": ydf.Semantic.CATEGORICAL,
    "grade": ydf.Semantic.CATEGORICAL,
    "member": ydf.Semantic.BOOLEAN,
    "town": ydf.Semantic.CATEGORICAL,
    "vector": ydf.Semantic.NUMERICAL,
    "words": ydf.Semantic.CATEGORICAL_SET,
}
ALL_FEATURES = tuple(SEMANTICS)
NO_SETS = tuple(name for name in SEMANTICS if name != "words")


def columns_for(goal: str, score: Array) -> tuple[Table, dict[str, Any]]:
    """The label and the other columns that a goal needs, and the learner's arguments for it."""
    task = ydf.Task
    level = np.digitize(score, [-1.5, 0, 1])
    row = np.arange(len(score))
    treated = row % 2
    uplift = {"uplift_treatment": "treated"}
    goals: dict[str, tuple[Table, dict[str, Any]]] = {
        "binary": ({"label": np.where(score > 0, "yes", "no")}, {}),
        "classes": ({"label": np.array(["low", "fair", "good", "très bien"])[level]}, {}),
        "integers": ({"label": level * 3}, {}),
        "regression": ({"label": score}, {"task": task.REGRESSION}),
        "counts": ({"label": np.round(np.exp(score / 2))}, {"task": task.REGRESSION}),
        "ranking": (
            {"label": level, "query": row // 8},
            {"task": task.RANKING, "ranking_group": "query"},
        ),
        "categorical_uplift": (
            {"label": (score * treated + row % 3 > 1).astype(int), "treated": treated},
            {"task": task.CATEGORICAL_UPLIFT, **uplift},
        ),
        "numerical_uplift": (
            {"label": score * treated, "treated": treated},
            {"task": task.NUMERICAL_UPLIFT, **uplift},
        ),
        "anomaly": ({}, {"label": None}),
    }
    return goals[goal]


@dataclass
class Recipe:
    """How to make one forest."""

    learner: Any
    goal: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    features: tuple[str, ...] = ALL_FEATURES
    # Changes the model once it is trained.
    edit: Callable[[Any], None] | None = None

    def train(self, table: Table, **size: Any) -> Any:
        """`size` has settings for the learner, over which the recipe's own take precedence."""
        columns, arguments = columns_for(self.goal, table["score"])
        arguments = {"label": "label", "num_threads": 1, **arguments, **size, **self.settings}
        if self.learner is ydf.CartLearner:
            arguments.pop("num_trees", None)

        semantics = {name: SEMANTICS[name] for name in self.features}
        if arguments.get("discretize_numerical_columns"):
            numerical = {"age", "vector"} & set(semantics)
            semantics |= dict.fromkeys(numerical, ydf.Semantic.DISCRETIZED_NUMERICAL)
        data = {name: table[name] for name in self.features} | columns
        model = self.learner(features=list(semantics.items()), **arguments).train(data, verbose=0)
        if self.edit:
            self.edit(model)
        return model
