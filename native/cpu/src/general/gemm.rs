//! The product of two strided matrices, on one thread.
//!
//! Floats and complex numbers go to the `matrixmultiply` crate. Integers and tiny matrices get
//! plain loops.

use matrixmultiply::CGemmOption::Standard;
use tenon_core::{Complex32, Complex64};

use super::number::Number;

/// With fewer elements in the right matrix, plain loops finish before the library has packed it.
const MIN_LIBRARY_ELEMENTS: usize = 16;

/// A matrix within a buffer.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a, T> {
    elements: &'a [T],
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a, T> Matrix<'a, T> {
    /// Panics unless the matrix has elements, and all lie in the buffer.
    pub fn new(elements: &'a [T], [rows, columns]: [usize; 2], strides: [usize; 2]) -> Self {
        let [row_stride, column_stride] = strides;
        assert!(rows > 0 && columns > 0);
        assert!((rows - 1) * row_stride + (columns - 1) * column_stride < elements.len());
        Self { elements, rows, columns, row_stride, column_stride }
    }
}

/// A type whose matrices can be multiplied.
pub(super) trait GemmElement: Number {
    /// Writes `a × b` to the rows of `c`, which start `c_stride` apart.
    fn gemm(a: Matrix<Self>, b: Matrix<Self>, c: &mut [Self], c_stride: usize) {
        plain_gemm(a, b, c, c_stride);
    }
}

impl GemmElement for i32 {}
impl GemmElement for i64 {}
impl GemmElement for u64 {}

/// Implements [`GemmElement`] by a function of the library, with the options that it takes first,
/// and the values of `alpha` and `beta` in `c = alpha × a × b + beta × c`.
macro_rules! impl_by_library {
    ($($type:ty: $gemm:ident($($option:expr),*), $alpha:expr, $beta:expr;)+) => {$(
        impl GemmElement for $type {
            fn gemm(a: Matrix<Self>, b: Matrix<Self>, c: &mut [Self], c_stride: usize) {
                if b.rows * b.columns < MIN_LIBRARY_ELEMENTS {
                    return plain_gemm(a, b, c, c_stride);
                }
                assert!(a.columns == b.rows && b.columns <= c_stride);
                assert!((a.rows - 1) * c_stride + b.columns <= c.len());
                // SAFETY: `Matrix::new` has checked the bounds of a and b. The lines above check
                // that their shapes agree, and that the rows of c lie apart and within it.
                // A complex number has the layout of the two floats that the library takes.
                unsafe {
                    matrixmultiply::$gemm(
                        $($option,)* a.rows, a.columns, b.columns, $alpha,
                        a.elements.as_ptr().cast(), a.row_stride as isize, a.column_stride as isize,
                        b.elements.as_ptr().cast(), b.row_stride as isize, b.column_stride as isize,
                        $beta, c.as_mut_ptr().cast(), c_stride as isize, 1,
                    );
                }
            }
        }
    )+};
}

impl_by_library! {
    f32: sgemm(), 1.0, 0.0;
    f64: dgemm(), 1.0, 0.0;
    Complex32: cgemm(Standard, Standard), [1.0, 0.0], [0.0, 0.0];
    Complex64: zgemm(Standard, Standard), [1.0, 0.0], [0.0, 0.0];
}

/// Computes a row of c as a sum of the rows of b if those are contiguous, and otherwise as dot
/// products.
fn plain_gemm<T: Number>(a: Matrix<T>, b: Matrix<T>, c: &mut [T], c_stride: usize) {
    for i in 0..a.rows {
        let row = &mut c[i * c_stride..][..b.columns];
        let a_row = a.elements[i * a.row_stride..].iter().step_by(a.column_stride).take(b.rows);
        if b.column_stride == 1 {
            row.fill(T::ZERO);
            for (k, &factor) in a_row.enumerate() {
                let b_row = &b.elements[k * b.row_stride..];
                for (sum, &b) in row.iter_mut().zip(b_row) {
                    *sum = sum.plus(factor.times(b));
                }
            }
        } else {
            for (j, sum) in row.iter_mut().enumerate() {
                let column = b.elements[j * b.column_stride..].iter().step_by(b.row_stride);
                let terms = a_row.clone().zip(column);
                *sum = terms.fold(T::ZERO, |sum, (&a, &b)| sum.plus(a.times(b)));
            }
        }
    }
}
