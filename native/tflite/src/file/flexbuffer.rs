//! FlexBuffers, the schemaless format of custom options: numbers, strings, vectors and maps.
//!
//! A value is a slot of 1, 2, 4 or 8 bytes and a *packed type*, whose upper six bits are the type.
//! A number lies in its slot. For all else the slot has the distance back to the elements, whose
//! width the packed type's lower two bits give, and whose count lies just before them.

const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const STRING: u8 = 5;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const BOOL: u8 = 26;

/// A value in a FlexBuffer. Each method gives `None` if it is of another type, or is damaged.
#[derive(Clone, Copy)]
pub struct FlexValue<'a> {
    bytes: &'a [u8],
    slot: usize,
    slot_width: usize,
    packed_type: u8,
}

impl<'a> FlexValue<'a> {
    /// The outermost value, which is at the end.
    pub fn root(bytes: &'a [u8]) -> Option<Self> {
        let (rest, &[packed_type, slot_width]) = bytes.split_last_chunk()?;
        let slot_width = usize::from(slot_width);
        Some(Self { bytes, slot: rest.len().checked_sub(slot_width)?, slot_width, packed_type })
    }

    /// An integer, a float or a boolean.
    pub fn number(self) -> Option<f64> {
        let bits = self.unsigned(self.slot, self.slot_width)?;
        let unused_bits = u64::BITS - 8 * self.slot_width as u32;
        match (self.kind(), self.slot_width) {
            (INT, _) => Some(((bits << unused_bits).cast_signed() >> unused_bits) as f64),
            (UINT | BOOL, _) => Some(bits as f64),
            (FLOAT, 4) => Some(f32::from_bits(bits as u32).into()),
            (FLOAT, 8) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn string(self) -> Option<&'a [u8]> {
        let (start, length) = self.elements(STRING)?;
        self.bytes.get(start..start + length)
    }

    /// An element of a vector.
    pub fn at(self, index: usize) -> Option<Self> {
        self.element(VECTOR, index)
    }

    /// An entry of a map, which is a vector of values. Before its length are the distance back to
    /// the vector of keys, and that vector's width.
    pub fn get(self, key: &str) -> Option<Self> {
        let (start, length) = self.elements(MAP)?;
        let width = self.element_width();
        let keys = self.follow(start.checked_sub(3 * width)?, width)?;
        let key_width = self.unsigned(start - 2 * width, width)? as u8 as usize;

        let has_key = |index: &usize| {
            let key_start = self.follow(keys + index * key_width, key_width);
            let rest = key_start.and_then(|start| self.bytes[start..].strip_prefix(key.as_bytes()));
            matches!(rest, Some([0, ..]))
        };
        self.element(MAP, (0..length).find(has_key)?)
    }

    fn kind(self) -> u8 {
        self.packed_type >> 2
    }

    fn element_width(self) -> usize {
        1 << (self.packed_type & 0b11)
    }

    /// The elements' packed types follow the last element.
    fn element(self, kind: u8, index: usize) -> Option<Self> {
        let (start, length) = self.elements(kind).filter(|&(_, length)| index < length)?;
        let slot_width = self.element_width();
        let packed_type = *self.bytes.get(start + length * slot_width + index)?;
        Some(Self { bytes: self.bytes, slot: start + index * slot_width, slot_width, packed_type })
    }

    /// Where the elements start and how many there are, if the value is of this type.
    fn elements(self, kind: u8) -> Option<(usize, usize)> {
        let start = self.follow(self.slot, self.slot_width)?;
        let width = self.element_width();
        let length = self.unsigned(start.checked_sub(width)?, width)? as usize;
        (self.kind() == kind && length <= self.bytes.len()).then_some((start, length))
    }

    fn follow(self, position: usize, width: usize) -> Option<usize> {
        position.checked_sub(self.unsigned(position, width)? as usize)
    }

    fn unsigned(self, position: usize, width: usize) -> Option<u64> {
        let bytes = self.bytes.get(position..position + width)?;
        let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        matches!(width, 1 | 2 | 4 | 8).then_some(value)
    }
}
