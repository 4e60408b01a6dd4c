//! The Levenshtein distance between the sequences of two sparse tensors.

use std::collections::HashMap;
use std::ops::Range;

use tenon_core::pattern::Part::Axis;
use tenon_core::pattern::{Pattern, match_shapes};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, ensure, stop};

use crate::HostKernel;
use crate::elements::room;
use crate::inputs::unpack;
use crate::integers::{below, sizes};
use crate::parallel::map_ranges;
use crate::search::equality_key;

/// The fewest insertions, deletions and replacements that turn each hypothesis into its truth. A
/// sequence is the values along the last axis of a sparse tensor.
///
/// Inputs: the indices, the values and the shape of the hypotheses, and then those of the truths.
/// The output is float32, and has the larger of their sizes on each axis but the last.
pub struct EditDistance {
    /// Whether a distance is divided by the length of the truth.
    pub normalizes: bool,
}

/// The positions among the values of a hypothesis and of its truth. One of them may be empty.
#[derive(Default)]
struct Pair {
    hypothesis: Range<usize>,
    truth: Range<usize>,
}

impl HostKernel for EditDistance {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        const SHAPE: &Pattern = &[Axis('r')];
        let hypotheses: [&Pattern; 3] = [&[Axis('h'), Axis('r')], &[Axis('h')], SHAPE];
        let truths: [&Pattern; 3] = [&[Axis('t'), Axis('r')], &[Axis('t')], SHAPE];
        let complaint = "it takes two sparse tensors of one rank";
        match_shapes(inputs, &[hypotheses, truths].concat(), complaint)?;
        let Some(rank) = inputs[2].shape_parameter("the shape")?.rank() else {
            return Ok(vec![Shape::UNKNOWN]);
        };
        ensure!(rank >= 2, "the sparse tensors must have two axes or more, not {rank}");

        if let Some(hypotheses) = inputs[2].constant()
            && let Some(truths) = inputs[5].constant()
        {
            return Ok(vec![Shape::of_sizes(&output_sizes(hypotheses, truths)?)]);
        }
        Ok(vec![Shape::of_rank(rank - 1)])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [hypothesis_indices, hypotheses, hypothesis_shape] = unpack(&inputs);
        let [truth_indices, truths, truth_shape] = unpack(&inputs[3..]);
        let sizes = output_sizes(hypothesis_shape, truth_shape)?;
        let mut output = Tensor::zeros(DType::F32, &sizes)?;

        let mut pairs: HashMap<usize, Pair> = HashMap::new();
        for (place, values) in sequences(hypothesis_indices, &sizes)? {
            pairs.entry(place).or_default().hypothesis = values;
        }
        for (place, values) in sequences(truth_indices, &sizes)? {
            pairs.entry(place).or_default().truth = values;
        }
        let pairs = Vec::from_iter(pairs);

        let cells =
            pairs.iter().map(|(_, pair)| pair.hypothesis.len().saturating_mul(pair.truth.len()));
        let nanos = cells.fold(0, usize::saturating_add);
        let parts = map_ranges(environment.workers, pairs.len(), nanos, |range| {
            let measure = |(_, pair): &(usize, Pair)| {
                let edits = pair.distance(hypotheses, truths)? as f32;
                Ok(if self.normalizes { edits / pair.truth.len() as f32 } else { edits })
            };
            pairs[range].iter().map(measure).collect::<Result<Vec<_>>>()
        })?;
        let distances = output.data_mut::<f32>();
        for ((place, _), &distance) in pairs.iter().zip(parts.iter().flatten()) {
            distances[*place] = distance;
        }
        Ok(vec![output])
    }
}

fn output_sizes(hypothesis_shape: &Tensor, truth_shape: &Tensor) -> Result<Vec<usize>> {
    let both = sizes(hypothesis_shape, "a size")?.into_iter().zip(sizes(truth_shape, "a size")?);
    Ok(both.map(|(a, b)| a.max(b)).take(truth_shape.len() - 1).collect())
}

/// Each sequence's position in an output of these sizes, and the positions of its values.
fn sequences(indices: &Tensor, sizes: &[usize]) -> Result<Vec<(usize, Range<usize>)>> {
    let mut found: Vec<(usize, Range<usize>)> = Vec::new();
    for (position, index) in indices.data::<i64>().chunks(sizes.len() + 1).enumerate() {
        let mut place = 0;
        for (&coordinate, &size) in index.iter().zip(sizes) {
            place = place * size + below(coordinate, size, "index")?;
        }
        match found.last_mut() {
            Some((last, values)) if *last == place => values.end += 1,
            _ => found.push((place, position..position + 1)),
        }
    }
    Ok(found)
}

impl Pair {
    fn distance(&self, hypotheses: &Tensor, truths: &Tensor) -> Result<usize> {
        // Values of any type get numbers, which are quick to compare.
        let mut ids = HashMap::new();
        let mut truth = room(self.truth.len())?;
        for position in self.truth.clone() {
            let key = equality_key(truths, position);
            truth.push(key.map_or(position, |key| *ids.entry(key).or_insert(position)));
        }

        // One row of the table: from the hypothesis so far to each prefix of the truth but the
        // empty one.
        let mut row = room(truth.len())?;
        row.extend(1..=truth.len());
        for (done, position) in self.hypothesis.clone().enumerate() {
            stop::check()?;
            let id = equality_key(hypotheses, position).and_then(|key| ids.get(key));
            let mut diagonal = done;
            let mut left = done + 1;
            for (cell, wanted) in row.iter_mut().zip(&truth) {
                let replaced = diagonal + usize::from(id != Some(wanted));
                diagonal = *cell;
                left = replaced.min(diagonal + 1).min(left + 1);
                *cell = left;
            }
        }
        Ok(row.last().copied().unwrap_or(self.hypothesis.len()))
    }
}
