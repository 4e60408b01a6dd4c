"""Control flow, variables, tables, random numbers and custom operators."""

from collections.abc import Iterator

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType
from flatbuffers import flexbuffers

from .formats import BOOL, FLOAT, INT, LONG, RESOURCE, STRING, Format, ranged
from .model import Model, Subgraph, Tensor, options

# The values of TfLitePadding, in the options of MediaPipe's operators.
SAME = 1
VALID = 2


def models() -> Iterator[Model]:
    for write in (
        branches,
        case,
        loop,
        loop_gaining_an_axis,
        variables,
        tables,
        random_numbers,
        detection,
        audio,
        mediapipe,
    ):
        model = Model(write.__name__)
        write(model.main)
        yield model


def branch(model: Model, name: str) -> int:
    body = Subgraph(model)
    body.output(body.op(name, [body.input(FLOAT, 3), body.weights(FLOAT, 3)], shape=[3]))
    return body.index


def branches(g: Subgraph) -> None:
    model = g.model
    model.call_count = 4
    x = g.input(FLOAT, 3)
    either = options(
        "If", thenSubgraphIndex=branch(model, "ADD"), elseSubgraphIndex=branch(model, "MUL")
    )
    g.check("IF", [g.input(BOOL, 1), x], either, FLOAT)
    composite = options("StableHLOComposite", name="example.shift", compositeAttributes=[0])
    composite.decompositionSubgraphIndex = branch(model, "SUB")
    g.check("STABLEHLO_COMPOSITE", [x], composite)


def case(g: Subgraph) -> None:
    """LiteRT takes all of a file's other subgraphs for the branches."""
    g.model.call_count = 6
    indices = [branch(g.model, name) for name in ("ADD", "SUB", "MUL")]
    inputs = [g.input(Format("int32", -1, 3)), g.input(FLOAT, 3)]
    g.check(
        "STABLEHLO_CASE", inputs, options("StablehloCase", branchSubgraphIndices=indices), FLOAT
    )


def loop(g: Subgraph) -> None:
    """A loop of a counter, a vector that grows, and one that stays."""
    g.model.call_count = 3
    condition, body = Subgraph(g.model), Subgraph(g.model)
    counter, _, _ = condition.input(INT), condition.input(FLOAT, 3), condition.input(FLOAT, 3)
    condition.check("LESS", [counter, 4], fmt=BOOL)
    counter, grown, step = body.input(INT), body.input(FLOAT, 3), body.input(FLOAT, 3)
    longer = body.op(
        "CONCATENATION", [body.op("TANH", [grown]), step], options("Concatenation"), shape=[3]
    )
    body.output(body.op("ADD", [counter, 1]), longer, step)
    subgraphs = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    inputs = [g.input(Format("int32", 1, 5)), g.input(FLOAT, 3), g.weights(FLOAT, 3)]
    g.check_many("WHILE", inputs, subgraphs, [INT, FLOAT, FLOAT])


def loop_gaining_an_axis(g: Subgraph) -> None:
    """The counter starts as a scalar, and the body makes it a vector."""
    condition, body = Subgraph(g.model), Subgraph(g.model)
    condition.check("LESS", [condition.input(INT), 4], fmt=BOOL)
    body.check("ADD", [body.input(INT), [1]])
    subgraphs = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    g.check("WHILE", [g.input(Format("int32", 0, 2))], subgraphs)


def handle(g: Subgraph, name: str) -> Tensor:
    return g.op("VAR_HANDLE", [], options("VarHandle", container="", sharedName=name), RESOURCE)


def variables(g: Subgraph) -> None:
    model = g.model
    model.call_count = 3
    start = Subgraph(model)
    start.add("ASSIGN_VARIABLE", [handle(start, "total"), start.weights(FLOAT, 2)], [])
    start.add("ASSIGN_VARIABLE", [handle(start, "log"), start.weights(FLOAT, 1)], [])
    g.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    x = g.input(FLOAT, 2)

    log = handle(g, "log")
    # LiteRT lets the size of what it reads vary only if no shape is stated.
    old = g.op("READ_VARIABLE", [log], fmt=FLOAT)
    longer = g.op("CONCATENATION", [old, x], options("Concatenation"), shape=[-1])
    g.add("ASSIGN_VARIABLE", [log, longer], [])
    g.output(longer)

    # A loop adds x to a variable twice. It is read before and after.
    condition, body = Subgraph(model), Subgraph(model)
    counter, _, _ = condition.input(INT), condition.input(RESOURCE), condition.input(FLOAT, 2)
    condition.check("LESS", [counter, 2], fmt=BOOL)
    counter, total, term = body.input(INT), body.input(RESOURCE), body.input(FLOAT, 2)
    old = body.op("READ_VARIABLE", [total], fmt=FLOAT, shape=[2])
    body.add("ASSIGN_VARIABLE", [total, body.op("ADD", [old, term], shape=[2])], [])
    body.output(body.op("ADD", [counter, 1]), total, term)

    total = handle(g, "total")
    g.output(g.op("READ_VARIABLE", [total], fmt=FLOAT, shape=[2]))
    results = [g.tensor(INT), g.tensor(RESOURCE), g.tensor(FLOAT, [2])]
    subgraphs = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    g.add("WHILE", [0, total, x], results, subgraphs)
    g.output(g.op("READ_VARIABLE", [total], fmt=FLOAT, shape=[2]))


def tables(g: Subgraph) -> None:
    def table(where: Subgraph) -> Tensor:
        types = {"keyDtype": TensorType.INT64, "valueDtype": TensorType.STRING}
        return where.op("HASHTABLE", [], options("Hashtable", tableId=7, **types), RESOURCE, [1])

    start = Subgraph(g.model)
    entries = [start.constant([1, 3, 4], LONG), start.constant([b"one", b"three", b"four"], STRING)]
    start.add("HASHTABLE_IMPORT", [table(start), *entries], [])
    g.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    words = table(g)
    keys = g.input(Format("int64", 0, 5), 2, 4)
    g.check("HASHTABLE_FIND", [words, keys, g.constant([b"?"], STRING)], fmt=STRING)
    g.check("HASHTABLE_SIZE", [words], fmt=LONG)


def random_numbers(g: Subgraph) -> None:
    """With seeds, LiteRT's first numbers are TensorFlow's."""
    seeds = options("Random", seed=11, seed2=5)
    g.check("RANDOM_UNIFORM", [[2, 4]], seeds, FLOAT)
    g.check("RANDOM_STANDARD_NORMAL", [[2, 4]], seeds, FLOAT)
    g.check("MULTINOMIAL", [g.input(FLOAT, 1, 4), 8], seeds, LONG)


def detection(g: Subgraph) -> None:
    """Scores of 8 bits have many ties, whose order shows."""
    count = 40
    for dtype in ("float32", "uint8"):
        encodings = g.input(ranged(dtype), 1, count, 4)
        scores = g.input(ranged(dtype, 0, 1), 1, count, 4)
        anchors = g.weights(ranged(dtype, 0.2, 0.8), count, 4)
        variants: list[dict[str, float]] = [
            {},
            {"max_classes_per_detection": 2, "num_classes": 4},
            {"use_regular_nms": True, "detections_per_class": 3},
            {"use_regular_nms": True, "max_detections": 20, "nms_score_threshold": 0.9},
        ]
        for more in variants:
            settings = {
                "max_detections": 6,
                "max_classes_per_detection": 1,
                "nms_score_threshold": 0.3,
                "nms_iou_threshold": 0.4,
                "num_classes": 3,
                **{"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0},
                **more,
            }
            encoded = bytes(flexbuffers.Dumps(settings))
            inputs = [encodings, scores, anchors]
            g.check_many("TFLite_Detection_PostProcess", inputs, encoded, [FLOAT] * 4)


def audio(g: Subgraph) -> None:
    windows = bytes(
        flexbuffers.Dumps({"window_size": 100, "stride": 60, "magnitude_squared": True})
    )
    spectrogram = g.op("AudioSpectrogram", [g.input(FLOAT, 200, 1)], windows)
    g.output(spectrogram)
    bands = {
        "upper_frequency_limit": 4000,
        "lower_frequency_limit": 20,
        "filterbank_channel_count": 10,
        "dct_coefficient_count": 6,
    }
    g.check("Mfcc", [spectrogram, [16000]], bytes(flexbuffers.Dumps(bands)))


def mediapipe(g: Subgraph) -> None:
    g.model.needs_delegate = True
    x = g.input(FLOAT, 1, 4, 6, 2)
    weights = [g.weights(FLOAT, 3, 2, 2, 2), g.weights(FLOAT, 3)]
    strides = np.array([SAME, 2, 2], np.int32).tobytes()
    g.output(g.op("Convolution2DTransposeBias", [x, *weights], strides, shape=[1, 8, 12, 3]))

    def windows(padding: int) -> bytes:
        return np.array([padding, 3, 2, 3, 2, 0, 0, 0, 0, 0], np.int32).tobytes()

    pooled = [g.tensor(FLOAT, [1, 2, 2, 2], name) for name in ("maxima", "positions")]
    g.add("MaxPoolingWithArgmax2D", [x], pooled, windows(SAME))
    g.output(pooled[0], g.op("MaxUnpooling2D", pooled, windows(VALID), shape=[1, 4, 6, 2]))
