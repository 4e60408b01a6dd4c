"""TensorFlow's functions on the symbolic tensors of Keras 2, which become layers."""

from operator import attrgetter
from typing import Any

import numpy as np
import tensorflow as tf
from tf_keras import applications, backend
from tf_keras.src.engine.base_layer import TensorFlowOpLayer

from keras_fixtures.operations import integers
from keras_fixtures.writer import Case, Sketch


def call_each(s: Sketch, module: Any, names: str, *arguments: Any, **keywords: Any) -> None:
    """Adds the results of some functions of a module, all for the same arguments."""
    s.output([attrgetter(name)(module)(*arguments, **keywords) for name in names.split()])


def arithmetic(s: Sketch) -> None:
    x, y = s.input(s.floats(2, 3)), s.input(s.floats(2, 3))
    fraction = s.input(s.random.uniform(0.1, 0.9, (2, 3)).astype(np.float32))
    ints = integers(s, 1, 9, 2, 3)
    math = tf.math
    call_each(s, math, "abs asinh atan ceil cos cosh erf erfc exp expm1 floor is_finite is_inf", x)
    call_each(s, math, "is_nan log_sigmoid negative reciprocal rint round sigmoid sign sin sinh", x)
    call_each(s, math, "softplus square tan tanh l2_normalize cumsum cumprod count_nonzero", x)
    call_each(s, math, "acos asin atanh lgamma log log1p rsqrt sqrt", fraction)
    call_each(s, math, "add atan2 divide divide_no_nan floordiv floormod maximum minimum", x, y)
    call_each(s, math, "multiply multiply_no_nan squared_difference subtract", x, y)
    call_each(s, math, "xdivy xlog1py xlogy", x, fraction)
    call_each(s, math, "equal greater greater_equal less less_equal not_equal", ints, 4)
    call_each(s, math, "logical_and logical_or logical_xor", x > 0, y > 0)
    call_each(s, tf.bitwise, "bitwise_and bitwise_or bitwise_xor left_shift right_shift", ints, 2)
    call_each(s, tf.nn, "elu gelu leaky_relu log_softmax relu relu6 selu silu softmax softsign", x)
    call_each(s, math, "reduce_euclidean_norm reduce_logsumexp reduce_max reduce_mean", x, axis=1)
    call_each(s, math, "reduce_min reduce_prod reduce_std reduce_sum reduce_variance argmax", x, 1)
    call_each(s, math, "reduce_all reduce_any", x > 0, keepdims=True)
    call_each(s, tf, "argmin argsort identity norm ones_like sort stop_gradient zeros_like", x)
    s.output(x + 3.0, 1 - x, x * (1 / 6), x / [1, 2, 4], fraction**2, -x, ints / 2, ints // 2)
    s.output(~(x > 0), tf.add_n([x, y, x]), math.acosh(fraction + 1))
    s.output(tf.cast(ints, tf.float32), tf.saturate_cast(x * 300, tf.int8), tf.bitwise.invert(ints))
    s.output(tf.clip_by_value(x, -0.5, y + 3), tf.where(x > 0, x, 0.0), tf.where(x > 0))
    s.output(tf.compat.v1.where(x[:, 0] > 0, x, y), tf.scalar_mul(2.0, x), tf.truncatemod(ints, 3))
    s.output(tf.nn.gelu(x, True), tf.nn.silu(x, 2.0), tf.nn.softmax(x, 0), tf.nn.moments(x, [1]))
    s.output(tf.cumsum(x, 1, True, True), tf.argmax(x, -1, tf.int32), tf.norm(x, 1, 1, True))
    s.output(tf.sort(x, 0, "DESCENDING"), math.top_k(x, 2), math.in_top_k(ints[:, 0] % 3, x, 1))
    s.output(tf.linalg.normalize(x, axis=1), tf.nn.crelu(x), tf.nn.l2_loss(x), tf.realdiv(x, y))
    call_each(s, backend, "binary_crossentropy categorical_crossentropy", y, fraction)
    s.output(tf.nn.sigmoid_cross_entropy_with_logits(fraction, x))

    strings = tf.strings
    text = s.input(np.array([[" Oak 1 "], ["é2"]]))
    call_each(s, strings, "lower strip upper", text)
    s.output(strings.to_number(strings.regex_replace(text, r"\D", "")), strings.as_string(ints))
    s.output(strings.to_hash_bucket_fast(text, 99))
    s.output(tf.nn.batch_normalization(x, y, fraction, [1.0, 2.0, 3.0], None, 0.01))


def arrangement(s: Sketch) -> None:
    x, y = s.input(s.floats(2, 3, 3), open_axes=(0, 1)), s.input(s.floats(2, 3, 3))
    ids = integers(s, 0, 2, 2, 2)
    batch, steps = tf.shape(x)[0], tf.shape(x)[1]
    s.output(x[:, 1], x[:, :, ::-1], x[:, None, -1:], x[:, : steps - 1], x[:, steps - 2], x[None])
    s.output(tf.reshape(x, [batch, steps * 3]), tf.reshape(y, (-1, 9)), tf.tile(x, [1, batch, 1]))
    s.output(tf.concat([x, y], -1), tf.stack([x, y], 1), tf.unstack(y, axis=2))
    s.output(tf.split(y, 3, 1), tf.split(y, [1, -1], 2), tf.squeeze(tf.expand_dims(x, 1), [1]))
    call_each(s, tf, "rank size transpose linalg.trace linalg.diag_part linalg.matrix_transpose", y)
    s.output(tf.transpose(x, [0, 2, 1]), tf.reverse(x, [1]), tf.roll(x, 1, 2), tf.repeat(x, 2, 1))
    s.output(tf.pad(x, [[0, 0], [1, 0], [0, 1]], "SYMMETRIC"), tf.ensure_shape(x, [None, 3, 3]))
    s.output(tf.slice(x, [0, 1, 0], [-1, 2, 2]), tf.strided_slice(x, [0, 0], [2, 3], [1, 2]))
    s.output(tf.gather(x, [2, 0], axis=1), tf.gather(x, ids, batch_dims=1), tf.gather_nd(x, ids))
    s.output(tf.gather_nd(x, ids, batch_dims=1), tf.boolean_mask(y, x[:, :, 0] > 0))
    s.output(tf.one_hot(ids, 3), tf.one_hot(ids, 2, 5, -1, axis=1), tf.sequence_mask(ids + 1, 3))
    s.output(tf.scatter_nd(ids, x[:, 0], [2, 2, 3]), tf.tensor_scatter_nd_add(x, ids, y[:, 0]))
    s.output(tf.math.unsorted_segment_sum(x, ids[:, 0], 2), tf.linalg.band_part(x, -1, 0))
    s.output(tf.range(steps), tf.fill([batch, 2], 1.5), tf.zeros([batch, 2]), tf.ones([steps]))
    s.output(tf.eye(steps), tf.broadcast_to(x[:, :1], tf.shape(y)))
    s.output(tf.linalg.diag(x[:, 0]), backend.batch_flatten(x), tf.nn.embedding_lookup(y, ids))
    s.output(tf.linspace(x[0, 0], x[0, 1], 4), tf.tensor_scatter_nd_update(x, [[0, 1]], y[:1, 0]))
    segments = "unsorted_segment_max unsorted_segment_min unsorted_segment_prod"
    call_each(s, tf.math, segments, y, [0, 0], 1)
    s.output(x @ y, tf.matmul(x, y, transpose_b=True), tf.matmul(x, s.floats(3, 2)))
    s.output(tf.tensordot(x, y, [[2], [1]]), tf.linalg.cross(x, y))


def media(s: Sketch) -> None:
    image, legacy = tf.image, tf.compat.v1.image
    x = s.input(s.random.uniform(0, 1, (1, 4, 4, 3)).astype(np.float32))
    call_each(s, image, "flip_left_right flip_up_down hsv_to_rgb per_image_standardization", x)
    call_each(s, image, "rgb_to_hsv rgb_to_yuv rot90 transpose", x)
    call_each(s, image, "adjust_brightness adjust_contrast central_crop", x, 0.5)
    call_each(s, image, "resize_with_crop_or_pad resize_with_pad", x, 3, 5)
    pixels = image.convert_image_dtype(x, tf.uint8)
    s.output(image.convert_image_dtype(pixels, tf.float32), image.rgb_to_grayscale(pixels))
    call_each(s, legacy, "resize resize_bicubic resize_bilinear resize_nearest_neighbor", x, (3, 2))
    s.output(image.resize(x, (3, 2)), image.resize(x, tf.shape(x)[1:3] // 2, "nearest"))
    s.output(image.resize(x, (2, 9), "area", True), legacy.resize(x, (2, 3), align_corners=True))
    s.output(image.grayscale_to_rgb(image.rgb_to_grayscale(x)))
    s.output(image.crop_to_bounding_box(x, 1, 0, 2, 3), image.pad_to_bounding_box(x, 1, 0, 5, 5))
    s.output(image.extract_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID"))
    s.output(tf.nn.depth_to_space(tf.nn.space_to_depth(x, 2), 2), tf.nn.lrn(x, 1, 2.0, 0.5))
    call_each(s, tf.nn, "avg_pool avg_pool2d max_pool max_pool2d", x, 2, [1, 2, 2, 1], "SAME")
    call_each(s, tf.nn, "conv2d depthwise_conv2d", x, s.floats(2, 2, 3, 1), [1, 2, 2, 1], "VALID")
    s.output(tf.nn.conv1d(x[:, 0], s.floats(2, 3, 1), 1, "SAME"))
    s.output(tf.nn.conv2d_transpose(x, s.floats(2, 2, 1, 3), [1, 7, 7, 1], 2))
    call_each(s, tf.nn, "avg_pool1d max_pool1d", x[:, 0], 2, 2, "VALID")
    call_each(s, tf.nn, "avg_pool3d max_pool3d", x[:, None], [1, 2, 2], 2, "VALID")
    s.output(tf.nn.conv3d(x[:, None], s.floats(1, 3, 3, 3, 1), [1] * 5, "VALID"))
    kernels = s.floats(3, 3, 3, 1), s.floats(1, 1, 3, 2)
    s.output(tf.nn.separable_conv2d(x, *kernels, [1] * 4, "VALID"))
    for module in (applications.densenet, applications.mobilenet):
        s.output(module.preprocess_input(x * 255))

    sound = s.input(s.floats(2, 8))
    spectrum = tf.signal.ifft(tf.signal.fft(tf.cast(sound, tf.complex64)) * 2)
    call_each(s, tf.math, "abs angle imag real", spectrum)
    s.output(tf.math.imag(tf.signal.ifft2d(tf.math.conj(tf.signal.fft2d(spectrum)))))
    s.output(tf.abs(tf.signal.stft(sound, 3, 2)), tf.signal.frame(sound, 3, 2))


def double_precision(s: Sketch) -> None:
    x = tf.cast(s.input(s.floats(2, 8)), tf.float64)
    spectrum = tf.signal.fft(tf.dtypes.complex(x, x * x) + tf.cast(x, tf.complex128))
    call_each(s, tf.math, "abs angle imag real", tf.math.conj(spectrum))
    s.output(tf.abs(tf.signal.stft(x, 3, 2)))


def nodes(s: Sketch) -> None:
    """The layers that TensorFlow wrote before 2.4, which today's Keras 2 still runs."""

    def node(op: str, inputs: list[Any], constants: dict[int, Any], **attrs: Any) -> Any:
        names = [f"in{position}" for position in range(len(inputs) + len(constants))]
        attrs["T"] = {"type": "DT_FLOAT"}
        node_def = {"name": op, "op": op, "input": names, "attr": attrs}
        return TensorFlowOpLayer(node_def, op, constants)(inputs)

    x = s.input(s.floats(2, 4, 4, 2))
    window = {"list": {"i": ["1", "2", "2", "1"]}}
    s.output(
        node("Sub", [x], {0: 1.0}),
        node("Mean", [x], {1: [1, 2]}, keep_dims={"b": True}),
        node("LeakyRelu", [x], {}, alpha={"f": 0.3}),
        node("ConcatV2", [x, x], {2: -1}, N={"i": "2"}),
        node("Split", [x], {0: 1}, num_split={"i": "2"}),
        node("MaxPool", [x], {}, ksize=window, strides=window, padding={"s": "U0FNRQ=="}),
    )
    # Keras 2 can save the ellipsis in this only to an `.h5` file.
    s.output(applications.resnet.preprocess_input(s.input(s.floats(1, 2, 2, 3))))


CASES = {
    "functions_arithmetic": Case(arithmetic, versions=[2]),
    "functions_arrangement": Case(arrangement, versions=[2]),
    "functions_double": Case(double_precision, versions=[2]),
    "functions_media": Case(media, versions=[2]),
    "functions_nodes": Case(nodes, versions=[2], formats=["h5"]),
}
