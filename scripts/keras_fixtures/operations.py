"""The ops of Keras 3, on symbolic tensors. Each expression is an output of its model."""

from typing import Any

import numpy as np
from keras import activations, applications, ops

from keras_fixtures.writer import Case, Sketch


def call_each(s: Sketch, names: str, *arguments: Any, **keywords: Any) -> None:
    """Adds the results of some functions of `keras.ops`, all for the same arguments."""
    s.output([getattr(ops, name)(*arguments, **keywords) for name in names.split()])


def integers(s: Sketch, low: int, high: int, *shape: int, dtype: str = "int32") -> Any:
    return s.input(s.random.integers(low, high, shape).astype(dtype))


def arithmetic(s: Sketch) -> None:
    x, y = s.input(s.floats(2, 3)), s.input(s.floats(2, 3))
    fraction = s.input(s.random.uniform(0.1, 0.9, (2, 3)).astype(np.float32))
    odd = s.input(np.array([[np.nan, np.inf, -0.0], [-np.inf, 0.0, 2.5]], np.float32))
    ints, small = integers(s, -9, 9, 2, 3), integers(s, 1, 5, 2, 3, dtype="uint8")
    call_each(s, "abs absolute arcsinh arctan cbrt ceil copy cos cosh deg2rad erf erfc exp", x)
    call_each(s, "exp2 expm1 fabs floor negative rad2deg reciprocal sign sin sinc sinh square", x)
    call_each(s, "stop_gradient tan tanh trunc", x)
    call_each(s, "arccos arcsin arctanh lgamma log log10 log1p log2 rsqrt sqrt", fraction)
    call_each(s, "add arctan2 divide divide_no_nan floor_divide fmod heaviside hypot", x, y)
    call_each(s, "logaddexp logaddexp2 maximum minimum mod multiply subtract true_divide", x, y)
    call_each(s, "equal greater greater_equal less less_equal not_equal", ints, small)
    call_each(s, "logical_and logical_or logical_xor", x > 0, ints)
    call_each(s, "bitwise_and bitwise_or bitwise_xor left_shift right_shift", ints, ints % 3)
    call_each(s, "bitwise_left_shift bitwise_right_shift", ints, 1)
    call_each(s, "bitwise_invert bitwise_not logical_not", ints)
    call_each(s, "isfinite isinf isnan isneginf isposinf signbit nan_to_num", odd)
    call_each(s, "fmax fmin", odd, x)
    s.output(ops.copysign(x, y))
    call_each(s, "float_power power isclose allclose", fraction, y)
    s.output(ops.arccosh(fraction + 1), ops.ldexp(x, ints), ops.nan_to_num(odd, 1.0, 2.0, 3.0))
    s.output(ops.clip(x, -0.5, 0.5), ops.round(x), ops.round(x, 1), ops.isin(ints, [1, 2, -3]))
    s.output(ops.where(x > 0, x, 0.5), ops.where(ints, 1, small))
    s.output(ops.select([x > 0.5, y > 0], [x, y], 7))
    s.output(ops.cast(3 * x, "int32"), ops.saturate_cast(300 * x, "uint8"))
    s.output(ops.convert_to_tensor(x), ops.array(ints, "float32"))
    # Types are promoted.
    s.output(small / 255, small + 1, small * 0.5, 2 - ints, ints + small, ints * x, ints // 2)
    s.output(
        2**x,
        (x > 0) + 1,
        x * np.arange(3, dtype="float32"),
        x - np.array([1, 2, 3], "int32"),
        ops.exp(ints),
    )


def neural(s: Sketch) -> None:
    x, gain = s.input(2 * s.floats(2, 2, 4)), s.floats(4)
    call_each(s, "celu elu gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu", x)
    call_each(s, "log_sigmoid log_softmax relu relu6 selu sigmoid silu soft_shrink softmax", x)
    call_each(s, "softplus softsign sparse_plus sparse_sigmoid sparsemax squareplus", x)
    call_each(s, "tanh_shrink normalize rms_normalization layer_normalization", x)
    call_each(s, "celu elu hard_shrink leaky_relu soft_shrink squareplus", x, 0.7)
    call_each(s, "glu log_softmax softmax normalize", x, axis=1)
    s.output(ops.gelu(x, False), ops.threshold(x, 0.3, -1.0), ops.softmax(x, None))
    s.output(activations.relu(x, 0.1, 2.0, 0.5), ops.normalize(x, order=1))
    s.output(ops.batch_normalization(x, gain, gain**2, -1, gain, gain))
    s.output(ops.layer_normalization(x, gain, gain), ops.rms_normalization(x, gain))

    shares, ids = s.input(s.random.uniform(0.1, 1, (2, 4)).astype("float32")), integers(s, 0, 4, 2)
    for from_logits in (False, True):
        call_each(s, "binary_crossentropy categorical_crossentropy", x[:, 0], shares, from_logits)
        s.output(ops.sparse_categorical_crossentropy(ids, shares, from_logits))
    s.output(ops.in_top_k(ids, shares, 2), ops.one_hot(ids, 5), ops.one_hot(ids, 4, 0, "int32"))
    s.output(ops.multi_hot(integers(s, 0, 5, 2, 3), 5))

    heads = s.input(s.floats(2, 3, 2, 2))
    s.output(ops.dot_product_attention(heads, -heads, heads, is_causal=True))
    s.output(ops.dot_product_attention(heads, heads, heads, mask=heads[:, :1, :1, :1] < 9, scale=2))

    image, kernel = s.input(s.floats(1, 4, 4, 2)), s.floats(2, 2, 2, 2)
    call_each(s, "max_pool average_pool", image, 2)
    call_each(s, "max_pool average_pool", x, 3, 1, "same")
    call_each(s, "conv depthwise_conv conv_transpose", image, kernel, 2, "same")
    s.output(ops.conv(x, s.floats(1, 4, 2)), ops.conv(image, kernel, dilation_rate=2))
    s.output(ops.separable_conv(image, kernel, s.floats(1, 1, 4, 1)))
    s.output(ops.depth_to_space(ops.space_to_depth(image, 2) + 1, 2))


def reductions(s: Sketch) -> None:
    x, y = s.input(s.floats(2, 3, 3)), s.input(s.floats(2, 3, 3))
    gaps = s.input(np.array([[1, np.nan, 3], [np.nan, np.nan, np.nan]], np.float32))
    small = integers(s, 0, 4, 2, 3, dtype="int8")
    call_each(s, "argmax count_nonzero cumsum max mean median sum", x)
    call_each(s, "amax amin argmax argmin argsort average cumprod cumsum logsumexp", x, axis=1)
    call_each(s, "diff median min norm prod ptp sort std var", x, axis=1)
    call_each(s, "logsumexp max mean median norm std sum", x, axis=(1, 2), keepdims=True)
    call_each(s, "all any mean sum", small, axis=-1)
    call_each(s, "nancumprod nancumsum nanmax nanmean nanmin nanprod nanstd nansum nanvar", gaps, 1)
    call_each(s, "nanargmax nanargmin", gaps, 1)
    s.output(ops.trapezoid(x, dx=0.5, axis=1), ops.psnr(x, y, 4.0))
    s.output(ops.bincount(ops.cast(small, "int32"), minlength=5), ops.linalg.matrix_power(x, 5))
    s.output(ops.moments(x, [1]), ops.max(x, 1, initial=0.5), ops.argmin(x, 2, keepdims=True))
    s.output(ops.average(x, 1, np.array([1, 2, 3], "float32")), ops.diff(x, 2), ops.top_k(x, 2))
    s.output([ops.norm(x, order, 1) for order in (1, 3, np.inf)], ops.norm(x, 1, (1, 2)))
    s.output(
        ops.quantile(x, np.array([0.2, 0.9], "float32"), 1), ops.percentile(x, 40, -1, "nearest")
    )
    s.output(
        ops.digitize(x, np.array([-1, 0, 1], "float32")),
        ops.searchsorted(np.array([-1, 0, 1], "float32"), x),
    )

    vector = s.floats(3)
    call_each(s, "cdist cross dot inner matmul vdot", x, y)
    call_each(s, "kron outer", gaps[:1, :1], x[0])
    s.output(x @ vector, ops.matmul(vector, x), ops.tensordot(x, s.floats(3, 3)))
    s.output(ops.tensordot(x, y, [[1, 2], [2, 1]]), ops.einsum("bij->bj", x))
    s.output(ops.einsum("bij,bkj->bik", x, y), ops.einsum("bij,bjk,bkl->bil", x, y, x))


def arrangement(s: Sketch) -> None:
    x, y = s.input(s.floats(2, 2, 4)), s.input(s.floats(2, 2, 4))
    square = s.input(s.floats(3, 3), open_axes=())
    ids = integers(s, -2, 2, 2, 2, 1)
    s.output(x[:, 1], x[..., ::-1], x[:, None, -1:, 1:3], x[1], x[:, :, -3::2])
    call_each(s, "flip fliplr flipud ones_like ravel transpose tril zeros_like", x)
    call_each(s, "diag diagonal trace triu", square, 1)
    call_each(s, "column_stack concatenate dstack hstack stack vstack", [x, y])
    call_each(s, "dsplit hsplit", x, 2)
    s.output(ops.vsplit(square, [1]), ops.split(x, [1, 3], -1), ops.array_split(x, 3, 2))
    s.output(ops.unstack(x, axis=1), ops.stack([x, y], -1), ops.append(x, y, 1))
    s.output(ops.reshape(x, (-1, 8)), ops.squeeze(ops.expand_dims(x, (1, -1)), 1))
    s.output(ops.transpose(x, (0, 2, 1)), ops.swapaxes(x, 0, 2), ops.moveaxis(x, [0, 1], [2, 0]))
    s.output(ops.roll(x, 1), ops.roll(x, -1, 2), ops.rot90(x, 1, (1, 2)), ops.rot90(square, 3))
    s.output(ops.tile(x, (2, 1)), ops.repeat(x, 2, 1), ops.repeat(x, [2, 1], 1))
    s.output(ops.pad(x, [[0, 0], [1, 0], [0, 1]]), ops.pad(square, 1, constant_values=2.0))
    s.output(ops.pad(square, [[1, 1], [0, 2]], "reflect"), ops.broadcast_to(square, (2, 3, 3)))
    s.output(ops.take(x, [-1, 0], 2), ops.take(square, ids), ops.take_along_axis(x, ids, 1))
    s.output(ops.slice(square, [1, 0], [2, 2]), ops.slice_update(square, [1, 1], x[0, :, :2]))
    s.output(ops.scatter([[2], [0], [2]], square, (4, 3)), ops.nonzero(square > 0))
    s.output(ops.scatter_update(square, [[0, 1], [2, 2]], x[0, :, 0]), ops.full_like(x, 3))
    call_each(
        s,
        "segment_max segment_min segment_prod segment_sum",
        square,
        np.array([0, 1, 1], "int32"),
        2,
    )
    s.output(ops.meshgrid(square[0], x[0, 0]), ops.diag(square[0], -1), ops.diagflat(square[:1, :]))
    block = s.input(s.floats(2, 2, 4), open_axes=())
    s.output(ops.rearrange(block, "b t (h c) -> (b h) c t", h=2), ops.vander(square[0]))
    s.output(ops.unravel_index(ids + 2, (2, 3)), ops.empty_like(x) * 0)
    s.output(ops.linspace(square[0], square[1], 4), ops.logspace(square[0], 1.0, 3, False))
    s.output(ops.full((2, 2), square[0, 0]))


def media(s: Sketch) -> None:
    image = ops.image
    x = s.input(s.random.uniform(0, 1, (1, 4, 6, 3)).astype(np.float32))
    pixels = integers(s, 0, 256, 1, 4, 6, 3, dtype="uint8")
    s.output(image.resize(x, (3, 3)), image.resize(pixels, (3, 2), "bicubic", antialias=True))
    s.output(image.resize(x[0], (2, 2), crop_to_aspect_ratio=True), image.rgb_to_grayscale(x))
    s.output(image.resize(x, (3, 3), pad_to_aspect_ratio=True, fill_value=0.5))
    s.output(image.hsv_to_rgb(image.rgb_to_hsv(x) / 2), image.extract_patches(x, 2, 3))
    s.output(image.pad_images(x, 1, 0, target_height=5, target_width=7))
    s.output(image.crop_images(x, 1, 2, 1, 0), image.crop_images(x, 1, 1, None, None, 2, 2))
    s.output(image.affine_transform(x, np.array([[1, 0.2, 0, 0, 1, 0.5, 0, 0]], "float32")))
    for module in (applications.resnet, applications.densenet, applications.mobilenet):
        s.output(module.preprocess_input(x * 255))

    real, imaginary = (s.input(s.floats(2, 8), open_axes=()) for _ in range(2))
    call_each(s, "fft fft2 ifft2 irfft", (real, imaginary))
    call_each(s, "angle conj conjugate imag real rfft", real)
    s.output(ops.rfft(real, 12), ops.stft(real, 3, 2, 4), ops.stft(real, 4, 3, 4, "hamming", False))
    s.output(ops.extract_sequences(real, 3, 2))
    s.output(ops.view_as_real(real))


def windows(s: Sketch) -> None:
    images = s.input(s.floats(1, 5, 4, 3), open_axes=())
    call_each(s, "adaptive_average_pool adaptive_max_pool", images, (3, 2))
    s.output(ops.adaptive_max_pool(images, 2, "channels_first"))
    s.output(ops.unfold(images, 2), ops.unfold(images, (2, 3), (2, 1), (0, 1), (1, 2)))
    s.output(ops.image.gaussian_blur(images), ops.image.gaussian_blur(images, (4, 3), (2.0, 0.5)))


CASES = {
    "ops_arithmetic": Case(arithmetic, versions=[3]),
    "ops_arrangement": Case(arrangement, versions=[3]),
    "ops_media": Case(media, versions=[3]),
    "ops_neural": Case(neural, versions=[3]),
    "ops_reductions": Case(reductions, versions=[3]),
    "ops_windows": Case(windows, versions=[3]),
}
