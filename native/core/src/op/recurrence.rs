//! A loop over the steps of sequences, as one op.

use super::{Chain, Link, Op, View};
use crate::{Dim, Fact, Result, Shape, ensure};

/// (state…, sequence…, other…, *limit*): runs its body for each step from 0 to below the limit.
///
/// The results are the last states, and then some of the body's values from many turns, along a new
/// first axis. The body sees the states, one step of each sequence, and the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Recurrence {
    /// Ops from float32 to float32, which may have several results.
    pub body: Chain,
    /// For each state, the position of its next value among the body's.
    pub next: Vec<usize>,
    /// How many sequences there are.
    pub sequences: usize,
    /// The values that are collected.
    pub collected: Vec<Collected>,
}

/// A value of a [`Recurrence`]'s body that is among its results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collected {
    /// Its position among the body's values.
    pub position: usize,
    /// How many of the last turns it is collected from, if not from all.
    pub last_turns: Option<usize>,
}

impl Recurrence {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        let limit = inputs[inputs.len() - 1];
        let turns = match limit.as_size() {
            Some(turns) => turns,
            None => limit.int_parameter("the limit")?.map_or(Dim::UNKNOWN, |_| Dim::from(0)),
        };
        for sequence in &inputs[self.next.len()..][..self.sequences] {
            let length = sequence.dims().and_then(|dims| dims.first()?.size());
            if let (Some(turns), Some(length)) = (turns.size(), length) {
                ensure!(turns <= length, "index {length} is outside a sequence of {length} steps");
            }
        }
        let values = self.values(inputs)?;
        let last = |(state, &next): (&Fact, &usize)| {
            let next = &values[next];
            ensure!(
                state.shape.merge(&next.shape).is_some(),
                "the state {state} cannot become {next}"
            );
            Ok(state.with_shape(state.shape.clone()))
        };
        let all = |&Collected { position, last_turns }: &Collected| {
            let each = &values[position];
            let at_most =
                |most: usize| turns.size().map_or(Dim::UNKNOWN, |all| all.min(most).into());
            let turns = last_turns.map_or(turns, at_most);
            Ok(each.with_shape(
                each.dims().map_or(Shape::UNKNOWN, |dims| [&[turns], dims].concat().into()),
            ))
        };
        values.iter().zip(&self.next).map(last).chain(self.collected.iter().map(all)).collect()
    }

    /// What is known of the body's inputs, and then of its links' results.
    pub fn values(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        let states = self.next.len();
        let seen = |(position, &input): (usize, &&Fact)| match input.dims() {
            _ if position >= states + self.sequences => input.clone(),
            Some([_, step @ ..]) if position >= states => input.with_shape(step),
            _ => input.with_shape(input.shape.clone()),
        };
        let seen = Vec::from_iter(inputs[..inputs.len() - 1].iter().enumerate().map(seen));
        self.body.values(&Vec::from_iter(&seen))
    }

    /// Each link's operands and results, given all the body's values.
    pub fn links<'a>(
        &'a self,
        inputs: usize,
        values: &'a [Fact],
    ) -> impl Iterator<Item = (&'a Link, Vec<&'a Fact>, &'a [Fact])> {
        let mut rest = &values[inputs - 1..];
        self.body.links.iter().map(move |link| {
            let count = if let Op::View(View::Split(parts)) = link.op { parts } else { 1 };
            let results = rest.split_off(..count).expect("the values are this body's");
            (link, link.operands.iter().map(|&operand| &values[operand]).collect(), results)
        })
    }
}
