//! Chooses the slots of a forest, and turns each of its conditions into a test of them.

use std::collections::HashMap;

use tenon_core::Result;

use super::condition::{Categories, Condition, Question, Source, Term};
use super::slots::{
    Chunk, GENERAL, GeneralTest, NumberSlot, Slots, TERMS_PER_CHUNK, Table, Test, ZERO_SLOT,
    ordered, row_of,
};
use crate::elements::room;

/// Tables hold at most so many slots in all: 16 MiB.
const MAX_TABLE_SLOTS: usize = 4 << 20;
/// Copying more slots into each row would take longer than the walk saves. This many are enough for
/// trees with 64 leaves.
const TABLE_SLOTS_PER_TREE: usize = 2;

/// Turns conditions into tests, and adds the slots that those need.
pub struct SlotPlanner {
    slots: Slots,
    number_slots: HashMap<NumberSlot, u32>,
    table_indices: HashMap<Source, usize>,
}

impl SlotPlanner {
    /// Lays out the tables for a forest that has these conditions.
    pub fn new<'a>(
        conditions: impl Iterator<Item = &'a Condition>,
        tree_count: usize,
    ) -> Result<Self> {
        let mut sources = Vec::new();
        let mut uses: HashMap<Source, usize> = HashMap::new();
        for condition in conditions {
            if let Question::AnyOf { source, .. } = condition.question {
                *uses.entry(source).or_insert_with(|| {
                    sources.push(source);
                    0
                }) += 1;
            }
        }

        let mut slots =
            Slots { count: 1, numbers: Vec::new(), tables: Vec::new(), general_tests: Vec::new() };
        let mut table_indices = HashMap::new();
        let mut row_budget = TABLE_SLOTS_PER_TREE * tree_count + sources.len();
        let mut table_budget = MAX_TABLE_SLOTS;
        for source in sources {
            let row_count = source.feature.category_count as usize + 1;
            let has_few = row_count <= u32::BITS as usize;
            let slot_count = if has_few { 1 } else { uses[&source].div_ceil(u32::BITS as usize) };
            let size = row_count.saturating_mul(slot_count);
            if slot_count > row_budget || size > table_budget {
                continue;
            }
            row_budget -= slot_count;
            table_budget -= size;

            let mut rows = room(size)?;
            rows.extend((0..size).map(|row| if has_few { 1 << row } else { 0 }));
            table_indices.insert(source, slots.tables.len());
            let bits_taken = (!has_few).then_some(0);
            let first_slot = slots.count;
            slots.tables.push(Table { source, first_slot, slot_count, rows, bits_taken });
            slots.count += slot_count;
        }
        Ok(Self { slots, number_slots: HashMap::new(), table_indices })
    }

    /// The test for one of the conditions that [`Self::new`] was given.
    pub fn add(&mut self, Condition { question, if_missing, .. }: Condition) -> Test {
        let general = match question {
            Question::AtLeast { position, threshold, mean, .. } => {
                let threshold = if threshold.is_nan() { u32::MAX } else { ordered(threshold) };
                // In most forests the mean serves all conditions, so that they share one slot.
                let if_missing = match ordered(mean as f32) {
                    mean if (mean >= threshold) == if_missing => mean,
                    _ if if_missing => u32::MAX,
                    _ => 0,
                };
                let slot = self.number_slot(NumberSlot { position, is_ordered: true, if_missing });
                return Test { slot, mask: u32::MAX, threshold };
            }
            Question::AnyOf { source, categories } => match self.table_indices.get(&source) {
                Some(&table) => return self.slots.tables[table].add(&categories, if_missing),
                None => GeneralTest::AnyOf { source, categories, if_missing },
            },
            Question::Oblique { terms, threshold } => {
                let terms = terms.chunks(TERMS_PER_CHUNK).map(|terms| self.chunk(terms)).collect();
                GeneralTest::Oblique { terms, threshold, if_missing }
            }
        };
        let index = self.slots.general_tests.len() as u32;
        self.slots.general_tests.push(general);
        Test { slot: GENERAL, mask: index, threshold: 0 }
    }

    pub fn finish(self) -> Slots {
        self.slots
    }

    fn chunk(&mut self, terms: &[Term]) -> Chunk {
        let mut chunk = [(ZERO_SLOT, 0.0); TERMS_PER_CHUNK];
        for (entry, &Term { position, weight, replacement, .. }) in chunk.iter_mut().zip(terms) {
            let number =
                NumberSlot { position, is_ordered: false, if_missing: replacement.to_bits() };
            *entry = (self.number_slot(number), weight);
        }
        chunk
    }

    fn number_slot(&mut self, number: NumberSlot) -> u32 {
        *self.number_slots.entry(number).or_insert_with(|| {
            let index = self.slots.count;
            self.slots.numbers.push((index, number));
            self.slots.count += 1;
            index as u32
        })
    }
}

impl Table {
    fn add(&mut self, categories: &Categories, if_missing: bool) -> Test {
        let category_count = self.source.feature.category_count;
        let Some(bits_taken) = &mut self.bits_taken else {
            let mut mask = u32::from(if_missing);
            categories.for_each_below(category_count, |category| {
                mask |= self.rows[row_of(Some(category))]
            });
            return Test { slot: self.first_slot as u32, mask, threshold: 1 };
        };

        let slot = *bits_taken / u32::BITS as usize;
        let mask = 1 << (*bits_taken % u32::BITS as usize);
        *bits_taken += 1;
        let mut mark = |category| self.rows[row_of(category) * self.slot_count + slot] |= mask;
        if if_missing {
            mark(None);
        }
        categories.for_each_below(category_count, |category| mark(Some(category)));
        Test { slot: (self.first_slot + slot) as u32, mask, threshold: 1 }
    }
}
