//! The ops of TensorFlow 1's quantised graphs, which its transforms `quantize_weights` and
//! `quantize_nodes` emit.
//!
//! A tensor of a quantised type is lowered as plain integers, its *levels*. It comes with a
//! *range*: two floats with the numbers that the lowest and the highest level stand for. Core's ops
//! do the heavy work, and the kernels of [`tenon_host::quantized`] all that rounds.

mod convert;
mod layers;
mod product;

use tenon_host::quantized::UsedRange;

use super::Rule::{Many, One};
use super::Table;

pub const OPS: Table = &[
    ("Dequantize", One(convert::dequantize)),
    ("QuantizeDownAndShrinkRange", Many(convert::shrink)),
    ("QuantizeV2", Many(convert::quantize)),
    ("QuantizedAdd", Many(layers::add)),
    ("QuantizedAvgPool", Many(layers::average_pool)),
    ("QuantizedBatchNormWithGlobalNormalization", Many(layers::batch_norm)),
    ("QuantizedBiasAdd", Many(layers::bias_add)),
    ("QuantizedConcat", Many(layers::concat)),
    ("QuantizedConv2D", Many(product::conv)),
    ("QuantizedInstanceNorm", Many(layers::instance_norm)),
    ("QuantizedMatMul", Many(product::matmul)),
    ("QuantizedMaxPool", Many(layers::max_pool)),
    ("QuantizedMul", Many(product::multiply)),
    ("QuantizedRelu", Many(|cx| layers::rectify(cx, None))),
    ("QuantizedRelu6", Many(|cx| layers::rectify(cx, Some(6.0)))),
    ("QuantizedReshape", Many(layers::reshape)),
    ("QuantizedResizeBilinear", Many(layers::resize_bilinear)),
    ("RequantizationRange", Many(|cx| cx.on_host(UsedRange))),
    ("Requantize", Many(convert::requantize)),
];
