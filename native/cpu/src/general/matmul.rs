//! Batches of matrix products.

use tenon_core::op::{MatMul, MatMulGeometry};
use tenon_core::{Launch, Result, launch};

use super::Site;
use super::number::by_type;
use super::product::{Matrix, Product};
use super::walk::{in_chunks, row_pieces};

pub(super) fn specialize(matmul: &MatMul, site: Site) -> Result<Launch> {
    by_type!(numbers, products(matmul; site))
}

fn products<T: Product>(matmul: &MatMul, site: Site) -> Result<Launch> {
    let MatMulGeometry { m, k, n, a_starts, b_starts } =
        matmul.geometry(site.inputs, &site.outputs[0]);
    let a_strides = if matmul.transpose_a { [1, m] } else { [k, 1] };
    let b_strides = if matmul.transpose_b { [1, k] } else { [n, 1] };
    let threads = site.threads;
    launch(move |_, inputs, outputs| {
        let (a, b, c) = (inputs[0].data::<T>(), inputs[1].data::<T>(), outputs[0].data_mut());
        if k == 0 {
            c.fill(T::ZERO);
            return Ok(());
        }
        in_chunks(&threads, c, n, k.div_ceil(4), &|start, chunk| {
            for (index, first, rows) in row_pieces(start, chunk, m * n) {
                let a = &a[a_starts.offset_at(index) + first / n * a_strides[0]..];
                let a = Matrix::new(a, [rows.len() / n, k], a_strides);
                let b = Matrix::new(&b[b_starts.offset_at(index)..], [k, n], b_strides);
                T::product(a, b, rows, n);
            }
        });
        Ok(())
    })
}
