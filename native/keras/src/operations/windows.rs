//! Convolutions and poolings as functions, whose kernels are operands.

use tenon_core::{Result, ensure};
use tenon_tensorflow::expr::Expr;

use super::operands::Operands;
use super::table::Formula::One;
use super::table::{Table, row};
use crate::formulas::{fixed_size, rank_of, size_of, sizes_of};
use crate::layers::convolution::{DEPTHWISE, convolve_transposed, transposed_size};
use crate::layers::pooling::pool_to_sizes;
use crate::layers::window::{Layout, Padding, Window};

const POOL: &str = "inputs|input|value pool_size|ksize strides padding data_format";
const CONVOLUTION: &str = "inputs|input|value kernel|filters|filter strides|stride padding \
    data_format dilation_rate|dilations|rate ~use_cudnn_on_gpu";
const SEPARABLE: &str = "inputs|input kernel|depthwise_kernel|depthwise_filter \
    pointwise_kernel|pointwise_filter strides padding data_format dilation_rate|dilations|rate";
const TRANSPOSED: &str = "inputs|input kernel|filters strides padding output_padding \
    data_format dilation_rate|dilations output_shape";
const ADAPTIVE: &str = "inputs output_size data_format";

pub const TABLE: Table = &[
    row("AdaptiveAveragePool", ADAPTIVE, One(|it| adaptive_pool(it, true))),
    row("AdaptiveMaxPool", ADAPTIVE, One(|it| adaptive_pool(it, false))),
    row(
        "AveragePool tf.avg_pool tf.avg_pool1d tf.avg_pool2d tf.avg_pool3d",
        POOL,
        One(|it| pool(it, "AvgPool")),
    ),
    row("Conv tf.conv1d tf.conv2d tf.conv3d tf.convolution", CONVOLUTION, One(convolve)),
    row("ConvTranspose tf.conv2d_transpose", TRANSPOSED, One(transposed)),
    row("DepthwiseConv tf.depthwise_conv2d", CONVOLUTION, One(separable)),
    row(
        "MaxPool tf.max_pool tf.max_pool1d tf.max_pool2d tf.max_pool3d",
        POOL,
        One(|it| pool(it, "MaxPool")),
    ),
    row("SeparableConv tf.separable_conv2d", SEPARABLE, One(separable)),
];

/// The layout of the first operand, and that operand with its channels last.
fn input<'a>(operands: &Operands<'a>) -> Result<(Layout, Expr<'a>)> {
    let x = operands.float()?;
    let rank = rank_of(x)?;
    ensure!((3..=5).contains(&rank), "its input must have 3 to 5 axes, not {rank}");
    let layout = Layout { rank: rank - 2, is_channels_first: operands.is_channels_first()? };
    Ok((layout, layout.to_channels_last(x)?))
}

/// A positive number for each spatial axis. TensorFlow may also list a 1 for each other axis.
fn per_axis(operands: &Operands, name: &str, layout: Layout) -> Result<Option<Vec<i64>>> {
    let Some(given) = operands.ints(name)? else { return Ok(None) };
    let spatial = match (&given[..], layout.is_channels_first) {
        (&[all], _) => vec![all; layout.rank],
        _ if given.len() == layout.rank => given.clone(),
        ([1, 1, spatial @ ..], true) | ([1, spatial @ .., 1], false) => spatial.to_vec(),
        _ => Vec::new(),
    };
    let is_valid = spatial.len() == layout.rank && spatial.iter().all(|&it| it > 0);
    if is_valid { Ok(Some(spatial)) } else { Err(operands.unsupported(name)) }
}

fn window(operands: &Operands, layout: Layout, sizes: Vec<i64>) -> Result<Window> {
    let ones = vec![1; layout.rank];
    let default_strides = if operands.has("pool_size") { &sizes } else { &ones };
    Ok(Window {
        layout,
        strides: per_axis(operands, "strides", layout)?.unwrap_or(default_strides.clone()),
        dilations: per_axis(operands, "dilation_rate", layout)?.unwrap_or(ones),
        padding: operands
            .choice("padding", &[("valid", Padding::Valid), ("same", Padding::Same)])?,
        sizes,
        origin: operands.origin,
    })
}

/// The window of the argument `kernel`, the input with its channels last, and the kernel.
fn with_kernel<'a>(operands: &Operands<'a>) -> Result<(Window, Expr<'a>, Expr<'a>)> {
    let (layout, x) = input(operands)?;
    let kernel = operands.typed("kernel", x.dtype())?;
    let sizes = (0..layout.rank as i64).map(|axis| fixed_size(kernel, axis));
    Ok((window(operands, layout, sizes.collect::<Result<_>>()?)?, x, kernel))
}

fn pool<'a>(operands: &Operands<'a>, op: &str) -> Result<Expr<'a>> {
    let (layout, x) = input(operands)?;
    let sizes = per_axis(operands, "pool_size", layout)?;
    let sizes = sizes.ok_or_else(|| operands.unsupported("pool_size"))?;
    layout.restore(window(operands, layout, sizes)?.pool(op, x)?)
}

fn adaptive_pool<'a>(operands: &Operands<'a>, is_average: bool) -> Result<Expr<'a>> {
    let (layout, x) = input(operands)?;
    let sizes = per_axis(operands, "output_size", layout)?;
    let sizes = sizes.ok_or_else(|| operands.unsupported("output_size"))?;
    let axes = Vec::from_iter(1..=layout.rank as i64);
    layout.restore(pool_to_sizes(x, &axes, &sizes, is_average)?)
}

fn convolve<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (window, x, kernel) = with_kernel(operands)?;
    window.layout.restore(window.convolve(x, kernel)?)
}

/// A depthwise convolution, and then a pointwise one if there is a kernel for that.
fn separable<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (window, x, kernel) = with_kernel(operands)?;
    let mut y = window.convolve_with(DEPTHWISE, x, kernel)?;
    if let Some(pointwise) = operands.like("pointwise_kernel", x)? {
        y = window.keeping_size().convolve(y, pointwise)?;
    }
    window.layout.restore(y)
}

fn transposed<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let (mut window, x, kernel) = with_kernel(operands)?;
    if !operands.is_keras() && !operands.has("padding") {
        window.padding = Padding::Same;
    }
    let rank = window.layout.rank;
    let extras = operands.ints("output_padding")?;
    if extras.as_ref().is_some_and(|extras| extras.len() != 1 && extras.len() != rank) {
        return Err(operands.unsupported("output_padding"));
    }

    let mut sizes = sizes_of(x)?;
    sizes[rank + 1] = size_of(kernel, -2);
    for axis in 0..rank {
        let extra = extras.as_ref().map(|extras| extras[axis % extras.len()]);
        sizes[axis + 1] = transposed_size(&window, axis, sizes[axis + 1], extra);
    }
    if operands.has("output_shape") {
        let stated = operands.indices("output_shape")?;
        for (size, axis) in sizes[1..].iter_mut().zip(window.layout.axes()) {
            *size = stated.gather(x.builder.int(axis));
        }
    }
    window.layout.restore(convolve_transposed(&window, x, kernel, sizes))
}
