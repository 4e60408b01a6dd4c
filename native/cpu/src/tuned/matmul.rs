//! Matrix products as an op.

use tenon_core::Fact;
use tenon_core::op::{MatMul, MatMulGeometry};

use super::finish::Finish;
use super::product::{Layout, Left, Operands, Product};
use super::{Site, Work, even_part};

/// How to pack a constant right operand.
pub(super) fn weight_layouts(matmul: &MatMul, inputs: &[&Fact]) -> Vec<Layout> {
    let layout = inputs[1].constant().map(|b| layout(matmul, b.shape()));
    layout.into_iter().filter(|layout| !is_one_vector(matmul, layout)).collect()
}

fn layout(matmul: &MatMul, sizes: &[usize]) -> Layout {
    let (batch, &[rows, columns]) = sizes.split_last_chunk().expect("a matrix has two axes");
    let size = if matmul.transpose_b { [columns, rows] } else { [rows, columns] };
    Layout::dense(batch.iter().product(), size, matmul.transpose_b)
}

/// Whether the product is the left rows' dot products with a single vector.
fn is_one_vector(matmul: &MatMul, right: &Layout) -> bool {
    right.columns == 1 && right.matrices == 1 && !matmul.transpose_a
}

pub(super) fn specialize(matmul: &MatMul, site: Site) -> Option<Work> {
    let MatMulGeometry { m, k, n, a_starts, b_starts } = matmul.geometry(site.inputs, site.output);
    let finish = Finish::new(matmul.epilogue, &site.machine.routines)?;
    let (layout, batch) = (layout(matmul, &site.inputs[1].sizes()), a_starts.count());
    if is_one_vector(matmul, &layout) {
        return dots(finish, [m, k], false, site);
    }
    if m * batch == 1 && matmul.transpose_b && site.weights.is_empty() {
        return dots(finish, [n, k], true, site);
    }

    let left = if matmul.transpose_a { Left::Columns(m) } else { Left::Rows(k) };
    let (tiles, threads) = (&site.machine.routines.tiles, site.threads);
    let product = Product::new(tiles, (left, m), layout, site.weights, [batch, threads]);
    site.work(move |machine, inputs, output| {
        let (a, right) = (inputs[0], inputs[1]);
        let operands = |index| match index {
            0 => Operands::plain(a, right, 0),
            _ => {
                let (left, matrix) =
                    (&a[a_starts.offset_at(index)..], b_starts.offset_at(index) / (k * n));
                Operands { left, right, matrix, row: index * m * n, column: 0 }
            }
        };
        // SAFETY: the geometry is that of these tensors, and the results follow each other.
        unsafe { product.run_batch(machine, batch, operands, &finish.target(inputs, output)) };
    })
}

/// The rows of one operand times the other, which is a vector: the left one if `across`.
fn dots(finish: Finish, [rows, depth]: [usize; 2], across: bool, site: Site) -> Option<Work> {
    let nanos = rows * (depth / 8 + 2);
    let tasks = (nanos / 4_000).clamp(1, 2 * site.threads).min(rows);
    site.work(move |machine, inputs, output| {
        let (matrix, vector) = (inputs[usize::from(across)], inputs[usize::from(!across)]);
        let target = finish.target(inputs, output);
        machine.threads.for_each(tasks, nanos, |task| {
            let rows = even_part(rows, tasks, task);
            // SAFETY: the output has a place for each row, and the tasks' rows are distinct.
            unsafe { (machine.routines.dots)(matrix, rows, vector, &target, across) };
        });
    })
}
