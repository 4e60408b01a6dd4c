//! The kernels that turn logits into labels.
//!
//! Both take the logits, in float32 or float64, and the int32 length of each sequence. They give
//! each decoding as a sparse int64 matrix with a row for each sequence. The outputs are the indices
//! of all those matrices, then their values, then their shapes, and last the scores as
//! `[batch, decodings]`.

use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, dispatch, ensure, refuse};

use super::beam::{BeamSearch, Decoding};
use super::logits::{Logits, Real, batch_size};
use crate::HostKernel;
use crate::elements::collect;
use crate::inputs::unpack;
use crate::integers::index_vector;
use crate::parallel::map_ranges;

/// Decodes the path that takes the likeliest class at each step. Its score is the negated sum of
/// those logits.
pub struct GreedyDecoder {
    /// Whether a label that follows itself is given only once.
    pub merges_repeats: bool,
    /// The blank's class. A negative one counts from the end.
    pub blank: i64,
}

impl HostKernel for GreedyDecoder {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        output_shapes(inputs, 1)
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [logits, lengths] = unpack(&inputs);
        dispatch!(logits.dtype(), [f32, f64],
            T => self.decode_batch(&Logits::<T>::new(logits, lengths)?, environment),
            _ => refuse!("the logits must be float32 or float64"))
    }
}

impl GreedyDecoder {
    fn decode_batch<T: Real>(
        &self,
        logits: &Logits<T>,
        environment: Environment,
    ) -> Result<Vec<Tensor>> {
        let classes = logits.classes as i64;
        let blank = self.blank;
        ensure!(
            (-classes..classes).contains(&blank),
            "the blank {blank} is none of {classes} classes"
        );
        let blank = blank.rem_euclid(classes) as usize;

        let parts =
            map_ranges(environment.workers, logits.batch_size(), logits.count(), |range| {
                Ok(Vec::from_iter(range.map(|sequence| self.decode(logits, sequence, blank))))
            })?;
        to_outputs(parts, 1)
    }

    fn decode<T: Real>(&self, logits: &Logits<T>, sequence: usize, blank: usize) -> Decoding<T> {
        let mut decoding = Decoding { labels: Vec::new(), score: T::zero() };
        let mut previous = blank;
        for step in logits.steps(sequence) {
            // Of equal logits the first wins.
            let mut best = 0;
            let mut best_logit = step[0];
            for (class, &logit) in step.iter().enumerate() {
                if logit > best_logit {
                    best = class;
                    best_logit = logit;
                }
            }
            let is_merged = self.merges_repeats && best == previous;
            if best != blank && !is_merged {
                decoding.labels.push(best);
            }
            decoding.score = decoding.score - best_logit;
            previous = best;
        }
        decoding
    }
}

/// Finds the likeliest labels by a beam search, with the last class as the blank. A score is the
/// logarithm of a probability.
pub struct BeamSearchDecoder {
    /// How many prefixes survive each step.
    pub width: usize,
    /// How many decodings each sequence gets, the likeliest first.
    pub top_paths: usize,
    /// Whether a label that follows itself in a decoding is given only once.
    pub merges_repeats: bool,
}

impl HostKernel for BeamSearchDecoder {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let Self { width, top_paths, .. } = *self;
        ensure!(
            (1..=width).contains(&top_paths),
            "a beam of {width} cannot give {top_paths} paths"
        );
        output_shapes(inputs, top_paths)
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [logits, lengths] = unpack(&inputs);
        dispatch!(logits.dtype(), [f32, f64],
            T => self.decode_batch(&Logits::<T>::new(logits, lengths)?, environment),
            _ => refuse!("the logits must be float32 or float64"))
    }
}

impl BeamSearchDecoder {
    fn decode_batch<T: Real>(
        &self,
        logits: &Logits<T>,
        environment: Environment,
    ) -> Result<Vec<Tensor>> {
        let nanos = logits.count().saturating_mul(self.width);
        let parts = map_ranges(environment.workers, logits.batch_size(), nanos, |range| {
            let mut decodings = Vec::new();
            for sequence in range {
                let mut search = BeamSearch::new(self.width, logits.classes)?;
                logits.steps(sequence).try_for_each(|step| search.advance(step))?;
                for rank in 0..self.top_paths {
                    let Some(mut decoding) = search.decoding(rank)? else {
                        refuse!(
                            "sequence {sequence} has only {rank} paths, not {}",
                            self.top_paths
                        );
                    };
                    if self.merges_repeats {
                        decoding.labels.dedup();
                    }
                    decodings.push(decoding);
                }
            }
            Ok(decodings)
        })?;
        to_outputs(parts, self.top_paths)
    }
}

fn output_shapes(inputs: &[&Fact], per_sequence: usize) -> Result<Vec<Shape>> {
    let batch = batch_size(inputs[0], inputs[1])?;
    let indices = Shape::from(vec![Dim::UNKNOWN, 2.into()]);
    let mut shapes = Vec::new();
    for part in [indices, Shape::of_rank(1), Shape::of_sizes(&[2])] {
        shapes.extend(std::iter::repeat_n(part, per_sequence));
    }
    shapes.push(vec![batch, per_sequence.into()].into());
    Ok(shapes)
}

/// The outputs, given so many decodings of each sequence in turn.
fn to_outputs<T: Real>(parts: Vec<Vec<Decoding<T>>>, per_sequence: usize) -> Result<Vec<Tensor>> {
    let decodings = Vec::from_iter(parts.iter().flatten());
    let labels = Vec::from_iter(decodings.iter().map(|decoding| &decoding.labels[..]));
    let mut outputs = sparse_matrices(&labels, per_sequence)?;
    let scores = decodings.iter().map(|decoding| Ok(decoding.score));
    outputs.push(collect(&[decodings.len() / per_sequence, per_sequence], scores)?);
    Ok(outputs)
}

/// The indices, the values and the shapes of so many matrices, among which the rows are dealt.
fn sparse_matrices(rows: &[&[usize]], matrix_count: usize) -> Result<Vec<Tensor>> {
    let mut all_indices = Vec::new();
    let mut all_values = Vec::new();
    let mut all_shapes = Vec::new();
    for matrix in 0..matrix_count {
        let own_rows = Vec::from_iter(rows.iter().copied().skip(matrix).step_by(matrix_count));
        let values = own_rows.concat();
        let mut indices = Tensor::zeros(DType::I64, &[values.len(), 2])?;
        let places = own_rows.iter().enumerate().flat_map(|(row, labels)| {
            (0..labels.len()).map(move |column| [row as i64, column as i64])
        });
        for (slot, place) in indices.data_mut::<i64>().as_chunks_mut().0.iter_mut().zip(places) {
            *slot = place;
        }
        let longest = own_rows.iter().map(|labels| labels.len()).max().unwrap_or(0);

        all_indices.push(indices);
        all_values.push(index_vector(DType::I64, &values)?);
        all_shapes.push(index_vector(DType::I64, &[own_rows.len(), longest])?);
    }
    Ok([all_indices, all_values, all_shapes].concat())
}
