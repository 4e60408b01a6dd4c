//! The protobuf messages in a serialized `tf.train.Example` or `SequenceExample`.
//!
//! They are read in place, since a message of its own for each of a batch's many small features
//! would take longer to allocate than to decode. A feature stays encoded until it is asked for.

use prost::DecodeError;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use tenon_core::{DType, Error, Result, Text, error};

/// The field of a list or a map that holds its items.
const ITEMS: u32 = 1;
const ENTRY_KEY: u32 = 1;
const ENTRY_VALUE: u32 = 2;

/// The maps of a record, by their fields. An `Example` has only the first.
#[derive(Clone, Copy, PartialEq)]
pub enum Map {
    Features = 1,
    FeatureLists = 2,
}

/// An entry of a map. Its value is an encoded `Feature` or `FeatureList`.
pub struct Entry<'a> {
    pub map: Map,
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// The payload of one field.
enum Field<'a> {
    Varint(u64),
    FourBytes([u8; 4]),
    Delimited(&'a [u8]),
    /// None of these messages has a field of another wire type.
    Other,
}

impl<'a> Field<'a> {
    fn delimited(self) -> Result<&'a [u8]> {
        match self {
            Self::Delimited(bytes) => Ok(bytes),
            _ => Err(wrong_type()),
        }
    }
}

/// Appends the entries of a record's maps.
pub fn read_entries<'a>(record: &'a [u8], entries: &mut Vec<Entry<'a>>) -> Result<()> {
    for_each_field(record, |number, field| {
        let maps = [Map::Features, Map::FeatureLists];
        let Some(map) = maps.into_iter().find(|&map| map as u32 == number) else { return Ok(()) };
        for_each_item(field.delimited()?, |encoded| {
            let mut entry = Entry { map, key: &[], value: &[] };
            for_each_field(encoded, |number, field| {
                match number {
                    ENTRY_KEY => entry.key = field.delimited()?,
                    ENTRY_VALUE => entry.value = field.delimited()?,
                    _ => {}
                }
                Ok(())
            })?;
            entries.push(entry);
            Ok(())
        })
    })
}

/// Visits the encoded lists of a `Feature`, each with the type of its values. There is usually one.
pub fn for_each_list(
    feature: &[u8],
    mut visit: impl FnMut(DType, &[u8]) -> Result<()>,
) -> Result<()> {
    for_each_field(feature, |number, field| match number {
        1 => visit(DType::String, field.delimited()?),
        2 => visit(DType::F32, field.delimited()?),
        3 => visit(DType::I64, field.delimited()?),
        _ => Ok(()),
    })
}

/// Visits the items of a `BytesList`, the features of a `FeatureList`, or the entries of a map.
pub fn for_each_item<'a>(
    list: &'a [u8],
    mut visit: impl FnMut(&'a [u8]) -> Result<()>,
) -> Result<()> {
    for_each_field(
        list,
        |number, field| if number == ITEMS { visit(field.delimited()?) } else { Ok(()) },
    )
}

/// Appends the values of a `BytesList`.
pub fn read_strings(list: &[u8], values: &mut Vec<Text>) -> Result<()> {
    for_each_item(list, |item| {
        values.push(item.to_vec());
        Ok(())
    })
}

/// Appends the values of a `FloatList`, which may be packed into one field or not.
pub fn read_floats(list: &[u8], values: &mut Vec<f32>) -> Result<()> {
    for_each_field(list, |number, field| {
        match (number, field) {
            (ITEMS, Field::FourBytes(bytes)) => values.push(f32::from_le_bytes(bytes)),
            (ITEMS, Field::Delimited(packed)) => {
                let (floats, []) = packed.as_chunks() else { return Err(truncated()) };
                values.extend(floats.iter().copied().map(f32::from_le_bytes));
            }
            (ITEMS, _) => return Err(wrong_type()),
            _ => {}
        }
        Ok(())
    })
}

/// Appends the values of an `Int64List`, which may be packed into one field or not.
pub fn read_ints(list: &[u8], values: &mut Vec<i64>) -> Result<()> {
    for_each_field(list, |number, field| {
        match (number, field) {
            (ITEMS, Field::Varint(value)) => values.push(value as i64),
            (ITEMS, Field::Delimited(mut packed)) => {
                while !packed.is_empty() {
                    values.push(decode_varint(&mut packed).map_err(malformed)? as i64);
                }
            }
            (ITEMS, _) => return Err(wrong_type()),
            _ => {}
        }
        Ok(())
    })
}

/// Visits the number and the payload of each of a message's fields.
fn for_each_field<'a>(
    mut rest: &'a [u8],
    mut visit: impl FnMut(u32, Field<'a>) -> Result<()>,
) -> Result<()> {
    while !rest.is_empty() {
        let (number, field) = match take_short_field(&mut rest) {
            Some(short) => short,
            None => take_field(&mut rest)?,
        };
        visit(number, field)?;
    }
    Ok(())
}

/// Takes the usual kind of field, whose key and length are one byte each.
#[inline(always)]
fn take_short_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    // A key's three lowest bits are its wire type, and the others its number, which is never 0.
    let &[key @ 0x08..0x80, length @ ..0x80, ref after @ ..] = *rest else { return None };
    if key & 7 != WireType::LengthDelimited as u8 {
        return None;
    }
    let (payload, after) = after.split_at_checked(length.into())?;
    *rest = after;
    Some((u32::from(key >> 3), Field::Delimited(payload)))
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Field<'a>)> {
    let (number, wire_type) = decode_key(rest).map_err(malformed)?;
    let field = match wire_type {
        WireType::LengthDelimited => {
            let length = decode_varint(rest).map_err(malformed)?.try_into().unwrap_or(usize::MAX);
            Field::Delimited(rest.split_off(..length).ok_or_else(truncated)?)
        }
        WireType::Varint => Field::Varint(decode_varint(rest).map_err(malformed)?),
        WireType::ThirtyTwoBit => {
            let (&bytes, after) = rest.split_first_chunk().ok_or_else(truncated)?;
            *rest = after;
            Field::FourBytes(bytes)
        }
        _ => {
            skip_field(wire_type, number, rest, DecodeContext::default()).map_err(malformed)?;
            Field::Other
        }
    };
    Ok((number, field))
}

fn malformed(why: DecodeError) -> Error {
    error!(InvalidArgument, "it is not a serialized Example: {why}")
}

fn truncated() -> Error {
    error!(InvalidArgument, "it is not a serialized Example: a field is truncated")
}

fn wrong_type() -> Error {
    error!(InvalidArgument, "it is not a serialized Example: a field has the wrong wire type")
}
