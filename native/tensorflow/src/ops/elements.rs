//! Moves elements between host tensors of any one type. Positions and counts are in elements.

use tenon_core::op::Binary;
use tenon_core::{
    Bool, Complex32, DType, Element, Result, Strided, Tensor, Text, dispatch, refuse,
};

/// Copies runs of elements from one tensor into another.
pub enum Copier<'a> {
    Bytes { source: &'a [u8], target: &'a mut [u8], width: usize },
    Strings { source: &'a [Text], target: &'a mut [Text] },
}

impl<'a> Copier<'a> {
    pub fn new(source: &'a Tensor, target: &'a mut Tensor) -> Self {
        match source.dtype() {
            DType::String => Self::Strings { source: source.data(), target: target.data_mut() },
            dtype => Self::Bytes {
                source: source.bytes(),
                target: target.bytes_mut(),
                width: dtype.width(),
            },
        }
    }

    #[inline]
    pub fn copy(&mut self, from: usize, to: usize, count: usize) {
        match self {
            Self::Bytes { source, target, width } => {
                let length = count * *width;
                let source = &source[from * *width..][..length];
                let target = &mut target[to * *width..][..length];
                // A copy of a constant length is one instruction, where any other is a call.
                match length {
                    4 => target[..4].copy_from_slice(&source[..4]),
                    8 => target[..8].copy_from_slice(&source[..8]),
                    _ => target.copy_from_slice(source),
                }
            }
            Self::Strings { source, target } => {
                target[to..][..count].clone_from_slice(&source[from..][..count]);
            }
        }
    }

    /// Copies what one walk visits to where another one, over the same sizes, goes.
    pub fn copy_along(&mut self, from: Strided, to: Strided) {
        let (from, to) = (from.coalesced(), to.coalesced());
        let unbroken = |walk: &Strided| match (walk.sizes.last(), walk.strides.last()) {
            (Some(&size), Some(1)) => size.max(1),
            _ => 1,
        };
        let run = unbroken(&from).min(unbroken(&to));
        for position in (0..to.count()).step_by(run) {
            self.copy(from.offset_at(position), to.offset_at(position), run);
        }
    }
}

/// Copies a tensor over another of its size.
pub fn copy_all(source: &Tensor, target: &mut Tensor) {
    Copier::new(source, target).copy(0, 0, source.len());
}

/// Sets every element to a scalar.
pub fn fill_with(scalar: &Tensor, target: &mut Tensor) {
    let count = target.len();
    let mut copier = Copier::new(scalar, target);
    (0..count).for_each(|position| copier.copy(0, position, 1));
}

/// The size of the last axis, which must exist.
pub fn last_size(tensor: &Tensor) -> usize {
    tensor.shape()[tensor.shape().len() - 1]
}

/// The elements of a tensor that its op's definition makes an integer one.
pub fn integers(tensor: &Tensor) -> Vec<i64> {
    tensor.ints().expect("the op's definition allows only integers")
}

/// For each pair of rows `(from, to)`, of `width` elements, sets `target[to]` to
/// `op(target[to], source[from])`. The op is `Add`, `Sub`, `Mul`, `Minimum` or `Maximum`.
pub fn combine_rows(
    op: Binary,
    source: &Tensor,
    target: &mut Tensor,
    width: usize,
    pairs: &mut dyn Iterator<Item = (usize, usize)>,
) -> Result<()> {
    use Binary::{Add, Maximum, Minimum, Mul, Sub};
    let (dtype, rows) = (source.dtype(), Rows { source, target, width, pairs });
    let undefined = || refuse!("the op is not defined for {dtype}");
    match (dtype, op) {
        (DType::String, Add) => rows.combine(|a: &mut Text, b| a.extend(b)),
        (DType::Bool, Add | Maximum) => rows.fold(|a: Bool, b| (a.get() | b.get()).into()),
        (DType::Bool, Minimum) => rows.fold(|a: Bool, b| (a.get() & b.get()).into()),
        (DType::Complex64, Add) => rows.fold(|a: Complex32, b| a + b),
        (DType::Complex64, Sub) => rows.fold(|a: Complex32, b| a - b),
        (DType::Complex64, Mul) => rows.fold(|a: Complex32, b| a * b),
        _ if dtype.is_float() => dispatch!(dtype, floats, T => match op {
            Add => rows.fold(|a: T, b| a + b),
            Sub => rows.fold(|a: T, b| a - b),
            Mul => rows.fold(|a: T, b| a * b),
            Minimum => rows.fold(|a: T, b| if b < a || b.is_nan() { b } else { a }),
            Maximum => rows.fold(|a: T, b| if b > a || b.is_nan() { b } else { a }),
            _ => return undefined(),
        }, _ => return undefined()),
        _ => dispatch!(dtype, integers, T => match op {
            Add => rows.fold(T::wrapping_add),
            Sub => rows.fold(T::wrapping_sub),
            Mul => rows.fold(T::wrapping_mul),
            Minimum => rows.fold(T::min),
            Maximum => rows.fold(T::max),
            _ => return undefined(),
        }, _ => return undefined()),
    }
    Ok(())
}

struct Rows<'a> {
    source: &'a Tensor,
    target: &'a mut Tensor,
    width: usize,
    pairs: &'a mut dyn Iterator<Item = (usize, usize)>,
}

impl Rows<'_> {
    fn combine<T: Element>(self, op: impl Fn(&mut T, &T)) {
        let (source, target, width) = (self.source.data(), self.target.data_mut(), self.width);
        for (from, to) in self.pairs {
            let row = target[to * width..][..width].iter_mut();
            row.zip(&source[from * width..]).for_each(|(a, b)| op(a, b));
        }
    }

    fn fold<T: Element + Copy>(self, op: impl Fn(T, T) -> T) {
        self.combine(|a, b| *a = op(*a, *b));
    }
}
