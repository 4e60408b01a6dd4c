//! Layers that apply a function to each element, or softmax to each row.

use tenon_core::{DType, Result, error};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{exp, greater, minimum, relu, relu6, select, softmax};

use super::activation_functions::{Activation, built_in, function_name, leaky_relu, softplus};
use super::applications::scaled_residual;
use crate::config::{Json, Version};
use crate::formulas::{move_axis, reduce};
use crate::layer::{ANY_SHAPE, Forward, Rules, Setup};

pub const RULES: Rules = &[
    ("Activation", activation),
    ("ELU", elu),
    ("Lambda", lambda),
    ("LeakyReLU", leaky),
    ("PReLU", parametric_relu),
    ("ParametricSoftplus", parametric_softplus),
    ("ReLU", general_relu),
    ("SReLU", s_shaped_relu),
    ("Softmax", softmax_layer),
    ("ThresholdedReLU", thresholded_relu),
];

const ABSORBING_SCORE: f64 = -1e30;

/// How softmax leaves out the scores that a mask hides.
#[derive(Clone, Copy, PartialEq)]
pub enum Masking {
    /// It adds a very negative number to them.
    Add,
    /// It adds a number so large that nothing of a float32 score is left. That equals replacing
    /// them, and is a form that the pass `attention` fuses.
    Absorb,
    /// It replaces them by a very negative number.
    Replace,
    /// It also sets their results to zero, which matters if a whole row is hidden.
    ReplaceAndZero,
}

impl Masking {
    /// The way of a version's `Softmax` layer. Keras 2 has an argument that asks for `Replace`.
    pub fn of(version: Version, is_robust: bool) -> Self {
        match (version.is_at_least(3, 10), is_robust) {
            (true, _) => Self::ReplaceAndZero,
            (false, true) => Self::Replace,
            (false, false) => Self::Add,
        }
    }
}

/// Softmax over some axes together, of the scores where a mask is true.
pub fn masked_softmax<'a>(
    scores: Expr<'a>,
    axes: &[i64],
    mask: Option<Expr<'a>>,
    masking: Masking,
) -> Result<Expr<'a>> {
    let very_negative = if scores.dtype() == DType::F16 { -3e4 } else { -1e9 };
    let as_bool = |mask: Expr<'a>| {
        if mask.dtype() == DType::Bool { mask } else { greater(mask.cast(DType::F32), 0.5) }
    };
    let scores = match (mask, masking) {
        (None, _) => scores,
        (Some(mask), Masking::Add) => scores + (1.0 - mask.cast_like(scores)) * very_negative,
        (Some(mask), Masking::Absorb) => {
            scores + select(as_bool(mask), scores.scalar(0.0), ABSORBING_SCORE)
        }
        (Some(mask), _) => select(as_bool(mask), scores, very_negative),
    };

    let weights = match *axes {
        [-1] => softmax(scores),
        [axis] => move_axis(softmax(move_axis(scores, axis, -1)?), -1, axis)?,
        _ => {
            let powers = exp(scores - reduce("Max", scores, axes, true));
            powers / reduce("Sum", powers, axes, true)
        }
    };
    Ok(match (mask, masking) {
        (Some(mask), Masking::ReplaceAndZero) => select(as_bool(mask), weights, 0.0),
        _ => weights,
    })
}

fn activation(setup: &Setup) -> Result<Forward> {
    let activation = Activation::read(setup, "activation")?;
    Ok(Forward::keeping_mask(move |call| activation.apply(call, call.input()?)))
}

/// A `Lambda` holds Python code, unless it only names one of Keras's own functions.
fn lambda(setup: &Setup) -> Result<Forward> {
    let json = setup.json("function");
    // Keras 2 keeps a function's module in an argument of its own.
    let module = json["module"].as_str().or(setup.json("module").as_str()).unwrap_or_default();
    setup.ignore(&["function_type", "output_shape", "output_shape_type", "output_shape_module"]);
    // That module has had only one `Lambda`, which later became the class `CustomScaleLayer`.
    if module.ends_with("applications.inception_resnet_v2")
        && let Some(scale) = setup.json("arguments")["scale"].as_f64()
    {
        return Ok(scaled_residual(scale));
    }

    // Most versions of Keras 3 write `builtins` as the module of every function.
    let is_activation = module.contains("keras") && module.ends_with("activations")
        || module == "builtins" && setup.version().is_keras3();
    let has_arguments = setup.json("arguments").as_object().is_some_and(|it| !it.is_empty());
    let function = function_name(json)
        .filter(|_| is_activation && !has_arguments && *setup.json("mask") == Json::Null)
        .and_then(|(name, _)| built_in(name, setup.version()))
        .ok_or_else(|| error!(Unimplemented, "it holds Python code, which is never run"))?;

    Ok(Forward::new(move |call| Ok(function(call.input()?))))
}

fn elu(setup: &Setup) -> Result<Forward> {
    let alpha = setup.get_or("alpha", 1.0)?;
    Ok(Forward::keeping_mask(move |call| {
        let x = call.float_input()?;
        let y = x.unary("Elu");
        Ok(if alpha == 1.0 { y } else { select(greater(x, 0.0), y, alpha * y) })
    }))
}

fn leaky(setup: &Setup) -> Result<Forward> {
    let slope = setup.get_or("negative_slope", setup.get_or("alpha", 0.3)?)?;
    Ok(Forward::keeping_mask(move |call| Ok(leaky_relu(call.float_input()?, slope))))
}

/// The shape of the weight says along which axes it is shared, as in the next two layers.
fn parametric_relu(setup: &Setup) -> Result<Forward> {
    setup.ignore(&["shared_axes"]);
    let alpha = setup.weight("alpha", ANY_SHAPE);
    Ok(Forward::keeping_mask(move |call| {
        let x = call.float_input()?;
        Ok(relu(x) + -call.weight(alpha) * relu(-x))
    }))
}

fn parametric_softplus(setup: &Setup) -> Result<Forward> {
    setup.ignore(&["shared_axes"]);
    let [alpha, beta] = ["alpha", "beta"].map(|name| setup.weight(name, ANY_SHAPE));
    Ok(Forward::keeping_mask(move |call| {
        Ok(softplus(call.weight(beta) * call.float_input()?) * call.weight(alpha))
    }))
}

/// Keras 1's function of three straight pieces.
fn s_shaped_relu(setup: &Setup) -> Result<Forward> {
    setup.ignore(&["shared_axes"]);
    let weights = ["t_left", "a_left", "t_right", "a_right"].map(|it| setup.weight(it, ANY_SHAPE));
    Ok(Forward::keeping_mask(move |call| {
        let x = call.float_input()?;
        let [left, left_slope, width, right_slope] = weights.map(|weight| call.weight(weight));
        let width = width.unary("Abs");
        let middle = left + minimum(relu(x - left), width);
        Ok(middle - left_slope * relu(left - x) + right_slope * relu(x - (left + width)))
    }))
}

fn general_relu(setup: &Setup) -> Result<Forward> {
    let max_value: Option<f64> = setup.optional("max_value")?;
    let slope = setup.get_or("negative_slope", 0.0)?;
    let threshold = setup.get_or("threshold", 0.0)?;
    Ok(Forward::keeping_mask(move |call| {
        Ok(rectify(call.float_input()?, slope, max_value, threshold))
    }))
}

/// ReLU with a slope below a threshold, and a greatest value.
pub fn rectify(x: Expr, slope: f64, max_value: Option<f64>, threshold: f64) -> Expr {
    let above = match (threshold, max_value) {
        (0.0, None) if slope != 0.0 => return leaky_relu(x, slope),
        (0.0, None) => relu(x),
        (0.0, Some(6.0)) => relu6(x),
        (_, None) => select(greater(x, threshold), x, 0.0),
        (0.0, Some(max)) => minimum(relu(x), max),
        (_, Some(max)) => minimum(relu(select(greater(x, threshold), x, 0.0)), max),
    };
    if slope == 0.0 { above } else { above - slope * relu(threshold - x) }
}

fn softmax_layer(setup: &Setup) -> Result<Forward> {
    let axes = setup.axes("axis")?;
    let masking = Masking::of(setup.version(), setup.flag("robust_masking")?);
    Ok(Forward::keeping_mask(move |call| {
        // Before Keras 2.4 the layer took no mask.
        let inherited = call.mask()?.filter(|_| call.version().is_at_least(2, 4));
        let mask = call.tensor(1, "mask")?.or(inherited);
        masked_softmax(call.float_input()?, &axes, mask, masking)
    }))
}

fn thresholded_relu(setup: &Setup) -> Result<Forward> {
    let threshold = setup.get_or("theta", 1.0)?;
    Ok(Forward::keeping_mask(move |call| {
        let x = call.float_input()?;
        Ok(select(greater(x, threshold), x, 0.0))
    }))
}
