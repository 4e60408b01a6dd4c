//! The activation that many operators have as an option.

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{less, relu, relu6, tanh};

use crate::graph::Context;
use crate::graph::quantize::clip;
use crate::schema;

/// The name of the operator's fused activation.
pub fn fused_activation(cx: &Context) -> Result<&'static str> {
    cx.options.choice("fused_activation_function", schema::ACTIVATION_FUNCTION_TYPE)
}

/// Applies the operator's fused activation.
pub fn activate<'a>(cx: &Context<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    Ok(match fused_activation(cx)? {
        "RELU" => relu(x),
        "RELU_N1_TO_1" => clip(x, -1.0, 1.0),
        "RELU6" => relu6(x),
        "TANH" => tanh(x),
        "SIGN_BIT" => less(x, 0.0).cast(DType::F32),
        _ => x,
    })
}
