//! The one loop behind all arithmetic on sparse tensors: adding scaled rows to others.

use tenon_core::{Complex32, DType, Element, Result, Tensor, Value, dispatch, refuse};

use crate::lower::{Context, Shapes};

/// A host op that sums in one of the few types of [`accumulate`]. The inputs at `numbers` are
/// widened to it, and the output at `result` is narrowed again.
pub fn summing(
    cx: &Context,
    mut inputs: Vec<Value>,
    (numbers, result): (&[usize], usize),
    shapes: impl Shapes,
    run: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'static,
) -> Result<Vec<Value>> {
    let mut dtypes = cx.output_dtypes()?;
    let narrow = dtypes[result];
    dtypes[result] = match narrow {
        DType::F16 | DType::BF16 => DType::F32,
        _ if narrow.is_integer() && narrow != DType::I32 => DType::I64,
        _ => narrow,
    };
    for &position in numbers {
        inputs[position] = cx.cast(inputs[position], dtypes[result])?;
    }
    let mut outputs = cx.host_of(&inputs, dtypes, shapes, move |inputs| run(&inputs))?;
    outputs[result] = cx.cast(outputs[result], narrow)?;
    Ok(outputs)
}

/// For each term `(to, from)`, adds row `from` of `rows`, times the term's weight if there are
/// any, to row `to` of `sums`. Rows have `width` elements.
pub fn accumulate(
    sums: &mut Tensor,
    rows: &Tensor,
    width: usize,
    terms: &[(usize, usize)],
    weights: Option<&Tensor>,
) -> Result<()> {
    dispatch!(sums.dtype(), [f32, f64, i32, i64, Complex32], T => {
        let (sums, rows) = (sums.data_mut::<T>(), rows.data::<T>());
        let weights = weights.map(Tensor::data::<T>);
        for (term, &(to, from)) in terms.iter().enumerate() {
            let pairs = sums[to * width..][..width].iter_mut().zip(&rows[from * width..][..width]);
            match weights.map(|weights| weights[term]) {
                Some(weight) => pairs.for_each(|(sum, x)| *sum = sum.plus(x.times(weight))),
                None => pairs.for_each(|(sum, x)| *sum = sum.plus(*x)),
            }
        }
        Ok(())
    }, _ => refuse!("{} cannot be summed", sums.dtype()))
}

/// Adds each of a vector's values to the element at its offset.
pub fn scatter(sums: &mut Tensor, offsets: Vec<usize>, values: &Tensor) -> Result<()> {
    accumulate(sums, values, 1, &Vec::from_iter(offsets.into_iter().zip(0..)), None)
}

/// Arithmetic in which integers wrap around.
trait Ring: Element + Copy {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! rings {
    ($($type:ty),+: $plus:path, $times:path) => {$(
        impl Ring for $type {
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    )+};
}

rings!(f32, f64, Complex32: std::ops::Add::add, std::ops::Mul::mul);
rings!(i32, i64: Self::wrapping_add, Self::wrapping_mul);
