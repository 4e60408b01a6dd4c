"""Writes the messages of YDF's model files for prost, with just the fields that Tenon reads.

Needs scripts/requirements-extensions.txt.
"""

import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

from yggdrasil_decision_forests.dataset import data_spec_pb2 as data
from yggdrasil_decision_forests.model import abstract_model_pb2 as model
from yggdrasil_decision_forests.model.decision_tree import decision_tree_pb2 as tree
from yggdrasil_decision_forests.model.gradient_boosted_trees import (
    gradient_boosted_trees_pb2 as boosted,
)
from yggdrasil_decision_forests.model.isolation_forest import isolation_forest_pb2 as isolation
from yggdrasil_decision_forests.model.random_forest import random_forest_pb2 as random
from yggdrasil_decision_forests.utils import distribution_pb2 as distribution

from generate_tensorflow_tables import NATIVE, SCALARS

FILE = NATIVE / "host/src/forest/generated/messages.rs"

STORAGE = "num_node_shards num_trees node_format"

# The name of each struct, its message, and its fields.
MESSAGES = {
    "Header": (
        model.AbstractModel,
        "name task label_col_idx input_features classification_outputs_probabilities",
    ),
    "BoostedHeader": (
        boosted.Header,
        f"{STORAGE} loss initial_predictions num_trees_per_iter output_logits",
    ),
    "RandomHeader": (random.Header, f"{STORAGE} winner_take_all_inference"),
    "IsolationHeader": (isolation.Header, f"{STORAGE} num_examples_per_trees"),
    "DataSpec": (data.DataSpecification, "columns"),
    "Column": (data.Column, "type name numerical categorical discretized_numerical boolean"),
    "NumericalSpec": (data.NumericalSpec, "mean"),
    "DiscretizedSpec": (data.DiscretizedNumericalSpec, "boundaries"),
    "BooleanSpec": (data.BooleanSpec, "count_true count_false"),
    "CategoricalSpec": (
        data.CategoricalSpec,
        "most_frequent_value number_of_unique_values is_already_integerized items",
    ),
    "Item": (data.CategoricalSpec.InternalCategoricalSpecWithoutMap.ItemsEntry, "key value"),
    "VocabValue": (data.CategoricalSpec.VocabValue, "index"),
    "Node": (tree.Node, "classifier regressor uplift anomaly_detection condition"),
    "Classifier": (tree.NodeClassifierOutput, "top_value distribution"),
    "Distribution": (distribution.IntegerDistributionDouble, "counts sum"),
    "Regressor": (tree.NodeRegressorOutput, "top_value"),
    "Uplift": (tree.NodeUpliftOutput, "treatment_effect"),
    "Anomaly": (tree.NodeAnomalyDetectionOutput, "num_examples_without_weight"),
    "NodeCondition": (tree.NodeCondition, "na_value attribute condition"),
    "Condition": (
        tree.Condition,
        "na_condition higher_condition true_value_condition contains_condition "
        "contains_bitmap_condition discretized_higher_condition oblique_condition",
    ),
    "Higher": (tree.Condition.Higher, "threshold"),
    "DiscretizedHigher": (tree.Condition.DiscretizedHigher, "threshold"),
    "ContainsVector": (tree.Condition.ContainsVector, "elements"),
    "ContainsBitmap": (tree.Condition.ContainsBitmap, "elements_bitmap"),
    "Oblique": (tree.Condition.Oblique, "attributes weights threshold na_replacements"),
}
STRUCT_NAMES = {message.DESCRIPTOR: name for name, (message, _) in MESSAGES.items()}

ENUMS = {"task": model.Task, "loss": boosted.Loss, "column_type": data.ColumnType}

# Long lists of messages stay bytes, so that only those which are needed take memory. A name need
# not be UTF-8.
AS_BYTES = {"columns", "items", "name", "node_format"}


def rust_field(field: Any) -> str:
    message = field.message_type
    if field.name in AS_BYTES or (message and message not in STRUCT_NAMES):
        wire, rust = SCALARS[field.TYPE_BYTES]
    elif message:
        wire, rust = "message", STRUCT_NAMES[message]
    else:
        wire, rust = SCALARS[field.type]

    if field.is_repeated:
        wire, rust = f"{wire}, repeated", f"Vec<{rust}>"
    elif message:
        wire, rust = f"{wire}, optional", f"Option<{rust}>"
    elif field.default_value and field.name not in AS_BYTES:
        wire += f', default = "{str(field.default_value).lower()}"'
    name = "r#type" if field.name == "type" else field.name
    return f'#[prost({wire}, tag = "{field.number}")] pub {name}: {rust},'


def rust_struct(name: str, message: Any, field_names: str) -> str:
    fields = [rust_field(message.DESCRIPTOR.fields_by_name[each]) for each in field_names.split()]
    return "\n".join(["#[derive(prost::Message)]", f"pub struct {name} {{", *fields, "}"])


def rust_enum(name: str, enum: Any) -> str:
    constants = [f"pub const {key}: i32 = {value};" for key, value in enum.items()]
    return "\n".join(["#[allow(dead_code)]", f"pub mod {name} {{", *constants, "}"])


def main() -> None:
    script = Path(__file__).name
    parts = [f"//! Generated from YDF {version('ydf')} by scripts/{script}. Do not edit."]
    parts += [rust_enum(name, enum) for name, enum in ENUMS.items()]
    parts += [rust_struct(name, *described) for name, described in MESSAGES.items()]
    FILE.write_text("\n\n".join(parts) + "\n")
    subprocess.run(["rustfmt", "--edition", "2024", FILE], check=True)


if __name__ == "__main__":
    main()
