//! The gradients of normalisations and cross-entropies. `cx.x` is the node's first input, `cx.y`
//! its first output and `cx.dy` the gradient of that. `cx.dys` has the gradient of each output, if
//! any.

use tenon_core::error;

use super::Rule::{AllInputs, PerInput};
use super::reduce::softmax_grad;
use super::{Backward, Expr, Table};
use crate::Attr;
use crate::expr::math::*;

pub const OPS: Table = &[
    ("FusedBatchNorm", AllInputs(|cx| batch_norm(cx, "FusedBatchNormGrad"))),
    ("FusedBatchNormV2", AllInputs(|cx| batch_norm(cx, "FusedBatchNormGradV2"))),
    ("FusedBatchNormV3", AllInputs(|cx| batch_norm(cx, "FusedBatchNormGradV3"))),
    ("LRN", PerInput(&[local_response_norm])),
    ("SoftmaxCrossEntropyWithLogits", PerInput(&[broadcast_logits, labels])),
    ("SparseSoftmaxCrossEntropyWithLogits", PerInput(&[logits])),
];

/// How to move the channels of a layout that has them first to the end, and back.
struct ChannelsLast {
    /// The name of the layout that has the channels last.
    data_format: &'static str,
    /// The permutation of the axes that leads to that layout.
    there: &'static [i64],
    /// The permutation that undoes `there`.
    back: &'static [i64],
}

impl ChannelsLast {
    /// It is `None` for a layout that has its channels last already.
    fn of(data_format: &str) -> Option<Self> {
        match data_format {
            "NCHW" => Some(Self { data_format: "NHWC", there: &[0, 2, 3, 1], back: &[0, 3, 1, 2] }),
            "NCDHW" => {
                Some(Self { data_format: "NDHWC", there: &[0, 2, 3, 4, 1], back: &[0, 4, 1, 2, 3] })
            }
            _ => None,
        }
    }
}

/// The gradients of x, the scale and the offset, which are the first outputs of the `grad_op`. As
/// in TensorFlow, the given mean and variance get none.
fn batch_norm<'a>(cx: &Backward<'a>, grad_op: &str) -> Vec<Expr<'a>> {
    // The positions of the given moments among the inputs, and of the batch's among the outputs.
    const MEAN: usize = 3;
    const VARIANCE: usize = 4;

    let Backward { x, y, dy, .. } = *cx;
    if cx.dys[1..].iter().any(Option::is_some) {
        return vec![cx.fail(error!(Unimplemented, "only its first output has a gradient"))];
    }
    let is_training: bool = cx.attr("is_training");
    let moment = |position| if is_training { y.output(position) } else { cx.input(position) };
    let scale = cx.input(1);
    let mut other_inputs = vec![scale, moment(MEAN), moment(VARIANCE)];
    // Version 3 has one more output, which is scratch space for its gradient.
    other_inputs.extend((VARIANCE + 1..cx.dys.len()).map(|index| y.output(index)));

    match ChannelsLast::of(cx.attr("data_format")) {
        // Outside training, TensorFlow's kernel for the gradient wants the channels last.
        Some(ChannelsLast { data_format, there, back }) if !is_training => {
            let images = [dy, x].map(|image| transpose(image, cx.ints(there)));
            let inputs = [&images[..], &other_inputs].concat();
            let changes = [("data_format", Attr::String(data_format.into()))];
            let gradients = cx.op_with_changed_attrs(grad_op, &inputs, &changes);
            vec![transpose(gradients, cx.ints(back)), gradients.output(1), gradients.output(2)]
        }
        _ => {
            let gradients = cx.op_with_same_attrs(grad_op, &[&[dy, x][..], &other_inputs].concat());
            vec![gradients, gradients.output(1), gradients.output(2)]
        }
    }
}

/// y = x / base^β, where base = bias + α Σ x², summed over neighbouring channels. Such sums are
/// products with a band matrix.
fn local_response_norm<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let Backward { x, y, dy, .. } = *cx;
    let bias = f64::from(cx.attr::<f32>("bias"));
    let alpha = f64::from(cx.attr::<f32>("alpha"));
    let beta = f64::from(cx.attr::<f32>("beta"));
    let radius = cx.attr::<i64>("depth_radius").min(i32::MAX.into()) as f64;

    let channels = range(x.size(cx.int(-1)));
    let distances = abs(channels.expand_dims(1) - channels);
    let band = less_equal(distances, radius).cast_like(x);

    let base = matmul(square(x), band) * alpha + bias;
    dy / pow(base, beta) - x * matmul(dy * y / base, band) * (2.0 * alpha * beta)
}

// A cross-entropy has two outputs. The first is the loss of each row. The second is its derivative
// for the logits, softmax(logits) - labels, which gets a gradient only in a gradient's gradient.

fn derivative<'a>(cx: &Backward<'a>) -> Expr<'a> {
    cx.y.output(1)
}

/// The gradient of the logits, in the shape to which they and the labels were broadcast.
fn logits<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let through_loss = cx.dy.expand_dims(-1) * derivative(cx);
    let Some(of_derivative) = cx.dys[1] else { return through_loss };
    let probabilities = softmax(cx.x.broadcast_like(derivative(cx)));
    through_loss + softmax_grad(probabilities, of_derivative)
}

/// The gradient of the logits, summed down to their own shape.
fn broadcast_logits<'a>(cx: &Backward<'a>) -> Expr<'a> {
    logits(cx).sum_to(cx.x, &derivative(cx).fact().shape)
}

/// The gradient of the labels, summed down to their own shape.
fn labels<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let through_loss = -cx.dy.expand_dims(-1) * log_softmax(cx.x.broadcast_like(derivative(cx)));
    let gradient = match cx.dys[1] {
        Some(of_derivative) => through_loss - of_derivative,
        None => through_loss,
    };
    gradient.sum_to(cx.input(1), &derivative(cx).fact().shape)
}
