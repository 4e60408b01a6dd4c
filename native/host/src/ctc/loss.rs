//! The CTC loss and its gradient, by the forward-backward algorithm.
//!
//! A sequence's *states* are its labels with a blank before, between and after them. A path that
//! spells the labels walks through the states in order. All probabilities are logarithms.

use tenon_core::pattern::Part::{AnyAxes, Axis, Size};
use tenon_core::pattern::{Pattern, match_shapes};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, ensure, refuse, stop};

use super::logits::{Logits, batch_size, log_add, log_normalizer};
use crate::HostKernel;
use crate::elements::{collect, room};
use crate::inputs::unpack;
use crate::integers::below;
use crate::parallel::map_ranges;

/// The logarithm of a probability of zero.
const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

/// About the time that each logit takes, with its share of the states.
const NANOS_PER_LOGIT: usize = 30;

/// Which class is the blank.
#[derive(Clone, Copy, PartialEq)]
pub enum Blank {
    /// Class 0, as in cuDNN.
    First,
    /// The last class. Labels from that class on are padding, and may only end a sequence.
    Last,
}

/// What a [`CtcLoss`] gives. Each has its own op, so a run pays only for the one that it reads.
#[derive(Clone, Copy, PartialEq)]
pub enum LossOutput {
    /// For each sequence, the negated logarithm of its labels' probability.
    Loss,
    /// The gradient of that with respect to the logits.
    Gradient,
}

/// How unlikely the logits make each sequence's labels.
///
/// Inputs: float64 logits; the int64 indices and the int32 values of a sparse matrix, with a row of
/// labels for each sequence; and the int32 lengths. The one output is float64.
#[derive(Clone, Copy)]
pub struct CtcLoss {
    /// Which output this op gives.
    pub output: LossOutput,
    /// Which class is the blank.
    pub blank: Blank,
    /// Whether labels that follow themselves are first reduced to one.
    pub collapses_labels: bool,
    /// Whether a path that repeats a label spells it once, and not once for each step.
    pub merges_repeats: bool,
    /// Whether a sequence with more labels than steps has a loss of zero, and is no error.
    pub ignores_long_labels: bool,
}

impl HostKernel for CtcLoss {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let patterns: [&Pattern; 3] = [&[AnyAxes], &[Axis('n'), Size(2)], &[Axis('n')]];
        match_shapes(inputs, &patterns, "the labels must be a sparse matrix")?;
        let batch = batch_size(inputs[0], inputs[3])?;
        Ok(vec![match self.output {
            LossOutput::Loss => vec![batch].into(),
            LossOutput::Gradient => inputs[0].dims_of_rank(3, "the logits")?.into(),
        }])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [all_logits, indices, values, lengths] = unpack(&inputs);
        let logits = Logits::<f64>::new(all_logits, lengths)?;
        let batch = logits.batch_size();
        ensure!(batch > 0, "the batch must not be empty");
        ensure!(lengths.data::<i32>().iter().all(|&length| length >= 0), "a length is negative");
        let labels = label_rows(indices.data(), values.data(), batch)?;

        let nanos = logits.count().saturating_mul(NANOS_PER_LOGIT);
        let parts = map_ranges(environment.workers, batch, nanos, |range| {
            let solve = |sequence| {
                let solved = self.solve(&logits, sequence, labels[sequence]);
                solved.map_err(|error| error.context(format!("sequence {sequence}")))
            };
            range.map(solve).collect::<Result<Vec<_>>>()
        })?;
        let solutions = parts.iter().flatten();

        if self.output == LossOutput::Loss {
            return Ok(vec![collect(&[batch], solutions.map(|solution| Ok(solution.loss)))?]);
        }
        let classes = logits.classes;
        let mut gradient = Tensor::zeros(DType::F64, all_logits.shape())?;
        for (sequence, solution) in solutions.enumerate() {
            let slots =
                gradient.data_mut::<f64>().chunks_mut(classes).skip(sequence).step_by(batch);
            for (slot, step) in slots.zip(solution.gradient.chunks(classes)) {
                slot.copy_from_slice(step);
            }
        }
        Ok(vec![gradient])
    }
}

/// The values in each row of a sparse matrix, whose indices must be in order.
fn label_rows<'a>(indices: &[i64], values: &'a [i32], row_count: usize) -> Result<Vec<&'a [i32]>> {
    let (places, _) = indices.as_chunks::<2>();
    let are_valid = places.is_sorted_by(|a, b| a < b) && indices.iter().all(|&index| index >= 0);
    ensure!(are_valid, "the labels' indices must be in order, distinct and not negative");
    let mut rows = vec![&values[..0]; row_count];
    let mut start = 0;
    for row in places.chunk_by(|a, b| a[0] == b[0]) {
        rows[below(row[0][0], row_count, "the labels' row")?] = &values[start..][..row.len()];
        start += row.len();
    }
    Ok(rows)
}

/// The results for one sequence.
#[derive(Default)]
struct Solution {
    loss: f64,
    /// It is `[steps, classes]`, or empty for zeros or if it is not wanted.
    gradient: Vec<f64>,
}

impl CtcLoss {
    fn solve(&self, logits: &Logits<f64>, sequence: usize, labels: &[i32]) -> Result<Solution> {
        let steps = Vec::from_iter(logits.steps(sequence));
        let mut states = self.states(labels, logits.classes)?;
        if labels.len() > steps.len() {
            let (needed, given) = (labels.len(), steps.len());
            ensure!(self.ignores_long_labels, "its {needed} labels do not fit into {given} steps");
            return Ok(Solution::default());
        }

        let normalizers = Vec::from_iter(steps.iter().map(|step| log_normalizer(step)));
        let emission = |time: usize, class: usize| steps[time][class] - normalizers[time];
        let wants_gradient = self.output == LossOutput::Gradient;
        let mut forward =
            room(if wants_gradient { steps.len().saturating_mul(states.len()) } else { 0 })?;
        let mut walk = Walk::new(&states, self.merges_repeats);
        for time in 0..steps.len() {
            walk.move_on()?;
            walk.emit(|class| emission(time, class));
            if wants_gradient {
                forward.extend_from_slice(&walk.odds);
            }
        }
        let likelihood = walk.odds.iter().rev().take(2).copied().fold(IMPOSSIBLE, log_add);
        if !wants_gradient {
            return Ok(Solution { loss: -likelihood, gradient: Vec::new() });
        }

        // The gradient is the softmax, less the share of the valid paths that take each class.
        let mut gradient = room(steps.len() * logits.classes)?;
        for time in 0..steps.len() {
            gradient.extend((0..logits.classes).map(|class| emission(time, class).exp()));
        }
        if likelihood != IMPOSSIBLE {
            // The backward pass is the same walk, through the states and the steps in reverse.
            states.reverse();
            let mut walk = Walk::new(&states, self.merges_repeats);
            for (time, so_far) in forward.chunks(states.len()).enumerate().rev() {
                walk.move_on()?;
                for ((class, rest), so_far) in
                    states.iter().zip(&walk.odds).zip(so_far.iter().rev())
                {
                    gradient[time * logits.classes + class] -= (so_far + rest - likelihood).exp();
                }
                walk.emit(|class| emission(time, class));
            }
        }
        Ok(Solution { loss: -likelihood, gradient })
    }

    /// The class of each state.
    fn states(&self, labels: &[i32], classes: usize) -> Result<Vec<usize>> {
        let mut labels = Vec::from_iter(labels.iter().map(|&label| i64::from(label)));
        if self.collapses_labels {
            labels.dedup();
        }
        let blank = if self.blank == Blank::First { 0 } else { classes - 1 };
        if self.blank == Blank::Last {
            ensure!(!labels.is_empty(), "it has no labels");
            while labels.pop_if(|label| *label >= blank as i64).is_some() {}
        }

        let mut states = vec![blank];
        for label in labels {
            match below(label, classes, "label")? {
                class if class == blank => refuse!("label {class} is the blank"),
                class => states.extend([class, blank]),
            }
        }
        Ok(states)
    }
}

/// All paths through some states, a step at a time.
struct Walk<'a> {
    states: &'a [usize],
    merges_repeats: bool,
    /// For each state, the probability of the paths that are there.
    odds: Vec<f64>,
}

impl<'a> Walk<'a> {
    /// All paths start in the first blank, from which their first step may also reach a label.
    fn new(states: &'a [usize], merges_repeats: bool) -> Self {
        let mut odds = vec![IMPOSSIBLE; states.len()];
        odds[0] = 0.0;
        Self { states, merges_repeats, odds }
    }

    /// Lets each path stay, take the next state, or skip a blank, wherever that spells the same.
    fn move_on(&mut self) -> Result<()> {
        let Self { states, merges_repeats, ref mut odds } = *self;
        // From the end, so that the earlier states still have their old odds.
        for state in (1..states.len()).rev() {
            let is_label = state % 2 == 1;
            let mut arriving = odds[state - 1];
            if merges_repeats || !is_label {
                arriving = log_add(arriving, odds[state]);
            }
            if is_label && state > 1 && (!merges_repeats || states[state] != states[state - 2]) {
                arriving = log_add(arriving, odds[state - 2]);
            }
            odds[state] = arriving;
        }
        stop::check()
    }

    /// Multiplies each path by the probability of its state's class in this step.
    fn emit(&mut self, odds_of_class: impl Fn(usize) -> f64) {
        for (odds, &class) in self.odds.iter_mut().zip(self.states) {
            *odds += odds_of_class(class);
        }
    }
}
