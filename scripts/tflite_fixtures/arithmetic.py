"""Element-wise operators and reductions."""

from collections.abc import Iterator

from ai_edge_litert.schema_py_generated import ActivationFunctionType as Activation
from ai_edge_litert.schema_py_generated import TensorType

from .formats import BOOL, FLOAT, INT, LONG, POSITIVE, QUANTIZED, Format, fixed, ranged
from .model import Model, Subgraph, options

COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
# LiteRT's int16 kernels for these functions interpolate in tables of 256 or 512 entries.
TABLE_SLACK = 8


def models() -> Iterator[Model]:
    model = Model("arithmetic_levels")
    on_levels(model.main)
    yield model

    for dtype in ("float32", *QUANTIZED):
        model = Model(f"arithmetic_{dtype}")
        functions(model.main, dtype)
        binary(model.main, dtype)
        reductions(model.main, dtype)
        yield model
    model = Model("arithmetic_unquantized")
    on_floats(model.main)
    on_integers(model.main)
    conversions(model.main)
    yield model


def on_levels(g: Subgraph) -> None:
    """Kernels that ignore some scales, and those that take or give int32."""
    x = g.input(ranged("int8"), 1, 2, 4, 2)
    y = g.input(ranged("int8", -1, 4), 2, 3)
    other = ranged("int8", -3, 5)
    for name in ("MAXIMUM", "MINIMUM"):
        g.check(name, [x, g.weights(y.format, 2)], fmt=other, slack=0)
    windows = options("Pool2D", strideH=2, strideW=2, filterHeight=2, filterWidth=2)
    g.check("MAX_POOL_2D", [x], windows, other, slack=0)
    g.check_many("TOPK_V2", [y, 2], None, [other, INT])

    plain = g.input(Format("int8", -99, 99), 3, 3)
    g.check("BATCH_MATMUL", [plain, plain], options("BatchMatMul", adjY=True), INT)
    g.check("BATCH_MATMUL", [x, y], options("BatchMatMul"), fixed("int32", 0.5), slack=0)
    for dtype in ("int8", "int16"):
        g.check("QUANTIZE", [g.input(fixed("int32", 1e-3), 8)], fmt=ranged(dtype))


def functions(g: Subgraph, dtype: str) -> None:
    x = g.input(ranged(dtype, -4, 7), 3, 8)
    wide = ranged(dtype, -3, 8)
    exact = 0 if dtype in ("int8", "uint8") else None
    slack = TABLE_SLACK if dtype == "int16" else None
    for name in ("RELU", "RELU6"):
        g.check(name, [x], fmt=wide, slack=exact)
    g.check("LEAKY_RELU", [x], options("LeakyRelu", alpha=0.3), wide, exact)

    unit = signed_unit = logarithms = FLOAT
    if dtype == "int16":
        unit = signed_unit = fixed(dtype, 2**-15)
    elif dtype in QUANTIZED:
        middle = 128 if dtype == "uint8" else 0
        unit = fixed(dtype, 1 / 256, middle - 128)
        signed_unit = fixed(dtype, 1 / 128, middle)
        logarithms = fixed(dtype, 1 / 16, middle + 127)
    g.check("LOGISTIC", [x], fmt=unit, slack=slack)
    g.check("TANH", [x], fmt=signed_unit, slack=slack)
    g.check("SOFTMAX", [x], options("Softmax", beta=0.7), unit, slack)
    if dtype != "int16":
        for name in ("HARD_SWISH", "RELU_N1_TO_1", "RELU_0_TO_1"):
            g.check(name, [x], fmt=wide)
        for approximate in (False, True):
            g.check("GELU", [x], options("Gelu", approximate=approximate), wide)
        g.check("LOG_SOFTMAX", [x], fmt=logarithms)
        g.check("L2_NORMALIZATION", [x], options("L2Norm"), signed_unit)
        g.check("PRELU", [x, g.weights(ranged(dtype, -0.5, 0.7), 8)], fmt=wide)
    if dtype != "uint8":
        positive = g.input(ranged(dtype, 0.5, 3), 12)
        g.check("ABS", [x], fmt=wide)
        for name in ("EXP", "LOG", "RSQRT"):
            g.check(name, [positive], fmt=ranged(dtype, -1, 21), slack=slack)


def binary(g: Subgraph, dtype: str) -> None:
    x = g.input(ranged(dtype), 2, 3, 4)
    y = g.input(ranged(dtype, -1, 3), 3, 1)
    result = ranged(dtype, -4, 4.5)
    for name, activation in [
        ("Add", Activation.NONE),
        ("Add", Activation.RELU_N1_TO_1),
        ("Sub", Activation.RELU),
        ("Mul", Activation.RELU6),
    ]:
        g.check(name.upper(), [x, y], options(name, fusedActivationFunction=activation), result)
    alike = g.weights(x.format, 4)
    for name in ("MAXIMUM", "MINIMUM"):
        g.check(name, [x, alike], slack=0)
    if dtype != "int16":
        for name in COMPARISONS:
            g.check(name, [x, y], fmt=BOOL)
        g.check("ARG_MAX", [x, [1]], options("ArgMax", outputType=TensorType.INT32), INT)
        g.check("ARG_MIN", [x, -1], options("ArgMin", outputType=TensorType.INT64), LONG)
    if dtype in ("float32", "int8"):
        g.check("SQUARED_DIFFERENCE", [x, y], fmt=ranged(dtype, 0, 20))
    if dtype in ("float32", "uint8"):
        g.check("DIV", [x, g.weights(ranged(dtype, 1, 3), 4)], options("Div"), result)


def reductions(g: Subgraph, dtype: str) -> None:
    x = g.input(ranged(dtype), 2, 3, 5, 4)
    keep = options("Reducer", keepDims=True)
    drop = options("Reducer")
    g.check("MEAN", [x, [1, 2]], keep, ranged(dtype, -1, 1.5))
    g.check("MEAN", [x, [-1, 3, 1]], drop)
    g.check("SUM", [x, 2], drop, ranged(dtype, -9, 11))
    g.check("REDUCE_MAX", [x, [0, 2]], keep, slack=0)
    g.check("REDUCE_MIN", [x, [1]], drop, slack=0)
    g.check_many("TOPK_V2", [x, 2], None, [x.format, INT])
    if dtype in ("float32", "int8"):
        g.check("REDUCE_PROD", [x, [0]], drop, ranged(dtype, -5, 6.5))


def on_floats(g: Subgraph) -> None:
    x = g.input(Format("float32", -4, 4), 2, 6)
    y = g.input(POSITIVE, 2, 6)
    for name in ("CEIL", "COS", "ELU", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE"):
        g.check(name, [x])
    g.check("SQRT", [y])
    for name in ("ATAN2", "FLOOR_DIV", "FLOOR_MOD"):
        g.check(name, [x, y])
    g.check("POW", [y, x])
    g.check("ADD_N", [x, y, x])
    g.check("CUMSUM", [x, 1], options("Cumsum", exclusive=True))
    g.check("CUMSUM", [x, -2], options("Cumsum", reverse=True))
    g.check("BUCKETIZE", [x], options("Bucketize", boundaries=[-1.0, 0.5, 2.0]), INT)
    g.check("FAKE_QUANT", [x], options("FakeQuant", min=-3.0, max=2.0, numBits=5))
    local = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.6)
    g.check("LOCAL_RESPONSE_NORMALIZATION", [g.input(FLOAT, 1, 2, 2, 7)], local)

    rows = g.input(FLOAT, 5, 2)
    g.check("SEGMENT_SUM", [rows, [0, 0, 1, 1, 2]])
    for name in ("MAX", "MIN", "PROD", "SUM"):
        g.check(f"UNSORTED_SEGMENT_{name}", [rows, [2, 0, -1, 2, 1], 3])

    spectrum = g.op("RFFT2D", [x, [2, 8]], fmt=Format("complex64"))
    for name in ("COMPLEX_ABS", "IMAG", "REAL"):
        g.check(name, [spectrum], fmt=FLOAT)
        g.check(name, [g.constant([0.1 - 3j, -2 + 1j], "complex128")], fmt=Format("float64"))


def on_integers(g: Subgraph) -> None:
    x = g.input(INT, 2, 4)
    divisors = [3, -4, 7, 1]
    g.check("ADD", [x, divisors], options("Add", fusedActivationFunction=Activation.RELU6))
    g.check("DIV", [x, divisors], options("Div"))
    for name in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR"):
        g.check(name, [x, divisors])
    for name in ("POW", "RIGHT_SHIFT"):
        g.check(name, [x, [0, 1, 2, 3]])
    g.check("MEAN", [x, 1], options("Reducer"))

    p = g.input(BOOL, 3, 2)
    q = g.input(BOOL, 2)
    g.check("LOGICAL_NOT", [p])
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        g.check(name, [p, q])
    for name in ("REDUCE_ALL", "REDUCE_ANY"):
        g.check(name, [p, 1], options("Reducer"))


def conversions(g: Subgraph) -> None:
    x = g.input(Format("float32", -5, 5), 16)
    for dtype in ("int32", "bool", "int64", "float16"):
        g.check("CAST", [x], fmt=Format(dtype))
    g.check("BITCAST", [x], fmt=Format("uint8"))
    for dtype in QUANTIZED:
        quantized = g.op("QUANTIZE", [x], fmt=ranged(dtype, -3, 4))
        g.output(quantized, slack=0)
        g.check("DEQUANTIZE", [quantized], fmt=FLOAT)
        g.check("QUANTIZE", [quantized], fmt=ranged("int8", -2.3, 5.1), slack=1)
    by_channel = Format("int8", scales=(0.02, 0.05, 0.11), zero_point=3, axis=1)
    quantized = g.op("QUANTIZE", [g.input(FLOAT, 2, 3, 2)], fmt=by_channel, shape=[2, 3, 2])
    g.check("DEQUANTIZE", [quantized], fmt=FLOAT)
    g.check("DEQUANTIZE", [g.weights(Format("float16"), 5)], fmt=FLOAT)
