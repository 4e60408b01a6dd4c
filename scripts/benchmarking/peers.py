"""How each of Tenon's peers loads and runs a workload, and a peer's side of a race.

A peer's library is imported only when it is asked for, since each has a process to itself.
"""

import importlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from casefile import Array, Workload

# Runs a loaded model once, and returns its results.
Runner = Callable[[], list[Any]]

# Turns off the peers' logs and usage reports. OpenVINO sends no reports if `CI` is set.
QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "ORT_DISABLE_TELEMETRY": "1", "CI": "true"}

ONNX_OPSET = "17"
LEAST_RUNS = 2


def tensorflow(workload: Workload, threads: int) -> Runner:
    from recording import open_session, tf1

    config = tf1.ConfigProto(
        intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads
    )
    session, _ = open_session(workload.model, config)
    call = session.make_callable(list(workload.fetches), list(workload.feeds))
    return lambda: call(*workload.feeds.values())


def tensorflow_with(library: str, workload: Workload, threads: int) -> Runner:
    """TensorFlow, with the ops that a library registers when it is imported."""
    importlib.import_module(library)
    return tensorflow(workload, threads)


def onnxruntime(workload: Workload, threads: int) -> Runner:
    import onnxruntime as ort

    converted = workload.model.with_suffix(".onnx")
    if not converted.exists():
        convert = [sys.executable, "-m", "tf2onnx.convert", "--opset", ONNX_OPSET]
        subprocess.run([*convert, *onnx_source(workload), "--output", converted], check=True)

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(converted, options)
    feeds = renamed_feeds(workload, (entry.name for entry in session.get_inputs()))
    return lambda: session.run(None, feeds)


def onnx_source(workload: Workload) -> list[str]:
    """The arguments that tell tf2onnx what to convert."""
    if workload.model.is_dir():
        return ["--saved-model", str(workload.model)]
    names = ["--inputs", ",".join(workload.feeds), "--outputs", ",".join(workload.fetches)]
    return ["--graphdef", str(workload.model), *names]


def openvino(workload: Workload, threads: int, precision: str = "f32") -> Runner:
    import openvino as ov

    core = ov.Core()
    network = core.read_model(workload.model)
    feeds = renamed_feeds(workload, (entry.any_name for entry in network.inputs))
    network.reshape({name: list(value.shape) for name, value in feeds.items()})
    options = {
        "INFERENCE_NUM_THREADS": threads,
        # By itself it would compute in bfloat16 on a CPU that can.
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = core.compile_model(network, "CPU", options).create_infer_request()
    return lambda: list(request.infer(feeds).values())


def litert(workload: Workload, threads: int) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(workload.model), num_threads=threads)
    interpreter.allocate_tensors()
    inputs = {entry["name"]: entry["index"] for entry in interpreter.get_input_details()}
    outputs = [entry["index"] for entry in interpreter.get_output_details()]
    feeds = renamed_feeds(workload, inputs)

    def run() -> list[Any]:
        for name, value in feeds.items():
            interpreter.set_tensor(inputs[name], value)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def renamed_feeds(workload: Workload, names: Iterable[str]) -> dict[str, Array]:
    """The feeds under a converted model's names."""

    def key(name: str) -> str:
        return name.removeprefix("serving_default_").removesuffix(":0")

    feeds = {key(name): value for name, value in workload.feeds.items()}
    return {name: feeds[key(name)] for name in names}


@dataclass(frozen=True)
class Peer:
    title: str
    # The name by which pip knows it.
    package: str
    load: Callable[[Workload, int], Runner]


PEERS = {
    "tensorflow": Peer("TensorFlow", "tensorflow", tensorflow),
    "text": Peer("TensorFlow Text", "tensorflow-text", partial(tensorflow_with, "tensorflow_text")),
    "ydf": Peer("TensorFlow with YDF", "ydf-tf", partial(tensorflow_with, "ydf_tf")),
    "onnxruntime": Peer("ONNX Runtime", "onnxruntime", onnxruntime),
    "openvino": Peer("OpenVINO", "openvino", openvino),
    "openvino-bfloat16": Peer("OpenVINO", "openvino", partial(openvino, precision="bf16")),
    "litert": Peer("LiteRT", "ai-edge-litert", litert),
}


def usual(workload: Workload, is_bfloat16: bool) -> list[str]:
    """The peers that run such a model in such a precision."""
    if workload.model.suffix == ".tflite":
        return ["litert", "openvino"]
    return ["openvino-bfloat16"] if is_bfloat16 else ["tensorflow", "onnxruntime", "openvino"]


def serve(peer: str, workload: Workload, threads: int, result_file: Path) -> None:
    """Does for a peer what dev.tenon.benchmarks.Contestant does for Tenon."""
    run = PEERS[peer].load(workload, threads)
    np.asarray(run()[0], next(iter(workload.fetches.values())).dtype).tofile(result_file)
    for seconds in sys.stdin:
        samples: list[float] = []
        end = time.perf_counter() + float(seconds)
        while len(samples) < LEAST_RUNS or time.perf_counter() < end:
            before = time.perf_counter()
            run()
            samples.append(time.perf_counter() - before)
        print("ms", 1000 * statistics.median_low(samples), flush=True)
