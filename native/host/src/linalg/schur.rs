//! The Schur form of a square matrix: reflections make it a Hessenberg matrix, and Francis's QR
//! steps then make it triangular.

use nalgebra::DMatrix;
use tenon_core::{Complex64, Result, refuse, stop};

use super::reflector::Reflector;
use super::rotation::Rotation;
use super::scalar::{MAX_STEPS_PER_VALUE, Precision, Scalar, normalise};

/// After each so many steps that split nothing off, one takes other shifts, to break a cycle.
const STEPS_BEFORE_OTHER_SHIFTS: usize = 10;

/// `A = Q T Qᴴ`, where Q is unitary and T is upper triangular, with the eigenvalues on its diagonal.
pub struct Schur {
    pub q: DMatrix<Complex64>,
    pub t: DMatrix<Complex64>,
    /// The 2 × 2 blocks that the steps left, each as its first row and the rotation that split it.
    pub splits: Vec<(usize, Rotation<Complex64>)>,
}

impl Schur {
    /// The form of a finite matrix. A real one's real eigenvalues have no imaginary part at all.
    pub fn new(mut a: DMatrix<Complex64>, precision: Precision) -> Result<Self> {
        let scale = normalise(&mut a);
        let [q, t] = if a.iter().all(|z| z.im == 0.0) {
            block_triangular(a.map(|z| z.re), precision)?.map(|real| real.map(Complex64::from))
        } else {
            block_triangular(a, precision)?
        };
        let mut schur = Self { q, t, splits: Vec::new() };
        for row in 1..schur.t.nrows() {
            if schur.t[(row, row - 1)] != Complex64::ZERO {
                schur.split_block(row - 1);
            }
        }
        schur.t.scale_mut(scale);
        Ok(schur)
    }

    /// Rotates an eigenvector of a 2 × 2 block into its first place. That is the one whose value is
    /// nearer to the first element, or of a conjugate pair the one above the real axis.
    fn split_block(&mut self, first: usize) {
        let second = first + 1;
        let [a, b, c, d] = block(&self.t, first);
        let half_gap = (a - d) / 2.0;
        // Adding zero turns an imaginary part of −0 into +0, and so picks the upper root.
        let root = (half_gap * half_gap + b * c + Complex64::ZERO).sqrt();
        let root = if (half_gap.conj() * root).re < 0.0 { -root } else { root };

        let (rotation, _) = Rotation::towards(half_gap + root, c);
        rotation.turn_rows(&mut self.t, first, second);
        rotation.turn_columns(&mut self.t, first, second);
        rotation.turn_columns(&mut self.q, first, second);
        self.t[(second, first)] = Complex64::ZERO;
        self.t[(first, first)] = (a + d) / 2.0 + root;
        self.t[(second, second)] = (a + d) / 2.0 - root;
        self.splits.push((first, rotation));
    }
}

/// The 2 × 2 block on the diagonal that starts in this row, row by row.
fn block<T: Scalar>(t: &DMatrix<T>, first: usize) -> [T; 4] {
    [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(row, column)| t[(first + row, first + column)])
}

/// Q and T, where T may still have 2 × 2 blocks on its diagonal, so that real matrices stay real.
fn block_triangular<T: Scalar>(mut t: DMatrix<T>, precision: Precision) -> Result<[DMatrix<T>; 2]> {
    let size = t.nrows();
    let mut q = DMatrix::identity(size, size);
    for row in 1..size {
        stop::check()?;
        let reflector = Reflector::clearing_column(&mut t, row..size, row - 1);
        reflector.apply(&mut t, row..size);
        reflector.apply_on_right(&mut t, 0..size);
        reflector.apply_on_right(&mut q, 0..size);
    }

    // The rows from `end` on are done.
    let mut end = size;
    let mut idle_steps = 0;
    for _ in 0..=MAX_STEPS_PER_VALUE * size {
        stop::check()?;
        if end == 0 {
            return Ok([q, t]);
        }
        // Where the steps have stalled, what is small beside the whole matrix is negligible too.
        let has_stalled = idle_steps > 3 * STEPS_BEFORE_OTHER_SHIFTS;
        let floor = if has_stalled { 1.0 } else { precision.epsilon };
        let is_split = |&row: &usize| {
            let [a, _, c, d] = block(&t, row - 1).map(T::modulus);
            c <= precision.epsilon * (a + d).max(floor)
        };
        let start = (1..end).rfind(is_split).unwrap_or(0);
        if start > 0 {
            t[(start, start - 1)] = T::zero();
        }
        if end - start <= 2 {
            end = start;
            idle_steps = 0;
        } else {
            let is_cycling = idle_steps > 0 && idle_steps % STEPS_BEFORE_OTHER_SHIFTS == 0;
            let shifts = if is_cycling { other_shifts(&t, end) } else { block(&t, end - 2) };
            francis_step(&mut q, &mut t, start, end, shifts);
            idle_steps += 1;
        }
    }
    refuse!("the eigenvalues do not converge")
}

/// A block whose eigenvalues are Wilkinson's exceptional shifts.
fn other_shifts<T: Scalar>(t: &DMatrix<T>, end: usize) -> [T; 4] {
    let size = t[(end - 1, end - 2)].modulus() + t[(end - 2, end - 3)].modulus();
    let centre = t[(end - 1, end - 1)] + T::from_real(0.75 * size);
    [centre, T::from_real(-0.4375 * size), T::from_real(size), centre]
}

/// Two implicit QR steps at once, on the rows from `start` up to `end`. Their shifts are the
/// eigenvalues of a 2 × 2 block.
fn francis_step<T: Scalar>(
    q: &mut DMatrix<T>,
    t: &mut DMatrix<T>,
    start: usize,
    end: usize,
    [a, b, c, d]: [T; 4],
) {
    // The first column of `(T − s₁)(T − s₂)`. Taking differences first keeps close shifts apart.
    let size = t.nrows();
    let [t00, t01, t10, t11] = block(t, start);
    let mut column = [
        (t00 - a) * (t00 - d) - b * c + t01 * t10,
        t10 * ((t00 - a) + (t11 - d)),
        t10 * t[(start + 2, start + 1)],
    ];
    // Its reflector makes a bulge below the band, which the others chase down and out.
    for row in start..end - 1 {
        let reflector = if row == start {
            Reflector::clearing(&mut column, start)
        } else {
            Reflector::clearing_column(t, row..end.min(row + 3), row - 1)
        };
        reflector.apply(t, row..size);
        reflector.apply_on_right(t, 0..end.min(row + 4));
        reflector.apply_on_right(q, 0..size);
    }
}
