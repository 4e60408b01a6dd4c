//! Products of integer matrices.

use tenon_core::op::{MatMul, MatMulGeometry};
use tenon_core::{DType, Launch, Result};

use super::epilogue::apply_in_place;
use super::source::{Walk, c_type, check_short_indices};
use super::{Dims, Site, SourceFile};

static FILE: SourceFile = source!("product.cu");

const TILE: usize = 16;

/// Defines `T` and `Sum` for sums of products. Integers wrap around, so their sign plays no part.
pub(super) fn product_typedefs(dtype: DType) -> String {
    if dtype.is_float() {
        return format!("typedef {} T;\ntypedef Wide<T> Sum;\n", c_type(dtype));
    }
    let bits = 8 * dtype.width();
    format!("typedef u{bits} T;\ntypedef u{} Sum;\n", bits.max(32))
}

pub(super) fn specialize(matmul: &MatMul, site: Site) -> Result<Launch> {
    check_short_indices(&site)?;
    let MatMulGeometry { m, k, n, a_starts, b_starts } =
        matmul.geometry(site.inputs, &site.outputs[0]);
    // How many lines run along the depth, from one to the next, and from one element to the next.
    let operand = |lines: usize, is_depth_first: bool| {
        if is_depth_first { [lines, 1, lines] } else { [lines, k, 1] }.map(|size| size as u32)
    };
    let (left, right) = (operand(m, matmul.transpose_a), operand(n, !matmul.transpose_b));
    let blocks = a_starts.count() * m.div_ceil(TILE) * n.div_ceil(TILE);
    let dims =
        Dims { grid: [blocks as u32, 1, 1], block: [TILE as u32, TILE as u32, 1], shared_bytes: 0 };
    let (a_starts, b_starts) = (Walk::new(&a_starts)?, Walk::new(&b_starts)?);
    let function = site.function(&FILE, &product_typedefs(site.outputs[0].dtype), "multiply")?;
    let mut finish = apply_in_place(&site, matmul.epilogue)?;
    site.launch(move |stream, inputs, outputs| {
        let kernel =
            stream.kernel(&function, dims).tensor(inputs[0]).tensor(inputs[1]).tensor(&outputs[0]);
        kernel
            .value(a_starts)
            .value(b_starts)
            .value(left)
            .value(right)
            .value(k as u32)
            .enqueue()?;
        finish(stream, inputs, &outputs[0])
    })
}
