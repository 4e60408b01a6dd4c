//! The gradients of what is applied to each channel: biases, batch normalisation and local response
//! normalisation.
//!
//! x is the forward op's input, and dy the gradient of its output.

use tenon_core::op::{Binary, Reduce, Reduction, Unary};
use tenon_core::pattern::Part::{AnyAxes, AnyAxis, Axis, SameAxes};
use tenon_core::pattern::{Pattern, SAME_SHAPE};
use tenon_core::{Result, Shape, Tensor, Value, ensure};

use crate::lower::Context;
use crate::ops::formula::compute;
use crate::ops::layout::{Layout, RANK_2D, RANK_3D, image_rank};
use crate::ops::normalise::neighbouring_sums;

/// The sum of dy over all axes but the channels.
pub fn bias(cx: &Context) -> Result<Value> {
    let dy = Layout::of(cx)?.to_channels_last(cx, cx.input(0)?)?;
    let complaint = "the gradient needs two axes or more";
    let dy = cx.expect(&[(dy, &[AnyAxes, AnyAxis, AnyAxis])], complaint)?;

    let leading_axes = match cx.known_rank(dy) {
        Some(rank) => cx.ints(0..rank - 1)?,
        None => {
            let rank = cx.squeeze(cx.rank_vector(dy)?, 0)?;
            cx.count_to(cx.binary(rank, Binary::Sub, cx.int(1))?)?
        }
    };
    let sum = Reduce { reduction: Reduction::Sum, keep_dims: false };
    let sums = cx.add(sum, &[dy, leading_axes])?;
    cx.ensure(sums, Shape::of_rank(1))
}

/// The inputs are dy, x, the scale, and the mean and the variance that the forward op used. The
/// outputs are the gradients of x, the scale and the offset, and two empty vectors.
pub fn batch_norm(cx: &Context) -> Result<Vec<Value>> {
    const IMAGES: &Pattern = &[SameAxes, Axis('c')];
    const PER_CHANNEL: &Pattern = &[Axis('c')];

    let layout = Layout::of(cx)?;
    let is_training = cx.attr("is_training")?;
    let epsilon = f64::from(cx.attr::<f32>("epsilon")?);
    let rank = image_rank(cx)?;
    ensure!(rank == RANK_2D || rank == RANK_3D, "the gradient must have rank 4 or 5");

    let [_, _, scale, mean, variance] = cx.inputs()?;
    let dy = layout.image_input(cx, 0, rank)?;
    let x = layout.image_input(cx, 1, rank)?;
    let dy = cx.expect(
        &[
            (dy, IMAGES),
            (x, IMAGES),
            (scale, PER_CHANNEL),
            (mean, PER_CHANNEL),
            (variance, PER_CHANNEL),
        ],
        "the gradient must have the input's shape, and the vectors its channels",
    )?;
    let pixel_axes = || 0..rank - 1;
    let count = cx.cast(cx.product(cx.sizes(x, pixel_axes())?)?, cx.dtype(scale))?;

    // The scale comes first, so that the results get its type, which is never half precision.
    let inputs = [scale, dy, x, mean, variance, count];
    let [dx, dscale, doffset] = compute(cx, inputs, |[scale, dy, x, mean, variance, count]| {
        let inverse_deviation = (epsilon + variance).map(Unary::Rsqrt);
        let centred = x - mean;
        let doffset = dy.reduce(Reduction::Sum, pixel_axes());
        let dscale = (dy * centred).reduce(Reduction::Sum, pixel_axes()) * inverse_deviation;

        // In training the mean and the variance depend on x too, which adds a term for each.
        let total = if is_training {
            dy - doffset / count - centred * (inverse_deviation * dscale / count)
        } else {
            dy
        };
        [total * (scale * inverse_deviation), dscale, doffset]
    })?;

    let dx = layout.restore(cx, cx.cast(dx, cx.output_dtype()?)?)?;
    let empty = cx.constant(Tensor::zeros(cx.dtype(scale), &[0])?);
    Ok(vec![dx, dscale, doffset, empty, empty])
}

/// The inputs are dy, x and y of `y = x / base^beta`, where `base = bias + alpha * sum(x²)` with a
/// sum over the neighbouring channels. With sums over the same neighbours,
/// `dx = dy / base^beta - 2 * alpha * beta * x * sum(dy * y / base)`.
pub fn local_response(cx: &Context) -> Result<Value> {
    let complaint = "the gradient, the input and the output must have one shape";
    let inputs = cx.inputs_matching(&[SAME_SHAPE; 3], complaint)?;
    let image = |position: usize| cx.widen(cx.ensure(inputs[position], Shape::of_rank(RANK_2D))?);
    let (dy, x, y) = (image(0)?, image(1)?, image(2)?);
    let radius = cx.attr("depth_radius")?;
    let number = |name| cx.attr::<f32>(name).map(f64::from);
    let (bias, alpha, beta) = (number("bias")?, number("alpha")?, number("beta")?);

    let squares = neighbouring_sums(cx, cx.add(Unary::Square, &[x])?, radius)?;
    let [base, shares] = compute(cx, [squares, dy, y], |[squares, dy, y]| {
        let base = bias + alpha * squares;
        [base, dy * y / base]
    })?;
    let sums = neighbouring_sums(cx, shares, radius)?;
    let [dx] = compute(cx, [dy, base, x, sums], |[dy, base, x, sums]| {
        [dy / base.with(Binary::Pow, base.number(beta)) - 2.0 * alpha * beta * x * sums]
    })?;
    cx.cast(dx, cx.output_dtype()?)
}
