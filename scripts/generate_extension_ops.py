"""Writes extension_ops.pb: the OpList of the ops that TensorFlow Text and YDF register.

Needs scripts/requirements-extensions.txt.
"""

import importlib
from pathlib import Path

import op_list

NATIVE = Path(__file__).resolve().parent.parent / "native"
FILE = NATIVE / "tensorflow/src/generated/extension_ops.pb"

# Importing one of these loads its library of ops.
EXTENSIONS = ("tensorflow_text", "ydf_tf")


def main() -> None:
    built_in = op_list.registered()
    for module in EXTENSIONS:
        importlib.import_module(module)
    added = [op for name, op in op_list.registered().items() if name not in built_in]
    FILE.write_bytes(op_list.serialize(added))


if __name__ == "__main__":
    main()
