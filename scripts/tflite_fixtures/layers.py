"""Products, convolutions, pooling and resizing, in each way that they can be quantised."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from ai_edge_litert.schema_py_generated import ActivationFunctionType as Activation
from ai_edge_litert.schema_py_generated import Padding

from .formats import FLOAT, INT, QUANTIZED, Format, bias_for, ranged, symmetric
from .model import Model, Operand, Subgraph, Tensor, options

# LiteRT rounds the input of a hybrid depthwise convolution to 8 bits, and Tenon does not.
UNROUNDED_INPUT_SLACK = 0.02


class Scheme:
    """The formats of one kind of model. "hybrid" has float activations and int8 weights."""

    def __init__(self, name: str) -> None:
        self.name = name
        dtype = "float32" if name == "hybrid" else name
        self.input = ranged(dtype)
        self.output = ranged(dtype, -5, 6)

    def weights(self, channels: int, axis: int = 0) -> Format:
        if self.name in ("float32", "uint8"):
            return ranged(self.name, -0.4, 0.5)
        return symmetric("int8", channels, axis)

    def parameters(
        self, g: Subgraph, shape: list[int], axis: int, is_per_channel: bool = True
    ) -> list[Tensor]:
        """Weights and a bias."""
        weights = self.weights(shape[axis] if is_per_channel else 1, axis * is_per_channel)
        return [g.weights(weights, *shape), g.weights(bias_for(self.input, weights), shape[axis])]


def models() -> Iterator[Model]:
    for name in ("float32", "hybrid", *QUANTIZED):
        model = Model(f"layers_{name}")
        scheme = Scheme(name)
        products(model.main, scheme)
        convolutions(model.main, scheme)
        if name != "hybrid":
            images(model.main, scheme)
        yield model

    model = Model("layers_unquantized")
    volumes(model.main)
    boxes(model.main)
    yield model

    model = Model("open_batch")
    model.call_count = 2
    open_batch(model.main)
    yield model

    model = Model("layer_norm")
    layer_norm(model.main)
    yield model

    model = Model("open_channels")
    model.call_count = 2
    open_channels(model.main)
    yield model


def products(g: Subgraph, scheme: Scheme) -> None:
    x = g.input(scheme.input, 2, 3, 8)
    for is_per_channel, settings in [
        (False, options("FullyConnected", fusedActivationFunction=Activation.RELU)),
        (True, options("FullyConnected", keepNumDims=True, asymmetricQuantizeInputs=True)),
    ]:
        parameters = scheme.parameters(g, [5, 8], 0, is_per_channel)
        g.check("FULLY_CONNECTED", [x, *parameters], settings, scheme.output)
    without_bias = [x, g.weights(scheme.weights(1), 3, 24), None]
    g.check("FULLY_CONNECTED", without_bias, options("FullyConnected"), scheme.output)

    if scheme.name != "uint8":
        other = scheme.weights(1) if scheme.name == "hybrid" else ranged(scheme.input.dtype, -1, 1)
        for shape, settings in [
            ([8, 4], options("BatchMatMul")),
            ([2, 4, 8], options("BatchMatMul", adjY=True, asymmetricQuantizeInputs=True)),
            ([1, 3, 2], options("BatchMatMul", adjX=True)),
        ]:
            g.check("BATCH_MATMUL", [x, g.weights(other, *shape)], settings, scheme.output)

    if scheme.name == "hybrid":
        for table in (symmetric(), symmetric("int8", 5), symmetric("int4", 5)):
            g.check("EMBEDDING_LOOKUP", [[4, 0, 2], g.weights(table, 5, 4)], fmt=FLOAT)
        # Before the schema had int8, these weights were stored as uint8.
        old = g.weights(symmetric(), 4, 8)
        g.table_of(old).type = g.table_of(g.tensor(Format("uint8"))).type
        g.check("FULLY_CONNECTED", [x, old, None], options("FullyConnected"))
    if scheme.name == "float32":
        vector = [g.input(FLOAT, 8), *scheme.parameters(g, [3, 8], 0)]
        g.check("FULLY_CONNECTED", vector, options("FullyConnected", keepNumDims=True))
    if scheme.name == "int8":
        # With so few bits in its sums, it shows that LiteRT rounds twice.
        coarse = Format("int8", -0.4, 0.4, (0.33,))
        inputs = [x, g.weights(coarse, 8, 8), None]
        g.check("FULLY_CONNECTED", inputs, options("FullyConnected"), ranged("int8", -2.1, 2.6), 0)
        narrow = symmetric("int4", 3)
        parameters = [g.weights(narrow, 3, 8), g.weights(bias_for(x.format, narrow), 3)]
        g.check("FULLY_CONNECTED", [x, *parameters], options("FullyConnected"), scheme.output)


def convolutions(g: Subgraph, scheme: Scheme) -> None:
    x = g.input(scheme.input, 2, 5, 6, 4)
    strided = {"strideH": 2, "strideW": 3, "fusedActivationFunction": Activation.RELU6}
    dilated = {"strideH": 1, "strideW": 1, "dilationHFactor": 2, "padding": Padding.VALID}
    for geometry, is_per_channel in [(strided, True), (dilated, False)]:
        parameters = scheme.parameters(g, [3, 2, 3, 4], 0, is_per_channel)
        g.check("CONV_2D", [x, *parameters], options("Conv2D", **geometry), scheme.output)
    grouped = scheme.parameters(g, [4, 3, 3, 2], 0)
    g.check("CONV_2D", [x, *grouped], options("Conv2D", **strided), scheme.output)

    for geometry, multiplier in [(strided, 2), (dilated, 1)]:
        parameters = scheme.parameters(g, [1, 2, 3, 4 * multiplier], 3)
        settings = options("DepthwiseConv2D", depthMultiplier=multiplier, **geometry)
        slack = UNROUNDED_INPUT_SLACK if scheme.name == "hybrid" else None
        g.check("DEPTHWISE_CONV_2D", [x, *parameters], settings, scheme.output, slack)

    small = g.input(scheme.input, 2, 2, 3, 3)
    for padding, size in [(Padding.SAME, [4, 3]), (Padding.VALID, [6, 4])]:
        weights, bias = scheme.parameters(g, [2, 3, 2, 3], 0)
        settings = options("TransposeConv", padding=padding, strideH=2, strideW=1)
        settings.fusedActivationFunction = Activation.RELU if padding == Padding.SAME else 0
        g.check("TRANSPOSE_CONV", [[2, *size, 2], weights, small, bias], settings, scheme.output)


def images(g: Subgraph, scheme: Scheme) -> None:
    x = g.input(scheme.input, 1, 5, 6, 3)
    exact = 0 if x.format.scales else None
    same = options("Pool2D", strideH=2, strideW=1, filterHeight=2, filterWidth=3)
    valid = options("Pool2D", strideH=1, strideW=2, filterHeight=2, filterWidth=2)
    valid.padding = Padding.VALID
    valid.fusedActivationFunction = Activation.RELU_N1_TO_1
    for settings in (same, valid):
        g.check("AVERAGE_POOL_2D", [x], settings, slack=exact)
        g.check("MAX_POOL_2D", [x], settings, slack=exact)
    if scheme.name == "float32":
        g.check("L2_POOL_2D", [x], same)

    # The integer kernels have 10 bits for a pixel's position, so these sizes give exact ones.
    for size, flags in [
        ([10, 3], {}),
        ([9, 3], {"alignCorners": True}),
        ([4, 12], {"halfPixelCenters": True}),
    ]:
        g.check("RESIZE_BILINEAR", [x, size], options("ResizeBilinear", **flags), slack=exact)
        settings = options("ResizeNearestNeighbor", **flags)
        g.check("RESIZE_NEAREST_NEIGHBOR", [x, size], settings, slack=0)


def volumes(g: Subgraph) -> None:
    x = g.input(FLOAT, 1, 3, 4, 5, 2)
    geometry = {"strideD": 1, "strideH": 2, "strideW": 3}
    bias = g.weights(FLOAT, 3)
    forward = options("Conv3D", fusedActivationFunction=Activation.RELU, **geometry)
    g.check("CONV_3D", [x, g.weights(FLOAT, 2, 3, 2, 2, 3), bias], forward)
    dilated = options(
        "Conv3D", strideD=1, strideH=1, strideW=1, dilationWFactor=2, padding=Padding.VALID
    )
    g.check("CONV_3D", [x, g.weights(FLOAT, 2, 3, 2, 2, 3)], dilated)
    small = g.input(FLOAT, 1, 2, 2, 1, 2)
    inputs: list[Operand] = [[1, 2, 4, 3, 3], g.weights(FLOAT, 2, 3, 3, 3, 2), small, bias]
    g.check("CONV_3D_TRANSPOSE", inputs, options("Conv3D", **geometry))


def boxes(g: Subgraph) -> None:
    corners = g.model.random.uniform(0, 0.5, [12, 2])
    where = g.constant(np.hstack([corners, corners + 0.5]), FLOAT)
    scores = g.input(replace(FLOAT, low=0, high=1), 12)
    inputs = [where, scores, g.constant(9), g.constant(0.4, FLOAT), g.constant(0.2, FLOAT)]
    g.check_many("NON_MAX_SUPPRESSION_V4", inputs, None, [INT, INT])
    g.check_many("NON_MAX_SUPPRESSION_V5", [*inputs, g.constant(0, FLOAT)], None, [INT, FLOAT, INT])
    inputs[3] = g.constant(1, FLOAT)
    soft = [*inputs, g.constant(0.5, FLOAT)]
    g.check_many("NON_MAX_SUPPRESSION_V5", soft, None, [INT, FLOAT, INT])


def open_batch(g: Subgraph) -> None:
    """A small classifier of float16 weights, whose layers should each become one op."""

    def half(*shape: int) -> Tensor:
        return g.op("DEQUANTIZE", [g.weights(Format("float16"), *shape)], fmt=FLOAT, shape=shape)

    relu6 = {"strideH": 1, "strideW": 1, "fusedActivationFunction": Activation.RELU6}
    x = g.input(FLOAT, -1, 4, 4, 2)
    x = g.op("CONV_2D", [x, half(3, 2, 2, 2), half(3)], options("Conv2D", **relu6))
    x = g.op(
        "DEPTHWISE_CONV_2D", [x, half(1, 3, 3, 3), half(3)], options("DepthwiseConv2D", **relu6)
    )
    x = g.op("FULLY_CONNECTED", [x, half(5, 48), half(5)], options("FullyConnected"))
    g.check("HARD_SWISH", [x])


def open_channels(g: Subgraph) -> None:
    """Layers whose widths only a run tells, and biases that are no vectors."""
    settings = options("FullyConnected")
    g.check("FULLY_CONNECTED", [g.input(FLOAT, 3, -1), g.input(FLOAT, 4, -1), None], settings)
    x = g.input(FLOAT, 2, 3)
    for shape in ([1, 1, 2], [2, 1]):
        parameters = [g.weights(FLOAT, 2, 3), g.weights(FLOAT, *shape)]
        g.check("FULLY_CONNECTED", [x, *parameters], settings)

    inputs = [g.input(FLOAT, 1, 3, 3, -1), g.weights(FLOAT, 1, 2, 2, 6), g.weights(FLOAT, 6)]
    g.check("DEPTHWISE_CONV_2D", inputs, options("DepthwiseConv2D", strideH=1, strideW=1))


def layer_norm(g: Subgraph) -> None:
    """Keras 3's layer normalisation as the converter writes it, and a GELU."""

    def mean(x: Tensor) -> Tensor:
        return g.op("MEAN", [x, [-1]], options("Reducer", keepDims=True))

    x = g.input(FLOAT, 2, 3, 8)
    centre = mean(x)
    centred = g.op("SUB", [x, centre])
    moments = [mean(g.op("SQUARED_DIFFERENCE", [x, centre])), g.op("SQUARE", [mean(centred)])]
    variance = g.op("SUB", moments, options("Sub", fusedActivationFunction=Activation.RELU))
    inverse = g.op("RSQRT", [g.op("ADD", [variance, g.constant(1e-3, FLOAT)])])
    scaled = g.op("MUL", [centred, g.op("MUL", [inverse, g.weights(FLOAT, 8)])])
    g.check("GELU", [g.op("ADD", [scaled, g.weights(FLOAT, 8)])], options("Gelu"))
