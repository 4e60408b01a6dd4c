//! The gradients of ops that combine elements along axes. The second input of such an op, if it has
//! one, lists the axes. Each formula gives dx for `y = op(x)`, where dy is the gradient of y.

use tenon_core::{DType, Dim};

use super::Rule::{PerInput, Unary};
use super::{Backward, Expr, Table};
use crate::Attr;
use crate::expr::math::*;

pub const OPS: Table = &[
    ("Cumprod", PerInput(&[cumprod])),
    ("Cumsum", PerInput(&[|cx| reverse_cumsum(cx, cx.dy)])),
    ("EuclideanNorm", PerInput(&[|cx| cx.x * keep_dims(cx, cx.dy / cx.y)])),
    ("L2Loss", Unary(|x, y, dy| dy * x)),
    ("LogSoftmax", Unary(|x, y, dy| dy - dy.sum_rows() * exp(y))),
    ("Max", PerInput(&[min_or_max])),
    ("Mean", PerInput(&[|cx| keep_dims(cx, cx.dy / reduced_count(cx)).broadcast_like(cx.x)])),
    ("Min", PerInput(&[min_or_max])),
    ("Prod", PerInput(&[|cx| keep_dims(cx, cx.dy) * product_of_others(cx)])),
    ("Softmax", Unary(|x, y, dy| softmax_grad(y, dy))),
    ("Sum", PerInput(&[|cx| keep_dims(cx, cx.dy).broadcast_like(cx.x)])),
];

/// dx for y = softmax(x).
pub fn softmax_grad<'a>(y: Expr<'a>, dy: Expr<'a>) -> Expr<'a> {
    (dy - (dy * y).sum_rows()) * y
}

/// The cumulative sum along the node's axis, in the opposite direction to the node's. For each x it
/// adds up the terms of the outputs that this x went into.
fn reverse_cumsum<'a>(cx: &Backward<'a>, terms: Expr<'a>) -> Expr<'a> {
    let axis = cx.input(1);
    let reverse = Attr::Bool(!cx.attr::<bool>("reverse"));
    cx.op_with_changed_attrs("Cumsum", &[terms, axis], &[("reverse", reverse)])
}

/// dxᵢ = Σⱼ dyⱼ yⱼ / xᵢ, over the products yⱼ that contain xᵢ.
///
/// The division fails for zeros. For the first zero along the axis, the products are computed again
/// with 1 in its place. Later zeros get no gradient, since their products stay zero.
fn cumprod<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, y, dy, .. } = *cx;
    let axis = cx.input(1);
    let is_zero = equal(x, 0.0);
    let exclusive = [("exclusive", Attr::Bool(true))];
    let zeros_before =
        cx.op_with_changed_attrs("Cumsum", &[is_zero.cast(DType::I32), axis], &exclusive);
    let is_first_zero = logical_and(is_zero, equal(zeros_before, 0.0));

    let y_without_first_zero = cx.reapply(select(is_first_zero, x.scalar(1.0), x));
    let at_first_zero = reverse_cumsum(cx, dy * y_without_first_zero);
    let elsewhere = div_no_nan(reverse_cumsum(cx, dy * y), x);
    select(is_first_zero, at_first_zero, elsewhere)
}

/// Gives a value of y's shape the reduced axes back, with size 1, so that it broadcasts against x.
fn keep_dims<'a>(cx: &Backward<'a>, mut value: Expr<'a>) -> Expr<'a> {
    if cx.attr("keep_dims") || cx.y.known_rank() == Some(0) {
        return value;
    }
    let x = cx.x;
    let Some(mut axes) = cx.input(1).known_axes_of(x) else {
        // The shape of x, with 1 written over each reduced axis.
        let axes = cx.input(1).axes_of(x);
        let shape =
            cx.op("DynamicStitch", &[range(x.rank()), axes, x.shape(), ones_like(axes)], &[]);
        return value.reshape(shape);
    };

    axes.sort_unstable();
    axes.dedup();
    // Reduced axes at the very front need not be put back, since broadcasting adds them by itself.
    let leading = axes.iter().enumerate().take_while(|&(position, &axis)| axis == position).count();
    for axis in &axes[leading..] {
        value = value.expand_dims((axis - leading) as i64);
    }
    value
}

/// How many elements go into each result, in the type of dy.
fn reduced_count<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, dy, .. } = *cx;
    let axes = cx.input(1);
    match known_count(x, axes) {
        Some(count) => dy.scalar(count as f64),
        None => product(x.shape().gather(axes.axes_of(x).flatten())).cast_like(dy),
    }
}

/// The product of the sizes of these axes of x, if it is the same in every run.
fn known_count<'a>(x: Expr<'a>, axes: Expr<'a>) -> Option<i64> {
    let axes = axes.known_axes_of(x)?;
    let fact = x.fact();
    let reduced = fact.dims()?.iter().enumerate().filter(|(axis, _)| axes.contains(axis));
    Dim::product(reduced.map(|(_, size)| size)).known()
}

/// The element that is chosen gets the gradient. Elements that tie share it equally.
fn min_or_max<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, y, dy, .. } = *cx;
    let axes = cx.input(1);
    let is_chosen = equal(x, keep_dims(cx, y)).cast_like(dy);
    is_chosen / is_chosen.sum_keep_dims(axes) * keep_dims(cx, dy)
}

/// For each element, the product of the others that it is reduced with. That is the product of
/// those before it and those after it, so a zero needs no special case.
fn product_of_others<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let x = cx.x;

    // Make a matrix that has a column for each result.
    let reduced_axes = cx.input(1).axes_of(x).flatten();
    let other_axes = range(x.rank()).binary("ListDiff", reduced_axes);
    let order = cx.op("ConcatV2", &[reduced_axes, other_axes, cx.int(0)], &[]);
    let transposed = transpose(x, order);
    let rows = product(x.shape().gather(reduced_axes));
    let columns = product(x.shape().gather(other_axes));
    let matrix = transposed.reshape(cx.op("Pack", &[rows, columns], &[]));

    let exclusive_cumprod = |reverse| {
        let attrs = [("exclusive", Attr::Bool(true)), ("reverse", Attr::Bool(reverse))];
        cx.op("Cumprod", &[matrix, cx.int(0)], &attrs)
    };
    let before = exclusive_cumprod(false);
    let after = exclusive_cumprod(true);

    let others = (before * after).reshape(transposed.shape());
    transpose(others, invert_permutation(order)).reshape_like(x)
}

/// The product of a vector's elements.
fn product(vector: Expr) -> Expr {
    vector.binary("Prod", vector.builder.int(0))
}
