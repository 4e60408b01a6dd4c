//! The operands of products and convolutions, in each way that a model can be quantised.
//!
//! | Model | Input | Weights | Bias |
//! |---|---|---|---|
//! | float | float | float | float |
//! | dynamic-range, whose kernels LiteRT calls *hybrid* | float, rounded to 8 bits in each run | integers | float |
//! | full-integer | integers | integers | wide integers |

use tenon_core::{DType, Result};
use tenon_tensorflow::expr::Expr;

use super::activation::activate;
use crate::graph::Context;
use crate::graph::quantize::{Grid, Ties, snap_to_range};

/// The positions of a product's two operands among an operator's inputs.
#[derive(Clone, Copy)]
pub struct Operands {
    pub input: usize,
    pub weights: usize,
}

impl Operands {
    /// Where most operators have them.
    pub const FIRST: Self = Self { input: 0, weights: 1 };

    pub fn is_hybrid(self, cx: &Context) -> Result<bool> {
        let has_float_input = cx.input(self.input)?.dtype()?.is_float();
        Ok(has_float_input && cx.input(self.weights)?.dtype()?.is_integer())
    }

    /// The real weights.
    pub fn weights<'a>(self, cx: &Context<'a>) -> Result<Expr<'a>> {
        if self.is_hybrid(cx)? { hybrid_weights(cx, self.weights) } else { cx.real(self.weights) }
    }

    /// Values as the kernel multiplies them by these weights: a hybrid one rounds them, with a scale
    /// for each vector along the last axis.
    pub fn round_rows<'a>(self, cx: &Context<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
        self.round_along(cx, x, &[-1], cx.options.flag("asymmetric_quantize_inputs")?)
    }

    /// Likewise, with one scale for all the elements along these axes.
    pub fn round_along<'a>(
        self,
        cx: &Context<'a>,
        x: Expr<'a>,
        axes: &[i64],
        is_asymmetric: bool,
    ) -> Result<Expr<'a>> {
        Ok(if self.is_hybrid(cx)? { snap_to_range(x, axes, is_asymmetric) } else { x })
    }

    /// Adds the bias at a position to the product, if there is one.
    pub fn add_bias<'a>(self, cx: &Context<'a>, y: Expr<'a>, position: usize) -> Result<Expr<'a>> {
        Ok(bias(cx, position, self.weights, cx.scale(self.input))?.map_or(y, |bias| y + bias))
    }

    /// A layer's result, given its product: with the bias at a position, activated and quantised.
    pub fn finish<'a>(self, cx: &Context<'a>, product: Expr<'a>, bias: usize) -> Result<Expr<'a>> {
        let y = activate(cx, self.add_bias(cx, product, bias)?)?;
        let grid = cx.rescaled_grid(&sum_scales(cx, self.weights, cx.scale(self.input)));
        Ok(grid.map_or(y, |grid| Grid { ties: Ties::Up, ..grid }.quantize(y)))
    }
}

/// The scales of a kernel's integer sums of an input times the weights at a position. There are none
/// unless both are quantised.
pub fn sum_scales(cx: &Context, weights: usize, input_scale: Option<f32>) -> Vec<f32> {
    let quantization = cx.input(weights).ok().and_then(|tensor| tensor.quantization.as_ref());
    let both = quantization.zip(input_scale);
    both.map_or(Vec::new(), |(it, input)| it.scales.iter().map(|scale| scale * input).collect())
}

/// The real weights of a hybrid kernel.
pub fn hybrid_weights<'a>(cx: &Context<'a>, position: usize) -> Result<Expr<'a>> {
    let tensor = cx.input(position)?;
    match Grid::of(tensor) {
        // Before the schema had int8, converters stored these signed bytes as uint8.
        Some(mut grid) if tensor.type_name == "UINT8" => {
            grid.quantization.zero_points.fill(0);
            let attrs = [("type", DType::I8.into())];
            Ok(grid.dequantize(cx.builder.op("Bitcast", &[cx.stored(position)?], &attrs)))
        }
        _ => cx.real(position),
    }
}

/// The real bias at a position as a vector, if there is one. A kernel adds an integer bias to its
/// integer sums, so its scale is the input's times the weights', whatever its own tensor says.
pub fn bias<'a>(
    cx: &Context<'a>,
    position: usize,
    weights: usize,
    input_scale: Option<f32>,
) -> Result<Option<Expr<'a>>> {
    cx.optional(position, |cx, position| {
        let dtype = cx.input(position)?.dtype()?;
        let scales = sum_scales(cx, weights, input_scale);
        if scales.is_empty() || !dtype.is_integer() {
            return Ok(cx.real(position)?.flatten());
        }
        Ok(Grid::symmetric(scales, dtype).dequantize(cx.stored(position)?.flatten()))
    })
}
