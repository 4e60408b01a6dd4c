//! Activation functions, with the arguments that a layer's `activation` cannot give.

use std::f64::consts::PI;

use tenon_core::Result;
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{abs, exp, greater, pow, select, sigmoid, sqrt, square, tanh};

use super::operands::Operands;
use super::reductions::log_sum_exp;
use super::table::Formula::{FloatUnary, One};
use super::table::{Table, row};
use crate::config::Version;
use crate::formulas::{clip, concat, move_axis};
use crate::layers::activation::rectify;
use crate::layers::activation_functions::{built_in, leaky_relu};

const X: &str = "x|features";
const ALONG_AXIS: &str = "x|logits axis|dim";

pub const TABLE: Table = &[
    row("Celu", "x alpha", One(celu)),
    row("Elu tf.elu", "x|features alpha", One(elu)),
    row("Gelu tf.gelu", "x|features approximate", One(gelu)),
    row("Glu", ALONG_AXIS, One(|it| along_axis(it, "glu"))),
    row("HardShrink", "x threshold", One(hard_shrink)),
    row("HardSigmoid", X, One(|it| plain(it, "hard_sigmoid"))),
    row("HardSilu", X, One(|it| plain(it, "hard_silu"))),
    row("HardTanh", X, One(|it| plain(it, "hard_tanh"))),
    row("LeakyRelu tf.leaky_relu", "x|features negative_slope|alpha", One(leaky)),
    row("LogSigmoid tf.log_sigmoid", X, One(|it| plain(it, "log_sigmoid"))),
    row("LogSoftmax tf.log_softmax", ALONG_AXIS, One(log_softmax)),
    row("ReLU", "x negative_slope max_value threshold", One(general_relu)),
    row("Relu tf.relu", X, FloatUnary("Relu")),
    row("Relu6 tf.relu6", X, FloatUnary("Relu6")),
    row("Selu tf.selu", X, FloatUnary("Selu")),
    row("Sigmoid tf.sigmoid", X, FloatUnary("Sigmoid")),
    row("Silu tf.silu tf.swish", "x|features beta", One(silu)),
    row("SoftShrink", "x threshold", One(soft_shrink)),
    row("Softmax tf.softmax", ALONG_AXIS, One(softmax)),
    row("Softplus tf.softplus", X, FloatUnary("Softplus")),
    row("Softsign tf.softsign", X, FloatUnary("Softsign")),
    row("SparsePlus", X, One(|it| plain(it, "sparse_plus"))),
    row("SparseSigmoid", X, One(|it| plain(it, "sparse_sigmoid"))),
    row("Sparsemax", ALONG_AXIS, One(|it| along_axis(it, "sparsemax"))),
    row("Squareplus", "x b", One(squareplus)),
    row("TanhShrink", X, One(|it| plain(it, "tanh_shrink"))),
    row("Threshold", "x threshold|threshold_value default_value|value", One(threshold)),
    row("tf.crelu", "x|features axis", One(both_signs)),
];

/// The coefficient of x³ in the approximation of GELU by tanh.
const GELU_CUBIC: f64 = 0.044715;

/// Only Keras 3 has ops for the functions that are new in it or that it has changed.
const KERAS3: Version = Version { major: 3, minor: 0 };

/// The function of `keras.activations` with this name.
fn apply<'a>(name: &str, x: Expr<'a>) -> Expr<'a> {
    built_in(name, KERAS3).expect("the table names only built-in functions")(x)
}

fn plain<'a>(operands: &Operands<'a>, name: &str) -> Result<Expr<'a>> {
    Ok(apply(name, operands.float()?))
}

/// A function of the last axis, applied along the argument `axis`.
fn along_axis<'a>(operands: &Operands<'a>, name: &str) -> Result<Expr<'a>> {
    let axis = operands.int_or("axis", -1)?;
    move_axis(apply(name, move_axis(operands.float()?, axis, -1)?), -1, axis)
}

/// Whether a softmax is over several axes together. In Keras, no axis means all of them.
fn has_joint_axes(operands: &Operands) -> Result<bool> {
    Ok(operands.ints("axis")?.map_or(operands.is_keras(), |axes| axes.len() != 1))
}

fn softmax<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    if has_joint_axes(operands)? {
        return log_softmax(operands).map(exp);
    }
    along_axis(operands, "softmax")
}

fn log_softmax<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    if has_joint_axes(operands)? {
        let x = operands.float()?;
        return Ok(x - log_sum_exp(x, &operands.axes(x)?, true));
    }
    along_axis(operands, "log_softmax")
}

fn celu<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let alpha = operands.or("alpha", 1.0)?;
    Ok(select(greater(x, 0.0), x, (x / alpha).unary("Expm1") * alpha))
}

fn both_signs<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    Ok(concat(&[x, -x], operands.int_or("axis", -1)?).unary("Relu"))
}

fn elu<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let alpha = operands.or("alpha", 1.0)?;
    let standard = x.unary("Elu");
    Ok(if alpha == 1.0 { standard } else { select(greater(x, 0.0), x, standard * alpha) })
}

fn gelu<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    if !operands.or("approximate", operands.is_keras())? {
        return plain(operands, "gelu");
    }
    let x = operands.float()?;
    Ok(0.5 * x * (1.0 + tanh((2.0 / PI).sqrt() * (x + GELU_CUBIC * pow(x, 3.0)))))
}

fn general_relu<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let slope = operands.or("negative_slope", 0.0)?;
    let threshold = operands.or("threshold", 0.0)?;
    Ok(rectify(operands.float()?, slope, operands.optional("max_value")?, threshold))
}

fn hard_shrink<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    Ok(select(greater(abs(x), operands.or("threshold", 0.5)?), x, 0.0))
}

fn leaky<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    Ok(leaky_relu(operands.float()?, operands.or("negative_slope", 0.2)?))
}

fn silu<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let beta = operands.or("beta", 1.0)?;
    Ok(x * sigmoid(if beta == 1.0 { x } else { x * beta }))
}

fn soft_shrink<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    let threshold: f64 = operands.or("threshold", 0.5)?;
    Ok(x - clip(x, -threshold, threshold))
}

fn squareplus<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.float()?;
    Ok((x + sqrt(square(x) + operands.or("b", 4.0)?)) / 2.0)
}

fn threshold<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let is_above = greater(x, operands.required::<f64>("threshold")?);
    Ok(select(is_above, x, operands.required::<f64>("default_value")?))
}
