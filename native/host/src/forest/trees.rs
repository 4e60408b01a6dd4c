//! A forest's trees as tests of slots, and the choice of a way to run them on a block of examples.

use std::ops::Range;

use tenon_core::{Result, stop};

use super::batch::Batch;
use super::bitwise::{self, BitwiseTrees};
use super::engine::Tree;
use super::planner::SlotPlanner;
use super::slots::{Block, Slots, Test};
use super::walk::FlatTrees;
use crate::elements::room;

/// The slots of a block that is walked take about this many bytes, unless it is at a bound.
const BLOCK_BYTES: usize = 128 << 10;
const MIN_BLOCK_EXAMPLES: usize = 8;
const MAX_BLOCK_EXAMPLES: usize = 512;

/// Testing a split for a whole block takes as long as so many steps of one example's walk.
const STEPS_PER_BITWISE_SPLIT: usize = 3;

/// All the trees of a forest.
pub struct Trees {
    slots: Slots,
    flat: FlatTrees,
    /// The same trees again, if they are small enough.
    bitwise: Option<BitwiseTrees>,
    /// For each tree, the number of its first leaf in the forest.
    pub first_leaves: Vec<u32>,
}

impl Trees {
    /// The trees must be whole, and have fewer than `u32::MAX` nodes.
    pub fn new(trees: Vec<Tree>) -> Result<Self> {
        let mut planner = SlotPlanner::new(trees.iter().flatten().flatten(), trees.len())?;
        let mut tests: Vec<Vec<Option<Test>>> = Vec::new();
        let mut first_leaves = Vec::new();
        let mut leaf_count = 0;
        for tree in trees {
            stop::check()?;
            first_leaves.push(leaf_count);
            leaf_count += tree.len().div_ceil(2) as u32;
            let mut nodes = room(tree.len())?;
            nodes.extend(tree.into_iter().map(|node| node.map(|condition| planner.add(condition))));
            tests.push(nodes);
        }
        let flat = FlatTrees::new(&tests)?;
        Ok(Self { slots: planner.finish(), flat, bitwise: BitwiseTrees::new(&tests), first_leaves })
    }

    /// The bitwise form, if it is the faster one for so many examples.
    fn bitwise_for(&self, example_count: usize) -> Option<&BitwiseTrees> {
        let steps = example_count.min(bitwise::BLOCK_EXAMPLES) * self.flat.step_count;
        self.bitwise.as_ref().filter(|trees| trees.split_count() * STEPS_PER_BITWISE_SPLIT < steps)
    }

    /// How many of a batch's examples are best kept together on a thread.
    pub fn examples_per_task(&self, batch_length: usize) -> usize {
        if self.bitwise_for(batch_length).is_some() { bitwise::BLOCK_EXAMPLES } else { 1 }
    }

    /// Roughly how long one example takes: a nanosecond for each slot, and for each step or tree.
    pub fn nanos_per_example(&self, batch_length: usize) -> usize {
        let is_bitwise = self.bitwise_for(batch_length).is_some();
        self.slots.count + if is_bitwise { self.first_leaves.len() } else { self.flat.step_count }
    }

    pub fn heap_bytes(&self) -> usize {
        self.slots.heap_bytes()
            + self.flat.heap_bytes()
            + self.bitwise.as_ref().map_or(0, BitwiseTrees::heap_bytes)
            + size_of_val(&self.first_leaves[..])
    }

    /// Finds the leaves that some of a batch's examples reach.
    ///
    /// `arrive` gets an example's position in the range, the index of a tree, and the numbers in the
    /// forest of its leaves in that tree and the next few. For each example the trees come in order.
    pub fn find_leaves(
        &self,
        batch: &Batch,
        examples: Range<usize>,
        mut arrive: impl FnMut(usize, usize, &[u32]),
    ) -> Result<()> {
        let row_length = self.slots.count;
        let block_length = match self.bitwise_for(examples.len()) {
            Some(_) => bitwise::BLOCK_EXAMPLES,
            None => (BLOCK_BYTES / (row_length * size_of::<u32>()))
                .clamp(MIN_BLOCK_EXAMPLES, MAX_BLOCK_EXAMPLES),
        };
        let mut rows = room(block_length.min(examples.len()) * row_length)?;
        let mut answers = Vec::new();

        for start in examples.clone().step_by(block_length) {
            stop::check()?;
            let length = block_length.min(examples.end - start);
            rows.clear();
            rows.resize(length * row_length, 0);
            for (index, row) in (start..).zip(rows.chunks_exact_mut(row_length)) {
                self.slots.fill(batch, index, row);
            }

            let block = Block { batch, start, rows: &rows, row_length };
            let offset = start - examples.start;
            let arrive = |example, tree, leaves: &[u32]| arrive(offset + example, tree, leaves);
            match self.bitwise_for(length) {
                Some(trees) => trees.run(&block, &self.first_leaves, &mut answers, arrive),
                None => self.flat.walk(&self.slots, &block, arrive),
            }
        }
        Ok(())
    }
}
