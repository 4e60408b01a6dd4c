//! The one loop behind all arithmetic on sparse tensors: adding scaled rows to other rows.

use tenon_core::{Complex32, Complex64, DType, Element, Result, Tensor, dispatch, refuse};

/// The type in which the sparse kernels add numbers of this type. Their loop is compiled for six
/// types only, so a frontend casts the numbers to this one, and casts the sums back.
pub fn accumulator_dtype(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        DType::I32 => DType::I32,
        _ if dtype.is_integer() => DType::I64,
        _ => dtype,
    }
}

/// One term of a sum: a row of the input, and the row of the sums that it is added to.
#[derive(Clone, Copy)]
pub struct Addend {
    pub from: usize,
    pub to: usize,
}

/// Computes `sums[to] += rows[from] * weight` for each addend, on rows of `width` elements.
/// `weights` has an element for each addend; without it they are all 1.
pub fn accumulate(
    sums: &mut Tensor,
    rows: &Tensor,
    width: usize,
    addends: &[Addend],
    weights: Option<&Tensor>,
) -> Result<()> {
    dispatch!(sums.dtype(), [f32, f64, i32, i64, Complex32, Complex64], T => {
        accumulate_as::<T>(sums.data_mut(), rows.data(), width, addends, weights.map(Tensor::data));
        Ok(())
    }, _ => refuse!("{} cannot be summed", sums.dtype()))
}

fn accumulate_as<T: Arithmetic>(
    sums: &mut [T],
    rows: &[T],
    width: usize,
    addends: &[Addend],
    weights: Option<&[T]>,
) {
    for (position, addend) in addends.iter().enumerate() {
        let row = &rows[addend.from * width..][..width];
        let pairs = sums[addend.to * width..][..width].iter_mut().zip(row);
        match weights.map(|weights| weights[position]) {
            Some(weight) => pairs.for_each(|(sum, x)| *sum = sum.plus(x.times(weight))),
            None => pairs.for_each(|(sum, x)| *sum = sum.plus(*x)),
        }
    }
}

/// Computes `sums[offsets[i]] += values[i]` for each element of a vector of values.
pub fn scatter_add(sums: &mut Tensor, offsets: &[usize], values: &Tensor) -> Result<()> {
    let addends = offsets.iter().enumerate().map(|(from, &to)| Addend { from, to });
    accumulate(sums, values, 1, &Vec::from_iter(addends), None)
}

/// Addition and multiplication, in which integers wrap around.
trait Arithmetic: Element + Copy {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! impl_arithmetic {
    ($($type:ty),+: $plus:path, $times:path) => {$(
        impl Arithmetic for $type {
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    )+};
}

impl_arithmetic!(f32, f64, Complex32, Complex64: std::ops::Add::add, std::ops::Mul::mul);
impl_arithmetic!(i32, i64: Self::wrapping_add, Self::wrapping_mul);
