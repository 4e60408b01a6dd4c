//! From random words to tensors. Each function uses the words that TensorFlow's CPU kernel uses.
//!
//! A `Philox` is a position in a *stream* of random 32-bit *words*, which come in *blocks* of four.

use std::f64::consts::TAU;
use std::iter::repeat_with;

use tenon_core::{DType, Result, Tensor, bf16, dispatch, ensure, f16, refuse};

use super::philox::{Philox, WORDS_PER_BLOCK, Words};

/// The blocks that TensorFlow sets aside for each number drawn, to leave room for rejected ones.
pub const BLOCKS_PER_NUMBER: u64 = 256;

/// The stored bits of a mantissa, which are the random bits of a uniform number.
const F32_FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
pub const F64_FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// The Box-Muller transform raises a uniform number to this before it takes the logarithm.
const LEAST_UNIFORM: f64 = 1e-7;
/// A truncated normal number is within so many standard deviations.
const TRUNCATION: f64 = 2.0;

/// Fills a tensor with floats in [0, 1), or with integers of any value.
pub fn uniform(stream: Philox, tensor: &mut Tensor) -> Result<()> {
    let fraction_bits = match tensor.dtype() {
        DType::BF16 => bf16::MANTISSA_DIGITS - 1,
        DType::F16 => f16::MANTISSA_DIGITS - 1,
        DType::F32 => F32_FRACTION_BITS,
        DType::F64 => F64_FRACTION_BITS,
        _ => return draw_integers(stream, tensor, |bits| bits),
    };
    let mut words = stream.words();
    store_floats(tensor, repeat_with(|| words.next_fraction(fraction_bits)))
}

/// Fills a tensor with integers from `low` up to, but without, `high`.
pub fn uniform_between(stream: Philox, tensor: &mut Tensor, low: i64, high: i64) -> Result<()> {
    ensure!(low < high || tensor.is_empty(), "minval must be below maxval: {low} and {high}");
    draw_integers(stream, tensor, |bits| (bits % high.abs_diff(low)).wrapping_add_signed(low))
}

pub fn normal(stream: Philox, tensor: &mut Tensor) -> Result<()> {
    store_floats(tensor, normals(stream, tensor.dtype()))
}

/// Draws normal numbers, and rejects those that are too far out.
///
/// TensorFlow makes them in groups of as many as one block gives. Each group starts at a position
/// of its own in the stream, whatever the groups before it have rejected.
pub fn truncated_normal(stream: Philox, tensor: &mut Tensor) -> Result<()> {
    let dtype = tensor.dtype();
    let group_size = floats_per_block(dtype);
    let blocks_per_group = BLOCKS_PER_NUMBER * group_size as u64 / WORDS_PER_BLOCK as u64;
    let group = |i: u64| {
        let candidates = normals(stream.skip(i * blocks_per_group), dtype);
        candidates.filter(|x| x.abs() < TRUNCATION).take(group_size)
    };
    store_floats(tensor, (0..).flat_map(group))
}

/// How many numbers of [`uniforms`] or [`normals`] come from one block.
pub fn floats_per_block(dtype: DType) -> usize {
    if dtype == DType::F64 { WORDS_PER_BLOCK / 2 } else { WORDS_PER_BLOCK }
}

/// Numbers in [0, 1) without end. They have the bits of a float32 for all types but float64.
pub fn uniforms(stream: Philox, dtype: DType) -> impl Iterator<Item = f64> {
    let fraction_bits = if dtype == DType::F64 { F64_FRACTION_BITS } else { F32_FRACTION_BITS };
    let mut words = stream.words();
    repeat_with(move || words.next_fraction(fraction_bits))
}

/// Standard normal numbers without end. They are computed in float32 for all types but float64.
pub fn normals(stream: Philox, dtype: DType) -> impl Iterator<Item = f64> {
    let mut words = stream.words();
    let next_pair = move || match dtype {
        DType::F64 => box_muller_f64(&mut words),
        _ => box_muller_f32(&mut words).map(f64::from),
    };
    repeat_with(next_pair).flatten()
}

/// Two normal numbers from two uniform ones: `√(-2 ln u)` times the sine and the cosine of `2πv`.
#[inline]
fn box_muller_f64(words: &mut Words) -> [f64; 2] {
    let u = words.next_fraction(F64_FRACTION_BITS).max(LEAST_UNIFORM);
    let radius = (-2.0 * u.ln()).sqrt();
    let angle = TAU * words.next_fraction(F64_FRACTION_BITS);
    let (sin, cos) = angle.sin_cos();
    [sin * radius, cos * radius]
}

/// The same in float32.
#[inline]
fn box_muller_f32(words: &mut Words) -> [f32; 2] {
    let u = words.next_fraction(F32_FRACTION_BITS).max(LEAST_UNIFORM) as f32;
    let radius = (-2.0 * u.ln()).sqrt();
    let angle = (TAU * words.next_fraction(F32_FRACTION_BITS)) as f32;
    let (sin, cos) = angle.sin_cos();
    [sin * radius, cos * radius]
}

/// Fills each row of a matrix with classes, drawn by the softmax of that row of the logits.
pub fn categorical(stream: Philox, tensor: &mut Tensor, logits: &Tensor) -> Result<()> {
    let samples_per_row = tensor.shape()[1];
    let classes = logits.shape()[1];
    let Some(mut cumulative) = logits.floats() else { refuse!("the logits must be floats") };
    cumulative.chunks_mut(classes).for_each(logits_to_cumulative_weights);

    let mut words = stream.words();
    let draw = |position: usize| {
        let row = &cumulative[position / samples_per_row * classes..][..classes];
        let point = words.next_fraction(F64_FRACTION_BITS) * row[classes - 1];
        // The class is the first whose running sum exceeds the random point.
        row.partition_point(|&sum| sum <= point) as u64
    };
    store_integers(tensor, (0..tensor.len()).map(draw))
}

/// Replaces logits by the running sums of their exponentials. One that is not finite has no weight.
fn logits_to_cumulative_weights(row: &mut [f64]) {
    // Subtracting the greatest logit keeps the exponentials from overflowing.
    let greatest = row.iter().copied().filter(|logit| logit.is_finite()).fold(f64::MIN, f64::max);
    let mut sum = 0.0;
    for logit in row {
        sum += if logit.is_finite() { (*logit - greatest).exp() } else { 0.0 };
        *logit = sum;
    }
}

/// The int64 numbers below a count in a random order, by the Fisher-Yates shuffle.
pub fn permutation(stream: Philox, count: usize) -> Result<Tensor> {
    let mut tensor = Tensor::zeros(DType::I64, &[count])?;
    let order = tensor.data_mut::<i64>();
    store(order, 0..);

    let mut words = stream.words();
    for i in 0..count.saturating_sub(1) {
        order.swap(i, i + words.next_u32() as usize % (count - i));
    }
    Ok(tensor)
}

/// `from_bits` makes an element of as many random bits as the tensor's type has.
fn draw_integers(
    stream: Philox,
    tensor: &mut Tensor,
    from_bits: impl Fn(u64) -> u64,
) -> Result<()> {
    let is_long = tensor.dtype().width() == size_of::<u64>();
    let mut words = stream.words();
    let next_bits = || if is_long { words.next_u64() } else { words.next_u32().into() };
    store_integers(tensor, repeat_with(next_bits).map(from_bits))
}

fn store_integers(tensor: &mut Tensor, ints: impl Iterator<Item = u64>) -> Result<()> {
    dispatch!(tensor.dtype(), [i32, i64, u32, u64], T => {
        store(tensor.data_mut(), ints.map(|int| int as T));
    }, _ => refuse!("this distribution cannot give {}", tensor.dtype()));
    Ok(())
}

pub fn store_floats(tensor: &mut Tensor, floats: impl Iterator<Item = f64>) -> Result<()> {
    match tensor.dtype() {
        DType::BF16 => store(tensor.data_mut(), floats.map(|x| bf16::from_f32(x as f32))),
        DType::F16 => store(tensor.data_mut(), floats.map(|x| f16::from_f32(x as f32))),
        DType::F32 => store(tensor.data_mut(), floats.map(|x| x as f32)),
        DType::F64 => store(tensor.data_mut(), floats),
        other => refuse!("this distribution cannot give {other}"),
    }
    Ok(())
}

fn store<T>(slots: &mut [T], values: impl Iterator<Item = T>) {
    slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
}
