"""Writes the SavedModels that the Java tests load."""

import shutil
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

FIXTURES = Path(__file__).resolve().parent.parent / "java" / "fixtures"


def save(model: tf.Module, name: str, signatures: dict[str, Any]) -> Path:
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(model, str(folder), signatures)
    (folder / "fingerprint.pb").unlink()
    return folder


def write_affine() -> None:
    """Two signatures over two variables."""
    model = tf.Module()
    model.weights = tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    model.bias = tf.Variable([0.5, -0.5])

    def affine(x: tf.Tensor, scale: tf.Tensor) -> dict[str, tf.Tensor]:
        y = (x @ model.weights + model.bias) * scale
        return {"y": y, "total": tf.reduce_sum(y, axis=1)}

    def bias() -> dict[str, tf.Tensor]:
        return {"bias": tf.identity(model.bias)}

    inputs = [tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([], name="scale")]
    signatures = {
        "serving_default": tf.function(affine, input_signature=inputs),
        "bias": tf.function(bias, input_signature=[]),
    }
    save(model, "affine", signatures)


def write_tally() -> None:
    """A model that adds up all that it is given, and so shows which warm-up requests have run."""
    model = tf.Module()
    model.total = tf.Variable(0.0)

    def add(x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"total": model.total.assign_add(tf.reduce_sum(x))}

    def add_examples(inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        number = tf.io.FixedLenFeature([], tf.float32, default_value=0.0)
        features = tf.io.parse_example(inputs, {"x": number, "context": number})
        return add(features["x"] + features["context"])

    signatures = {
        "serving_default": tf.function(add, input_signature=[tf.TensorSpec([None])]),
        "examples": tf.function(add_examples, input_signature=[tf.TensorSpec([None], tf.string)]),
    }
    extra = save(model, "tally", signatures) / "assets.extra"
    extra.mkdir()
    with tf.io.TFRecordWriter(str(extra / "tf_serving_warmup_requests")) as file:
        for log in tally_requests():
            file.write(log.SerializeToString(deterministic=True))


def tally_requests() -> list[PredictionLog]:
    """A request of each kind. Each adds to a digit of its own, and all of them add 22,423."""
    predict, classify, regress, multi, session = (PredictionLog() for _ in range(5))
    predict.predict_log.request.inputs["x"].CopyFrom(tf.make_tensor_proto([1.0, 2.0]))

    def put(example: tf.train.Example, name: str, value: float) -> None:
        example.features.feature[name].float_list.value.append(value)

    classify.classify_log.request.model_spec.signature_name = "examples"
    for _ in range(2):
        put(classify.classify_log.request.input.example_list.examples.add(), "x", 10)

    regress.regress_log.request.model_spec.signature_name = "examples"
    with_context = regress.regress_log.request.input.example_list_with_context
    put(with_context.context, "context", 1000)
    for _ in range(2):
        put(with_context.examples.add(), "x", 200)

    put(multi.multi_inference_log.request.input.example_list.examples.add(), "x", 10000)
    for _ in range(2):
        multi.multi_inference_log.request.tasks.add().model_spec.signature_name = "examples"

    session.session_run_log.request.fetch.append("skipped")
    return [predict, classify, regress, multi, session]


def main() -> None:
    write_affine()
    write_tally()


if __name__ == "__main__":
    main()
