//! The masks that a `MultiHeadAttention` takes away from other layers.
//!
//! Keras keeps a mask on its tensor. Since 3.8 that layer removes the masks from its inputs, so a
//! layer that reads one of them later, such as the `Add` of a residual connection, gets no mask.
//! What is later depends on the order in which Keras calls a model's layers.

use std::collections::HashMap;
use std::ptr;

use super::network::{Network, Source, Step};

/// When each of a model's tensors loses its mask. A time is a place in Keras's order of calls.
#[derive(Default)]
pub struct LostMasks {
    time_of_step: Vec<usize>,
    time_of_loss: HashMap<Source, usize>,
    /// A layer such as `Dropout` gives back its input. For each such step, where that tensor is from.
    originals: HashMap<usize, Source>,
}

impl LostMasks {
    /// The network must have no cycle.
    pub fn find(network: &Network) -> Self {
        let mut lost = Self::default();
        for (position, step) in network.steps.iter().enumerate() {
            let Step::Call(layer, arguments) = step else { continue };
            if !layer.parts.removes_input_masks {
                continue;
            }
            if lost.time_of_step.is_empty() {
                lost.time_of_step = times_of_steps(network);
                lost.note_originals(network);
            }
            let time = lost.time_of_step[position];
            for source in arguments.tensors() {
                let earliest = lost.time_of_loss.entry(lost.original(source)).or_insert(time);
                *earliest = time.min(*earliest);
            }
        }
        lost
    }

    /// Whether a tensor has lost its mask when a step reads it.
    pub fn is_lost(&self, source: Source, reader: usize) -> bool {
        let time_of_loss = self.time_of_loss.get(&self.original(source));
        time_of_loss.is_some_and(|&time| time < self.time_of_step[reader])
    }

    fn original(&self, source: Source) -> Source {
        self.originals.get(&source.step).copied().unwrap_or(source)
    }

    fn note_originals(&mut self, network: &Network) {
        for position in post_order(network) {
            if let Step::Call(layer, arguments) = &network.steps[position]
                && layer.parts.returns_input
                && let Some(&input) = arguments.tensors().first()
            {
                self.originals.insert(position, self.original(input));
            }
        }
    }
}

/// Keras's `_map_graph`. A step's depth is its greatest distance from an output, and no less than
/// that of a later call of its layer. The deepest steps run first, and those of one depth in the
/// order in which they were met.
fn times_of_steps(network: &Network) -> Vec<usize> {
    let mut depths = vec![None; network.steps.len()];
    let mut layer_depths = HashMap::new();
    let mut met = Vec::new();
    for position in post_order(network).into_iter().rev() {
        let mut deepen = |position: usize, at_least: usize| {
            if depths[position].is_none() {
                met.push(position);
            }
            let depth = depths[position].unwrap_or(0).max(at_least);
            depths[position] = Some(depth);
            depth
        };
        let step = &network.steps[position];
        let layer_depth = layer_depths.entry(step.layer().map(ptr::from_ref)).or_insert(0);
        *layer_depth = deepen(position, *layer_depth);
        for needed in step.needs() {
            deepen(needed, *layer_depth + 1);
        }
    }

    met.sort_by_key(|&position| std::cmp::Reverse(depths[position]));
    let mut times = vec![usize::MAX; network.steps.len()];
    for (time, position) in met.into_iter().enumerate() {
        times[position] = time;
    }
    times
}

/// The steps that the outputs need, as a depth-first search finishes them.
fn post_order(network: &Network) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; network.steps.len()];
    // Each step comes with whether those that it needs are finished.
    let mut pending = Vec::from_iter(network.outputs.iter().rev().map(|it| (it.step, false)));
    while let Some((position, is_finished)) = pending.pop() {
        if is_finished {
            order.push(position);
        } else if !std::mem::replace(&mut is_seen[position], true) {
            pending.push((position, true));
            pending.extend(network.steps[position].needs().into_iter().rev().map(|it| (it, false)));
        }
    }
    order
}
