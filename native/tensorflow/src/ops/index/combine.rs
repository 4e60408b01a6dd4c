//! Folds rows of one host tensor into rows of another.

use tenon_core::op::Binary;
use tenon_core::{Bool, Complex32, DType, Element, Error, Result, Tensor, Text, dispatch};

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
    let undefined = || Err(Error::undefined_for(dtype));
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
