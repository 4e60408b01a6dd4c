//! Convolutions whose positions each have a kernel of their own.

use tenon_core::{DType, Result, Tensor, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::range;

use super::activation_functions::Activation;
use super::window::{Padding, Window};
use crate::formulas::{einsum, fixed_size, move_axis, permute, reshape, reshape_to, size_of, take};
use crate::layer::{ANY, ANY_SHAPE, Forward, Rules, Setup};

pub const RULES: Rules =
    &[("LocallyConnected1D", locally_connected), ("LocallyConnected2D", locally_connected)];

/// Keras's `implementation` 1 stores a matrix for each position. Number 2 stores one matrix from
/// all inputs to all outputs, of which only the entries in the windows count. Number 3 stores a
/// list of just those entries.
const FULL_MATRIX: i64 = 2;
const ENTRY_LIST: i64 = 3;

fn locally_connected(setup: &Setup) -> Result<Forward> {
    let window = Window::of_kernel(setup)?;
    let filters = setup.size("filters")?;
    let implementation = setup.get_or("implementation", 1)?;
    let is_listed = [FULL_MATRIX, ENTRY_LIST].contains(&implementation);
    let is_supported =
        window.padding == Padding::Valid || is_listed && window.padding == Padding::Same;
    ensure!(is_supported, "its padding is not supported");

    let kernel = setup.weight("kernel", ANY_SHAPE);
    let bias_shape = [vec![ANY; window.layout.rank], vec![filters]].concat();
    let bias = setup.weight_if("use_bias", "bias", &bias_shape)?;
    let activation = Activation::read(setup, "activation")?;

    Ok(Forward::new(move |call| {
        let x = call.float_input()?;
        window.layout.check(x)?;
        let positions = output_sizes(&window, x)?;
        let mut shape = [&[-1], &positions[..]].concat();
        shape.insert(if window.layout.is_channels_first { 1 } else { shape.len() }, filters);

        let kernel = call.weight(kernel);
        let y = if is_listed {
            multiply_entries(&window, x, kernel, &shape[1..], implementation == FULL_MATRIX)?
        } else {
            let y = einsum("bpi,pif->bpf", patches(&window, x, &positions)?, kernel);
            if window.layout.is_channels_first { move_axis(y, -1, 1)? } else { y }
        };
        let y = reshape(y, &shape);
        // With the channels first, Keras reshapes the bias and does not transpose it.
        let bias = call.optional_weight(bias).map(|bias| reshape(bias, &shape[1..]));
        activation.apply(call, bias.map_or(y, |bias| y + bias))
    }))
}

/// The number of positions along each spatial axis.
fn output_sizes(window: &Window, x: Expr) -> Result<Vec<i64>> {
    let size_at = |(axis, input_axis): (usize, i64)| {
        let lost = if window.padding == Padding::Same { 0 } else { window.sizes[axis] - 1 };
        let starts = fixed_size(x, input_axis)? - lost;
        ensure!(starts > 0, "its window is larger than its input");
        Ok((starts - 1) / window.strides[axis] + 1)
    };
    window.layout.axes().into_iter().enumerate().map(size_at).collect()
}

/// The window at each position, as `[batch, position, element]`.
fn patches<'a>(window: &Window, mut x: Expr<'a>, positions: &[i64]) -> Result<Expr<'a>> {
    let builder = x.builder;
    // Each spatial axis becomes two: the position, and the offset in the window.
    let axes = window.layout.axes();
    for (axis, &input_axis) in axes.iter().enumerate().rev() {
        let starts = range(builder.int(positions[axis])) * window.strides[axis] as f64;
        x = take(x, starts.expand_dims(1) + range(builder.int(window.sizes[axis])), input_axis);
    }

    let position_axes = Vec::from_iter((axes[0]..).step_by(2).take(axes.len()));
    let other_axes = (1..2 * axes.len() as i64 + 2).filter(|axis| !position_axes.contains(axis));
    let order = [vec![0], position_axes.clone(), other_axes.collect()].concat();
    let sizes = [size_of(x, 0), builder.int(positions.iter().product()), builder.int(-1)];
    Ok(reshape_to(permute(x, &order), &sizes))
}

/// Multiplies by a matrix of which only the entries in the windows count. The result is
/// `[batch, output]`, and `output_shape` is that of one example.
fn multiply_entries<'a>(
    window: &Window,
    x: Expr<'a>,
    kernel: Expr<'a>,
    output_shape: &[i64],
    is_full: bool,
) -> Result<Expr<'a>> {
    let builder = x.builder;
    let input_shape = (1..=output_shape.len() as i64).map(|axis| fixed_size(x, axis));
    let input_shape: Vec<i64> = input_shape.collect::<Result<_>>()?;
    let count =
        |shape: &[i64]| shape.iter().fold(1, |total: i64, &size| total.saturating_mul(size));
    let stored = kernel.fact().shape.count().known().unwrap_or(0);

    let mut outputs = Vec::new();
    let mut inputs = Vec::new();
    for output in 0..count(output_shape) {
        inputs.extend(connected_inputs(window, &input_shape, output_shape, output, stored)?);
        outputs.resize(inputs.len(), output);
        ensure!(inputs.len() as i64 <= stored, "its kernel is too small for its input");
    }
    let as_constant = |ints: &[i64]| -> Result<Expr<'a>> {
        Ok(builder.constant(Tensor::from_ints(DType::I32, &[ints.len()], ints)?))
    };
    let (inputs, outputs) = (as_constant(&inputs)?, as_constant(&outputs)?);

    let output_count = builder.int(count(output_shape));
    let entries =
        if is_full { kernel.flatten().gather(inputs * output_count + outputs) } else { kernel };
    let columns = permute(reshape(x, &[-1, count(&input_shape)]), &[1, 0]);
    let terms = columns.gather(inputs) * entries.expand_dims(1);
    Ok(permute(builder.op("UnsortedSegmentSum", &[terms, outputs, output_count], &[]), &[1, 0]))
}

/// The flat indices of the inputs that one output reads, in order. There may be `most` of them.
fn connected_inputs(
    window: &Window,
    input_shape: &[i64],
    output_shape: &[i64],
    output: i64,
    most: i64,
) -> Result<Vec<i64>> {
    let first_spatial = usize::from(window.layout.is_channels_first);
    let mut indices = vec![0];
    for (axis, &size) in input_shape.iter().enumerate() {
        let later_outputs =
            output_shape[axis + 1..].iter().fold(1, |all: i64, &it| all.saturating_mul(it));
        let position = output / later_outputs % output_shape[axis];
        let reach = match axis.checked_sub(first_spatial).filter(|&it| it < window.layout.rank) {
            None => 0..size,
            Some(spatial) => {
                let width = window.sizes[spatial];
                let shift = if window.padding == Padding::Same { width / 2 } else { 0 };
                let start = position * window.strides[spatial] - shift;
                start.max(0)..(start + width).min(size)
            }
        };
        let total = (reach.end - reach.start).saturating_mul(indices.len() as i64);
        ensure!(total <= most, "its kernel is too small for its input");
        let extend = |&index: &i64| {
            reach.clone().map(move |at| index.saturating_mul(size).saturating_add(at))
        };
        indices = indices.iter().flat_map(extend).collect();
    }
    Ok(indices)
}
