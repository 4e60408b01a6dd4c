//! Recognises layer normalisation over the last axis, with a constant scale and offset.
//!
//! The formula is `(x − mean) / √(variance + ε) × scale + offset`. Frameworks order its terms in
//! many ways, so it is matched as a [`Polynomial`]. It is found as soon as the division is
//! complete, and a scale or an offset that follows is then merged into the op.

use tenon_core::op::{Binary, LayerNorm, Reduce, Reduction, Unary};
use tenon_core::rewrite::{Pass, Rewriter, rewrite};
use tenon_core::{Graph, Op, Result, Value};

use super::coefficient::Coefficient;
use super::polynomial::{Atom, Polynomial, subexpressions};

pub(super) const PASS: Pass = Pass {
    name: "layernorm",
    starts_from: |op| matches!(op, Op::Reduce(_) | Op::LayerNorm(_)),
    run,
};

/// The parts of the formula.
struct Normalisation {
    x: Value,
    epsilon: f32,
    scale: Coefficient,
    offset: Coefficient,
}

fn run(old: &Graph) -> Result<Graph> {
    // `rewrite` copies the graph, and offers each copied value to the closure to replace.
    rewrite(old, |graph, value| {
        let Some(width) = row_width(graph, value) else { return Ok(None) };
        let Some(found) = recognise(graph, value) else { return Ok(None) };
        let Some(scale) = found.scale.to_factors(width) else { return Ok(None) };
        let Some(offset) = found.offset.to_row(width) else { return Ok(None) };

        let replaced = graph.between(&[found.x], value);
        let inputs = [found.x, graph.float_vector(&scale)?, graph.float_vector(&offset)?];
        graph.fuse(LayerNorm { epsilon: found.epsilon }, &inputs, &replaced).map(Some)
    })
}

/// The size of the last axis, if a value could be the end of the formula: a binary op on float32.
fn row_width(graph: &Rewriter, value: Value) -> Option<usize> {
    if graph.as_binary(value).is_none() || !graph.is_f32(value) {
        return None;
    }
    graph.fact(value).last_size()
}

fn recognise(graph: &Rewriter, value: Value) -> Option<Normalisation> {
    let found = subexpressions(graph, value).into_iter().find_map(|part| {
        match_formula(graph, value, part).or_else(|| extend_layer_norm(graph, value, part))
    })?;
    graph.same_shape(found.x, value).then_some(found)
}

/// Matches the whole formula, given a guess at the value that is its square root.
fn match_formula(graph: &Rewriter, value: Value, root: Value) -> Option<Normalisation> {
    let (function, radicand) = graph.as_unary(root)?;
    let inverse_deviation = match function {
        Unary::Rsqrt => Atom::from(root),
        Unary::Sqrt => Atom::reciprocal(root),
        _ => return None,
    };

    subexpressions(graph, value).into_iter().find_map(|mean| {
        let x = row_mean_input(graph, mean)?;
        // Multiplied out, the formula has three terms: one in x / deviation, one in mean /
        // deviation, and a constant. `coefficients` gives theirs, and fails if there is any other
        // term.
        let [scale, mean_scale, offset] = Polynomial::expand(graph, value, x)?.coefficients([
            &[x.into(), inverse_deviation],
            &[mean.into(), inverse_deviation],
            &[],
        ])?;
        let subtracts_mean = scale.is_near(&mean_scale.times(&Coefficient::number(-1.0)));
        if !subtracts_mean {
            return None;
        }
        let epsilon = Moments { graph, x, mean }.epsilon(radicand)? as f32;
        Some(Normalisation { x, epsilon, scale, offset })
    })
}

/// Matches a further scale or offset, given a guess at the value that is a `LayerNorm` already.
fn extend_layer_norm(graph: &Rewriter, value: Value, norm: Value) -> Option<Normalisation> {
    let node = graph.producer(norm);
    let Op::LayerNorm(LayerNorm { epsilon }) = node.op else { return None };
    if !graph.has_one_use(norm) || !graph.producer(value).inputs.contains(&norm) {
        return None;
    }

    let [factor, shift] =
        Polynomial::expand(graph, value, norm)?.coefficients([&[norm.into()], &[]])?;
    let scale = Coefficient::of(graph, node.inputs[1])?.times(&factor);
    let offset = Coefficient::of(graph, node.inputs[2])?.times(&factor).plus(&shift);
    Some(Normalisation { x: node.inputs[0], epsilon, scale, offset })
}

/// Recognises the variance of the rows of x, given the value that holds their means.
struct Moments<'a> {
    graph: &'a Rewriter,
    x: Value,
    mean: Value,
}

impl Moments<'_> {
    /// ε, if the radicand is the variance plus that.
    fn epsilon(&self, radicand: Value) -> Option<f64> {
        let mut parts = subexpressions(self.graph, radicand).into_iter();
        let clipped = parts.find_map(|part| self.excess_over_clipped_variance(radicand, part));
        clipped.or_else(|| self.excess_over_variance(radicand))
    }

    /// ε, if `clipped` is `max(variance, 0)` and the radicand is that plus ε. Formulas clip because
    /// their variance can round to a negative number.
    fn excess_over_clipped_variance(&self, radicand: Value, clipped: Value) -> Option<f64> {
        let variance = positive_part_input(self.graph, clipped)?;
        let [factor, epsilon] = self.expand(radicand)?.coefficients([&[clipped.into()], &[]])?;
        let fits = factor.scalar() == Some(1.0) && self.excess_over_variance(variance) == Some(0.0);
        if fits { epsilon.scalar() } else { None }
    }

    /// The constant by which a value exceeds the variance.
    ///
    /// For any shift `c`, the variance is `mean((x − c)²) − mean(x − c)²`: the second moment less
    /// the square of the first. Formulas shift by zero or by the mean. With the mean the first
    /// moment is zero but for rounding, so they may leave it out.
    fn excess_over_variance(&self, value: Value) -> Option<f64> {
        let x = Atom::from(self.x);
        let mean = Atom::from(self.mean);
        let parts = subexpressions(self.graph, value);
        let is_mean_of_centred = |&part: &Value| {
            self.averaged(part).is_some_and(|centred| centred.is([(1.0, &[x]), (-1.0, &[mean])]))
        };
        let mean_of_centred = parts.iter().copied().find(is_mean_of_centred);

        parts.iter().find_map(|&second_moment| {
            let squares = self.averaged(second_moment)?;
            let first_moment =
                if squares.is([(1.0, &[x, x]), (-2.0, &[x, mean]), (1.0, &[mean, mean])]) {
                    mean_of_centred
                } else if squares.is([(1.0, &[x, x])]) {
                    Some(self.mean)
                } else {
                    return None;
                };
            self.excess_over_moments(value, first_moment, second_moment)
        })
    }

    /// The constant by which a value exceeds `second − first²`, or `second` if there is no first.
    fn excess_over_moments(
        &self,
        value: Value,
        first: Option<Value>,
        second: Value,
    ) -> Option<f64> {
        let first_squared = [first.unwrap_or(self.mean).into(); 2];
        let [of_second, of_first_squared, excess] =
            self.expand(value)?.coefficients([&[second.into()], &first_squared, &[]])?;
        let wanted = if first.is_some() { -1.0 } else { 0.0 };
        let fits = of_second.scalar() == Some(1.0) && of_first_squared.scalar() == Some(wanted);
        if fits { excess.scalar() } else { None }
    }

    fn expand(&self, value: Value) -> Option<Polynomial> {
        Polynomial::expand(self.graph, value, self.x)
    }

    /// The polynomial that a value is the row mean of.
    fn averaged(&self, value: Value) -> Option<Polynomial> {
        self.expand(row_mean_input(self.graph, value)?)
    }
}

/// The input, if a value is `max(input, 0)`. TFLite's converter writes that as a rectifier.
fn positive_part_input(graph: &Rewriter, value: Value) -> Option<Value> {
    match (graph.as_unary(value), graph.as_binary(value)) {
        (Some((Unary::Relu, x)), _) => Some(x),
        (_, Some((Binary::Maximum, x, floor))) => {
            (Coefficient::scalar_of(graph, floor) == Some(0.0)).then_some(x)
        }
        _ => None,
    }
}

/// The input, if a value is a mean over the last axis that keeps that axis.
fn row_mean_input(graph: &Graph, value: Value) -> Option<Value> {
    let node = graph.producer(value);
    if node.op != Op::Reduce(Reduce { reduction: Reduction::Mean, keep_dims: true }) {
        return None;
    }
    let last = graph.fact(value).rank()? as i64 - 1;
    let axes = graph.fact(node.inputs[1]).ints()?;
    (axes == [last] || axes == [-1]).then_some(node.inputs[0])
}
