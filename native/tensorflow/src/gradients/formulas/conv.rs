//! The gradients of convolutions and pooling. `PerInput` lists a formula for each input that can
//! have a gradient, so an input that gives sizes has none.
//!
//! A convolution relates three tensors: an input, a filter and an output. TensorFlow has an op that
//! computes each from the other two. All three ops are linear in both operands, so the gradients of
//! any of them are the other two, with dy in the place of the tensor that it computes.

use tenon_core::{DType, error};

use super::Rule::{self, PerInput};
use super::{Backward, Expr, Table};
use crate::Attr;

pub const OPS: Table = &[
    ("AvgPool", PerInput(&[|cx| cx.op_with_same_attrs("AvgPoolGrad", &[cx.x.shape(), cx.dy])])),
    ("AvgPool3D", PerInput(&[|cx| cx.op_with_same_attrs("AvgPool3DGrad", &[cx.x.shape(), cx.dy])])),
    ("AvgPool3DGrad", PerInput(&[|cx| cx.op_with_same_attrs("AvgPool3D", &[cx.dy])])),
    ("AvgPoolGrad", PerInput(&[|cx| cx.op_with_same_attrs("AvgPool", &[cx.dy])])),
    (CONV_2D.output, OF_OUTPUT_OP),
    (CONV_2D.filter, OF_FILTER_OP),
    (CONV_2D.input, OF_INPUT_OP),
    (CONV_3D.output, OF_OUTPUT_OP),
    (CONV_3D.filter, OF_FILTER_OP),
    (CONV_3D.input, OF_INPUT_OP),
    (DEPTHWISE.output, OF_OUTPUT_OP),
    (DEPTHWISE.filter, OF_FILTER_OP),
    (DEPTHWISE.input, OF_INPUT_OP),
    ("FractionalAvgPool", PerInput(&[fractional_avg_pool])),
    ("FractionalMaxPool", PerInput(&[fractional_max_pool])),
    ("MaxPool", PerInput(&[|cx| cx.op_with_same_attrs("MaxPoolGrad", &[cx.x, cx.y, cx.dy])])),
    ("MaxPool3D", PerInput(&[|cx| cx.op_with_same_attrs("MaxPool3DGrad", &[cx.x, cx.y, cx.dy])])),
    ("MaxPoolV2", PerInput(&[max_pool_v2])),
];

/// The names of the three ops of one kind of convolution, by the tensor that each computes. An op's
/// inputs are the input, the filter and the output in that order, with a shape in the place of the
/// tensor that it computes. The op for the output takes just the first two.
#[derive(Clone, Copy)]
struct ConvOps {
    input: &'static str,
    filter: &'static str,
    output: &'static str,
}

const CONV_2D: ConvOps =
    ConvOps { input: "Conv2DBackpropInput", filter: "Conv2DBackpropFilter", output: "Conv2D" };
const CONV_3D: ConvOps =
    ConvOps { input: "Conv3DBackpropInputV2", filter: "Conv3DBackpropFilterV2", output: "Conv3D" };
const DEPTHWISE: ConvOps = ConvOps {
    input: "DepthwiseConv2dNativeBackpropInput",
    filter: "DepthwiseConv2dNativeBackpropFilter",
    output: "DepthwiseConv2dNative",
};

/// The rule for the op that computes the output. The next two are for the ops that compute the
/// filter and the input.
const OF_OUTPUT_OP: Rule = PerInput(&[input_gradient, filter_gradient]);
const OF_FILTER_OP: Rule = PerInput(&[input_gradient, output_gradient]);
const OF_INPUT_OP: Rule = PerInput(&[filter_gradient, output_gradient]);

/// A node's three tensors, with dy in the place of the one that it computes.
struct Convolution<'a> {
    ops: ConvOps,
    input: Expr<'a>,
    filter: Expr<'a>,
    output: Expr<'a>,
}

impl<'a> Convolution<'a> {
    fn of(cx: &Backward<'a>) -> Self {
        let op = cx.op_name();
        let has_op = |ops: &ConvOps| [ops.input, ops.filter, ops.output].contains(&op);
        let ops = [CONV_2D, CONV_3D, DEPTHWISE].into_iter().find(has_op);
        let ops = ops.expect("the table has only these ops");
        Self {
            ops,
            input: if op == ops.input { cx.dy } else { cx.input(0) },
            filter: if op == ops.filter { cx.dy } else { cx.input(1) },
            output: if op == ops.output { cx.dy } else { cx.input(2) },
        }
    }
}

fn input_gradient<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Convolution { ops, input, filter, output } = Convolution::of(cx);
    cx.op_with_same_attrs(ops.input, &[input.shape(), filter, output])
}

fn filter_gradient<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Convolution { ops, input, filter, output } = Convolution::of(cx);
    cx.op_with_same_attrs(ops.filter, &[input, filter.shape(), output])
}

fn output_gradient<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Convolution { ops, input, filter, .. } = Convolution::of(cx);
    cx.op_with_same_attrs(ops.output, &[input, filter])
}

/// This op takes its window and its strides as inputs, where `MaxPoolGrad` has attributes.
fn max_pool_v2<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let mut attrs = Vec::new();
    for (name, input) in [("ksize", cx.input(1)), ("strides", cx.input(2))] {
        let Some(ints) = input.known_ints() else {
            let constant = "its gradient needs a constant window and strides";
            return cx.fail(error!(Unimplemented, "{constant}"));
        };
        attrs.push((name, Attr::List(ints.into_iter().map(Attr::Int).collect())));
    }
    cx.op_with_changed_attrs("MaxPoolGrad", &[cx.x, cx.y, cx.dy], &attrs)
}

// A fractional pooling's further outputs are the boundaries of the regions that it has drawn.

fn fractional_avg_pool<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, y, dy, .. } = *cx;
    let inputs = [x.shape().cast(DType::I64), dy, y.output(1), y.output(2)];
    cx.op_with_same_attrs("FractionalAvgPoolGrad", &inputs)
}

fn fractional_max_pool<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, y, dy, .. } = *cx;
    cx.op_with_same_attrs("FractionalMaxPoolGrad", &[x, y, dy, y.output(1), y.output(2)])
}
