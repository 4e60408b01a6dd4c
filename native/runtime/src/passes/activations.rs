//! Recognises activations that frameworks spell out: swish, hard swish and both forms of GELU.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tenon_core::op::{Binary, Unary};
use tenon_core::{Graph, Result, Value};

use super::draft::Draft;
use super::polynomial::{Polynomial, operands};
use super::{Context, rewrite};

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    rewrite(graph, |draft, value| {
        let Some((activation, x)) = recognise(draft, value) else { return Ok(None) };
        let covered = draft.between(&[x], value);
        draft.fuse(activation, &[x], &covered).map(Some)
    })
}

/// Each of them is `x × (a + b × gate(polynomial of x))`.
fn recognise(draft: &Draft, value: Value) -> Option<(Unary, Value)> {
    if !matches!(draft.as_binary(value)?.0, Binary::Mul | Binary::Div | Binary::Add)
        || !draft.is_f32(value)
    {
        return None;
    }
    operands(draft, value).into_iter().find_map(|gate| {
        let (function, argument) = draft.as_unary(gate)?;
        let mut candidates =
            operands(draft, argument).into_iter().filter(|&x| draft.same_shape(x, value));
        candidates.find_map(|x| {
            let (activation, [a, b]) =
                gated_by(function, &Polynomial::expand(draft, argument, x)?, x)?;
            let whole = Polynomial::expand(draft, value, x)?;
            whole.is([(a, &[x.into()]), (b, &[x.into(), gate.into()])]).then_some((activation, x))
        })
    })
}

/// The activation that has this gate, with its `a` and `b`.
fn gated_by(function: Unary, argument: &Polynomial, x: Value) -> Option<(Unary, [f64; 2])> {
    let (x, cube) = (&[x.into()], &[x.into(); 3]);
    let slope = FRAC_2_PI.sqrt();
    Some(match function {
        Unary::Sigmoid if argument.is([(1.0, x)]) => (Unary::Swish, [0.0, 1.0]),
        Unary::Relu6 if argument.is([(1.0, x), (3.0, &[])]) => (Unary::HardSwish, [0.0, 1.0 / 6.0]),
        Unary::Erf if argument.is([(FRAC_1_SQRT_2, x)]) => (Unary::Gelu, [0.5, 0.5]),
        Unary::Erfc if argument.is([(-FRAC_1_SQRT_2, x)]) => (Unary::Gelu, [0.0, 0.5]),
        Unary::Tanh if argument.is([(slope, x), (slope * 0.044715, cube)]) => {
            (Unary::GeluTanh, [0.5, 0.5])
        }
        _ => return None,
    })
}
