//! The gradients of the ops that resize or crop images, which are laid out as batch, height, width
//! and channels. `cx.x` is the images before the op, and `cx.dy` the gradient of those after it.

use tenon_core::DType;

use super::Rule::{AllInputs, PerInput};
use super::{Backward, Expr, Table};
use crate::Attr;
use crate::expr::math::{equal, range};

pub const OPS: Table = &[
    ("CropAndResize", AllInputs(crop_and_resize)),
    ("ResizeArea", PerInput(&[separable])),
    ("ResizeBicubic", PerInput(&[separable])),
    (
        "ResizeBilinear",
        PerInput(&[|cx| cx.op_with_same_attrs("ResizeBilinearGrad", &[cx.dy, cx.x])]),
    ),
    ("ResizeNearestNeighbor", PerInput(&[nearest_neighbor])),
    ("ScaleAndTranslate", PerInput(&[separable])),
];

// The axes of an image.
const HEIGHT: i64 = 1;
const WIDTH: i64 = 2;

/// The gradients of the images, unless they are integers, and of the boxes. As in TensorFlow, that
/// of the boxes is the bilinear one for either method.
fn crop_and_resize<'a>(cx: &Backward<'a>) -> Vec<Expr<'a>> {
    let [images, boxes, image_indices] = [0, 1, 2].map(|position| cx.input(position));
    let of_boxes = cx.op("CropAndResizeGradBoxes", &[cx.dy, images, boxes, image_indices], &[]);
    if images.dtype().is_integer() {
        return vec![of_boxes];
    }
    let inputs = [cx.dy, boxes, image_indices, images.shape()];
    vec![cx.op_with_same_attrs("CropAndResizeGradImage", &inputs), of_boxes]
}

fn nearest_neighbor<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let original_size = cx.x.shape().gather(cx.ints(&[HEIGHT, WIDTH]));
    cx.op_with_same_attrs("ResizeNearestNeighborGrad", &[cx.dy, original_size])
}

/// The gradient of a resize that is linear along each axis by itself: it multiplies the height by
/// one matrix, and the width by another. The gradient multiplies by their transposes.
fn separable<'a>(cx: &Backward<'a>) -> Expr<'a> {
    let einsum = |equation: &str, image, matrix| {
        cx.op("Einsum", &[image, matrix], &[("equation", Attr::String(equation.into()))])
    };
    // The labels y and x are the new height and width, and h and w the old ones.
    let at_old_height = einsum("nywc,yh->nhwc", cx.dy, resize_matrix(cx, HEIGHT));
    einsum("nhxc,xw->nhwc", at_old_height, resize_matrix(cx, WIDTH)).cast_like(cx.x)
}

/// The op's matrix for one axis, of new size × old size.
///
/// The op itself gives it, when it resizes the identity matrix: an image that is one pixel wide, in
/// which pixel i has a 1 in channel i.
fn resize_matrix<'a>(cx: &Backward<'a>, axis: i64) -> Expr<'a> {
    /// The new size, the scale and the translation that leave a width of 1 as it is.
    const WIDTH_PARAMETERS: [f64; 3] = [1.0, 1.0, 0.0];

    let pixels = range(cx.x.size(cx.int(axis)));
    let identity = equal(pixels.expand_dims(1), pixels).cast(DType::F32);
    let mut inputs = vec![identity.expand_dims(0).expand_dims(WIDTH)];

    // Each further input is a `[height, width]` pair: the new size, and for `ScaleAndTranslate` the
    // scale and the translation. The number for `axis` is applied to the identity image's height.
    for (pair, for_width) in cx.inputs().into_iter().skip(1).zip(WIDTH_PARAMETERS) {
        let for_axis = pair.gather(cx.int(axis - HEIGHT));
        inputs.push(cx.op("Pack", &[for_axis, pair.scalar(for_width)], &[]));
    }
    let resized = cx.op_with_same_attrs(cx.op_name(), &inputs);
    let batch_and_width = Attr::List(vec![Attr::Int(0), Attr::Int(WIDTH)]);
    cx.op("Squeeze", &[resized], &[("squeeze_dims", batch_and_width)])
}
