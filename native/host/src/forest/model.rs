//! A whole forest: loading it, and running it on a batch.

use std::ops::Range;

use tenon_core::account::Charge;
use tenon_core::{Element, Result, Tensor, Workers};

use super::batch::Batch;
use super::engine::{self, Engine};
use super::features::{Features, Widths};
use super::files::{DATA_SPEC, Files, HEADER};
use super::messages::{DataSpec, Header};
use super::output::{Leaves, Output};
use super::read::{Kind, column_names, read_trees};
use super::trees::Trees;
use crate::elements::room;
use crate::parallel::map_ranges;

/// A forest that is ready to run.
pub struct Forest {
    widths: Widths,
    engine: Engine,
    trees: Trees,
    leaves: Leaves,
    output: Output,
    /// What each column of the predictions stands for.
    pub column_names: Tensor,
    _charge: Charge,
}

impl Forest {
    /// `is_for_leaves` says that the graph has asked for the indices of leaves, for which YDF
    /// takes its slow engine.
    pub fn load(files: &Files, is_for_leaves: bool) -> Result<Self> {
        let header: Header = files.message(HEADER)?;
        let kind = Kind::read(files, &header)?;
        let own_header = kind.file;
        let forest = Self::assemble(files, &header, kind, is_for_leaves);
        forest.map_err(|error| files.add_suspects(own_header, error))
    }

    fn assemble(files: &Files, header: &Header, kind: Kind, is_for_leaves: bool) -> Result<Self> {
        let Kind { file, ensemble, storage } = kind;
        let spec: DataSpec = files.message(DATA_SPEC)?;
        let in_spec = |error| files.blame(DATA_SPEC, error);
        let features = Features::new(&spec, &header.input_features).map_err(in_spec)?;
        let column_names = column_names(header, &spec).map_err(in_spec)?;
        let output = Output::new(ensemble, header.task, storage.tree_count, column_names.len())
            .map_err(|error| files.blame(file, error))?;

        let mut charge = Charge::empty_on_host();
        let (mut trees, leaves) = read_trees(files, &storage, &features, &output, &mut charge)?;
        let mut eligibility = output.eligibility(&leaves);
        eligibility.for_fast &= !is_for_leaves;
        let engine = engine::imitate(&mut trees, eligibility);
        let trees = Trees::new(trees)?;
        charge.set(trees.heap_bytes() + leaves.heap_bytes());
        let widths = features.widths;
        Ok(Self { widths, engine, trees, leaves, output, column_names, _charge: charge })
    }

    /// A row of predictions for each example.
    pub fn predict(&self, inputs: &[Tensor], workers: &dyn Workers) -> Result<Tensor> {
        let &Output { sum_count, width, .. } = &self.output;
        self.map_examples(inputs, workers, width, &|batch, examples, predictions| {
            let mut sums = zeros(examples.len().saturating_mul(sum_count))?;
            self.trees.find_leaves(batch, examples, |example, _, leaves| {
                self.leaves.add(leaves, &mut sums[example * sum_count..][..sum_count]);
            })?;
            for (sums, row) in sums.chunks_exact(sum_count).zip(predictions.chunks_mut(width)) {
                self.output.finish(self.engine, sums, row);
            }
            Ok(())
        })
    }

    /// For each example, the number of its leaf in each tree.
    pub fn find_leaves(&self, inputs: &[Tensor], workers: &dyn Workers) -> Result<Tensor> {
        let first_leaves = &self.trees.first_leaves;
        let width = first_leaves.len();
        self.map_examples::<i32>(inputs, workers, width, &|batch, examples, numbers| {
            self.trees.find_leaves(batch, examples, |example, first_tree, leaves| {
                for (tree, leaf) in (first_tree..).zip(leaves) {
                    numbers[example * width + tree] = (leaf - first_leaves[tree]) as i32;
                }
            })
        })
    }

    /// A matrix with a row for each example. The threads share its ranges of rows to fill.
    fn map_examples<T: Element + Copy + Default + Send>(
        &self,
        inputs: &[Tensor],
        workers: &dyn Workers,
        width: usize,
        fill: &FillRows<T>,
    ) -> Result<Tensor> {
        let batch = Batch::new(inputs, self.widths, self.engine)?;
        let mut matrix = Tensor::zeros(T::DTYPE, &[batch.len, width])?;
        let nanos = batch.len.saturating_mul(self.trees.nanos_per_example(batch.len));
        let per_task = self.trees.examples_per_task(batch.len);
        let parts = map_ranges(workers, batch.len.div_ceil(per_task), nanos, |tasks| {
            let examples = tasks.start * per_task..batch.len.min(tasks.end * per_task);
            let mut rows = zeros(examples.len() * width)?;
            fill(&batch, examples, &mut rows)?;
            Ok(rows)
        })?;

        let mut start = 0;
        for part in parts {
            matrix.data_mut()[start..][..part.len()].copy_from_slice(&part);
            start += part.len();
        }
        Ok(matrix)
    }
}

type FillRows<'a, T> = dyn Fn(&Batch, Range<usize>, &mut [T]) -> Result<()> + Sync + 'a;

fn zeros<T: Clone + Default>(count: usize) -> Result<Vec<T>> {
    let mut zeros = room(count)?;
    zeros.resize(count, T::default());
    Ok(zeros)
}
