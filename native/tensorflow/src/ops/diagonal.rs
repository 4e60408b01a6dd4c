//! Ops on the diagonals of matrices.

use tenon_core::op::Binary;
use tenon_core::pattern::Part::{AnyAxes, AnyAxis};
use tenon_core::pattern::{ANY_SHAPE, Pattern, SCALAR};
use tenon_core::{DType, Op, Result, Value, refuse};
use tenon_host::diagonal::{
    Align, Alignment, Diag, DiagPart, MatrixDiag, MatrixDiagPart, MatrixSetDiag,
};

use super::Rule::One;
use super::Table;
use super::compose::axis_size;
use super::compose::require_non_negative;
use crate::lower::Context;

pub const OPS: Table = &[
    ("BatchMatrixBandPart", One(band_part)),
    ("BatchMatrixDiag", One(matrix_diag)),
    ("BatchMatrixDiagPart", One(matrix_diag_part)),
    ("BatchMatrixSetDiag", One(matrix_set_diag)),
    ("Diag", One(diag)),
    ("DiagPart", One(|cx| cx.fill_on_host(DiagPart))),
    ("MatrixBandPart", One(band_part)),
    ("MatrixDiag", One(matrix_diag)),
    ("MatrixDiagPart", One(matrix_diag_part)),
    ("MatrixDiagPartV2", One(matrix_diag_part)),
    ("MatrixDiagPartV3", One(matrix_diag_part)),
    ("MatrixDiagV2", One(matrix_diag)),
    ("MatrixDiagV3", One(matrix_diag)),
    ("MatrixSetDiag", One(matrix_set_diag)),
    ("MatrixSetDiagV2", One(matrix_set_diag)),
    ("MatrixSetDiagV3", One(matrix_set_diag)),
];

/// A batch of vectors, and a batch of matrices.
const VECTORS: &Pattern = &[AnyAxes, AnyAxis];
const MATRICES: &Pattern = &[AnyAxes, AnyAxis, AnyAxis];

/// The input `k` selects diagonals: 0 is the main one, and positive ones lie above it. The first
/// version of each op has no `k`, and implies this one.
const MAIN_DIAGONAL: i64 = 0;

fn diag(cx: &Context) -> Result<Value> {
    let inputs = cx.inputs_matching(&[VECTORS], "the diagonal must have an axis")?;
    cx.fill_on_host_with(Diag, &inputs, cx.output_dtype()?)
}

fn matrix_diag(cx: &Context) -> Result<Value> {
    let kernel = MatrixDiag { alignment: alignment(cx)? };
    let dtype = cx.output_dtype()?;
    let complaint = "it takes diagonals, k, and scalars for the rows, the columns and the padding";
    let mut inputs =
        cx.inputs_matching(&[VECTORS, ANY_SHAPE, SCALAR, SCALAR, SCALAR], complaint)?;
    // The first version has only the diagonals.
    if inputs.len() == 1 {
        let size = cx.int(MatrixDiag::INFERRED_SIZE);
        inputs.extend([cx.int(MAIN_DIAGONAL), size, size, cx.zero(dtype)?]);
    }
    cx.fill_on_host_with(kernel, &inputs, dtype)
}

fn matrix_diag_part(cx: &Context) -> Result<Value> {
    let kernel = MatrixDiagPart { alignment: alignment(cx)? };
    let dtype = cx.output_dtype()?;
    let complaint = "it takes matrices, k and a scalar to pad with";
    let mut inputs = cx.inputs_matching(&[MATRICES, ANY_SHAPE, SCALAR], complaint)?;
    // The first version has only the matrices.
    if inputs.len() == 1 {
        inputs.extend([cx.int(MAIN_DIAGONAL), cx.zero(dtype)?]);
    }
    cx.fill_on_host_with(kernel, &inputs, dtype)
}

fn matrix_set_diag(cx: &Context) -> Result<Value> {
    let kernel = MatrixSetDiag { alignment: alignment(cx)? };
    let complaint = "it takes matrices and diagonals";
    let mut inputs = cx.inputs_matching(&[MATRICES, VECTORS, ANY_SHAPE], complaint)?;
    // The first version has no k.
    if inputs.len() == 2 {
        inputs.push(cx.int(MAIN_DIAGONAL));
    }
    cx.fill_on_host_with(kernel, &inputs, cx.output_dtype()?)
}

/// On which side a diagonal that is shorter than the longest lies in its padded row.
fn alignment(cx: &Context) -> Result<Alignment> {
    use Align::{Left, Right};
    Ok(match cx.attr_or("align", "LEFT_LEFT")? {
        "LEFT_LEFT" => Alignment { superdiagonals: Left, subdiagonals: Left },
        "LEFT_RIGHT" => Alignment { superdiagonals: Left, subdiagonals: Right },
        "RIGHT_LEFT" => Alignment { superdiagonals: Right, subdiagonals: Left },
        "RIGHT_RIGHT" => Alignment { superdiagonals: Right, subdiagonals: Right },
        other => refuse!("{other} is not an alignment"),
    })
}

/// Keeps `x[.., i, j]` where `i - j <= lower` and `j - i <= upper`, and gives zero elsewhere. It is
/// made of core's ops, so it runs on any device.
fn band_part(cx: &Context) -> Result<Value> {
    let [x, lower, upper] = cx.inputs()?;
    let complaint = "it takes matrices, and two scalars that count diagonals";
    let x = cx.expect(&[(x, MATRICES), (lower, SCALAR), (upper, SCALAR)], complaint)?;
    let rank = cx.rank(x)?;

    let row_count = axis_size(cx, x, rank - 2)?;
    let lower = kept_diagonals(cx, lower, row_count)?;
    let column_count = axis_size(cx, x, rank - 1)?;
    let upper = kept_diagonals(cx, upper, column_count)?;

    let i = cx.expand_dims(cx.cast(cx.count_to(row_count)?, DType::I32)?, 1)?;
    let j = cx.cast(cx.count_to(column_count)?, DType::I32)?;
    let within_lower = cx.binary(cx.binary(i, Binary::Sub, j)?, Binary::LessEqual, lower)?;
    let within_upper = cx.binary(cx.binary(j, Binary::Sub, i)?, Binary::LessEqual, upper)?;
    let is_in_band = cx.binary(within_lower, Binary::LogicalAnd, within_upper)?;
    cx.add(Op::Select, &[is_in_band, x, cx.zero(cx.dtype(x))?])
}

/// How many diagonals a band keeps on one side, as int32. A negative count keeps all `size` of
/// them, and one beyond that is refused.
fn kept_diagonals(cx: &Context, count: Value, size: Value) -> Result<Value> {
    let count = cx.cast(count, DType::I64)?;
    let keeps_all = cx.binary(count, Binary::Less, cx.int(0))?;
    let count = cx.add(Op::Select, &[keeps_all, size, count])?;

    // The result is `count` again. It is computed from `size - count`, so that a run fails if that
    // is negative.
    let dropped = cx.expand_dims(cx.binary(size, Binary::Sub, count)?, 0)?;
    let dropped = cx.squeeze(require_non_negative(cx, dropped)?, 0)?;
    cx.cast(cx.binary(size, Binary::Sub, dropped)?, DType::I32)
}
