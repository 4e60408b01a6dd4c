//! The Schur form of a square matrix, which faer computes but does not offer.
//!
//! Plane rotations first make the matrix a Hessenberg matrix, which is zero below its first
//! subdiagonal. Shifted QR steps then clear that subdiagonal from the bottom up.

use faer::{Mat, MatRef};
use tenon_core::{Complex64, Result, ensure, stop};

use crate::scalar::{Scalar, map, normalised};

/// Two or three steps are usual for an eigenvalue. After this many, the iteration has failed.
const MAX_STEPS_PER_VALUE: usize = 200;

/// After each so many steps that find no eigenvalue, one takes another shift, to break a cycle.
const STEPS_BEFORE_OTHER_SHIFT: usize = 10;

/// After so many steps, the test for a negligible element becomes coarser.
const STEPS_BEFORE_COARSE_TEST: usize = 50;

/// `A = Q T Qᴴ`, where Q is unitary and T is upper triangular, with the eigenvalues on its diagonal.
pub struct Schur {
    pub q: Mat<Complex64>,
    pub t: Mat<Complex64>,
}

impl Schur {
    /// The form of a finite matrix.
    pub fn new(a: MatRef<Complex64>) -> Result<Self> {
        let size = a.nrows();
        let (t, scale) = normalised(a);
        let mut schur = Self { q: Mat::identity(size, size), t };
        for column in 0..size {
            stop::check()?;
            for row in (column + 2..size).rev() {
                schur.clear(row, column);
            }
        }
        for last in (1..size).rev() {
            schur.isolate(last)?;
        }
        Ok(Self { t: map(schur.t.as_ref(), |z| z * scale), q: schur.q })
    }

    /// `Q F Qᴴ`: a function of A, given the same function F of T.
    pub fn restore(&self, f: &Mat<Complex64>) -> Mat<Complex64> {
        &self.q * f * self.q.adjoint()
    }

    /// Takes QR steps until the row `last` has only zeros before its diagonal.
    fn isolate(&mut self, last: usize) -> Result<()> {
        for step in 1.. {
            stop::check()?;
            // An element is compared with its neighbours, so that a block of small ones keeps its
            // digits. If that gets nowhere, it is compared with T's largest, which is about 1.
            let least_scale = if step > STEPS_BEFORE_COARSE_TEST { 1.0 } else { 0.0 };
            let is_negligible = |&row: &usize| {
                let scale = self.t[(row - 1, row - 1)].norm() + self.t[(row, row)].norm();
                self.t[(row, row - 1)].norm() <= f64::EPSILON * scale.max(least_scale)
            };
            let first = (1..=last).rev().find(is_negligible).unwrap_or(0);
            if first > 0 {
                self.t[(first, first - 1)] = Complex64::ZERO;
            }
            if first == last {
                break;
            }
            ensure!(step <= MAX_STEPS_PER_VALUE, "the eigenvalues do not converge");

            let shift = match step % STEPS_BEFORE_OTHER_SHIFT {
                0 => self.t[(last, last)] + self.t[(last, last - 1)].norm(),
                _ => self.wilkinson_shift(last),
            };
            // The first rotation makes a bulge below the subdiagonal, and the others chase it out.
            self.rotate(first, [self.t[(first, first)] - shift, self.t[(first + 1, first)]]);
            for row in first + 2..=last {
                self.clear(row, row - 2);
            }
        }
        Ok(())
    }

    /// The eigenvalue of the 2 × 2 block that ends at `last` which is nearer to its last element.
    fn wilkinson_shift(&self, last: usize) -> Complex64 {
        let corner = self.t[(last, last)];
        let half_gap = (self.t[(last - 1, last - 1)] - corner) / 2.0;
        let root =
            (half_gap * half_gap + self.t[(last - 1, last)] * self.t[(last, last - 1)]).sqrt();
        let root = if (half_gap.conj() * root).re < 0.0 { -root } else { root };
        corner + half_gap - root
    }

    /// Makes an element of T zero, by a rotation of its row and the one above.
    fn clear(&mut self, row: usize, column: usize) {
        self.rotate(row - 1, [self.t[(row - 1, column)], self.t[(row, column)]]);
        self.t[(row, column)] = Complex64::ZERO;
    }

    /// Replaces T by `G T Gᴴ`. G mixes the rows `upper` and `upper + 1`, and turns `[x, y]` into a
    /// multiple of `[1, 0]`.
    fn rotate(&mut self, upper: usize, [x, y]: [Complex64; 2]) {
        if y == Complex64::ZERO {
            return;
        }
        let length = Complex64::from(x.norm().hypot(y.norm()));
        let [cos, sin] = [x, y].map(|part| part.over(length));
        let lower = upper + 1;
        for mut column in self.t.col_iter_mut() {
            let [a, b] = [column[upper], column[lower]];
            column[upper] = cos.conj() * a + sin.conj() * b;
            column[lower] = cos * b - sin * a;
        }
        for mut row in self.t.row_iter_mut().chain(self.q.row_iter_mut()) {
            let [a, b] = [row[upper], row[lower]];
            row[upper] = a * cos + b * sin;
            row[lower] = b * cos.conj() - a * sin.conj();
        }
    }
}
