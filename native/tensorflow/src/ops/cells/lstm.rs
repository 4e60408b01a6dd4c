//! The LSTM cell, for one step and for a whole sequence.
//!
//! ```text
//! i  = sigmoid(input gate + cs_prev × wci)       ci = tanh(candidate)
//! f  = sigmoid(forget gate + forget_bias + cs_prev × wcf)
//! cs = clip(ci × i + cs_prev × f)                co = tanh(cs)
//! o  = sigmoid(output gate + cs × wco)           h  = co × o
//! ```
//!
//! The outputs are `i`, `cs`, `f`, `o`, `ci`, `co` and `h`. The terms with `wci`, `wcf` and `wco`
//! are the *peepholes*.

use tenon_core::op::Binary;
use tenon_core::op::Unary::{Sigmoid, Tanh};
use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::pattern::Pattern;
use tenon_core::{Result, Value};

use super::dense::{Dense, shaped_like, wide_inputs};
use super::sequence::{Step, scan};
use crate::lower::Context;
use crate::ops::formula::compute;

const GATE_COUNT: usize = 4;

/// The order of the weights' columns between the input gate, which is first, and the output gate.
#[derive(Clone, Copy)]
pub enum GateOrder {
    CandidateFirst,
    ForgetFirst,
}

pub fn one_step(cx: &Context) -> Result<Vec<Value>> {
    let [x, cs_prev, h_prev, parameters @ ..] = wide_inputs::<8>(cx)?;
    let cell = Cell::new(cx, parameters, GateOrder::CandidateFirst, cx.is_in_loop())?;
    let checked = cell.check(cx, (x, &[Axis('b'), AnyAxis]), [cs_prev, h_prev])?;
    to_declared_type(cx, cell.step(cx, x, checked, [cs_prev, h_prev])?.outputs)
}

/// Runs the first `seq_len_max` steps of `[time, batch, features]`. Later outputs are zeros.
pub fn whole_sequence(cx: &Context, order: GateOrder) -> Result<Vec<Value>> {
    const SEQUENCE: &Pattern = &[AnyAxis, Axis('b'), AnyAxis];
    let [length, x, cs, h, parameters @ ..] = wide_inputs::<9>(cx)?;
    let cell = Cell::new(cx, parameters, order, true)?;
    let x = cx.expect(&[(x, SEQUENCE)], "the input must be [time, batch, features]")?;
    let states = cell.check(cx, (x, SEQUENCE), [cs, h])?;
    let outputs = scan(cx, x, length, &states, |x, states| {
        let states = [states[0], states[1]];
        cell.step(cx, x, states, states)
    })?;
    to_declared_type(cx, outputs)
}

fn to_declared_type(cx: &Context, outputs: Vec<Value>) -> Result<Vec<Value>> {
    outputs.into_iter().map(|output| cx.cast(output, cx.output_dtype()?)).collect()
}

struct Cell {
    layer: Dense,
    order: GateOrder,
    /// Those of the input, forget and output gates, or none.
    peepholes: Vec<Value>,
    forget_bias: f32,
    /// The bound of the cell's state, if it is positive.
    clip: f32,
}

impl Cell {
    fn new(
        cx: &Context,
        parameters: [Value; 5],
        order: GateOrder,
        is_looped: bool,
    ) -> Result<Self> {
        let [weights, peepholes @ .., bias] = parameters;
        Ok(Self {
            layer: Dense::new(cx, weights, bias, GATE_COUNT, is_looped)?,
            order,
            peepholes: if cx.attr("use_peephole")? { peepholes.to_vec() } else { Vec::new() },
            forget_bias: cx.attr_or("forget_bias", 0.0)?,
            clip: cx.attr("cell_clip")?,
        })
    }

    /// The two states, once they fit the cell and an input whose pattern calls the batch `b`.
    fn check(
        &self,
        cx: &Context,
        input: (Value, &Pattern),
        [cs, h]: [Value; 2],
    ) -> Result<[Value; 2]> {
        const PER_UNIT: &Pattern = &[Axis('u')];
        let check = |state: Value| {
            let mut checked =
                vec![(state, &[Axis('b'), Axis('u')][..]), input, (self.layer.per_unit, PER_UNIT)];
            checked.extend(self.peepholes.iter().map(|&peephole| (peephole, PER_UNIT)));
            cx.expect(&checked, "the states must be [batch, units], and the peepholes [units]")
        };
        Ok([check(cs)?, check(h)?])
    }

    /// One step from the states `cs` and `h`. The next ones get the sizes of the `previous`.
    fn step(
        &self,
        cx: &Context,
        x: Value,
        [cs_prev, h_prev]: [Value; 2],
        previous: [Value; 2],
    ) -> Result<Step> {
        let [input, second, third, output] = self.layer.gates(cx, x, h_prev)?;
        let [candidate, mut forget] = match self.order {
            GateOrder::CandidateFirst => [second, third],
            GateOrder::ForgetFirst => [third, second],
        };
        let peep = |gate: Value, peephole: usize, cs: Value| match self.peepholes.get(peephole) {
            Some(&weights) => cx.binary(gate, Binary::Add, cx.binary(cs, Binary::Mul, weights)?),
            None => Ok(gate),
        };
        if self.forget_bias != 0.0 {
            forget =
                cx.binary(forget, Binary::Add, cx.scalar(cx.dtype(x), self.forget_bias.into())?)?;
        }

        let i = cx.add(Sigmoid, &[peep(input, 0, cs_prev)?])?;
        let f = cx.add(Sigmoid, &[peep(forget, 1, cs_prev)?])?;
        let ci = cx.add(Tanh, &[candidate])?;
        let [cs] = compute(cx, [i, f, ci, cs_prev], |[i, f, ci, cs_prev]| {
            let cs = ci * i + cs_prev * f;
            let bound = f64::from(self.clip);
            [if bound > 0.0 { cs.clamp(cs.number(-bound), cs.number(bound)) } else { cs }]
        })?;
        let o = cx.add(Sigmoid, &[peep(output, 2, cs)?])?;
        let co = cx.add(Tanh, &[cs])?;
        let h = cx.binary(co, Binary::Mul, o)?;

        let cs = shaped_like(cx, cs, previous[0])?;
        let h = shaped_like(cx, h, previous[1])?;
        Ok(Step { states: vec![cs, h], outputs: vec![i, cs, f, o, ci, co, h] })
    }
}
