//! The two-sided Jacobi method for singular values, which diagonalises one 2 × 2 block at a time.

use nalgebra::DMatrix;
use tenon_core::{Result, refuse};

use super::rotation::Rotation;
use super::scalar::{Precision, Scalar, largest};

/// Convergence is quadratic, and takes about eight sweeps.
const MAX_SWEEPS: usize = 100;

/// The diagonal D and the unitary U and V of `A = U D Vᴴ`, for a square A whose largest elements
/// are near 1. D is neither sorted nor positive. Vectors that are not wanted have no rows.
pub fn diagonalise<T: Scalar>(
    a: DMatrix<T>,
    has_vectors: bool,
    precision: Precision,
) -> Result<(Vec<T>, [DMatrix<T>; 2])> {
    let size = a.nrows();
    let identity = DMatrix::identity(if has_vectors { size } else { 0 }, size);
    let mut largest_diagonal = largest(a.diagonal().as_slice());
    let mut product = Product { u: identity.clone(), middle: a, v: identity };

    for _ in 0..MAX_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (1..size).flat_map(|p| (0..p).map(move |q| (p, q))) {
            let noise = (2.0 * precision.epsilon * largest_diagonal).max(f64::MIN_POSITIVE);
            if largest(&[product.middle[(p, q)], product.middle[(q, p)]]) > noise {
                is_diagonal = false;
                product.make_block_real(p, q);
                product.diagonalise_block(p, q);
                let diagonal = [product.middle[(p, p)], product.middle[(q, q)]];
                largest_diagonal = largest_diagonal.max(largest(&diagonal));
            }
        }
        if is_diagonal {
            return Ok((product.middle.diagonal().data.into(), [product.u, product.v]));
        }
    }
    refuse!("the singular values do not converge")
}

/// `U M Vᴴ`, whose value no step changes.
struct Product<T: Scalar> {
    u: DMatrix<T>,
    middle: DMatrix<T>,
    v: DMatrix<T>,
}

impl<T: Scalar> Product<T> {
    /// The block of rows and columns p and q, row by row.
    fn block(&self, p: usize, q: usize) -> [T; 4] {
        [(p, p), (p, q), (q, p), (q, q)].map(|position| self.middle[position])
    }

    fn turn_left(&mut self, rotation: Rotation<T>, p: usize, q: usize) {
        rotation.turn_rows(&mut self.middle, p, q);
        rotation.turn_columns(&mut self.u, p, q);
    }

    /// A rotation makes a complex block triangular, and its other two elements then lose their
    /// phases to a column of V and one of U.
    fn make_block_real(&mut self, p: usize, q: usize) {
        let block = self.block(p, q);
        if block.iter().all(|element| element.imaginary() == 0.0) {
            return;
        }
        self.turn_left(Rotation::towards(block[0], block[2]).0, p, q);

        let turn_by = |factor: T| move |element: &mut T| *element *= factor;
        let phase = self.middle[(p, q)].phase();
        self.middle.column_mut(q).apply(turn_by(phase.conjugate()));
        self.v.column_mut(q).apply(turn_by(phase.conjugate()));

        let phase = self.middle[(q, q)].phase();
        self.middle.row_mut(q).apply(turn_by(phase.conjugate()));
        self.u.column_mut(q).apply(turn_by(phase));
    }

    /// One rotation makes a real block symmetric, and a second, on both sides, makes it diagonal.
    /// Each is the one that TensorFlow takes, of those that would do.
    fn diagonalise_block(&mut self, p: usize, q: usize) {
        let [a, b, c, d] = self.block(p, q).map(T::real);
        let skew = c - b;
        let symmetrising = if skew == 0.0 {
            Rotation { cos: 1.0, sin: 0.0 }
        } else {
            Rotation::towards((a + d) * skew.signum(), skew.abs()).0
        };
        let (first, _) = symmetrising.turn(a, c);
        let (off_diagonal, second) = symmetrising.turn(b, d);

        // The angle is at most 45°.
        let half_gap = (first - second) / 2.0;
        let (_, radius) = Rotation::towards(half_gap, off_diagonal);
        let rise = if half_gap > 0.0 { off_diagonal } else { -off_diagonal };
        let (right, _) = Rotation::towards(half_gap.abs() + radius, rise);

        self.turn_left(symmetrising.then(right).cast(), p, q);
        right.cast().turn_columns(&mut self.middle, p, q);
        right.cast().turn_columns(&mut self.v, p, q);
        self.middle[(p, q)] = T::zero();
        self.middle[(q, p)] = T::zero();
    }
}
