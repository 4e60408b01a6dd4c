//! The best sequence of states, such as tags, given their scores and rules for which may follow which.

use tenon_core::{Bool, DType, Environment, Fact, Result, Shape, Tensor, ensure, refuse, stop};

use crate::elements::room;
use crate::inputs::unpack;
use crate::integers::sizes;
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;

/// The state of a step that no allowed transition reaches.
const NO_STATE: i32 = -1;

/// Chooses a state for each step of each sequence. It gives the int32 states and their row splits.
///
/// It takes float32 scores of the shape `[sequences, steps, states]` or `[steps, states]`, and the
/// sequences' lengths. Then come two matrices from each state to each next one, either of which may
/// be empty: whether a transition is allowed, and its float32 weight.
pub struct ConstrainedSequence {
    /// Whether it finds the best whole sequence, or else the best state step by step.
    pub is_viterbi: bool,
    /// Whether scores and weights are added, or else multiplied.
    pub is_in_log_space: bool,
    /// Whether the matrices have one more state, which comes before and after each sequence.
    pub has_outer_state: bool,
    /// The type of the row splits.
    pub splits_dtype: DType,
}

impl HostKernel for ConstrainedSequence {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let rank = inputs[0].rank();
        ensure!(matches!(rank, None | Some(2 | 3)), "the scores must have 2 or 3 axes");
        Ok(vec![Shape::of_rank(1); 2])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [scores, lengths, allowed, weights] = unpack(&inputs);
        let [batch @ .., step_count, state_count] = scores.shape() else {
            refuse!("the scores must have 2 or 3 axes");
        };
        let rows = Splits::of_lengths(sizes(lengths, "the lengths")?)?;
        let fit = rows.len() == batch.iter().product() && rows.longest() <= *step_count;
        ensure!(fit, "the lengths must be one for each sequence of {scores}, and no longer");
        let transitions = Transitions::new(self, *state_count, allowed, weights)?;

        let mut output = Tensor::zeros(DType::I32, &[rows.total()])?;
        output.data_mut().fill(NO_STATE);
        for (sequence, row) in rows.iter().enumerate() {
            if row.is_empty() || *state_count == 0 {
                continue;
            }
            let scores = &scores.data()[sequence * step_count * state_count..];
            let steps = Vec::from_iter(scores.chunks_exact(*state_count).take(row.len()));
            let states = &mut output.data_mut()[row];
            if self.is_viterbi {
                transitions.viterbi(&steps, states)?;
            } else {
                transitions.greedy(&steps, states);
            }
        }
        Ok(vec![output, rows.tensor(self.splits_dtype)?])
    }
}

struct Transitions<'a> {
    allowed: &'a [Bool],
    weights: &'a [f32],
    /// The rows and the columns of the matrices.
    size: usize,
    /// The state before and after each sequence.
    outer: Option<usize>,
    is_in_log_space: bool,
}

impl<'a> Transitions<'a> {
    fn new(
        settings: &ConstrainedSequence,
        state_count: usize,
        allowed: &'a Tensor,
        weights: &'a Tensor,
    ) -> Result<Self> {
        let size = state_count + usize::from(settings.has_outer_state);
        for matrix in [allowed, weights] {
            let fits = matrix.is_empty() || matrix.shape() == [size, size];
            ensure!(fits, "transitions must have the shape [{size}, {size}], unlike {matrix}");
        }
        let is_in_log_space = settings.is_in_log_space;
        let weights = weights.data::<f32>();
        let are_valid = is_in_log_space || weights.iter().all(|&weight| weight >= 0.0);
        ensure!(are_valid, "weights that are multiplied must not be negative");

        let outer = settings.has_outer_state.then_some(state_count);
        Ok(Self { allowed: allowed.data(), weights, size, outer, is_in_log_space })
    }

    /// Rounds to float32 where TensorFlow does, so that near ties go the same way.
    fn combine(&self, score: f32, other: f64) -> f32 {
        let score = f64::from(score);
        (if self.is_in_log_space { score + other } else { score * other }) as f32
    }

    /// A score after a transition, if that is allowed. One from or to no state changes nothing.
    fn follow(&self, score: f32, from: Option<usize>, to: Option<usize>) -> Option<f32> {
        let Some((from, to)) = from.zip(to) else { return Some(score) };
        let entry = from * self.size + to;
        let weighted = self.weights.get(entry).map_or(score, |&it| self.combine(score, it.into()));
        self.allowed.get(entry).is_none_or(|allowed| allowed.get()).then_some(weighted)
    }

    fn greedy(&self, steps: &[&[f32]], states: &mut [i32]) {
        let mut previous = self.outer;
        for (step, scores) in steps.iter().enumerate() {
            let next = self.outer.filter(|_| step + 1 == steps.len());
            let score = |state: usize| {
                let entered = self.follow(scores[state], previous, Some(state))?;
                self.follow(entered, Some(state), next)
            };
            let Some((state, _)) = best(scores.len(), &score) else { return };
            states[step] = state as i32;
            previous = Some(state);
        }
    }

    fn viterbi(&self, steps: &[&[f32]], states: &mut [i32]) -> Result<()> {
        let state_count = steps[0].len();
        // For each later step and each state, the state before it on the best path there.
        let mut sources = room((steps.len() - 1) * state_count)?;
        // The score of the best path to each state of the latest step, if there is a path.
        let enter = |state: usize| self.follow(steps[0][state], self.outer, Some(state));
        let mut totals = self.scaled((0..state_count).map(enter).collect());

        for scores in &steps[1..] {
            let mut reached = Vec::with_capacity(state_count);
            for (state, &score) in scores.iter().enumerate() {
                stop::check()?;
                let from = |source: usize| {
                    self.follow(self.combine(score, totals[source]?), Some(source), Some(state))
                };
                let found = best(state_count, &from);
                sources.push(found.map_or(0, |(source, _)| source));
                reached.push(found.map(|(_, total)| total));
            }
            totals = self.scaled(reached);
        }

        let leave = |state: usize| self.follow(totals[state]? as f32, Some(state), self.outer);
        let Some((mut state, _)) = best(state_count, &leave) else { return Ok(()) };
        for step in (1..steps.len()).rev() {
            states[step] = state as i32;
            state = sources[(step - 1) * state_count + state];
        }
        states[0] = state as i32;
        Ok(())
    }

    /// Products are divided by the greatest, so that a long sequence does not underflow.
    fn scaled(&self, totals: Vec<Option<f32>>) -> Vec<Option<f64>> {
        let greatest = totals.iter().flatten().copied().fold(0.0, f32::max);
        let divisor = if self.is_in_log_space || greatest == 0.0 { 1.0 } else { greatest.into() };
        totals.into_iter().map(|total| Some(f64::from(total?) / divisor)).collect()
    }
}

/// The last of the states with the greatest score, and that score. NaN and -∞ never win.
fn best(state_count: usize, score: &impl Fn(usize) -> Option<f32>) -> Option<(usize, f32)> {
    let mut best = None;
    for state in 0..state_count {
        let to_match = best.map_or(f32::MIN, |(_, score)| score);
        if let Some(score) = score(state).filter(|&score| score >= to_match) {
            best = Some((state, score));
        }
    }
    best
}
