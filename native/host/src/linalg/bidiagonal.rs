//! Golub and Kahan's method for singular values: reflections make the matrix bidiagonal, and
//! shifted QR steps then make it diagonal.

use nalgebra::DMatrix;
use tenon_core::{Result, refuse, stop};

use super::hermitian::wilkinson_shift;
use super::reflector::{Reflector, accumulate};
use super::rotation::Rotation;
use super::scalar::{MAX_STEPS_PER_VALUE, Scalar, largest};

/// The same as [`super::jacobi::diagonalise`], in far fewer steps for a large matrix.
pub fn diagonalise<T: Scalar>(
    a: DMatrix<T>,
    has_vectors: bool,
) -> Result<(Vec<T>, [DMatrix<T>; 2])> {
    let size = a.nrows();
    let mut b = Bidiagonal::new(a, has_vectors)?;
    let noise = f64::EPSILON * largest(&b.diagonal).max(largest(&b.above));

    for _ in 0..MAX_STEPS_PER_VALUE * size {
        stop::check()?;
        // The last block that is not yet diagonal.
        let is_coupled = |row: &usize| b.above[*row].abs() > noise;
        let Some(last) = (0..size - 1).rfind(is_coupled).map(|row| row + 1) else {
            return Ok((b.diagonal.into_iter().map(T::from_real).collect(), [b.u, b.v]));
        };
        let first = last - (0..last).rev().take_while(is_coupled).count();

        // A QR step cannot get past a zero on the diagonal.
        match (first..last).rfind(|&row| b.diagonal[row].abs() <= noise) {
            Some(row) => b.clear_row(row, last),
            None => b.qr_step(first, last),
        }
    }
    refuse!("the singular values do not converge")
}

/// `U B Vᴴ`, where B is real and upper bidiagonal.
struct Bidiagonal<T: Scalar> {
    u: DMatrix<T>,
    diagonal: Vec<f64>,
    /// The element to the right of the diagonal, in each row but the last.
    above: Vec<f64>,
    v: DMatrix<T>,
}

impl<T: Scalar> Bidiagonal<T> {
    fn new(mut a: DMatrix<T>, has_vectors: bool) -> Result<Self> {
        let size = a.nrows();
        let mut on_left = Vec::new();
        let mut on_right = Vec::new();
        let mut above = Vec::new();
        for step in 0..size {
            stop::check()?;
            let next = step + 1;
            on_left.push(Reflector::clearing_column(&mut a, step..size, step));
            on_left[step].apply(&mut a, next..size);
            if next < size {
                let mut row = Vec::from_iter((next..size).map(|at| a[(step, at)].conjugate()));
                on_right.push(Reflector::clearing(&mut row, next));
                on_right[step].apply_on_right(&mut a, next..size);
                above.push(row[0].real());
            }
        }

        let vectors = |reflectors: &[Reflector<T>]| {
            if has_vectors {
                accumulate(reflectors, size, size)
            } else {
                Ok(DMatrix::zeros(0, size))
            }
        };
        let diagonal = (0..size).map(|row| a[(row, row)].real()).collect();
        Ok(Self { u: vectors(&on_left)?, diagonal, above, v: vectors(&on_right)? })
    }

    /// Clears a row whose diagonal element is negligible, by rotating it against the later ones.
    fn clear_row(&mut self, row: usize, last: usize) {
        self.diagonal[row] = 0.0;
        let mut stray = std::mem::take(&mut self.above[row]);
        for other in row + 1..=last {
            let (rotation, length) = Rotation::towards(self.diagonal[other], stray);
            self.diagonal[other] = length;
            if other < last {
                (self.above[other], stray) = rotation.turn(self.above[other], 0.0);
            }
            rotation.cast().turn_columns(&mut self.u, other, row);
        }
    }

    /// An implicit QR step on `Bᵀ B`, within these rows. The first rotation makes a bulge outside
    /// the band, which the others chase down and out.
    fn qr_step(&mut self, first: usize, last: usize) {
        let Self { u, diagonal: d, above: e, v } = self;
        let column_square =
            |at: usize| d[at].powi(2) + if at > first { e[at - 1].powi(2) } else { 0.0 };
        let coupling = d[last - 1] * e[last - 1];
        let shift = wilkinson_shift(column_square(last - 1), coupling, column_square(last));

        let mut kept = d[first].powi(2) - shift;
        let mut bulge = d[first] * e[first];
        for row in first..last {
            let (right, length) = Rotation::towards(kept, bulge);
            if row > first {
                e[row - 1] = length;
            }
            (d[row], e[row]) = right.turn(d[row], e[row]);
            (bulge, d[row + 1]) = right.turn(0.0, d[row + 1]);
            right.cast().turn_columns(v, row, row + 1);

            let (left, length) = Rotation::towards(d[row], bulge);
            d[row] = length;
            (e[row], d[row + 1]) = left.turn(e[row], d[row + 1]);
            if row + 1 < last {
                (bulge, e[row + 1]) = left.turn(0.0, e[row + 1]);
            }
            kept = e[row];
            left.cast().turn_columns(u, row, row + 1);
        }
    }
}
