//! Reads the tables of a model's FlatBuffer in place.

use planus::errors::ErrorKind;
use planus::{SliceWithStartOffset, TableRead, table_reader};
use tenon_core::{Error, Result, Tensor, error};

use crate::subword::darts::Darts;

/// The bytes of an offset, and of a vector's length.
const OFFSET_BYTES: usize = size_of::<u32>();

/// A field's slot in its table, and its name in the schema.
pub type Field = (usize, &'static str);

/// The one field of the table `Trie`.
const TRIE_NODES: Field = (0, "nodes");

/// A table. A scalar that it does not store is zero, and a vector is empty.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    /// What errors call the model.
    model_name: &'static str,
    buffer: &'a [u8],
    stored: table_reader::Table<'a>,
}

/// Where a field lies in the buffer.
struct Position(usize);

impl TableRead<'_> for Position {
    fn from_buffer(table: SliceWithStartOffset, offset: usize) -> Result<Self, ErrorKind> {
        Ok(Self(table.offset_from_start + offset))
    }
}

#[cold]
fn damaged(model_name: &str, what: &str) -> Error {
    error!(DataLoss, "the {model_name} model is cut short or damaged: its {what} cannot be read")
}

impl<'a> Table<'a> {
    /// The table that a tensor of uint8 starts with.
    pub fn root(model: &'a Tensor, model_name: &'static str) -> Result<Self> {
        Self::at(model.bytes(), 0, model_name).ok_or_else(|| damaged(model_name, "root table"))
    }

    /// The table that the offset at a position leads to.
    fn at(buffer: &'a [u8], position: usize, model_name: &'static str) -> Option<Self> {
        let whole = SliceWithStartOffset { buffer, offset_from_start: 0 };
        let stored = table_reader::Table::from_buffer(whole, position).ok()?;
        Some(Self { model_name, buffer, stored })
    }

    /// The error for a field whose contents make no sense.
    pub fn damaged(&self, (_, name): Field) -> Error {
        damaged(self.model_name, name)
    }

    fn position(&self, (slot, name): Field) -> Option<usize> {
        let Position(position) = self.stored.access(slot, self.model_name, name).ok()??;
        Some(position)
    }

    fn word_at(&self, position: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.buffer.get(position..)?.first_chunk()?))
    }

    /// The bits of a field of four bytes, if it is stored.
    pub fn stored_word(&self, field: Field) -> Result<Option<u32>> {
        let read = |position| self.word_at(position).ok_or_else(|| self.damaged(field));
        self.position(field).map(read).transpose()
    }

    /// The bits of a field of four bytes.
    pub fn word(&self, field: Field) -> Result<u32> {
        Ok(self.stored_word(field)?.unwrap_or(0))
    }

    pub fn int(&self, field: Field) -> Result<i32> {
        Ok(self.word(field)?.cast_signed())
    }

    /// Whether a field of one byte is not zero.
    pub fn flag(&self, field: Field) -> Result<bool> {
        let Some(position) = self.position(field) else { return Ok(false) };
        Ok(*self.buffer.get(position).ok_or_else(|| self.damaged(field))? != 0)
    }

    /// The start and the bytes of the vector that the offset at a position leads to.
    fn vector_at(&self, position: usize, width: usize) -> Option<(usize, &'a [u8])> {
        let header = position + self.word_at(position)? as usize;
        let length = self.word_at(header)? as usize;
        let start = header + OFFSET_BYTES;
        Some((start, self.buffer.get(start..)?.get(..length * width)?))
    }

    fn vector(&self, field: Field, width: usize) -> Result<(usize, &'a [u8])> {
        let Some(position) = self.position(field) else { return Ok((0, &[])) };
        self.vector_at(position, width).ok_or_else(|| self.damaged(field))
    }

    /// A string, or a vector of bytes or of flags.
    pub fn bytes(&self, field: Field) -> Result<&'a [u8]> {
        Ok(self.vector(field, 1)?.1)
    }

    /// A vector whose elements have `N` bytes.
    pub fn array<const N: usize>(&self, field: Field) -> Result<&'a [[u8; N]]> {
        Ok(self.vector(field, N)?.1.as_chunks().0)
    }

    /// A field that holds the table `Trie`. An absent one has no keys.
    pub fn trie(&self, field: Field) -> Result<Darts<'a>> {
        let Some(position) = self.position(field) else { return Ok(Darts::new(&[])) };
        let table = Self::at(self.buffer, position, self.model_name);
        Ok(Darts::new(table.ok_or_else(|| self.damaged(field))?.array(TRIE_NODES)?))
    }

    /// A vector of strings.
    pub fn vocabulary(&self, field: Field) -> Result<Vocabulary<'a>> {
        let (start, offsets) = self.vector(field, OFFSET_BYTES)?;
        Ok(Vocabulary { table: *self, field, start, count: offsets.len() / OFFSET_BYTES })
    }
}

/// The strings of a model's tokens, by their ids.
pub struct Vocabulary<'a> {
    table: Table<'a>,
    field: Field,
    start: usize,
    count: usize,
}

impl<'a> Vocabulary<'a> {
    /// The string of an id that a run was given.
    pub fn get(&self, id: i64) -> Result<&'a [u8]> {
        let count = self.count;
        let Some(index) = usize::try_from(id).ok().filter(|&index| index < count) else {
            return Err(error!(OutOfRange, "the id {id} is not among the model's {count} tokens"));
        };
        let string = self.table.vector_at(self.start + index * OFFSET_BYTES, 1);
        Ok(string.ok_or_else(|| self.table.damaged(self.field))?.1)
    }
}

/// Refuses to detokenize with a model that was built without its vocabulary.
pub fn check_support(can_detokenize: bool) -> Result<()> {
    let complaint = "the model has no vocabulary: build it with support_detokenization=True";
    if can_detokenize { Ok(()) } else { Err(error!(FailedPrecondition, "{complaint}")) }
}
