//! Small compositions of core's ops that several families of rules share.

use tenon_core::op::{Binary, Host, Unary};
use tenon_core::{DType, Result, Value};
use tenon_host::broadcasting::BroadcastShapes;
use tenon_host::debug::Require;

use crate::lower::Context;

/// `max(min(x, high), low)`.
pub fn clamp(cx: &Context, x: Value, low: Value, high: Value) -> Result<Value> {
    let capped = cx.binary(x, Binary::Minimum, high)?;
    cx.binary(capped, Binary::Maximum, low)
}

/// The complex conjugate, which for real numbers is x itself.
pub fn conjugate(cx: &Context, x: Value) -> Result<Value> {
    if cx.dtype(x).is_complex() { cx.add(Unary::Conj, &[x]) } else { Ok(x) }
}

/// The size of one axis, as an int64 scalar.
pub fn axis_size(cx: &Context, x: Value, axis: usize) -> Result<Value> {
    cx.squeeze(cx.sizes(x, [axis])?, 0)
}

/// Appends so many axes of size 1, which lines x up with earlier axes when it is broadcast.
pub fn append_unit_axes(cx: &Context, mut x: Value, count: usize) -> Result<Value> {
    for _ in 0..count {
        x = cx.expand_dims(x, -1)?;
    }
    Ok(x)
}

/// The shape of x followed by some sizes of 1. Their `count` is a vector of one element, so it
/// need not be known before the run.
pub fn shape_with_unit_axes(cx: &Context, x: Value, count: Value) -> Result<Value> {
    let shape = cx.shape(x)?;
    let ones = cx.broadcast(cx.int(1), count)?;
    cx.concat(&[shape, ones], 0)
}

/// The shape that two shapes, given as vectors, broadcast to.
pub fn broadcast_shapes(cx: &Context, a: Value, b: Value) -> Result<Value> {
    cx.add(Host::new(BroadcastShapes), &[a, b])
}

/// A vector of sizes as it is, but a run fails if any of them is negative.
///
/// No op does just that. Broadcasting refuses a negative size, so a scalar is broadcast to the
/// sizes, which are then read back from its shape.
pub fn require_non_negative(cx: &Context, sizes: Value) -> Result<Value> {
    cx.shape(cx.broadcast(cx.zero(DType::Bool)?, sizes)?)
}

/// Passes x on, but a run fails with the complaint unless the condition holds everywhere. It takes
/// x through the host, so it suits settings and indices.
pub fn require(cx: &Context, x: Value, condition: Value, complaint: &'static str) -> Result<Value> {
    Ok(cx.on_host_with(Require { complaint }, &[x, condition], vec![cx.dtype(x)])?[0])
}
