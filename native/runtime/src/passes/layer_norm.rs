//! Recognises a normalisation of the last axis, with constant scale and offset.

use tenon_core::op::{LayerNorm, Reduce, Reduction, Unary};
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
    draft.same_shape(x, value).then_some((x, epsilon, scale.row(width)?, offset.row(width)?))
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
    let (x_x, x_mean, mean_mean) = (&[x.into(); 2], &[x.into(), mean.into()], &[mean.into(); 2]);
    operands(draft, radicand).into_iter().find_map(|second_moment| {
        let squares = Polynomial::expand(draft, row_mean_of(draft, second_moment)?, x)?;
        let is_central = squares.is([(1.0, x_x), (-2.0, x_mean), (1.0, mean_mean)]);
        let correction = if is_central { 0.0 } else { squares.is([(1.0, x_x)]).then_some(-1.0)? };
        let terms = Polynomial::expand(draft, radicand, x)?.coefficients([
            &[second_moment.into()],
            mean_mean,
            &[],
        ])?;
        let [once, corrected, epsilon] = terms.map(|coefficient| coefficient.scalar());
        (once == Some(1.0) && corrected == Some(correction)).then_some(epsilon? as f32)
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
