//! From random words to tensors. Each draw uses the words that TensorFlow's CPU kernel uses.

use std::f64::consts::TAU;
use std::iter::repeat_with;

use tenon_core::{DType, Result, Tensor, bf16, dispatch, ensure, f16, refuse};

use super::philox::{Philox, Words};

/// The blocks that are set aside for each number drawn, to leave room for rejected ones.
pub const BLOCKS_PER_NUMBER: u64 = 256;
/// The bits of a float64 after its point.
const DOUBLE_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// Fills a tensor with floats in [0, 1), or with integers of any value.
pub fn uniform(stream: Philox, tensor: &mut Tensor) -> Result<()> {
    let digits = match tensor.dtype() {
        DType::BF16 => bf16::MANTISSA_DIGITS,
        DType::F16 => f16::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        DType::F64 => f64::MANTISSA_DIGITS,
        _ => return fill_integers(stream, tensor, |bits| bits),
    };
    let mut words = stream.words();
    fill_floats(tensor, repeat_with(|| words.fraction(digits - 1)))
}

/// Fills a tensor with integers from `low` up to, but without, `high`.
pub fn between(stream: Philox, tensor: &mut Tensor, low: i64, high: i64) -> Result<()> {
    ensure!(low < high || tensor.is_empty(), "minval must be below maxval: {low} and {high}");
    fill_integers(stream, tensor, |bits| (bits % high.abs_diff(low)).wrapping_add_signed(low))
}

pub fn normal(stream: Philox, tensor: &mut Tensor) -> Result<()> {
    fill_floats(tensor, normals(stream, tensor.dtype()))
}

/// Normal numbers within two deviations. Each block's worth of them has a stream of its own.
pub fn truncated_normal(stream: Philox, tensor: &mut Tensor) -> Result<()> {
    let dtype = tensor.dtype();
    let group = if dtype == DType::F64 { 2 } else { 4 };
    let starts = (0..).map(|i| stream.skip(i * group * BLOCKS_PER_NUMBER / 4));
    let accepted = |start| normals(start, dtype).filter(|x| x.abs() < 2.0).take(group as usize);
    fill_floats(tensor, starts.flat_map(accepted))
}

/// The Box-Muller transform, in float32 for all types but float64.
fn normals(stream: Philox, dtype: DType) -> impl Iterator<Item = f64> {
    const LEAST: f64 = 1e-7;
    let mut words = stream.words();
    let pair = move || {
        if dtype == DType::F64 {
            let radius = (-2.0 * words.fraction(DOUBLE_BITS).max(LEAST).ln()).sqrt();
            let (sin, cos) = (TAU * words.fraction(DOUBLE_BITS)).sin_cos();
            return [sin * radius, cos * radius];
        }
        let mut fraction = || words.fraction(f32::MANTISSA_DIGITS - 1);
        let radius = (-2.0 * (fraction().max(LEAST) as f32).ln()).sqrt();
        let (sin, cos) = ((TAU * fraction()) as f32).sin_cos();
        [sin * radius, cos * radius].map(f64::from)
    };
    repeat_with(pair).flatten()
}

/// Fills each row of a tensor with classes, drawn by that row of logits.
pub fn classes(stream: Philox, tensor: &mut Tensor, logits: &Tensor) -> Result<()> {
    let (samples, classes) = (tensor.shape()[1], logits.shape()[1]);
    let Some(mut sums) = logits.floats() else { refuse!("the logits must be floats") };
    for row in sums.chunks_mut(classes) {
        let top = row.iter().copied().filter(|logit| logit.is_finite()).fold(f64::MIN, f64::max);
        let mut total = 0.0;
        for logit in row {
            total += if logit.is_finite() { (*logit - top).exp() } else { 0.0 };
            *logit = total;
        }
    }
    let mut words = stream.words();
    let draw = |position: usize| {
        let row = &sums[position / samples * classes..][..classes];
        let point = words.fraction(DOUBLE_BITS) * row[classes - 1];
        row.partition_point(|&sum| sum <= point) as u64
    };
    store_integers(tensor, (0..tensor.len()).map(draw))
}

/// The numbers below a count in a random order, by Fisher and Yates.
pub fn permutation(stream: Philox, count: usize) -> Result<Tensor> {
    let (mut tensor, mut words) = (Tensor::zeros(DType::I64, &[count])?, stream.words());
    let order = tensor.data_mut::<i64>();
    fill(order, 0..);
    for i in 0..count.saturating_sub(1) {
        order.swap(i, i + words.word() as usize % (count - i));
    }
    Ok(tensor)
}

/// `map` takes as many random bits as the type has.
fn fill_integers(stream: Philox, tensor: &mut Tensor, map: impl Fn(u64) -> u64) -> Result<()> {
    let bits = if tensor.dtype().width() == 8 {
        Words::long
    } else {
        |words: &mut Words| words.word().into()
    };
    let mut words = stream.words();
    store_integers(tensor, repeat_with(|| map(bits(&mut words))))
}

fn store_integers(tensor: &mut Tensor, ints: impl Iterator<Item = u64>) -> Result<()> {
    dispatch!(tensor.dtype(), [i32, i64, u32, u64], T => {
        fill(tensor.data_mut(), ints.map(|int| int as T));
    }, _ => refuse!("this distribution cannot give {}", tensor.dtype()));
    Ok(())
}

fn fill_floats(tensor: &mut Tensor, floats: impl Iterator<Item = f64>) -> Result<()> {
    match tensor.dtype() {
        DType::BF16 => fill(tensor.data_mut(), floats.map(|x| bf16::from_f32(x as f32))),
        DType::F16 => fill(tensor.data_mut(), floats.map(|x| f16::from_f32(x as f32))),
        DType::F32 => fill(tensor.data_mut(), floats.map(|x| x as f32)),
        DType::F64 => fill(tensor.data_mut(), floats),
        other => refuse!("this distribution cannot give {other}"),
    }
    Ok(())
}

fn fill<T>(slots: &mut [T], values: impl Iterator<Item = T>) {
    slots.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
}
