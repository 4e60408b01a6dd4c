//! Recognises a normalisation of the last axis, with constant scale and offset.

use tenon_core::op::{Binary, LayerNorm, Reduce, Reduction, Unary};
use tenon_core::{Graph, Op, Result, Value};

use super::draft::Draft;
use super::polynomial::{Atom, Coefficient, Polynomial, operands};
use super::{Context, rewrite};

/// `normalised(x) × scale + offset`.
struct Found {
    x: Value,
    epsilon: f32,
    scale: Coefficient,
    offset: Coefficient,
}

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    rewrite(graph, |draft, value| {
        let Some((x, epsilon, scale, offset)) = recognise(draft, value) else { return Ok(None) };
        let covered = draft.between(&[x], value);
        let inputs = [x, draft.vector(&scale)?, draft.vector(&offset)?];
        draft.fuse(LayerNorm { epsilon }, &inputs, &covered).map(Some)
    })
}

fn recognise(draft: &Draft, value: Value) -> Option<(Value, f32, Vec<f32>, Vec<f32>)> {
    draft.as_binary(value).filter(|_| draft.is_f32(value))?;
    let width = draft.fact(value).dims()?.last()?.size()?;
    let Found { x, epsilon, scale, offset } =
        operands(draft, value).into_iter().find_map(|part| {
            around_deviation(draft, value, part).or_else(|| around_norm(draft, value, part))
        })?;
    draft.same_shape(x, value).then_some((x, epsilon, scale.factors(width)?, offset.row(width)?))
}

/// The formula itself, given the value that might be its square root.
fn around_deviation(draft: &Draft, value: Value, root: Value) -> Option<Found> {
    let (over_deviation, radicand) = match draft.as_unary(root)? {
        (Unary::Rsqrt, radicand) => (Atom::from(root), radicand),
        (Unary::Sqrt, radicand) => (Atom::inverse(root), radicand),
        _ => return None,
    };
    operands(draft, value).into_iter().find_map(|mean| {
        let x = row_mean_of(draft, mean)?;
        let [scale, centring, offset] = Polynomial::expand(draft, value, x)?.coefficients([
            &[x.into(), over_deviation],
            &[mean.into(), over_deviation],
            &[],
        ])?;
        let centres = scale.is_near(&centring.combine(&Coefficient::number(-1.0), |a, b| a * b));
        let epsilon = epsilon(draft, radicand, x, mean).filter(|_| centres)?;
        Some(Found { x, epsilon, scale, offset })
    })
}

/// ε, if the radicand is the variance of x plus that.
fn epsilon(draft: &Draft, radicand: Value, x: Value, mean: Value) -> Option<f32> {
    let is_number = |value| Coefficient::of(draft, value)?.scalar();
    // Some formulas can round to a negative variance, which they then raise to zero.
    let clipped = operands(draft, radicand).into_iter().find_map(|part| {
        let (Binary::Maximum, variance, floor) = draft.as_binary(part)? else { return None };
        let [once, epsilon] =
            Polynomial::expand(draft, radicand, x)?.coefficients([&[part.into()], &[]])?;
        let fits = once.scalar() == Some(1.0) && is_number(floor) == Some(0.0);
        (fits && excess_over_variance(draft, variance, x, mean) == Some(0.0))
            .then(|| epsilon.scalar())?
    });
    clipped.or_else(|| excess_over_variance(draft, radicand, x, mean)).map(|epsilon| epsilon as f32)
}

/// The number by which a value exceeds the variance of x.
///
/// For any shift `c`, the variance is the mean of `(x − c)²` less the squared mean of `x − c`.
/// Formulas shift by zero or by the mean, and with the mean they may leave the second part out.
fn excess_over_variance(draft: &Draft, value: Value, x: Value, mean: Value) -> Option<f64> {
    let (x_x, x_mean, mean_mean) = (&[x.into(); 2], &[x.into(), mean.into()], &[mean.into(); 2]);
    let averaged = |part| Polynomial::expand(draft, row_mean_of(draft, part)?, x);
    let parts = operands(draft, value);
    let is_drift = |&part: &Value| {
        averaged(part).is_some_and(|sum| sum.is([(1.0, &[x.into()]), (-1.0, &[mean.into()])]))
    };
    let drift = parts.iter().copied().find(is_drift);
    parts.iter().find_map(|&second_moment| {
        let squares = averaged(second_moment)?;
        let first_moment = match squares.is([(1.0, x_x), (-2.0, x_mean), (1.0, mean_mean)]) {
            true => drift,
            false => Some(squares.is([(1.0, x_x)]).then_some(mean)?),
        };
        let square = [first_moment.unwrap_or(mean).into(); 2];
        let terms = Polynomial::expand(draft, value, x)?;
        let terms = terms.coefficients([&[second_moment.into()], &square, &[]])?;
        let [once, correction, excess] = terms.map(|coefficient| coefficient.scalar());
        let wanted = if first_moment.is_some() { -1.0 } else { 0.0 };
        (once == Some(1.0) && correction == Some(wanted)).then_some(excess?)
    })
}

/// A further scale or offset, given the value that might be a normalisation already.
fn around_norm(draft: &Draft, value: Value, norm: Value) -> Option<Found> {
    let node = draft.producer(norm);
    let Op::LayerNorm(LayerNorm { epsilon }) = node.op else { return None };
    let (_, a, b) = draft.as_binary(value)?;
    if !draft.has_one_use(norm) || ![a, b].contains(&norm) {
        return None;
    }
    let [factor, shift] =
        Polynomial::expand(draft, value, norm)?.coefficients([&[norm.into()], &[]])?;
    let scaled = |input: usize| {
        Some(Coefficient::of(draft, node.inputs[input])?.combine(&factor, |a, b| a * b))
    };
    Some(Found {
        x: node.inputs[0],
        epsilon,
        scale: scaled(1)?,
        offset: scaled(2)?.combine(&shift, |a, b| a + b),
    })
}

/// What a value is the mean of, over the last axis and keeping it.
fn row_mean_of(draft: &Draft, value: Value) -> Option<Value> {
    let node = draft.producer(value);
    if node.op != Op::Reduce(Reduce { reduction: Reduction::Mean, keep_dims: true }) {
        return None;
    }
    let last = draft.fact(value).rank()? as i64 - 1;
    let axes = draft.fact(node.inputs[1]).ints()?;
    (axes == [last] || axes == [-1]).then_some(node.inputs[0])
}
