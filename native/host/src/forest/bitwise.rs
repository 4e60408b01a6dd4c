//! Small trees, run on 128 examples at once with a bit for each example.
//!
//! Every test of the forest is answered for the whole block, as the set of examples for which it
//! holds. Each split then divides the set that reaches it with two operations. That visits all
//! splits, and not just those on one path, so it only pays for small trees.

use std::array;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::slots::{Block, Test};

const WORD_BITS: usize = u32::BITS as usize;
const WORDS: usize = 4;

pub const BLOCK_EXAMPLES: usize = WORDS * WORD_BITS;

/// A leaf's number in its tree is a byte.
const LEAF_BITS: usize = 8;
const MAX_LEAVES: usize = 1 << LEAF_BITS;
/// With more, a block's answers would take over 4 MiB.
const MAX_SPLITS: usize = 1 << 18;

/// The numbers of an example's leaves in so many trees fill a word.
const TREES_PER_WORD: usize = WORD_BITS / LEAF_BITS;
/// So many trees' leaves are handed over at once.
const TREES_PER_GROUP: usize = 4 * TREES_PER_WORD;

/// A set of a block's examples. It fills a vector register on any processor.
pub type Examples = [u32; WORDS];
const NONE: Examples = [0; WORDS];
const ALL: Examples = [u32::MAX; WORDS];

/// Four square matrices of bits, side by side. Its rows are either sets of examples, or hold a word
/// for each example, where [`word_of`] finds it. [`transpose`] turns one form into the other.
type Matrix = [Examples; WORD_BITS];

/// A split. A subtree is known by the number of its first leaf, so the split has the same number
/// as its side for "no".
struct Split {
    /// The index of its test.
    test: u32,
    no: u8,
    yes: u8,
}

pub struct BitwiseTrees {
    /// The distinct tests, in ascending order.
    tests: Vec<Test>,
    /// The thresholds of those tests, close together for a search.
    thresholds: Vec<u32>,
    /// The ranges of tests that are of one slot and of one kind.
    runs: Vec<Range<usize>>,
    /// The splits of each tree, each before those below it.
    trees: Vec<Box<[Split]>>,
    split_count: usize,
}

impl BitwiseTrees {
    /// The result is `None` if the trees are too large, or have general tests.
    pub fn new(trees: &[Vec<Option<Test>>]) -> Option<Self> {
        let all_tests = || trees.iter().flatten().flatten();
        let are_small = trees.iter().all(|tree| tree.len() < 2 * MAX_LEAVES);
        let split_count = all_tests().count();
        if !are_small || split_count > MAX_SPLITS || all_tests().any(Test::is_general) {
            return None;
        }
        let mut tests = Vec::from_iter(all_tests().copied());
        tests.sort_unstable();
        tests.dedup();

        let thresholds = tests.iter().map(|test| test.threshold).collect();
        let mut runs = Vec::new();
        let mut start = 0;
        for run in tests.chunk_by(|a, b| a.slot == b.slot && compares(a) == compares(b)) {
            runs.push(start..start + run.len());
            start += run.len();
        }
        let trees = trees.iter().map(|tree| splits_of(tree, &tests)).collect();
        Some(Self { tests, thresholds, runs, trees, split_count })
    }

    pub fn split_count(&self) -> usize {
        self.split_count
    }

    pub fn heap_bytes(&self) -> usize {
        self.tests.capacity() * size_of::<Test>()
            + size_of_val(&self.thresholds[..])
            + size_of_val(&self.runs[..])
            + size_of_val(&self.trees[..])
            + self.split_count * size_of::<Split>()
    }

    /// Calls `arrive` with each example's position in the block, the index of a tree, and the
    /// numbers in the forest of its leaves in that tree and the next few. `answers` is scratch.
    pub fn run(
        &self,
        block: &Block,
        first_leaves: &[u32],
        answers: &mut Vec<Examples>,
        mut arrive: impl FnMut(usize, usize, &[u32]),
    ) {
        self.answer_tests(block, answers);
        let example_count = block.rows().len();
        let mut reached = [NONE; MAX_LEAVES];
        let groups = self.trees.chunks(TREES_PER_GROUP).zip(first_leaves.chunks(TREES_PER_GROUP));
        for ((trees, first_leaves), first_tree) in groups.zip((0..).step_by(TREES_PER_GROUP)) {
            let mut matrices = [[NONE; WORD_BITS]; TREES_PER_GROUP / TREES_PER_WORD];
            let leaf_bits = matrices.as_flattened_mut().chunks_exact_mut(LEAF_BITS);
            for (splits, bits) in trees.iter().zip(leaf_bits) {
                find_leaf_bits(splits, answers, &mut reached, bits);
            }
            matrices.iter_mut().for_each(transpose);

            let first_leaves: [u32; TREES_PER_GROUP] =
                array::from_fn(|tree| first_leaves.get(tree).copied().unwrap_or(0));
            for example in 0..example_count {
                let in_trees =
                    matrices.each_mut().map(|matrix| word_of(matrix, example).to_le_bytes());
                let in_trees = in_trees.as_flattened();
                let leaves: [u32; TREES_PER_GROUP] =
                    array::from_fn(|tree| first_leaves[tree] + u32::from(in_trees[tree]));
                arrive(example, first_tree, &leaves[..trees.len()]);
            }
        }
    }

    /// Finds, for each test, the examples for which it holds.
    fn answer_tests(&self, block: &Block, answers: &mut Vec<Examples>) {
        answers.clear();
        answers.resize(self.tests.len(), NONE);
        for range in self.runs.iter().cloned() {
            let tests = &self.tests[range.clone()];
            let slot = tests[0].slot as usize;
            if compares(&tests[0]) {
                compare(block, slot, &self.thresholds[range.clone()], &mut answers[range]);
            } else {
                test_bits(block, slot, tests, &mut answers[range]);
            }
        }
    }
}

/// Whether a test compares its whole slot, and does not just ask for some bits.
fn compares(test: &Test) -> bool {
    test.mask == u32::MAX
}

/// The splits of a tree with at most [`MAX_LEAVES`] leaves, whose tests are among these.
fn splits_of(tree: &[Option<Test>], tests: &[Test]) -> Box<[Split]> {
    let mut splits: Vec<Split> = Vec::new();
    // The splits whose side for "yes" is still to come, the next one last.
    let mut open = Vec::new();
    let mut next_leaf = 0;
    for node in tree {
        if let Some(test) = node {
            open.push(splits.len());
            let test = tests.partition_point(|other| other < test) as u32;
            splits.push(Split { test, no: next_leaf, yes: 0 });
        } else if let Some(split) = open.pop() {
            next_leaf += 1;
            splits[split].yes = next_leaf;
        }
    }
    splits.into()
}

/// Answers the tests that compare one slot with these ascending thresholds.
fn compare(block: &Block, slot: usize, thresholds: &[u32], answers: &mut [Examples]) {
    // A binary search for each example. They all take each step together, so that none waits for
    // its own loads. Each ends at the greatest threshold that it reaches, or else at the first.
    let mut searches = [(0, 0); BLOCK_EXAMPLES];
    let searches = &mut searches[..block.rows().len()];
    searches.iter_mut().zip(block.rows()).for_each(|((value, _), row)| *value = row[slot]);
    let mut length = thresholds.len();
    while length > 1 {
        let half = length / 2;
        for (value, start) in searches.iter_mut() {
            let middle = *start + half;
            *start = select_unpredictable(thresholds[middle] <= *value, middle, *start);
        }
        length -= half;
    }

    for (example, &(value, found)) in searches.iter().enumerate() {
        let bit = u32::from(thresholds[found] <= value) << (example % WORD_BITS);
        answers[found][example / WORD_BITS % WORDS] |= bit;
    }
    // An example that reaches a threshold also reaches all lower ones.
    let mut above = NONE;
    for answer in answers.iter_mut().rev() {
        above = union(above, *answer);
        *answer = above;
    }
}

/// Answers the tests that ask whether one slot has any bit of their mask.
fn test_bits(block: &Block, slot: usize, tests: &[Test], answers: &mut [Examples]) {
    let mut with_bit = [NONE; WORD_BITS];
    for (example, row) in block.rows().enumerate() {
        *word_of(&mut with_bit, example) = row[slot];
    }
    transpose(&mut with_bit);
    for (test, answer) in tests.iter().zip(answers) {
        let mut mask = test.mask;
        while mask != 0 {
            *answer = union(*answer, with_bit[mask.trailing_zeros() as usize]);
            mask &= mask - 1;
        }
    }
}

/// Finds, for each bit, the examples whose leaf in a tree has that bit in its number. `bits` starts
/// as empty sets, and `reached` is scratch.
fn find_leaf_bits(
    splits: &[Split],
    answers: &[Examples],
    reached: &mut [Examples; MAX_LEAVES],
    bits: &mut [Examples],
) {
    reached[0] = ALL;
    for split in splits {
        let here = reached[usize::from(split.no)];
        let answer = answers[split.test as usize];
        reached[usize::from(split.no)] = array::from_fn(|word| here[word] & !answer[word]);
        reached[usize::from(split.yes)] = array::from_fn(|word| here[word] & answer[word]);
    }

    // The lowest bit is that of the odd leaves. Merging each pair makes the next bit the lowest.
    let leaf_count = splits.len() + 1;
    let mut count = leaf_count.next_power_of_two();
    reached[leaf_count..count].fill(NONE);
    for bit in &mut bits[..count.ilog2() as usize] {
        count /= 2;
        let mut odd = NONE;
        for pair in 0..count.min(MAX_LEAVES / 2) {
            odd = union(odd, reached[2 * pair + 1]);
            reached[pair] = union(reached[2 * pair], reached[2 * pair + 1]);
        }
        *bit = odd;
    }
}

fn union(a: Examples, b: Examples) -> Examples {
    array::from_fn(|word| a[word] | b[word])
}

fn word_of(matrix: &mut Matrix, example: usize) -> &mut u32 {
    &mut matrix[example % WORD_BITS][example / WORD_BITS % WORDS]
}

/// Transposes each square. It swaps the two quarters that lie off the diagonal, then does the same
/// within all four quarters, and so on.
fn transpose(matrix: &mut Matrix) {
    swap_quarters::<16>(matrix, 0x0000_ffff);
    swap_quarters::<8>(matrix, 0x00ff_00ff);
    swap_quarters::<4>(matrix, 0x0f0f_0f0f);
    swap_quarters::<2>(matrix, 0x3333_3333);
    swap_quarters::<1>(matrix, 0x5555_5555);
}

/// `SIDE` is the side of a quarter, and `low_columns` has the lower half of each square's columns.
fn swap_quarters<const SIDE: usize>(matrix: &mut Matrix, low_columns: u32) {
    for square in matrix.chunks_exact_mut(2 * SIDE) {
        let (upper, lower) = square.split_at_mut(SIDE);
        for (upper, lower) in upper.as_flattened_mut().iter_mut().zip(lower.as_flattened_mut()) {
            let difference = ((*upper >> SIDE) ^ *lower) & low_columns;
            *upper ^= difference << SIDE;
            *lower ^= difference;
        }
    }
}
