//! The ops that TensorFlow's gradients are made of.
//!
//! They are core's ops or compositions of them, so they run on any device. The few host kernels
//! here see only shapes, except those for `MirrorPadGrad` and for a `StridedSliceGrad` whose
//! strides may be other than 1.
//!
//! Throughout, `x` is the forward op's input and `y` its output, and `dx` and `dy` are the
//! gradients with respect to those.

mod activation;
mod conv;
mod loss;
mod normalise;
mod pool;
mod resize;
mod shape;

use tenon_core::op::ConvKind::{Depthwise, Forward};
use tenon_core::{DType, Result, Value};
use tenon_host::gradient::ConcatOffsets;

use super::Rule::{Many, One};
use super::Table;
use super::layout::{RANK_2D, RANK_3D};
use crate::lower::Context;
pub use activation::OPS as ACTIVATIONS;

pub const OPS: Table = &[
    ("AvgPool3DGrad", One(|cx| pool::average(cx, RANK_3D))),
    ("AvgPoolGrad", One(|cx| pool::average(cx, RANK_2D))),
    ("BiasAddGrad", One(normalise::bias)),
    ("BroadcastGradientArgs", Many(shape::broadcast_axes)),
    ("ConcatOffset", Many(|cx| cx.on_host(ConcatOffsets))),
    ("Conv2DBackpropFilter", One(|cx| conv::filter(cx, Forward, RANK_2D))),
    ("Conv3DBackpropFilter", One(conv::given_filter)),
    ("Conv3DBackpropFilterV2", One(|cx| conv::filter(cx, Forward, RANK_3D))),
    ("DepthwiseConv2dNativeBackpropFilter", One(|cx| conv::filter(cx, Depthwise, RANK_2D))),
    ("DepthwiseConv2dNativeBackpropInput", One(conv::depthwise_input)),
    ("FusedBatchNormGrad", Many(normalise::batch_norm)),
    ("FusedBatchNormGradV2", Many(normalise::batch_norm)),
    ("FusedBatchNormGradV3", Many(normalise::batch_norm)),
    ("LRNGrad", One(normalise::local_response)),
    ("MaxPool3DGrad", One(|cx| pool::max(cx, RANK_3D))),
    ("MaxPoolGrad", One(|cx| pool::max(cx, RANK_2D))),
    ("MaxPoolGradV2", One(|cx| pool::max(cx, RANK_2D))),
    ("MirrorPadGrad", One(shape::mirror_pad)),
    ("ResizeBilinearGrad", One(resize::bilinear)),
    ("ResizeNearestNeighborGrad", One(resize::nearest)),
    ("SoftmaxCrossEntropyWithLogits", Many(loss::cross_entropy)),
    ("SparseSoftmaxCrossEntropyWithLogits", Many(loss::sparse_cross_entropy)),
    ("StridedSliceGrad", One(shape::strided_slice)),
];

/// Casts to a type that gradients are computed in: integers to float64, and half precision to
/// float32.
fn to_full_float(cx: &Context, x: Value) -> Result<Value> {
    if cx.dtype(x).is_integer() { cx.cast(x, DType::F64) } else { cx.widen(x) }
}
