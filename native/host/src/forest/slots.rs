//! Conditions and examples in a form that is tested without a branch.
//!
//! An example becomes a row of 32-bit *slots*, and a condition the test `slot & mask >= threshold`.
//!
//! | Feature | Its slots | A test |
//! |---|---|---|
//! | a number | an integer of the same order; a missing one is the mean, the least or the greatest | compares it |
//! | few categories | a bit for each category, and one for a missing value | masks its own categories |
//! | many categories | a bit for each condition, from a table by category | masks its own bit |
//!
//! Oblique splits, and categories whose table would be too large, have *general* tests instead.

use super::batch::Batch;
use super::condition::{Categories, Source};

/// The slot that is zero in every row.
pub const ZERO_SLOT: u32 = 0;
/// In place of a slot, it marks a general test, whose index is then the mask.
pub const GENERAL: u32 = u32::MAX;

/// An oblique split's terms are padded to a multiple of this. Most then have the same length, and
/// the processor predicts where their loop ends.
pub const TERMS_PER_CHUNK: usize = 4;

/// Holds if `row[slot] & mask >= threshold`. A split's test has a full mask, or the threshold 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Test {
    pub slot: u32,
    pub mask: u32,
    pub threshold: u32,
}

impl Test {
    /// A test that never holds. Its threshold may be any but zero.
    pub fn never(threshold: u32) -> Self {
        Self { slot: ZERO_SLOT, mask: 0, threshold }
    }

    pub fn is_general(&self) -> bool {
        self.slot == GENERAL
    }

    /// The answer of a test that is not general.
    #[inline(always)]
    pub fn holds(&self, row: &[u32]) -> bool {
        row[self.slot as usize] & self.mask >= self.threshold
    }
}

pub enum GeneralTest {
    AnyOf { source: Source, categories: Categories, if_missing: bool },
    Oblique { terms: Box<[Chunk]>, threshold: f32, if_missing: bool },
}

/// Terms of an oblique split. Each is the slot that holds a number's bits, and its weight.
pub type Chunk = [(u32, f32); TERMS_PER_CHUNK];

/// How a number becomes a slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NumberSlot {
    pub position: usize,
    /// Whether the slot gets an integer of the same order, and not the number's bits.
    pub is_ordered: bool,
    /// The slot's value if the number is missing.
    pub if_missing: u32,
}

/// The slots of a categorical feature. Those of a set are the union of its items'.
pub struct Table {
    pub source: Source,
    pub first_slot: usize,
    pub slot_count: usize,
    /// The slots for a missing value, and then those for each category.
    pub rows: Vec<u32>,
    /// How many bits are taken by conditions. It is `None` if the bits stand for categories.
    pub bits_taken: Option<usize>,
}

/// How to make an example's row, and to test it.
pub struct Slots {
    /// The length of a row.
    pub count: usize,
    /// Each with its index in the row.
    pub numbers: Vec<(usize, NumberSlot)>,
    pub tables: Vec<Table>,
    pub general_tests: Vec<GeneralTest>,
}

/// The row of a table for a category, or for a missing value.
pub fn row_of(category: Option<u32>) -> usize {
    category.map_or(0, |category| category as usize + 1)
}

/// An integer that is ordered as the number is. It is never 0 or `u32::MAX`, unless that is NaN.
pub fn ordered(number: f32) -> u32 {
    // The addition turns −0 into 0, which must compare equal.
    let bits = (number + 0.0).to_bits();
    let sign = 1 << 31;
    if bits & sign == 0 { bits | sign } else { !bits }
}

/// Consecutive examples of a batch, with their slots.
pub struct Block<'a> {
    pub batch: &'a Batch<'a>,
    /// The index of the first example.
    pub start: usize,
    pub rows: &'a [u32],
    pub row_length: usize,
}

impl Block<'_> {
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.rows.chunks_exact(self.row_length)
    }
}

/// One example of a batch, with its slots.
#[derive(Clone, Copy)]
pub struct Example<'a> {
    pub batch: &'a Batch<'a>,
    pub index: usize,
    pub row: &'a [u32],
}

impl Slots {
    /// Writes an example's slots into a row of zeros.
    pub fn fill(&self, batch: &Batch, example: usize, row: &mut [u32]) {
        let numbers = batch.numbers(example);
        for &(slot, NumberSlot { position, is_ordered, if_missing }) in &self.numbers {
            let number = numbers[position];
            let present = if is_ordered { ordered(number) } else { number.to_bits() };
            row[slot] = std::hint::select_unpredictable(number.is_nan(), if_missing, present);
        }
        for table in &self.tables {
            let slots = &mut row[table.first_slot..][..table.slot_count];
            batch.for_each_category(example, table.source, |category| {
                let bits = &table.rows[row_of(category) * table.slot_count..];
                slots.iter_mut().zip(bits).for_each(|(slot, bits)| *slot |= bits);
            });
        }
    }

    /// The answer of any test.
    #[inline(always)]
    pub fn holds(&self, test: &Test, example: &Example) -> bool {
        if test.is_general() {
            return self.general_tests[test.mask as usize].holds(example);
        }
        test.holds(example.row)
    }

    pub fn heap_bytes(&self) -> usize {
        let of_test = |test: &GeneralTest| match test {
            GeneralTest::AnyOf { categories, .. } => categories.heap_bytes(),
            GeneralTest::Oblique { terms, .. } => size_of_val(&**terms),
        };
        let of_table = |table: &Table| size_of::<Table>() + size_of_val(&table.rows[..]);
        size_of_val(&self.numbers[..])
            + size_of_val(&self.general_tests[..])
            + self.general_tests.iter().map(of_test).sum::<usize>()
            + self.tables.iter().map(of_table).sum::<usize>()
    }
}

impl GeneralTest {
    #[inline(always)]
    fn holds(&self, example: &Example) -> bool {
        match self {
            Self::AnyOf { source, categories, if_missing } => {
                let mut holds = false;
                example.batch.for_each_category(example.index, *source, |category| {
                    holds |= category.map_or(*if_missing, |each| categories.contains(each));
                });
                holds
            }
            Self::Oblique { terms, threshold, if_missing } => {
                let number = |slot: u32| f32::from_bits(example.row[slot as usize]);
                let mut sum = 0.0;
                for chunk in terms {
                    for &(slot, weight) in chunk {
                        sum += weight * number(slot);
                    }
                }
                if sum.is_nan() {
                    // Infinities that cancel are not missing.
                    let is_missing = terms.iter().flatten().any(|&(slot, _)| number(slot).is_nan());
                    return is_missing && *if_missing;
                }
                sum >= *threshold
            }
        }
    }
}
