//! Ops on the diagonals of matrices.

use tenon_core::op::{Binary, View};
use tenon_core::{DType, Op, Result, Value};

use super::Rule::One;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[("MatrixBandPart", One(band_part))];

fn band_part(cx: &Context) -> Result<Value> {
    let [x, lower, upper] = cx.inputs()?;
    let complaint = "it takes matrices, and two scalars that count diagonals";
    let x = cx.expect(&[x, lower, upper], "~__,,", complaint)?;
    // The positions along the rows or the columns, and how many diagonals that side keeps.
    let along = |back: usize, count: Value| -> Result<[Value; 2]> {
        let size = cx.squeeze(cx.pick(cx.shape(x)?, [cx.rank(x)? - back])?, 0)?;
        let count = cx.cast(count, DType::I64)?;
        let is_all = cx.binary(count, Binary::Less, cx.int(0))?;
        let count = cx.add(Op::Select, &[is_all, size, count])?;
        // Broadcasting refuses a negative size, and so a count beyond the matrix.
        let spare = cx.expand_dims(cx.binary(size, Binary::Sub, count)?, 0)?;
        let spare = cx.squeeze(cx.shape(cx.add(View::Broadcast, &[is_all, spare])?)?, 0)?;
        let count = cx.binary(size, Binary::Sub, spare)?;
        Ok([cx.cast(cx.count_to(size)?, DType::I32)?, cx.cast(count, DType::I32)?])
    };
    let ([rows, lower], [columns, upper]) = (along(2, lower)?, along(1, upper)?);
    let depth = cx.binary(cx.expand_dims(rows, 1)?, Binary::Sub, columns)?;
    let height = cx.binary(columns, Binary::Sub, cx.expand_dims(rows, 1)?)?;
    let (above, below) =
        (cx.binary(depth, Binary::LessEqual, lower)?, cx.binary(height, Binary::LessEqual, upper)?);
    cx.add(Op::Select, &[cx.binary(above, Binary::LogicalAnd, below)?, x, cx.zero(cx.dtype(x))?])
}
