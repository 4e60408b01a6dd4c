//! The type in which operands of different types are combined.
//!
//! Keras 3 follows JAX: the result has the least type that holds all operands, where any float
//! holds any integer. A Python number is *weak*, which means that only its kind counts.

use tenon_core::DType;
use tenon_tensorflow::expr::Expr;

/// Keras 3's type for some tensors and some Python numbers.
pub fn common_type(strong: &[DType], weak: &[DType]) -> DType {
    let of_tensors = strong.iter().copied().fold(DType::Bool, join);
    weak.iter().fold(of_tensors, |dtype, &number| {
        let is_held = if number.is_float() { !is_integral(dtype) } else { dtype != DType::Bool };
        if is_held { dtype } else { number }
    })
}

/// x as a float, for a function whose results are fractions.
pub fn to_float(x: Expr) -> Expr {
    match x.dtype() {
        DType::I64 | DType::U64 => x.cast(DType::F64),
        dtype if is_integral(dtype) => x.cast(DType::F32),
        _ => x,
    }
}

/// x in the type in which Keras 3 sums and multiplies, which has at least 32 bits for integers.
pub fn to_accumulator(x: Expr) -> Expr {
    match x.dtype() {
        DType::Bool | DType::I8 | DType::I16 => x.cast(DType::I32),
        DType::U8 | DType::U16 => x.cast(DType::U32),
        _ => x,
    }
}

fn is_integral(dtype: DType) -> bool {
    dtype == DType::Bool || dtype.is_integer()
}

/// The least type that holds two others.
fn join(first: DType, second: DType) -> DType {
    let kind = |dtype: DType| match dtype {
        DType::Bool => 0,
        _ if dtype.is_integer() => 1,
        _ if dtype.is_float() => 2,
        _ => 3,
    };
    let mut pair = [first, second];
    pair.sort_by_key(|&dtype| (kind(dtype), dtype.width(), !dtype.is_signed_integer()));
    match pair {
        [DType::F16, DType::BF16] | [DType::BF16, DType::F16] => DType::F32,
        [narrow, wide] if narrow.is_signed_integer() => match wide {
            DType::U8 => DType::I16,
            DType::U16 => DType::I32,
            DType::U32 => DType::I64,
            DType::U64 => DType::F32,
            _ => wide,
        },
        [_, wide] => wide,
    }
}

#[cfg(test)]
mod tests {
    use super::DType::*;
    use super::*;

    #[test]
    fn tensors_meet_in_the_least_type_that_holds_both() {
        let cases = [(U8, I8, I16), (U8, I32, I32), (U32, I8, I64), (I64, F16, F16)];
        for (first, second, common) in cases.into_iter().chain([(F16, BF16, F32), (Bool, U8, U8)]) {
            assert_eq!(common_type(&[first, second], &[]), common);
            assert_eq!(common_type(&[second, first], &[]), common);
        }
    }

    #[test]
    fn only_the_kind_of_a_python_number_counts() {
        assert_eq!(common_type(&[U8], &[I32]), U8);
        assert_eq!(common_type(&[F16], &[F32]), F16);
        assert_eq!(common_type(&[I64], &[F32]), F32);
        assert_eq!(common_type(&[Bool], &[I32]), I32);
    }
}
