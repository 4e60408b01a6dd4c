//! The LSTM cell, in all of LiteRT's variants.
//!
//! ```text
//! gate = x × Wᵀ + h × Rᵀ + peephole × c + bias, for the gates i, f, g and o
//! c    = sigmoid(f) × c + sigmoid(i) × activation(g)
//! h    = (sigmoid(o) × activation(c)) × projectionᵀ + projection bias
//! ```
//!
//! With *CIFG* (coupled input and forget gates) there is no gate i, and `1 - sigmoid(f)` takes its
//! place. Layer normalisation comes before a gate's bias. The peephole of o sees the new c.

use tenon_core::{Result, error};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{concat, rsqrt, sigmoid, square};

use super::integer_lstm::{IntegerKernel, UNIT_SCALE};
use super::{Auxiliary, Cell, INPUT, is_given, once};
use crate::graph::Context;
use crate::graph::quantize::{Grid, clip};
use crate::ops::activation::activate;
use crate::ops::dense::times_transposed;
use crate::ops::shape::split_evenly;
use crate::ops::weights::{self, Operands, sum_scales};
use crate::schema;

// The gates, in the order of the operator's inputs.
const INPUT_GATE: usize = 0;
const FORGET_GATE: usize = 1;
const CELL_GATE: usize = 2;
const OUTPUT_GATE: usize = 3;
const GATE_COUNT: usize = 4;

// Where each group of a cell's inputs starts, counted from its first.
const RECURRENT_WEIGHTS: usize = 4;
/// The cell gate has none.
const PEEPHOLES: [Option<usize>; GATE_COUNT] = [Some(8), Some(9), None, Some(10)];
const BIASES: usize = 11;
const PROJECTION: usize = 15;
const PROJECTION_BIAS: usize = 16;

/// Where a cell's inputs are among its operator's.
struct Positions {
    first: usize,
    /// Those of h and then c.
    states: usize,
    norm_scales: Option<usize>,
    auxiliary_weights: Option<usize>,
}

const SINGLE: Positions =
    Positions { first: 1, states: 18, norm_scales: Some(20), auxiliary_weights: None };
const FORWARD: Positions =
    Positions { first: 1, states: 35, norm_scales: None, auxiliary_weights: Some(40) };
const BACKWARD: Positions =
    Positions { first: 18, states: 37, norm_scales: None, auxiliary_weights: Some(44) };
pub const AUXILIARY: Auxiliary = Auxiliary { input: 39, weights: 40 + FORGET_GATE };

const NORM_EPSILON: f64 = 1e-8;
/// The integer kernel's normalised gates have 10 fractional bits.
const NORMALIZED_SCALE: f32 = 1.0 / 1024.0;

pub struct Lstm<'a, 'c> {
    cx: &'c Context<'a>,
    positions: Positions,
    /// Three with CIFG, and else four.
    gates: Vec<Gate<'a>>,
    /// Those of all gates, one after the other.
    weights: Expr<'a>,
    recurrent_weights: Expr<'a>,
    /// Whether each gate's recurrent weights are a diagonal, given as a vector.
    is_diagonal: bool,
    /// All biases, unless they are added after normalising.
    bias: Option<Expr<'a>>,
    projection: Option<(Expr<'a>, Option<Expr<'a>>)>,
    integer: Option<IntegerKernel<'a>>,
}

struct Gate<'a> {
    peephole: Option<Expr<'a>>,
    bias: Expr<'a>,
    /// The scale of its layer normalisation.
    norm_scale: Option<Expr<'a>>,
    /// How the integer kernel rounds its terms: those of x, of h and of the peephole.
    term_grids: Option<[Grid; 3]>,
}

impl<'a> Gate<'a> {
    fn new(cx: &Context<'a>, positions: &Positions, kind: usize) -> Result<Self> {
        let first = positions.first;
        let given = |position: Option<usize>| position.filter(|&it| is_given(cx, it));
        let peephole = given(PEEPHOLES[kind].map(|offset| first + offset));
        let norm_scale = given(positions.norm_scales.map(|start| start + kind));
        let bias = match norm_scale {
            Some(scale) => weights::bias(cx, first + BIASES + kind, scale, Some(NORMALIZED_SCALE))?,
            None => weights::bias(cx, first + BIASES + kind, first + kind, cx.scale(INPUT))?,
        };

        let mut term_grids = None;
        if cx.scale(INPUT).is_some() {
            let grid = IntegerKernel::gate_grid(cx, kind, norm_scale.is_some())?;
            let factors = [
                (Some(first + kind), INPUT),
                (Some(first + RECURRENT_WEIGHTS + kind), positions.states),
                (peephole, positions.states + 1),
            ];
            term_grids = Some(factors.map(|(weights, input)| {
                let scales = weights.map(|it| sum_scales(cx, it, cx.scale(input)));
                grid.rescaling_from(&scales.unwrap_or_default())
            }));
        }
        Ok(Self {
            peephole: peephole.map(|position| weights_at(cx, position)).transpose()?,
            bias: bias.ok_or_else(|| error!(InvalidArgument, "a gate has no bias"))?,
            norm_scale: norm_scale.map(|position| cx.real(position)).transpose()?,
            term_grids,
        })
    }
}

impl<'a, 'c> Lstm<'a, 'c> {
    pub fn single(cx: &'c Context<'a>) -> Result<Self> {
        Self::new(cx, SINGLE)
    }

    pub fn pair(cx: &'c Context<'a>) -> Result<[Self; 2]> {
        Ok([Self::new(cx, FORWARD)?, Self::new(cx, BACKWARD)?])
    }

    fn new(cx: &'c Context<'a>, positions: Positions) -> Result<Self> {
        let first = positions.first;
        let has_input_gate = is_given(cx, first + INPUT_GATE);
        let kinds = if has_input_gate { INPUT_GATE } else { FORGET_GATE }..GATE_COUNT;
        let stacked = |start: usize| {
            let parts = kinds.clone().map(|kind| weights_at(cx, start + kind));
            parts.collect::<Result<Vec<_>>>().map(|parts| concat(&parts, 0))
        };
        let mut weights = vec![stacked(first)?];
        if let Some(start) = positions.auxiliary_weights.filter(|it| is_given(cx, it + FORGET_GATE))
        {
            weights.push(stacked(start)?);
        }

        let is_integer = cx.scale(INPUT).is_some();
        let integer = is_integer.then(|| IntegerKernel::new(cx, positions.states)).transpose()?;
        let gates = kinds.clone().map(|kind| Gate::new(cx, &positions, kind));
        let gates: Vec<_> = gates.collect::<Result<_>>()?;
        let biases = Vec::from_iter(gates.iter().map(|gate| gate.bias));

        let mut projection = None;
        if is_given(cx, first + PROJECTION) {
            let hidden_scale = integer.as_ref().map(|grids| grids.hidden.quantization.scales[0]);
            let bias =
                weights::bias(cx, first + PROJECTION_BIAS, first + PROJECTION, hidden_scale)?;
            let bias = bias.filter(|_| is_given(cx, first + PROJECTION_BIAS));
            projection = Some((weights_at(cx, first + PROJECTION)?, bias));
        }

        Ok(Self {
            cx,
            weights: concat(&weights, 1),
            recurrent_weights: stacked(first + RECURRENT_WEIGHTS)?,
            is_diagonal: cx.rank(first + RECURRENT_WEIGHTS + FORGET_GATE)? == 1,
            bias: gates[0].norm_scale.is_none().then(|| concat(&biases, 0)),
            gates,
            projection,
            integer,
            positions,
        })
    }

    /// The sums of the products with x and with h, for each gate that there is.
    fn sums(&self, x: Expr<'a>, output: Expr<'a>) -> Result<Vec<Expr<'a>>> {
        let from_input = times_transposed(x, self.weights);
        let from_input = self.bias.map_or(from_input, |bias| from_input + bias);
        let from_output = if self.is_diagonal {
            concat(&vec![output; self.gates.len()], 1) * self.recurrent_weights
        } else {
            times_transposed(self.operands().round_rows(self.cx, output)?, self.recurrent_weights)
        };

        let by_gate = |all| split_evenly(all, self.gates.len(), 1);
        if self.integer.is_none() {
            return Ok(by_gate(from_input + from_output));
        }
        let terms = by_gate(from_input).into_iter().zip(by_gate(from_output));
        let grids = self.gates.iter().flat_map(|gate| &gate.term_grids);
        Ok(terms.zip(grids).map(|((a, b), grids)| grids[0].snap(a) + grids[1].snap(b)).collect())
    }

    /// A gate after its activation.
    fn gate(&self, kind: usize, sums: &[Expr<'a>], cell: Expr<'a>) -> Result<Expr<'a>> {
        let position = kind + self.gates.len() - GATE_COUNT;
        let gate = &self.gates[position];
        let mut sum = sums[position];
        if let Some(peephole) = gate.peephole {
            let term = cell * peephole;
            sum = sum + gate.term_grids.as_ref().map_or(term, |grids| grids[2].snap(term));
        }
        if let Some(scale) = gate.norm_scale {
            let saturated = gate.term_grids.as_ref().map_or(sum, |grids| grids[0].snap(sum));
            sum = normalize(saturated) * scale + gate.bias;
        }
        Ok(match (&self.integer, kind) {
            (Some(kernel), CELL_GATE) => kernel.tanh.apply(sum),
            (Some(kernel), _) => kernel.sigmoid.apply(sum),
            (None, CELL_GATE) => activate(self.cx, sum)?,
            (None, _) => sigmoid(sum),
        })
    }

    /// Limits the magnitude to that of an option, if it is positive.
    fn limit(&self, x: Expr<'a>, option: &str) -> Result<Expr<'a>> {
        let bound = f64::from(self.cx.options.float(option)?);
        Ok(if bound > 0.0 { clip(x, -bound, bound) } else { x })
    }

    fn project(&self, hidden: Expr<'a>) -> Result<Expr<'a>> {
        let Some((weights, bias)) = self.projection else {
            // The integer kernel takes the levels of one for those of the other.
            let as_output = |it: &IntegerKernel| it.output.dequantize(it.hidden.level(hidden));
            return Ok(self.integer.as_ref().map_or(hidden, as_output));
        };
        let hidden = match &self.integer {
            Some(grids) => grids.hidden.snap(hidden),
            None => self.operands().round_rows(self.cx, hidden)?,
        };
        let product = times_transposed(hidden, weights);
        let output = self.limit(bias.map_or(product, |bias| product + bias), "proj_clip")?;
        Ok(self.integer.as_ref().map_or(output, |grids| grids.output.snap(output)))
    }
}

impl<'a> Cell<'a> for Lstm<'a, '_> {
    fn state_inputs(&self) -> Vec<usize> {
        vec![self.positions.states, self.positions.states + 1]
    }

    fn operands(&self) -> Operands {
        Operands { input: INPUT, weights: self.positions.first + OUTPUT_GATE }
    }

    fn step(&self, x: Expr<'a>, states: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
        let old_cell = states[1];
        let sums = self.sums(x, states[0])?;
        let forget = self.gate(FORGET_GATE, &sums, old_cell)?;
        let admit = match (self.gates.len(), &self.integer) {
            (GATE_COUNT, _) => self.gate(INPUT_GATE, &sums, old_cell)?,
            (_, Some(_)) => f64::from(1.0 - UNIT_SCALE) - forget,
            (_, None) => 1.0 - forget,
        };
        let candidate = self.gate(CELL_GATE, &sums, old_cell)?;

        let held = |x| self.integer.as_ref().map_or(x, |kernel| kernel.cell.snap(x));
        let cell =
            held(self.limit(held(forget * old_cell) + held(admit * candidate), "cell_clip")?);
        let content = match self.integer.as_ref().map(|kernel| &kernel.cell_tanh) {
            None => activate(self.cx, cell)?,
            Some(Some(tanh)) => tanh.apply(cell),
            // LiteRT then goes on with what is left in the buffer for the tanh, which is the gate i.
            Some(None) => admit,
        };
        let hidden = self.gate(OUTPUT_GATE, &sums, cell)? * content;
        Ok(vec![self.project(hidden)?, cell])
    }
}

fn weights_at<'a>(cx: &Context<'a>, position: usize) -> Result<Expr<'a>> {
    Operands { input: INPUT, weights: position }.weights(cx)
}

/// Gives each row a mean of 0 and a variance of 1.
fn normalize(x: Expr) -> Expr {
    let builder = x.builder;
    let mean = |x| builder.op("Mean", &[x, builder.int(-1)], &[("keep_dims", true.into())]);
    let centred = x - mean(x);
    centred * rsqrt(mean(square(centred)) + NORM_EPSILON)
}

/// The operator `LSTM`, which has two kernels.
pub fn single_step<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    if cx.options.choice("kernel_type", schema::LSTM_KERNEL_TYPE)? == "BASIC" {
        return super::basic_lstm::step(cx);
    }
    let output = once(cx, &Lstm::single(cx)?)?;
    Ok(vec![cx.as_stored(SINGLE.states, output)?])
}
