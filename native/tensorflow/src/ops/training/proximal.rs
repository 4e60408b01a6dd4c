//! The formulas of optimisers with L1 and L2 regularisation, which drive small weights to exactly
//! zero. `l1` and `l2` are the strengths of the two penalties.

use tenon_core::Result;
use tenon_core::op::Binary;

use super::step::{GradientAt, is_sparse, step};
use crate::lower::{Context, Lowered};
use crate::ops::formula::Term;

pub fn descent(cx: &Context) -> Result<Vec<Lowered>> {
    step(cx, GradientAt(4), |[x, rate, l1, l2, gradient]| {
        [proximal_step(x, rate, at_least_zero(l1), l2, gradient)]
    })
}

pub fn adagrad(cx: &Context) -> Result<Vec<Lowered>> {
    step(cx, GradientAt(5), |[x, sum, rate, l1, l2, gradient]| {
        let rate = require_positive_rate(rate);
        let [l1, l2] = require_strengths([l1, l2]);
        let sum = sum + gradient.square();
        [proximal_step(x, rate / sum.sqrt(), l1, l2, gradient), sum]
    })
}

/// Dual averaging finds x anew from the sums of all gradients and of their squares. `steps` counts
/// the steps so far.
pub fn adagrad_dual_averaging(cx: &Context) -> Result<Vec<Lowered>> {
    step(cx, GradientAt(3), |[_, sum, squares, gradient, rate, l1, l2, steps]| {
        let sum = sum + gradient;
        let squares = squares + gradient.square();
        let pull = soft_threshold(-sum, steps * at_least_zero(l1));
        [rate * pull / (l2 * steps * rate + squares.sqrt()), sum, squares]
    })
}

pub fn ftrl(cx: &Context) -> Result<Vec<Lowered>> {
    let form = FtrlForm::of(cx)?;
    step(cx, GradientAt(3), |[x, squares, linear, gradient, rate, l1, l2, power]| {
        form.update([x, squares, linear], gradient, FtrlSettings { rate, l1, l2, power }, None)
    })
}

pub fn ftrl_with_shrinkage(cx: &Context) -> Result<Vec<Lowered>> {
    let form = FtrlForm::of(cx)?;
    step(cx, GradientAt(3), |[x, squares, linear, gradient, rate, l1, l2, shrinkage, power]| {
        let settings = FtrlSettings { rate, l1, l2, power };
        form.update([x, squares, linear], gradient, settings, Some(shrinkage))
    })
}

/// A form of FTRL-Proximal, from McMahan and others, "Ad click prediction: a view from the
/// trenches" (2013).
struct FtrlForm {
    /// Whether the linear term is stored multiplied by the rate, which may then be zero.
    scales_linear: bool,
    /// TensorFlow checks the settings of a sparse step only.
    checks_settings: bool,
}

struct FtrlSettings<'a> {
    rate: Term<'a>,
    l1: Term<'a>,
    l2: Term<'a>,
    /// An element's own rate is `rate` times its sum of squared gradients to this power.
    power: Term<'a>,
}

impl FtrlForm {
    fn of(cx: &Context) -> Result<Self> {
        let scales_linear = cx.attr("multiply_linear_by_lr")?;
        Ok(Self { scales_linear, checks_settings: is_sparse(cx) })
    }

    /// The new x minimises `linear × x + quadratic × x² / 2 + l1 × |x|`. The `shrinkage` is an L2
    /// penalty on the loss, whose gradient goes into the linear term but not into the squares.
    fn update<'a>(
        &self,
        [x, squares, linear]: [Term<'a>; 3],
        gradient: Term<'a>,
        mut settings: FtrlSettings<'a>,
        mut shrinkage: Option<Term<'a>>,
    ) -> [Term<'a>; 3] {
        if self.checks_settings {
            settings = self.checked(settings);
            shrinkage = shrinkage.map(|shrinkage| require_strengths([shrinkage])[0]);
        }
        let FtrlSettings { rate, l1, l2, power } = settings;
        let new_squares = squares + gradient.square();
        let gradient = shrinkage.map_or(gradient, |shrinkage| gradient + 2.0 * shrinkage * x);
        let damping = inverse_power(new_squares, power);
        let added_damping = damping - inverse_power(squares, power);

        let scaled = |term: Term<'a>| if self.scales_linear { term * rate } else { term };
        let per_rate = |term: Term<'a>| if self.scales_linear { term } else { term / rate };
        let linear = linear + (scaled(gradient) - per_rate(added_damping) * x);
        let quadratic = per_rate(damping) + scaled(2.0 * l2);
        let threshold = scaled(l1);

        let is_nonzero = linear.abs().with(Binary::Greater, threshold);
        let minimum = (threshold * linear.sign() - linear) / quadratic;
        [is_nonzero.select(minimum, x.number(0.0)), new_squares, linear]
    }

    fn checked<'a>(&self, settings: FtrlSettings<'a>) -> FtrlSettings<'a> {
        let FtrlSettings { rate, l1, l2, power } = settings;
        let rate = if self.scales_linear {
            rate.require(rate.compare(Binary::GreaterEqual, 0.0), "the rate must not be negative")
        } else {
            require_positive_rate(rate)
        };
        let [l1, l2] = require_strengths([l1, l2]);
        let complaint = "the rate's power must not be positive";
        let power = power.require(power.compare(Binary::LessEqual, 0.0), complaint);
        FtrlSettings { rate, l1, l2, power }
    }
}

/// `base` to the power of `-power`. The usual power of -1/2 is a square root, which is more exact.
fn inverse_power<'a>(base: Term<'a>, power: Term<'a>) -> Term<'a> {
    power.compare(Binary::Equal, -0.5).select(base.sqrt(), base.with(Binary::Pow, -power))
}

/// A step of gradient descent, and then the proximal operator of the two penalties.
fn proximal_step<'a>(
    x: Term<'a>,
    rate: Term<'a>,
    l1: Term<'a>,
    l2: Term<'a>,
    gradient: Term<'a>,
) -> Term<'a> {
    soft_threshold(x - gradient * rate, rate * l1) / (1.0 + l2 * rate)
}

/// Moves x towards zero by the threshold, and stops there.
fn soft_threshold<'a>(x: Term<'a>, threshold: Term<'a>) -> Term<'a> {
    x.sign() * at_least_zero(x.abs() - threshold)
}

fn at_least_zero(x: Term) -> Term {
    x.with(Binary::Maximum, x.number(0.0))
}

fn require_positive_rate(rate: Term) -> Term {
    rate.require(rate.compare(Binary::Greater, 0.0), "the rate must be positive")
}

fn require_strengths<const N: usize>(strengths: [Term; N]) -> [Term; N] {
    strengths.map(|strength| {
        let complaint = "the strength of a regularisation must not be negative";
        strength.require(strength.compare(Binary::GreaterEqual, 0.0), complaint)
    })
}
