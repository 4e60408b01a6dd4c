//! BERT's normalisation by a table, which says for each character what it becomes.

use std::iter;

use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, Text};

use super::flatbuffer::{Field, Table};
use super::shapes::text_count;
use crate::elements::collect;
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::parallel::map_ranges;
use crate::sparse::splits::Splits;
use crate::subword::characters::first_character;
use crate::subword::darts::Darts;
use crate::tokens::batch::{Texts, nanos_for};
use crate::tokens::limits::{Watch, push, reserve};

// The fields of `FastBertNormalizerModel`.
const TRIE: Field = (1, "trie_array");
/// A key of the trie cannot have a zero byte, so U+0000's entry is kept apart.
const ENTRY_OF_ZERO: Field = (2, "data_for_codepoint_zero");
const POOL: Field = (3, "normalized_string_pool");

/// An entry holds this flag, the offset of a replacement in the pool, and its length.
const IS_REPLACED: u32 = 1 << 30;
const LENGTH_BITS: u32 = 6;

struct Model<'a> {
    table: Table<'a>,
    trie: Darts<'a>,
    entry_of_zero: u32,
    pool: &'a [u8],
}

impl<'a> Model<'a> {
    fn read(model: &'a Tensor) -> Result<Self> {
        let table = Table::root(model, "FastBertNormalizer")?;
        let trie = Darts::new(table.array(TRIE)?);
        Ok(Self {
            table,
            trie,
            entry_of_zero: table.word(ENTRY_OF_ZERO)?,
            pool: table.bytes(POOL)?,
        })
    }

    #[inline]
    fn entry(&self, character: &[u8]) -> Option<u32> {
        match character {
            [0] => Some(self.entry_of_zero),
            _ => self.trie.value(self.trie.descend(self.trie.root()?, character)?),
        }
    }

    /// What a character becomes, unless it stays as it is.
    #[inline]
    fn replacement(&self, character: &[u8]) -> Result<Option<&'a [u8]>> {
        let Some(entry) = self.entry(character).filter(|entry| entry & IS_REPLACED != 0) else {
            return Ok(None);
        };
        let start = ((entry % IS_REPLACED) >> LENGTH_BITS) as usize;
        let length = (entry % (1 << LENGTH_BITS)) as usize;
        let replacement =
            if length == 0 { Some(&[][..]) } else { self.pool.get(start..start + length) };
        replacement.map(Some).ok_or_else(|| self.table.damaged(POOL))
    }

    /// Adds a normalised text to `output`, and the origins of its bytes to `offsets`.
    fn normalize(
        &self,
        text: &[u8],
        output: &mut Text,
        mut offsets: Option<&mut Vec<i64>>,
    ) -> Result<()> {
        let mut start = 0;
        while start < text.len() {
            let end = start + first_character(&text[start..]).1;
            let replacement = self.replacement(&text[start..end])?;
            let bytes = replacement.unwrap_or(&text[start..end]);
            for &byte in bytes {
                push(output, byte)?;
            }
            if let Some(offsets) = &mut offsets {
                reserve(offsets, bytes.len())?;
                match replacement {
                    Some(_) => offsets.extend(iter::repeat_n(start as i64, bytes.len())),
                    None => offsets.extend(start as i64..end as i64),
                }
            }
            start = end;
        }
        offsets.map_or(Ok(()), |offsets| push(offsets, text.len() as i64))
    }
}

/// Normalises texts for BERT, as its model says.
///
/// Inputs: a vector of texts, and the model. Outputs: the normalised texts; for each of their bytes
/// and for their ends, the offset in the original; and the row splits of the offsets.
pub struct BertNormalize {
    /// Without this, every row of offsets is empty.
    pub gives_offsets: bool,
}

impl HostKernel for BertNormalize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let count = text_count(inputs)?;
        Ok([count, Dim::UNKNOWN, count + Dim::ONE].map(|size| vec![size].into()).into())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [texts, model] = unpack(&inputs);
        let texts = texts.data::<Text>();
        let model = Model::read(model)?;

        let parts = map_ranges(environment.workers, texts.len(), nanos_for(texts), |positions| {
            let mut normalized = Texts::default();
            let mut offsets = Vec::new();
            let mut output = Text::new();
            let mut watch = Watch::default();
            for text in &texts[positions] {
                watch.step()?;
                output.clear();
                model.normalize(text, &mut output, self.gives_offsets.then_some(&mut offsets))?;
                normalized.push(&output)?;
            }
            Ok((normalized, offsets))
        })?;

        let (normalized, offsets): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let normalized = Texts::into_tensor(normalized)?;
        let row_length = |text: &Text| if self.gives_offsets { text.len() + 1 } else { 0 };
        let splits = Splits::of_lengths(normalized.data().iter().map(row_length))?;
        let offsets = collect(&[splits.total()], offsets.into_iter().flatten().map(Ok))?;
        Ok(vec![normalized, offsets, splits.tensor(DType::I64)?])
    }
}
