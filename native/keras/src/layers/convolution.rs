//! Convolutions: plain, depthwise, separable and transposed.

use tenon_core::{Result, ensure};
use tenon_tensorflow::expr::Expr;

use super::activation_functions::Activation;
use super::window::{Padding, Window};
use crate::config::{OneOrMore, Size};
use crate::formulas::{add_bias, move_axis, sizes_of, stack};
use crate::layer::{ANY, Call, Forward, Rules, Setup};

pub const RULES: Rules = &[
    ("Conv1D", convolution),
    ("Conv1DTranspose", transposed),
    ("Conv2D", convolution),
    ("Conv2DTranspose", transposed),
    ("Conv3D", convolution),
    ("Conv3DTranspose", transposed),
    ("DepthwiseConv1D", depthwise),
    ("DepthwiseConv2D", depthwise),
    ("SeparableConv1D", separable),
    ("SeparableConv2D", separable),
];

pub const DEPTHWISE: &str = "DepthwiseConv2dNative";

fn convolution(setup: &Setup) -> Result<Forward> {
    let window = Window::of_kernel(setup)?;
    let filters = setup.size("filters")?;
    // The kernel's shape implies the groups. A `.keras` file has LoRA's correction in the kernel.
    setup.ignore(&["groups"]);
    if setup.origin().has_weight_tree {
        setup.ignore(&["lora_rank", "lora_alpha"]);
    }
    let kernel = setup.weight("kernel", &window.kernel_shape(filters));
    with_bias_and_activation(setup, window, filters, move |call, window, x| {
        window.convolve(x, window.standard_kernel(call.weight(kernel))?)
    })
}

fn depthwise(setup: &Setup) -> Result<Forward> {
    let window = Window::of_kernel(setup)?;
    setup.require("groups", 1)?;
    let name = if setup.version().is_keras3() { "kernel" } else { "depthwise_kernel" };
    let kernel = setup.weight(name, &window.kernel_shape(setup.size("depth_multiplier")?));
    with_bias_and_activation(setup, window, ANY, move |call, window, x| {
        window.convolve_with(DEPTHWISE, x, window.standard_kernel(call.weight(kernel))?)
    })
}

fn separable(setup: &Setup) -> Result<Forward> {
    let window = Window::of_kernel(setup)?;
    setup.require("groups", 1)?;
    let filters = setup.size("filters")?;
    let mut point = window.keeping_size();
    point.sizes.fill(1);

    let multiplier = setup.size("depth_multiplier")?;
    let depthwise = setup.weight("depthwise_kernel", &window.kernel_shape(multiplier));
    let pointwise = setup.weight("pointwise_kernel", &point.kernel_shape(filters));
    with_bias_and_activation(setup, window, filters, move |call, window, x| {
        let y =
            window.convolve_with(DEPTHWISE, x, window.standard_kernel(call.weight(depthwise))?)?;
        point.convolve(y, point.standard_kernel(call.weight(pointwise))?)
    })
}

/// The gradient of a convolution by its input, so the kernel has the filters before the inputs.
fn transposed(setup: &Setup) -> Result<Forward> {
    let window = Window::of_kernel(setup)?;
    let rank = window.layout.rank;
    ensure!(
        matches!(window.padding, Padding::Valid | Padding::Same),
        "its padding is not supported"
    );
    setup.require("groups", 1)?;
    let filters = setup.size("filters")?;
    let output_padding = read_output_padding(setup, rank)?;
    // Keras 1 states the output's shape.
    let stated_shape: Vec<Option<Size>> = setup.get_or("output_shape", Vec::new())?;
    let is_keras1 = setup.version().is_keras1();
    let kernel = setup.weight("kernel", &window.kernel_shape(ANY));

    with_bias_and_activation(setup, window, filters, move |call, window, x| {
        let builder = call.builder();
        let mut kernel = window.standard_kernel(call.weight(kernel))?;
        if is_keras1 {
            kernel = move_axis(kernel, -1, -2)?;
        }

        let mut sizes = sizes_of(x)?;
        sizes[rank + 1] = builder.int(filters);
        for (axis, stated_axis) in window.layout.axes().into_iter().enumerate() {
            let extra = output_padding.as_ref().map(|amounts| amounts[axis]);
            sizes[axis + 1] = match stated_shape.get(stated_axis as usize) {
                Some(Some(Size(size))) => builder.int(*size),
                _ => transposed_size(window, axis, sizes[axis + 1], extra),
            };
        }
        Ok(convolve_transposed(window, x, kernel, sizes))
    })
}

/// The transposed convolution of x, which has its channels last. `sizes` are those of the result.
pub fn convolve_transposed<'a>(
    window: &Window,
    x: Expr<'a>,
    kernel: Expr<'a>,
    mut sizes: Vec<Expr<'a>>,
) -> Expr<'a> {
    if window.layout.rank == 1 {
        sizes.insert(1, x.builder.int(1));
    }
    let op = if window.layout.rank == 3 { "Conv3DBackpropInputV2" } else { "Conv2DBackpropInput" };
    let inputs = [stack(&sizes, 0), window.lift(kernel, 0), window.lift(x, 1)];
    window.drop_lifted(x.builder.op(op, &inputs, &window.convolution_attrs()))
}

fn read_output_padding(setup: &Setup, rank: usize) -> Result<Option<Vec<i64>>> {
    let Some(amounts) = setup.optional::<OneOrMore<i64>>("output_padding")? else {
        return Ok(None);
    };
    let amounts = if amounts.0.len() == 1 { amounts.0.repeat(rank) } else { amounts.0 };
    let is_valid = amounts.len() == rank && amounts.iter().all(|&it| i32::try_from(it).is_ok());
    if is_valid { Ok(Some(amounts)) } else { Err(setup.unsupported("output_padding")) }
}

/// The size of a transposed convolution's output along a spatial axis.
pub fn transposed_size<'a>(
    window: &Window,
    axis: usize,
    input: Expr<'a>,
    extra: Option<i64>,
) -> Expr<'a> {
    let stride = window.strides[axis];
    let span = window.span(axis);
    let beyond_strides = match (window.padding, extra) {
        (Padding::Same, None) => 0,
        (Padding::Same, Some(extra)) => span % 2 + extra - stride,
        (_, None) => (span - stride).max(0),
        (_, Some(extra)) => span + extra - stride,
    };
    input * stride as f64 + beyond_strides as f64
}

/// Ends the rule of a convolution. `convolve` gets the input with its channels last.
fn with_bias_and_activation(
    setup: &Setup,
    window: Window,
    filters: i64,
    convolve: impl for<'a> Fn(&Call<'a>, &Window, Expr<'a>) -> Result<Expr<'a>> + 'static,
) -> Result<Forward> {
    let bias = setup.weight_if("use_bias", "bias", &[filters])?;
    let activation = Activation::read(setup, "activation")?;
    Ok(Forward::new(move |call| {
        let x = window.layout.to_channels_last(call.float_input()?)?;
        let y = add_bias(convolve(call, &window, x)?, call.optional_weight(bias));
        // Softmax takes the last axis of the layer's own layout, so the activation comes last.
        activation.apply(call, window.layout.restore(y)?)
    }))
}
