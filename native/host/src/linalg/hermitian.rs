//! Eigenvalues of Hermitian matrices: reflections make the matrix tridiagonal, and shifted QR steps
//! then make it diagonal.

use nalgebra::DMatrix;
use tenon_core::{Result, ensure, refuse, stop};

use super::reflector::{Reflector, accumulate};
use super::rotation::Rotation;
use super::scalar::{
    MAX_STEPS_PER_VALUE, Precision, Scalar, column_of, norm, normalise, sort_columns,
};

/// The eigenvalues in ascending order, and the eigenvectors as columns. Those have no rows if they
/// are not wanted. Only the lower triangle of A is read.
pub fn hermitian_eigen<T: Scalar>(
    mut a: DMatrix<T>,
    has_vectors: bool,
    precision: Precision,
) -> Result<[DMatrix<T>; 2]> {
    let size = a.nrows();
    a.fill_upper_triangle(T::zero(), 1);
    let scale = normalise(&mut a);
    let mut t = Tridiagonal::new(a, has_vectors)?;
    ensure!(
        t.beside.iter().all(|x| x.is_finite()),
        "a matrix that is not finite has no eigenvalues"
    );

    for _ in 0..=MAX_STEPS_PER_VALUE * size {
        stop::check()?;
        // Each step may flip signs, so this is TensorFlow's measure of what is negligible.
        for (beside, pair) in t.beside.iter_mut().zip(t.diagonal.windows(2)) {
            if (*beside / precision.epsilon).powi(2) <= pair[0].abs() + pair[1].abs() {
                *beside = 0.0;
            }
        }
        // The last block that is not yet diagonal.
        let Some(last) = t.beside.iter().rposition(|&x| x != 0.0).map(|row| row + 1) else {
            t.diagonal.iter_mut().for_each(|value| *value *= scale);
            sort_columns(&mut t.diagonal, |value| -value, &mut [&mut t.q]);
            return Ok([column_of(&t.diagonal), t.q]);
        };
        let first = last - t.beside[..last].iter().rev().take_while(|&&x| x != 0.0).count();
        t.qr_step(first, last);
    }
    refuse!("the eigenvalues do not converge")
}

/// The eigenvalue of the symmetric matrix `[[first, beside], [beside, second]]` that is nearer to
/// `second`.
pub fn wilkinson_shift(first: f64, beside: f64, second: f64) -> f64 {
    let half_gap = (first - second) / 2.0;
    if half_gap == 0.0 {
        return second - beside.abs();
    }
    second - beside * (beside / (half_gap + norm(&[half_gap, beside]).copysign(half_gap)))
}

/// `Q T Qᴴ`, where T is real, symmetric and tridiagonal.
struct Tridiagonal<T: Scalar> {
    q: DMatrix<T>,
    diagonal: Vec<f64>,
    /// The element to the right of the diagonal, in each row but the last.
    beside: Vec<f64>,
}

impl<T: Scalar> Tridiagonal<T> {
    fn new(mut a: DMatrix<T>, has_vectors: bool) -> Result<Self> {
        let size = a.nrows();
        let mut reflectors = Vec::new();
        for row in 1..size {
            stop::check()?;
            let reflector = Reflector::clearing_column(&mut a, row..size, row - 1);
            reflector.apply_on_both_sides(&mut a);
            reflectors.push(reflector);
        }
        let q = if has_vectors {
            accumulate(&reflectors, size, size)?
        } else {
            DMatrix::zeros(0, size)
        };
        let diagonal = (0..size).map(|row| a[(row, row)].real()).collect();
        let beside = (1..size).map(|row| a[(row, row - 1)].real()).collect();
        Ok(Self { q, diagonal, beside })
    }

    /// An implicit QR step within these rows. The first rotation makes a bulge outside the band,
    /// which the others chase down and out.
    fn qr_step(&mut self, first: usize, last: usize) {
        let Self { q, diagonal: d, beside: e } = self;
        let mut kept = d[first] - wilkinson_shift(d[last - 1], e[last - 1], d[last]);
        let mut bulge = e[first];
        for row in first..last {
            let (rotation, length) = Rotation::towards(kept, bulge);
            if row > first {
                e[row - 1] = length;
            }
            // The 2 × 2 block is turned from the right, and then from the left.
            let top = rotation.turn(d[row], e[row]);
            let bottom = rotation.turn(e[row], d[row + 1]);
            (d[row], _) = rotation.turn(top.0, bottom.0);
            (e[row], d[row + 1]) = rotation.turn(top.1, bottom.1);
            if row + 1 < last {
                (bulge, e[row + 1]) = rotation.turn(0.0, e[row + 1]);
            }
            kept = e[row];
            rotation.cast().turn_columns(q, row, row + 1);
        }
    }
}
