"""The fused LSTMs and RNNs, and SVDF. Each model is called twice, to show its state."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ai_edge_litert.schema_py_generated import ActivationFunctionType as Activation
from ai_edge_litert.schema_py_generated import LSTMKernelType, TensorType

from .formats import FLOAT, Format, bias_for, fixed, ranged, symmetric
from .model import Model, Subgraph, Tensor, options

BATCH, STEPS, FEATURES, CELLS, PROJECTED = 2, 3, 5, 4, 3
SMALL = Format("float32", -0.5, 0.5)
# Layer normalisation is not followed to the bit, and an error of one level feeds back.
NORMALIZED_SLACK = 2


@dataclass(frozen=True)
class Variant:
    cifg: bool = False
    peephole: bool = False
    projection: bool = False
    norm: bool = False
    diagonal: bool = False

    @property
    def width(self) -> int:
        return PROJECTED if self.projection else CELLS

    def per_gate(self, g: Subgraph, fmt: Format, *shape: int) -> list[Tensor | None]:
        return [None if self.cifg and gate == 0 else g.weights(fmt, *shape) for gate in range(4)]


PLAIN = Variant()
COUPLED = Variant(cifg=True, peephole=True)
FULL = Variant(peephole=True, projection=True, norm=True)


def models() -> Iterator[Model]:
    for name, weights in [("float32", SMALL), ("hybrid", symmetric()), ("int8", symmetric())]:
        model = Model(f"recurrent_{name}")
        model.call_count = 2
        if name == "int8":
            integer_lstms(model.main)
            integer_svdf(model.main)
        else:
            lstms(model.main, weights)
            bidirectional_lstms(model.main, weights)
            rnns(model.main, weights)
        if name == "float32":
            basic_lstm(model.main)
        yield model

    for write in (lstm_open_batch, rnn_open_batch):
        model = Model(write.__name__)
        write(model.main)
        yield model

    model = Model("lstm_open_length")
    model.call_count = 2
    lstm_open_length(model.main)
    yield model


def lstm_open_length(g: Subgraph) -> None:
    x = g.input(FLOAT, BATCH, -1, FEATURES)
    states = [g.state(FLOAT, BATCH, CELLS) for _ in "hc"]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=Activation.TANH)
    g.check("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *parameters(g, PLAIN, SMALL), *states], settings)


def lstm_open_batch(g: Subgraph) -> None:
    x = g.input(FLOAT, -1, STEPS, FEATURES)
    # Converters give each call a new state so, if the batch is open.
    batch = g.op(
        "SLICE",
        [g.op("SHAPE", [x], options("Shape", outType=TensorType.INT32), Format("int32")), [0], [1]],
    )
    shape = g.op("CONCATENATION", [batch, [CELLS]], options("Concatenation"))
    states = [
        g.op("FILL", [shape, g.constant(0.1, FLOAT)], fmt=FLOAT, shape=[-1, CELLS]) for _ in "hc"
    ]
    for state in states:
        g.table_of(state).isVariable = True
    settings = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=Activation.TANH, cellClip=10.0
    )
    g.check("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *parameters(g, PLAIN, SMALL), *states], settings)


def rnn_open_batch(g: Subgraph) -> None:
    x = g.input(FLOAT, -1, FEATURES)
    weights = [
        g.weights(SMALL, CELLS, FEATURES),
        g.weights(SMALL, CELLS, CELLS),
        g.weights(SMALL, CELLS),
    ]
    settings = options("RNN", fusedActivationFunction=Activation.TANH)
    g.check("RNN", [x, *weights, g.state(FLOAT, BATCH, CELLS)], settings)


def parameters(
    g: Subgraph,
    variant: Variant,
    weights: Format,
    peepholes: Format | None = None,
    bias: Format = SMALL,
) -> list[Tensor | None]:
    """A cell's 17 inputs, from its weights to its projection's bias."""
    to_input, to_forget, _, to_output = variant.per_gate(g, peepholes or weights, CELLS)
    projection = [g.weights(weights, PROJECTED, CELLS), g.weights(bias, PROJECTED)]
    return [
        *variant.per_gate(g, weights, CELLS, FEATURES),
        *(
            variant.per_gate(g, SMALL, CELLS)
            if variant.diagonal
            else variant.per_gate(g, weights, CELLS, variant.width)
        ),
        *([to_input, to_forget, to_output] if variant.peephole else [None] * 3),
        *variant.per_gate(g, bias, CELLS),
        *(projection if variant.projection else [None] * 2),
    ]


def float_states(g: Subgraph, variant: Variant) -> list[Tensor]:
    return [g.state(FLOAT, BATCH, variant.width), g.state(FLOAT, BATCH, CELLS)]


def lstms(g: Subgraph, weights: Format) -> None:
    batch_major = g.input(FLOAT, BATCH, STEPS, FEATURES)
    time_major = g.input(FLOAT, STEPS, BATCH, FEATURES)
    one_step = g.input(FLOAT, BATCH, FEATURES)
    cases: list[tuple[Tensor, Variant, dict[str, Any]]] = [
        (batch_major, PLAIN, {"asymmetricQuantizeInputs": True}),
        (time_major, COUPLED, {"timeMajor": True, "fusedActivationFunction": Activation.RELU}),
        (batch_major, FULL, {"cellClip": 0.4, "projClip": 0.35}),
        (batch_major, Variant(diagonal=True), {"diagonalRecurrentTensors": True}),
        (one_step, FULL, {}),
        (one_step, COUPLED, {"asymmetricQuantizeInputs": True}),
    ]
    for x, variant, fields in cases:
        norms = variant.per_gate(g, FLOAT, CELLS) if variant.norm else [None] * 4
        inputs = [x, *parameters(g, variant, weights), *float_states(g, variant), *norms]
        fields = {"fusedActivationFunction": Activation.TANH, **fields}
        if x is one_step:
            g.check("LSTM", inputs, options("LSTM", **fields))
        else:
            settings = options("UnidirectionalSequenceLSTM", **fields)
            g.check("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, settings)


def bidirectional_lstms(g: Subgraph, weights: Format) -> None:
    x = g.input(FLOAT, STEPS, BATCH, FEATURES)
    other = g.input(FLOAT, STEPS, BATCH, FEATURES)
    projected = Variant(peephole=True, projection=True)
    for variant, auxiliary, has_weights in [
        (projected, None, False),
        (PLAIN, other, True),
        (COUPLED, other, False),
    ]:
        inputs: list[Tensor | None] = [
            x,
            *parameters(g, variant, weights),
            *parameters(g, variant, weights),
        ]
        inputs += [*float_states(g, variant), *float_states(g, variant), auxiliary]
        for _ in range(2):
            inputs += variant.per_gate(g, weights, CELLS, FEATURES) if has_weights else [None] * 4
        settings = options("BidirectionalSequenceLSTM", fusedActivationFunction=Activation.TANH)
        settings.mergeOutputs = has_weights
        g.check_many("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, settings, [FLOAT] * (2 - has_weights))


def basic_lstm(g: Subgraph) -> None:
    output_state, cell_state = float_states(g, PLAIN)
    weights = [g.weights(SMALL, 4 * CELLS, FEATURES + CELLS), g.weights(SMALL, 4 * CELLS)]
    inputs = [g.input(FLOAT, BATCH, FEATURES), output_state, *weights, cell_state]
    settings = options(
        "LSTM", fusedActivationFunction=Activation.TANH, kernelType=LSTMKernelType.BASIC
    )
    g.check_many("LSTM", inputs, settings, [FLOAT] * 4)


def rnns(g: Subgraph, weights: Format) -> None:
    def cell() -> list[Tensor]:
        matrices = [g.weights(weights, CELLS, FEATURES), g.weights(weights, CELLS, CELLS)]
        return [*matrices, g.weights(SMALL, CELLS), g.state(FLOAT, BATCH, CELLS)]

    tanh = {"fusedActivationFunction": Activation.TANH}
    step = g.input(FLOAT, BATCH, FEATURES)
    x = g.input(FLOAT, STEPS, BATCH, FEATURES)
    other = g.input(FLOAT, BATCH, STEPS, FEATURES)
    g.check("RNN", [step, *cell()], options("RNN", asymmetricQuantizeInputs=True, **tanh))
    g.check(
        "UNIDIRECTIONAL_SEQUENCE_RNN", [x, *cell()], options("SequenceRNN", timeMajor=True, **tanh)
    )
    auxiliary_weights = [g.weights(weights, CELLS, FEATURES) for _ in range(2)]
    for auxiliary in ([None] * 3, [other, *auxiliary_weights]):
        # LiteRT's hybrid kernel runs a time-major sequence several times over.
        settings = options("BidirectionalSequenceRNN", timeMajor=False, **tanh)
        inputs = [g.input(FLOAT, BATCH, STEPS, FEATURES), *cell(), *cell(), *auxiliary]
        g.check_many("BIDIRECTIONAL_SEQUENCE_RNN", inputs, settings, [FLOAT] * 2)

    filters = [g.weights(weights, 6, FEATURES), g.weights(weights, 6, 2), g.weights(SMALL, 3)]
    settings = options("SVDF", rank=2, fusedActivationFunction=Activation.RELU)
    g.check("SVDF", [step, *filters, g.state(FLOAT, BATCH, 12)], settings)


def integer_lstms(g: Subgraph) -> None:
    x = g.input(ranged("int8"), BATCH, STEPS, FEATURES)
    weights = symmetric()
    norm_scales = symmetric("int16", limit=1.5)
    hidden = ranged("int8", -0.9, 1)
    for variant, cell_bits in [(PLAIN, 12), (PLAIN, 16), (Variant(cifg=True), 15), (FULL, 11)]:
        output = ranged("int8", -1.5, 1.2) if variant.projection else hidden
        bias = bias_for(x.format, weights)
        inputs = [x, *parameters(g, variant, weights, symmetric("int16"), bias)]
        inputs += [
            g.state(output, BATCH, variant.width),
            g.state(fixed("int16", 2**-cell_bits), BATCH, CELLS),
        ]
        inputs += variant.per_gate(g, norm_scales, CELLS) if variant.norm else [None] * 4
        settings = options(
            "UnidirectionalSequenceLSTM", fusedActivationFunction=Activation.TANH, cellClip=0.8
        )
        slack = NORMALIZED_SLACK if variant.norm else 0
        g.check("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, settings, output, slack)
        intermediates = [*[fixed("int16", 2**-12)] * 4, hidden]
        g.table.operators[-1].intermediates = [g.tensor(fmt).index for fmt in intermediates]


def integer_svdf(g: Subgraph) -> None:
    x = g.input(ranged("int8"), BATCH, FEATURES)
    state = fixed("int16", 2**-10)
    by_time = Format("int16", -0.5, 0.5, (2**-10,))
    filters = [g.weights(symmetric(), 6, FEATURES), g.weights(by_time, 6, 2)]
    bias = Format("int32", -1, 1, (2**-20,))
    inputs = [x, *filters, g.weights(bias, 3), g.state(state, BATCH, 12)]
    g.check("SVDF", inputs, options("SVDF", rank=2, fusedActivationFunction=Activation.RELU))
