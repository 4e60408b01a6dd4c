//! FlatBuffers' tables, read by the names that the schema gives their fields.
//!
//! Names let one rule serve several operators, whose options have the same field in other slots.

use std::cell::Cell;

use planus::errors::ErrorKind;
use planus::{SliceWithStartOffset, TableRead, table_reader};
use tenon_core::{Error, Result, error};

use crate::schema::{Field, Kind, Layout};

/// The bytes of an offset, and of a vector's length.
const OFFSET_BYTES: usize = size_of::<u32>();

/// Parts of a file can share a table or a vector, so a small file can describe a huge model. All
/// that is read may add up to this many times the file's size, plus [`SPARE_READ_BYTES`].
const MAX_READS_PER_BYTE: usize = 4;
const SPARE_READ_BYTES: usize = 16 << 20;
/// What a table counts as in that sum.
const TABLE_BYTES: usize = 32;

/// The layout of a union that holds nothing, or something newer than the schema.
const NO_TABLE: Layout = ("NONE", &[]);

/// A file's bytes, and how many more may be read.
pub struct Reader<'a> {
    bytes: &'a [u8],
    bytes_left: Cell<usize>,
}

/// A table of the file. A field that it does not store has its default.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    reader: &'a Reader<'a>,
    layout: Layout,
    stored: Option<table_reader::Table<'a>>,
}

/// Where a field lies in the file.
struct Position(usize);

impl TableRead<'_> for Position {
    fn from_buffer(table: SliceWithStartOffset, offset: usize) -> Result<Self, ErrorKind> {
        Ok(Self(table.offset_from_start + offset))
    }
}

fn damaged(what: &str) -> Error {
    error!(DataLoss, "the TFLite file is cut short or damaged: its {what} cannot be read")
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let allowance = bytes.len() * MAX_READS_PER_BYTE + SPARE_READ_BYTES;
        Self { bytes, bytes_left: Cell::new(allowance) }
    }

    pub fn file_size(&self) -> usize {
        self.bytes.len()
    }

    /// The table that the file starts with.
    pub fn root(&'a self, layout: Layout) -> Result<Table<'a>> {
        self.table_at(0, layout)
    }

    /// Some of the file's bytes. `what` names them in an error.
    fn range(&self, start: usize, length: usize, what: &str) -> Result<&'a [u8]> {
        self.bytes.get(start..).and_then(|rest| rest.get(..length)).ok_or_else(|| damaged(what))
    }

    fn whole(&self) -> SliceWithStartOffset<'a> {
        SliceWithStartOffset { buffer: self.bytes, offset_from_start: 0 }
    }

    fn read<T: TableRead<'a>>(&self, position: usize, what: &str) -> Result<T> {
        T::from_buffer(self.whole(), position).map_err(|_| damaged(what))
    }

    /// The table that the offset at this position leads to.
    fn table_at(&'a self, position: usize, layout: Layout) -> Result<Table<'a>> {
        self.charge(TABLE_BYTES)?;
        let stored = table_reader::Table::from_buffer(self.whole(), position);
        Ok(Table { reader: self, layout, stored: Some(stored.map_err(|_| damaged(layout.0))?) })
    }

    fn charge(&self, bytes: usize) -> Result<()> {
        let Some(left) = self.bytes_left.get().checked_sub(bytes) else {
            return Err(error!(
                ResourceExhausted,
                "its tables repeat far more than the file holds"
            ));
        };
        self.bytes_left.set(left);
        Ok(())
    }
}

impl<'a> Table<'a> {
    /// Its name in the schema. That of an empty union is `NONE`.
    pub fn name(&self) -> &'static str {
        self.layout.0
    }

    pub fn is_present(&self) -> bool {
        self.stored.is_some()
    }

    /// An integer of any width. A field that the table's layout lacks is zero, as LiteRT has it for
    /// an operator with no options or with another's.
    pub fn int(&self, name: &str) -> Result<i64> {
        let Some(&(_, _, kind, default)) = self.field(name) else { return Ok(0) };
        let Some(position) = self.position(name) else { return Ok(default) };
        Ok(match kind {
            Kind::I8 => self.reader.read::<i8>(position, name)?.into(),
            Kind::U8 => self.reader.read::<u8>(position, name)?.into(),
            Kind::I32 => self.reader.read::<i32>(position, name)?.into(),
            Kind::U32 => self.reader.read::<u32>(position, name)?.into(),
            Kind::I64 => self.reader.read(position, name)?,
            Kind::F32 | Kind::Offset => return Err(damaged(name)),
        })
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.int(name)? != 0)
    }

    /// A float. The default of every one in the schema is zero.
    pub fn float(&self, name: &str) -> Result<f32> {
        self.position(name).map_or(Ok(0.0), |position| self.reader.read(position, name))
    }

    /// The name of an enum's value.
    pub fn choice(&self, name: &str, names: &[&'static str]) -> Result<&'static str> {
        let value = self.int(name)?;
        let known = usize::try_from(value).ok().and_then(|value| names.get(value));
        known.copied().ok_or_else(|| error!(Unimplemented, "its {name} {value} is unknown"))
    }

    /// An index into a list of this length. `what` names the list's items in an error.
    pub fn index(&self, name: &str, length: usize, what: &str) -> Result<usize> {
        check_index(self.int(name)?, length, what)
    }

    /// A vector of bytes, which is not copied.
    pub fn bytes(&self, name: &str) -> Result<&'a [u8]> {
        let (start, length) = self.vector(name, 1)?;
        self.reader.range(start, length, name)
    }

    /// Bytes that are either in a vector, or after the FlatBuffer, where two fields locate them.
    /// Files of over 2 GB need the second way.
    pub fn large_bytes(&self, name: &str, offset: &str, size: &str) -> Result<&'a [u8]> {
        match self.int(offset)? as usize {
            // A writer stores 1 while it does not know the offset yet.
            0 | 1 => self.bytes(name),
            start => self.reader.range(start, self.int(size)? as usize, name),
        }
    }

    pub fn text(&self, name: &str) -> Result<String> {
        let bytes = self.bytes(name)?;
        self.reader.charge(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    /// A vector of numbers that are stored as `T`.
    pub fn numbers<T: TableRead<'a>>(&self, name: &str) -> Result<Vec<T>> {
        let width = size_of::<T>();
        let (start, length) = self.vector(name, width)?;
        self.reader.charge(length * width)?;
        (0..length).map(|index| self.reader.read(start + index * width, name)).collect()
    }

    /// A vector of int32.
    pub fn ints(&self, name: &str) -> Result<Vec<i64>> {
        Ok(self.numbers::<i32>(name)?.into_iter().map(i64::from).collect())
    }

    pub fn table(&self, name: &str, layout: Layout) -> Result<Self> {
        match self.position(name) {
            Some(position) => self.reader.table_at(position, layout),
            None => Ok(Self { reader: self.reader, layout, stored: None }),
        }
    }

    /// Has `read` convert each table of a vector.
    pub fn tables<T>(
        &self,
        name: &str,
        layout: Layout,
        mut read: impl FnMut(Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (start, length) = self.vector(name, OFFSET_BYTES)?;
        let positions = (0..length).map(|index| start + index * OFFSET_BYTES);
        positions.map(|position| read(self.reader.table_at(position, layout)?)).collect()
    }

    /// The table in a union, whose members have these layouts.
    pub fn union(&self, name: &str, members: &[Layout]) -> Result<Self> {
        let tag = self.int(&format!("{name}_type"))? as usize;
        match members.get(tag) {
            Some(&layout) if tag != 0 => self.table(name, layout),
            _ => Ok(Self { reader: self.reader, layout: NO_TABLE, stored: None }),
        }
    }

    fn field(&self, name: &str) -> Option<&'static Field> {
        self.layout.1.iter().find(|field| field.0 == name)
    }

    fn position(&self, name: &str) -> Option<usize> {
        let &(name, slot, ..) = self.field(name)?;
        let Position(position) = self.stored?.access(slot, self.name(), name).ok()??;
        Some(position)
    }

    /// Where a vector's elements start, and how many there are. An absent one is empty.
    fn vector(&self, name: &str, width: usize) -> Result<(usize, usize)> {
        let Some(position) = self.position(name) else { return Ok((0, 0)) };
        let header = position + self.reader.read::<u32>(position, name)? as usize;
        let length = self.reader.read::<u32>(header, name)? as usize;
        let start = header + OFFSET_BYTES;
        self.reader.range(start, length * width, name)?;
        Ok((start, length))
    }
}

/// Refuses an index that a list of this length does not have.
pub fn check_index(index: i64, length: usize, what: &str) -> Result<usize> {
    let valid = usize::try_from(index).ok().filter(|&index| index < length);
    valid.ok_or_else(|| error!(InvalidArgument, "it refers to {what} {index}, but has {length}"))
}
