"""Builds a .tflite file operator by operator, with the schema's object API."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .formats import Array, Format

# The first operator code that the deprecated field cannot hold.
MAX_DEPRECATED_CODE = 127
# The operators of which LiteRT has no version 1.
FIRST_VERSIONS = {"BROADCAST_TO": 2}


@dataclass(frozen=True)
class Tensor:
    index: int
    format: Format


# A tensor, a constant of int32, or an optional input that is left out.
Operand = Tensor | int | Sequence[Any] | None


def table(kind: str, **fields: Any) -> Any:
    """One of the schema's tables."""
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), f"{kind} has no field {name}"
        setattr(made, name, value)
    return made


def options(kind: str, **fields: Any) -> Any:
    return table(f"{kind}Options", **fields)


def encode(values: Array, dtype: str) -> bytes:
    if dtype in ("int2", "int4", "uint4"):
        bits = np.unpackbits(values.reshape(-1, 1).astype(np.uint8), 1, int(dtype[-1]), "little")
        return np.packbits(bits, bitorder="little").tobytes()
    if dtype == "string":
        strings = list(values.ravel())
        offsets = 4 * (len(strings) + 2) + np.cumsum([0, *map(len, strings)])
        return np.array([len(strings), *offsets], np.int32).tobytes() + b"".join(strings)
    return values.astype(dtype).tobytes()


class Model:
    """A file in the making. `main` is its first subgraph."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self.root = table(
            "Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")]
        )
        self.operators: list[str] = []
        self.main = Subgraph(self)
        # More than one shows what is kept between calls.
        self.call_count = 1
        # Whether only the XNNPACK delegate has kernels for it.
        self.needs_delegate = False

    def operator_code(self, name: str) -> int:
        if name not in self.operators:
            code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
            entry = table("OperatorCode", deprecatedBuiltinCode=min(code, MAX_DEPRECATED_CODE))
            entry.version = FIRST_VERSIONS.get(name, 1)
            if code == schema.BuiltinOperator.CUSTOM:
                entry.customCode = name
            elif code >= MAX_DEPRECATED_CODE:
                entry.builtinCode = code
            self.operators.append(name)
            self.root.operatorCodes.append(entry)
        return self.operators.index(name)

    def to_bytes(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())


class Subgraph:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.index = len(model.root.subgraphs)
        self.table = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.root.subgraphs.append(self.table)
        self.inputs: list[tuple[Tensor, list[int]]] = []
        # By the index of an output's tensor, where the default does not hold.
        self.slack: dict[int, float] = {}

    def tensor(self, fmt: Format, shape: Sequence[int] = (), name: str = "t") -> Tensor:
        """A size of -1 is open."""
        index = len(self.table.tensors)
        kind = getattr(schema.TensorType, fmt.dtype.upper())
        made = table("Tensor", name=f"{name}_{index}", type=kind, shape=list(map(abs, shape)))
        if -1 in shape:
            made.shapeSignature = list(shape)
        if fmt.scales:
            made.quantization = table(
                "QuantizationParameters",
                scale=list(fmt.scales),
                zeroPoint=[fmt.zero_point] * len(fmt.scales),
                quantizedDimension=fmt.axis,
            )
        self.table.tensors.append(made)
        return Tensor(index, fmt)

    def table_of(self, tensor: Tensor) -> Any:
        return self.table.tensors[tensor.index]

    def input(self, fmt: Format, *shape: int) -> Tensor:
        tensor = self.tensor(fmt, shape, "x")
        self.table.inputs.append(tensor.index)
        self.inputs.append((tensor, list(shape)))
        return tensor

    def constant(self, values: Any, fmt: Format | str = "int32") -> Tensor:
        fmt = Format(fmt) if isinstance(fmt, str) else fmt
        tensor = self.tensor(fmt, np.shape(values), "c")
        buffers = self.model.root.buffers
        self.table_of(tensor).buffer = len(buffers)
        data = np.frombuffer(encode(np.asarray(values), fmt.dtype), np.uint8)
        buffers.append(table("Buffer", data=data))
        return tensor

    def weights(self, fmt: Format, *shape: int) -> Tensor:
        """A constant with random elements."""
        return self.constant(fmt.draw(self.model.random, list(shape)), fmt)

    def state(self, fmt: Format, *shape: int) -> Tensor:
        tensor = self.tensor(fmt, shape, "state")
        self.table_of(tensor).isVariable = True
        return tensor

    def add(
        self, name: str, inputs: Sequence[Operand], outputs: Sequence[Tensor], settings: Any = None
    ) -> Any:
        """Adds an operator. Its settings are a table of options, or a custom operator's bytes."""
        operator = table(
            "Operator",
            opcodeIndex=self.model.operator_code(name),
            inputs=[self.index_of(operand) for operand in inputs],
            outputs=[output.index for output in outputs],
        )
        kind = type(settings).__name__.removesuffix("T")
        if isinstance(settings, bytes):
            operator.customOptions = list(settings)
        elif hasattr(schema.BuiltinOptions, kind):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = settings
        elif settings is not None:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            operator.builtinOptions2 = settings
        self.table.operators.append(operator)
        return operator

    def index_of(self, operand: Operand) -> int:
        if operand is None:
            return -1
        return (operand if isinstance(operand, Tensor) else self.constant(operand)).index

    def op(
        self,
        name: str,
        inputs: Sequence[Operand],
        settings: Any = None,
        fmt: Format | None = None,
        shape: Sequence[int] = (),
    ) -> Tensor:
        """Adds an operator with one output, by default in the format of its first tensor.

        LiteRT infers most shapes, so few need to be stated.
        """
        fmt = fmt or next(operand.format for operand in inputs if isinstance(operand, Tensor))
        output = self.tensor(fmt, shape, name)
        self.add(name, inputs, [output], settings)
        return output

    def output(self, *tensors: Tensor, slack: float | None = None) -> None:
        for tensor in tensors:
            self.table.outputs.append(tensor.index)
            if slack is not None:
                self.slack[tensor.index] = slack

    def check(
        self,
        name: str,
        inputs: Sequence[Operand],
        settings: Any = None,
        fmt: Format | None = None,
        slack: float | None = None,
    ) -> None:
        """Adds an operator whose one result is an output of the subgraph."""
        self.output(self.op(name, inputs, settings, fmt), slack=slack)

    def check_many(
        self, name: str, inputs: Sequence[Operand], settings: Any, formats: Sequence[Format]
    ) -> None:
        outputs = [self.tensor(fmt, name=name) for fmt in formats]
        self.add(name, inputs, outputs, settings)
        self.output(*outputs)
