//! How far a kernel's result may be from the reference's.

use tenon_core::{DType, Tensor};

/// A bound on the error of floats. Other types must be equal. Under every bound an infinity must
/// match exactly, and a NaN matches any other NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// The bits must be the same.
    Exact,
    /// The error is at most `ε × (|expected| + floor)`, where ε is 1e-12 for float64, 1e-5 for
    /// float32, 1e-3 for float16 and 8e-3 for bfloat16.
    Relative {
        /// A result below this size is taken to have lost digits by cancellation.
        floor: f64,
    },
    /// The error is at most `1e-4 × (|expected| + the tensor's mean size + 0.1)`. This suits long
    /// float32 sums whose terms are rounded, and added in another order than the reference's.
    Reordered,
    /// The error is at most this.
    Absolute(f64),
}

impl Tolerance {
    /// Describes the first element that is out of bounds, if there is one.
    pub(crate) fn violation(self, expected: &Tensor, actual: &Tensor) -> Option<String> {
        if expected.bytes() == actual.bytes() {
            return None;
        }
        let (Some(expected_floats), Some(actual_floats)) = (expected.floats(), actual.floats())
        else {
            return first_unequal_element(expected, actual);
        };

        let is_close = self.comparison(expected.dtype(), &expected_floats);
        let mut pairs = expected_floats.iter().zip(&actual_floats);
        let position = pairs.position(|(&expected, &actual)| !is_close(expected, actual))?;
        let expected = expected_floats[position];
        let actual = actual_floats[position];
        Some(format!("element {position} is {actual:e}, not {expected:e}"))
    }

    /// The test of an actual element against an expected one, for this expected tensor.
    fn comparison(self, dtype: DType, all_expected: &[f64]) -> impl Fn(f64, f64) -> bool {
        let (epsilon, floor) = match self {
            Self::Exact | Self::Absolute(_) => (0.0, 0.0),
            Self::Relative { floor } => (epsilon_of(dtype), floor),
            Self::Reordered => (1e-4, mean_finite_size(all_expected) + 0.1),
        };
        move |expected, actual| {
            if expected.is_nan() {
                actual.is_nan()
            } else if self == Self::Exact || expected.is_infinite() {
                actual.to_bits() == expected.to_bits()
            } else if let Self::Absolute(bound) = self {
                (actual - expected).abs() <= bound
            } else {
                (actual - expected).abs() <= epsilon * (expected.abs() + floor)
            }
        }
    }
}

fn epsilon_of(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => 1e-12,
        DType::F32 => 1e-5,
        DType::F16 => 1e-3,
        _ => 8e-3,
    }
}

fn mean_finite_size(values: &[f64]) -> f64 {
    let sizes = values.iter().filter(|x| x.is_finite()).map(|x| x.abs());
    sizes.sum::<f64>() / values.len() as f64
}

fn first_unequal_element(expected: &Tensor, actual: &Tensor) -> Option<String> {
    let width = expected.dtype().width();
    let pairs = expected.bytes().chunks(width).zip(actual.bytes().chunks(width));
    let (position, (expected, actual)) = pairs.enumerate().find(|(_, (a, b))| a != b)?;
    Some(format!("element {position} has the bytes {actual:02x?}, not {expected:02x?}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(tolerance: Tolerance, expected: f32, actual: f32) -> bool {
        tolerance.violation(&Tensor::scalar(expected), &Tensor::scalar(actual)).is_none()
    }

    #[test]
    fn no_tolerance_hides_a_wrong_or_unwritten_element() {
        use Tolerance::{Absolute, Exact, Relative, Reordered};
        for tolerance in [Exact, Relative { floor: 0.2 }, Reordered, Absolute(1e-4)] {
            assert!(accepts(tolerance, f32::NAN, -f32::NAN));
            assert!(!accepts(tolerance, 1.0, 1.001));
            assert!(!accepts(tolerance, 1.0, f32::NAN));
            assert!(!accepts(tolerance, f32::NAN, 1.0));
            assert!(!accepts(tolerance, f32::INFINITY, f32::MAX));
            assert!(tolerance.violation(&Tensor::scalar(1), &Tensor::scalar(2)).is_some());
        }
    }

    #[test]
    fn only_an_exact_comparison_sees_the_last_bit_and_the_sign_of_zero() {
        for (expected, actual) in [(1.0, 1.0 + f32::EPSILON), (0.0, -0.0)] {
            assert!(!accepts(Tolerance::Exact, expected, actual));
            assert!(accepts(Tolerance::Relative { floor: 0.0 }, expected, actual));
        }
    }
}
