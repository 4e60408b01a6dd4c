//! The gradients of ops that pass on, make, reshape and rearrange tensors. As a rule the gradient
//! undoes the op.
//!
//! `PerInput` lists a formula for each input that can have a gradient, so sizes, axes and indices
//! have none. x is the first such input: for `Fill` it is the value, and not the shape. dy is the
//! gradient of the output y, and `cx.reapply(cx.dy)` applies the node's own op to dy in place of x.

use tenon_core::DType;

use super::Rule::{self, AllInputs, NoGradient, PassThrough, PerInput, Unary};
use super::index::copying_op;
use super::{Backward, Expr, Table};
use crate::Attr;
use crate::expr::math::{invert_permutation, range, transpose, zeros_like};

pub const OPS: Table = &[
    ("BatchToSpace", PerInput(&[|cx| inverse_op(cx, "SpaceToBatch")])),
    ("BatchToSpaceND", PerInput(&[|cx| inverse_op(cx, "SpaceToBatchND")])),
    ("Bitcast", NoGradient),
    ("BroadcastTo", Unary(|x, y, dy| dy.sum_to(x, &y.fact().shape))),
    ("CheckNumerics", PerInput(&[|cx| cx.reapply(cx.dy)])),
    ("Concat", AllInputs(concat_with_axis_first)),
    ("ConcatV2", AllInputs(concat_with_axis_last)),
    ("DeepCopy", IDENTITY),
    ("DepthToSpace", PerInput(&[|cx| inverse_op(cx, "SpaceToDepth")])),
    ("Diag", PerInput(&[|cx| inverse_op(cx, "DiagPart")])),
    ("DiagPart", PerInput(&[|cx| inverse_op(cx, "Diag")])),
    ("EnsureShape", IDENTITY),
    ("ExpandDims", RESHAPE),
    ("Fill", Unary(|x, y, dy| dy.sum_all().reshape_like(x))),
    ("Identity", IDENTITY),
    ("IdentityN", PassThrough),
    ("MatrixDiag", PerInput(&[|cx| inverse_op(cx, "MatrixDiagPart")])),
    ("MirrorPad", PerInput(&[copying_op])),
    ("MirrorPadGrad", PerInput(&[|cx| inverse_op(cx, "MirrorPad")])),
    ("OneHot", PerInput(&[|cx| one_hot(cx, 1.0, 0.0), |cx| one_hot(cx, 0.0, 1.0)])),
    ("OnesLike", NoGradient),
    ("Pack", AllInputs(pack)),
    ("Pad", PerInput(&[padded_tensor])),
    ("PadV2", PerInput(&[padded_tensor, padding_value])),
    ("PlaceholderWithDefault", IDENTITY),
    ("Print", IDENTITY),
    ("Range", RANGE),
    ("ReadVariableOp", IDENTITY),
    ("RefIdentity", IDENTITY),
    ("Reshape", RESHAPE),
    ("ReverseV2", PerInput(&[|cx| cx.reapply(cx.dy)])),
    ("Slice", PerInput(&[slice])),
    ("Snapshot", IDENTITY),
    ("SpaceToBatch", PerInput(&[|cx| inverse_op(cx, "BatchToSpace")])),
    ("SpaceToBatchND", PerInput(&[|cx| inverse_op(cx, "BatchToSpaceND")])),
    ("SpaceToDepth", PerInput(&[|cx| inverse_op(cx, "DepthToSpace")])),
    ("Split", PerInput(&[|cx| concat_dys(cx, cx.input(0))])),
    ("SplitV", PerInput(&[|cx| concat_dys(cx, cx.input(2))])),
    ("Squeeze", RESHAPE),
    ("StopGradient", NoGradient),
    ("StridedSlice", PerInput(&[strided_slice])),
    ("StridedSliceGrad", PerInput(&[strided_slice_grad])),
    ("Tile", PerInput(&[tile])),
    ("Transpose", PerInput(&[transpose_back])),
    ("Unpack", PerInput(&[|cx| cx.op_with_same_attrs("Pack", &cx.dys_or_zeros())])),
    ("ZerosLike", NoGradient),
];

const IDENTITY: Rule = Unary(|x, y, dy| dy);

const RESHAPE: Rule = Unary(|x, y, dy| dy.reshape_like(x));

/// yᵢ = start + i × delta. The inputs are the start, the limit and the delta.
const RANGE: Rule = PerInput(&[
    |cx| cx.dy.sum_all(),
    |cx| zeros_like(cx.input(1)),
    |cx| (cx.dy * range(cx.y.element_count()).cast_like(cx.dy)).sum_all(),
]);

/// Applies to dy the op that undoes this one, with the same attributes and further inputs.
fn inverse_op<'a>(cx: &Backward<'a>, op: &str) -> Expr<'a> {
    let mut inputs = cx.inputs();
    inputs[0] = cx.dy;
    cx.op_with_same_attrs(op, &inputs)
}

fn concat_with_axis_first<'a>(cx: &Backward<'a>) -> Vec<Expr<'a>> {
    split_dy(cx, &cx.inputs()[1..], cx.input(0))
}

fn concat_with_axis_last<'a>(cx: &Backward<'a>) -> Vec<Expr<'a>> {
    let inputs = cx.inputs();
    let (&axis, parts) = inputs.split_last().expect("the op takes an axis");
    split_dy(cx, parts, axis)
}

/// Splits dy along an axis, into the sizes of these parts.
fn split_dy<'a>(cx: &Backward<'a>, parts: &[Expr<'a>], axis: Expr<'a>) -> Vec<Expr<'a>> {
    let sizes = Vec::from_iter(parts.iter().map(|part| part.size(axis)));
    let sizes = cx.op("Pack", &sizes, &[]).flatten();
    let attrs = [("num_split", Attr::Int(parts.len() as i64))];
    let split = cx.op("SplitV", &[cx.dy, sizes, axis.cast(DType::I32)], &attrs);
    (0..parts.len()).map(|index| split.output(index)).collect()
}

/// Joins the gradients of all the outputs along an axis.
fn concat_dys<'a>(cx: &Backward<'a>, axis: Expr<'a>) -> Expr<'a> {
    // `ConcatV2` takes two tensors or more.
    if cx.dys.len() == 1 {
        return cx.dy;
    }
    let mut inputs = cx.dys_or_zeros();
    inputs.push(axis);
    cx.op("ConcatV2", &inputs, &[])
}

fn pack<'a>(cx: &Backward<'a>) -> Vec<Expr<'a>> {
    let count = cx.inputs().len();
    let slices = cx.op_with_changed_attrs("Unpack", &[cx.dy], &[("num", Attr::Int(count as i64))]);
    (0..count).map(|index| slices.output(index)).collect()
}

/// The gradient of the "on" or the "off" value: the sum of dy where the op writes that value. The
/// op itself gives the mask, with 1 for that value and 0 for the other.
fn one_hot<'a>(cx: &Backward<'a>, on: f64, off: f64) -> Expr<'a> {
    let dy = cx.dy;
    let indices = cx.input(0);
    let depth = cx.input(1);
    let mask = cx.op_with_same_attrs("OneHot", &[indices, depth, dy.scalar(on), dy.scalar(off)]);
    (dy * mask).sum_all()
}

/// Cuts the padding off dy. The paddings are a matrix, whose first column has the sizes before x.
fn padded_tensor<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let paddings = cx.input(1).cast(DType::I32);
    let before = cx.op("GatherV2", &[paddings, cx.int(0), cx.int(1)], &[]);
    cx.op("Slice", &[cx.dy, before, cx.x.shape()], &[])
}

/// The sum of dy over the padding.
fn padding_value<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, dy, .. } = *cx;
    let paddings = cx.input(1);
    let is_padding = cx.op("PadV2", &[zeros_like(x), paddings, dy.scalar(1.0)], &[]);
    (dy * is_padding).sum_all()
}

/// The matrix that has these two vectors as its columns.
fn columns<'a>(first: Expr<'a>, second: Expr<'a>) -> Expr<'a> {
    first.builder.op("Pack", &[first, second], &[("axis", Attr::Int(1))])
}

/// Pads dy with zeros for what the slice leaves out.
fn slice<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, y, dy, .. } = *cx;
    let before = cx.input(1).cast(DType::I32);
    let after = x.shape() - y.shape() - before;
    dy.binary("Pad", columns(before, after)).reshape_like(x)
}

fn strided_slice<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let [begin, end, strides] = [1, 2, 3].map(|position| cx.input(position));
    let shape = cx.x.shape().cast_like(begin);
    cx.op_with_same_attrs("StridedSliceGrad", &[shape, begin, end, strides, cx.dy])
}

fn strided_slice_grad<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let [begin, end, strides] = [1, 2, 3].map(|position| cx.input(position));
    cx.op_with_same_attrs("StridedSlice", &[cx.dy, begin, end, strides])
}

/// Each axis of dy is split into one that counts the copies and one that is x's. The sum then goes
/// over the first kind, which are the even axes.
fn tile<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, dy, .. } = *cx;
    let multiples = cx.input(1).cast(DType::I32);
    let by_copy = dy.reshape(columns(multiples, x.shape()).flatten());
    by_copy.sum(range(x.rank()) * 2.0).reshape_like(x)
}

/// Transposes dy by the inverse permutation, which is a constant if the node's own is known.
fn transpose_back<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, dy, .. } = *cx;
    let permutation = cx.input(1);
    let Some(known) = permutation.known_axes_of(x) else {
        return transpose(dy, invert_permutation(permutation.axes_of(x)));
    };
    let mut inverse = Vec::from_iter(0..known.len() as i64);
    inverse.sort_by_key(|&axis| known[axis as usize]);
    transpose(dy, cx.ints(&inverse))
}
