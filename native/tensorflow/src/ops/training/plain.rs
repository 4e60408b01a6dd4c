//! The formulas of optimisers without regularisation: gradient descent, with momentum or with a
//! rate that adapts to each element.

use tenon_core::Result;
use tenon_core::op::{Binary, Unary};

use super::step::{GradientAt, step};
use crate::lower::{Context, Lowered};
use crate::ops::formula::Term;

pub fn descent(cx: &Context) -> Result<Vec<Lowered>> {
    step(cx, GradientAt(2), |[x, rate, gradient]| [x - rate * gradient])
}

pub fn momentum(cx: &Context) -> Result<Vec<Lowered>> {
    let nesterov = cx.attr("use_nesterov")?;
    step(cx, GradientAt(3), |[x, sum, rate, gradient, momentum]| {
        let sum = sum * momentum + gradient;
        [x - rate * if nesterov { sum * momentum + gradient } else { sum }, sum]
    })
}

pub fn keras_momentum(cx: &Context) -> Result<Vec<Lowered>> {
    let nesterov = cx.attr("use_nesterov")?;
    step(cx, GradientAt(3), |[x, velocity, rate, gradient, momentum]| {
        let push = gradient * rate;
        let velocity = velocity * momentum - push;
        [x + if nesterov { velocity * momentum - push } else { velocity }, velocity]
    })
}

/// `m` and `v` are the moving averages of the gradient and of its square. The two powers, β₁ᵗ and
/// β₂ᵗ, correct them for having started at zero.
pub fn adam(cx: &Context) -> Result<Vec<Lowered>> {
    let nesterov = cx.attr("use_nesterov")?;
    step(cx, GradientAt(9), |[x, m, v, power1, power2, rate, beta1, beta2, epsilon, gradient]| {
        let rate = rate * (1.0 - power2).sqrt() / (1.0 - power1);
        let m = moving_average(m, beta1, gradient);
        let v = moving_average(v, beta2, gradient.square());
        let direction = if nesterov { moving_average(m, beta1, gradient) } else { m };
        [x - direction * rate / (v.sqrt() + epsilon), m, v]
    })
}

/// Adam, divided by the greatest `v` so far.
pub fn amsgrad(cx: &Context) -> Result<Vec<Lowered>> {
    step(
        cx,
        GradientAt(10),
        |[x, m, v, peak, power1, power2, rate, beta1, beta2, epsilon, gradient]| {
            let rate = rate * (1.0 - power2).sqrt() / (1.0 - power1);
            let m = moving_average(m, beta1, gradient);
            let v = moving_average(v, beta2, gradient.square());
            let peak = peak.with(Binary::Maximum, v);
            [x - m * rate / (peak.sqrt() + epsilon), m, v, peak]
        },
    )
}

/// Adam, with a decaying maximum of the gradient's magnitude in place of the root of `v`.
pub fn ada_max(cx: &Context) -> Result<Vec<Lowered>> {
    step(cx, GradientAt(8), |[x, m, peak, power1, rate, beta1, beta2, epsilon, gradient]| {
        let m = moving_average(m, beta1, gradient);
        let peak = (beta2 * peak).with(Binary::Maximum, gradient.abs());
        [x - rate / (1.0 - power1) * (m / (peak + epsilon)), m, peak]
    })
}

/// The step is longer where the gradient has the sign of its moving average `m`.
pub fn add_sign(cx: &Context) -> Result<Vec<Lowered>> {
    step(cx, GradientAt(6), |[x, m, rate, alpha, sign_decay, beta, gradient]| {
        let (m, agreement) = sign_agreement(m, beta, gradient);
        [x - rate * (alpha + sign_decay * agreement) * gradient, m]
    })
}

/// As [`add_sign`], with the agreement in an exponent.
pub fn power_sign(cx: &Context) -> Result<Vec<Lowered>> {
    step(cx, GradientAt(6), |[x, m, rate, log_base, sign_decay, beta, gradient]| {
        let (m, agreement) = sign_agreement(m, beta, gradient);
        [x - rate * (log_base * sign_decay * agreement).map(Unary::Exp) * gradient, m]
    })
}

/// The new moving average, and the product of its sign and the gradient's. The order of operations
/// is TensorFlow's, since it decides the sign of an average near zero.
fn sign_agreement<'a>(m: Term<'a>, beta: Term<'a>, gradient: Term<'a>) -> (Term<'a>, Term<'a>) {
    let m = m * beta + gradient * (1.0 - beta);
    (m, gradient.sign() * m.sign())
}

pub fn rms_prop(cx: &Context) -> Result<Vec<Lowered>> {
    step(
        cx,
        GradientAt(7),
        |[x, mean_square, velocity, rate, decay, momentum, epsilon, gradient]| {
            let mean_square = moving_average(mean_square, decay, gradient.square());
            let velocity = velocity * momentum + gradient * rate / (mean_square + epsilon).sqrt();
            [x - velocity, mean_square, velocity]
        },
    )
}

/// RMSProp, divided by the gradient's standard deviation in place of its root mean square.
pub fn centered_rms_prop(cx: &Context) -> Result<Vec<Lowered>> {
    step(
        cx,
        GradientAt(8),
        |[x, mean, mean_square, velocity, rate, decay, momentum, epsilon, gradient]| {
            let mean = moving_average(mean, decay, gradient);
            let mean_square = moving_average(mean_square, decay, gradient.square());
            let variance = mean_square - mean.square();
            let velocity = velocity * momentum + gradient * rate / (variance + epsilon).sqrt();
            [x - velocity, mean, mean_square, velocity]
        },
    )
}

/// The two accumulators are moving averages of the squares of the gradient and of the update.
pub fn adadelta(cx: &Context) -> Result<Vec<Lowered>> {
    step(cx, GradientAt(6), |[x, gradients, updates, rate, decay, epsilon, gradient]| {
        let gradients = moving_average(gradients, decay, gradient.square());
        let update = (updates + epsilon).sqrt() / (gradients + epsilon).sqrt() * gradient;
        [x - update * rate, gradients, moving_average(updates, decay, update.square())]
    })
}

pub fn adagrad(cx: &Context) -> Result<Vec<Lowered>> {
    let accumulates = cx.attr("update_slots")?;
    step(cx, GradientAt(3), |[x, sum, rate, gradient]| {
        let sum = if accumulates { sum + gradient.square() } else { sum };
        [x - gradient * rate / sum.sqrt(), sum]
    })
}

pub fn adagrad_with_epsilon(cx: &Context) -> Result<Vec<Lowered>> {
    let accumulates = cx.attr("update_slots")?;
    step(cx, GradientAt(4), |[x, sum, rate, epsilon, gradient]| {
        let sum = if accumulates { sum + gradient.square() } else { sum };
        [x - gradient * rate / (sum.sqrt() + epsilon), sum]
    })
}

/// `decay × average + (1 - decay) × sample`, in TensorFlow's order of operations.
fn moving_average<'a>(average: Term<'a>, decay: Term<'a>, sample: Term<'a>) -> Term<'a> {
    average + (sample - average) * (1.0 - decay)
}
