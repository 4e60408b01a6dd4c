"""Reads TensorFlow's registry of ops, for the scripts that generate Tenon's copy of it."""

from collections.abc import Iterable
from typing import Any

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session


def registered() -> dict[str, Any]:
    """The definition of each op that this process has registered so far, by its name."""
    serialized = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    return {op.name: op for op in op_def_pb2.OpList.FromString(serialized).op}


def serialize(ops: Iterable[Any]) -> bytes:
    """An OpList without the ops' prose, sorted so that an op is found by binary search."""
    ordered = sorted(ops, key=lambda op: op.name)
    for op in ordered:
        op.ClearField("summary")
        for part in [op, *op.input_arg, *op.output_arg, *op.attr]:
            part.ClearField("description")
    return bytes(op_def_pb2.OpList(op=ordered).SerializeToString(deterministic=True))
