//! QR factors, by Householder reflections.

use nalgebra::DMatrix;
use tenon_core::{Result, stop};

use super::reflector::{Reflector, accumulate};
use super::scalar::{Scalar, norm, position_of_largest};

/// `A P = Q R`, where Q is unitary, R is upper triangular with a real diagonal, and P reorders
/// the columns.
pub struct Qr<T: Scalar> {
    /// R, in the shape of A.
    pub r: DMatrix<T>,
    /// Applied in turn, they multiply by `Qᴴ`.
    pub reflectors: Vec<Reflector<T>>,
    /// For each column of R, which column of A it stands for.
    order: Vec<usize>,
}

impl<T: Scalar> Qr<T> {
    /// Leaves the columns in their order.
    pub fn new(a: DMatrix<T>) -> Result<Self> {
        Self::choosing(a, |_, step| step)
    }

    /// Takes the longest column that is left at each step, so the diagonal of R shows the rank.
    pub fn pivoted(a: DMatrix<T>) -> Result<Self> {
        Self::choosing(a, |r, step| {
            let length = |column| norm(r.view_range(step.., column).as_slice());
            step + position_of_largest((step..r.ncols()).map(length))
        })
    }

    fn choosing(mut r: DMatrix<T>, choose: fn(&DMatrix<T>, usize) -> usize) -> Result<Self> {
        let (rows, columns) = r.shape();
        let mut order = Vec::from_iter(0..columns);
        let mut reflectors = Vec::new();
        for step in 0..rows.min(columns) {
            stop::check()?;
            let chosen = choose(&r, step);
            r.swap_columns(step, chosen);
            order.swap(step, chosen);
            let reflector = Reflector::clearing_column(&mut r, step..rows, step);
            reflector.apply(&mut r, step + 1..columns);
            reflectors.push(reflector);
        }
        Ok(Self { r, reflectors, order })
    }

    /// The first columns of Q.
    pub fn q(&self, columns: usize) -> Result<DMatrix<T>> {
        accumulate(&self.reflectors, self.r.nrows(), columns)
    }

    /// `Q X`.
    pub fn q_times(&self, mut x: DMatrix<T>) -> Result<DMatrix<T>> {
        let columns = x.ncols();
        for reflector in self.reflectors.iter().rev() {
            stop::check()?;
            reflector.undo(&mut x, 0..columns);
        }
        Ok(x)
    }

    /// `P X`.
    pub fn p_times(&self, x: &DMatrix<T>) -> DMatrix<T> {
        let mut product = x.clone();
        for (row, &original) in self.order.iter().enumerate() {
            product.set_row(original, &x.row(row));
        }
        product
    }
}

/// A matrix with these sizes, whose top left corner is that of another. Beyond that it is the
/// identity times `diagonal`.
pub fn resized<T: Scalar>(x: &DMatrix<T>, rows: usize, columns: usize, diagonal: T) -> DMatrix<T> {
    DMatrix::from_fn(rows, columns, |row, column| match x.get((row, column)) {
        Some(&element) => element,
        None if row == column => diagonal,
        None => T::zero(),
    })
}
