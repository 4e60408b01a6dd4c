//! Combines rows of one tensor into rows of another: the loop of scatters and segment reductions.

use tenon_core::op::Binary;
use tenon_core::{
    Bool, Complex32, Complex64, DType, Element, Error, Result, Tensor, Text, dispatch, ensure,
};

/// A row of the source, and the row of the target that it goes into.
#[derive(Clone, Copy)]
pub struct RowPair {
    pub from: usize,
    pub to: usize,
}

/// Computes `target[to] = op(target[to], source[from])` for each pair of rows of `width` elements.
///
/// The op is `Add`, `Sub`, `Mul`, `Div`, `Minimum` or `Maximum`. Integers wrap around, and a
/// minimum or a maximum with NaN is NaN. The pairs are a `dyn` iterator so that the many loops
/// below are compiled once, and not for each caller.
pub fn combine_rows(
    op: Binary,
    source: &Tensor,
    target: &mut Tensor,
    width: usize,
    pairs: &mut dyn Iterator<Item = RowPair>,
) -> Result<()> {
    use Binary::{Add, Div, Maximum, Minimum, Mul, Sub};
    let dtype = source.dtype();
    let rows = PairedRows { source, target, width, pairs };
    let undefined = || Err(Error::undefined_for(dtype));

    match (dtype, op) {
        (DType::String, Add) => rows.update(|a: &mut Text, b| a.extend(b)),
        (DType::Bool, Add | Maximum) => rows.combine(|a: Bool, b| (a.get() | b.get()).into()),
        (DType::Bool, Minimum) => rows.combine(|a: Bool, b| (a.get() & b.get()).into()),
        (_, Add | Sub | Mul) if dtype.is_complex() => {
            dispatch!(dtype, [Complex32, Complex64], T => match op {
                Add => rows.combine(|a: T, b| a + b),
                Sub => rows.combine(|a: T, b| a - b),
                _ => rows.combine(|a: T, b| a * b),
            }, _ => unreachable!("the type is complex"))
        }
        _ if dtype.is_float() => dispatch!(dtype, floats, T => match op {
            Add => rows.combine(|a: T, b| a + b),
            Sub => rows.combine(|a: T, b| a - b),
            Mul => rows.combine(|a: T, b| a * b),
            Div => rows.combine(|a: T, b| a / b),
            Minimum => rows.combine(|a: T, b| if b < a || b.is_nan() { b } else { a }),
            Maximum => rows.combine(|a: T, b| if b > a || b.is_nan() { b } else { a }),
            _ => return undefined(),
        }, _ => return undefined()),
        _ => dispatch!(dtype, integers, T => match op {
            Add => rows.combine(T::wrapping_add),
            Sub => rows.combine(T::wrapping_sub),
            Mul => rows.combine(T::wrapping_mul),
            Div => {
                ensure!(!source.data::<T>().contains(&0), "an integer is divided by zero");
                rows.combine(T::wrapping_div);
            }
            Minimum => rows.combine(T::min),
            Maximum => rows.combine(T::max),
            _ => return undefined(),
        }, _ => return undefined()),
    }
    Ok(())
}

/// The arguments of [`combine_rows`] that are the same for every type and op.
struct PairedRows<'a> {
    source: &'a Tensor,
    target: &'a mut Tensor,
    width: usize,
    pairs: &'a mut dyn Iterator<Item = RowPair>,
}

impl PairedRows<'_> {
    /// Applies an op that changes its first operand in place.
    fn update<T: Element>(self, op: impl Fn(&mut T, &T)) {
        let source = self.source.data::<T>();
        let target = self.target.data_mut::<T>();
        let width = self.width;
        for RowPair { from, to } in self.pairs {
            let row = target[to * width..][..width].iter_mut();
            row.zip(&source[from * width..]).for_each(|(a, b)| op(a, b));
        }
    }

    fn combine<T: Element + Copy>(self, op: impl Fn(T, T) -> T) {
        self.update(|a, b| *a = op(*a, *b));
    }
}
