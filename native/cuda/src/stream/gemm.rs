//! Describes a batch of matrix products for cuBLAS.

use tenon_core::{DType, Result, error};

/// Some versions of cuBLAS fail on over 65,535 products in one call, which is the limit of a grid's
/// third axis. A round number below that keeps the later calls' matrices aligned.
const MAX_BATCH: usize = 0xff00;

/// `c = a × b` for a batch of `[m, k] × [k, n]` products of floats. No size is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gemm {
    pub m: usize,
    pub k: usize,
    pub n: usize,
    pub batch: usize,
    /// Whether a is stored as `[k, m]`.
    pub transpose_a: bool,
    /// Whether b is stored as `[n, k]`.
    pub transpose_b: bool,
    pub a: MatrixLayout,
    pub b: MatrixLayout,
    pub c: MatrixLayout,
}

/// The types of a and b, and of c.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GemmTypes {
    pub operands: DType,
    pub result: DType,
}

/// Where a batch of row-major matrices lies in a tensor, counted in elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MatrixLayout {
    /// Where the first matrix starts.
    pub offset: usize,
    /// The distance between stored rows, which BLAS calls the leading dimension.
    pub row_stride: usize,
    /// The distance between matrices. Zero repeats an input.
    pub batch_stride: usize,
}

impl MatrixLayout {
    fn contiguous(rows: usize, columns: usize, is_transposed: bool) -> Self {
        let row_stride = if is_transposed { rows } else { columns };
        Self { offset: 0, row_stride, batch_stride: rows * columns }
    }
}

impl Gemm {
    /// Products of matrices that are stored one after another, with no gaps.
    pub fn contiguous(
        batch: usize,
        [m, k, n]: [usize; 3],
        [transpose_a, transpose_b]: [bool; 2],
    ) -> Self {
        let a = MatrixLayout::contiguous(m, k, transpose_a);
        let b = MatrixLayout::contiguous(k, n, transpose_b);
        let c = MatrixLayout::contiguous(m, n, false);
        Self { m, k, n, batch, transpose_a, transpose_b, a, b, c }
    }

    /// Splits the work into about this many calls, or more if the batch is too long for one.
    /// The batch is split first, and the rows only if that gives too few pieces.
    pub fn split(self, pieces: usize) -> impl Iterator<Item = Self> {
        let products_per_piece = self.batch.div_ceil(pieces).min(MAX_BATCH);
        let rows_per_piece = self.m.div_ceil(pieces.div_ceil(self.batch));
        (0..self.batch).step_by(products_per_piece).flat_map(move |first_product| {
            let products = self.some_products(first_product, products_per_piece);
            let first_rows = (0..self.m).step_by(rows_per_piece);
            first_rows.map(move |first_row| products.some_rows(first_row, rows_per_piece))
        })
    }

    /// Declines sizes that do not fit the 32-bit integers of cuBLAS.
    pub fn check(&self) -> Result<()> {
        let Self { m, k, n, a, b, c, .. } = *self;
        for size in [m, k, n, a.row_stride, b.row_stride, c.row_stride] {
            if i32::try_from(size).is_err() {
                return Err(error!(Unimplemented, "a size of {size} is too large for cuBLAS"));
            }
        }
        Ok(())
    }

    /// Up to `count` of the batch's products, from `first` on.
    fn some_products(mut self, first: usize, count: usize) -> Self {
        self.batch = count.min(self.batch - first);
        for layout in [&mut self.a, &mut self.b, &mut self.c] {
            layout.offset += first * layout.batch_stride;
        }
        self
    }

    /// Up to `count` rows of each result, from `first` on.
    fn some_rows(mut self, first: usize, count: usize) -> Self {
        self.m = count.min(self.m - first);
        self.a.offset += first * if self.transpose_a { 1 } else { self.a.row_stride };
        self.c.offset += first * self.c.row_stride;
        self
    }
}
