//! Decodes a message from Java. A message is one byte array, with its values one after another,
//! little-endian. Java's side comes from the same build, so a malformed message is a bug, and
//! panics. An `Arc` arrives as a *handle*: its id in the table of the objects that Java holds.

use std::sync::Arc;

use jni::Env;
use jni::objects::{JByteArray, JObject};
use tenon_engine::Result;

use crate::handles::{self, Held};
use crate::jvm::{EdgeResult, copy_from_java, reserve};

/// A value that Java can put in a message.
pub trait Decode: Sized {
    /// Reads the value that comes next. It fails if a handle is closed or memory is out.
    fn decode(reader: &mut Reader) -> Result<Self>;
}

/// The part of a message that has not been read yet.
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(message: &'a [u8]) -> Self {
        Self { rest: message }
    }

    /// Reads the next value.
    #[inline]
    pub fn read<T: Decode>(&mut self) -> Result<T> {
        T::decode(self)
    }

    /// Reads the length of a list.
    #[inline]
    pub(super) fn length(&mut self) -> usize {
        u32::from_le_bytes(self.take_array()) as usize
    }

    /// Reads a value of the type `bytes`, without copying it.
    #[inline]
    pub(super) fn bytes(&mut self) -> &'a [u8] {
        let length = self.length();
        self.take(length)
    }

    #[inline]
    fn take(&mut self, length: usize) -> &'a [u8] {
        self.rest.split_off(..length).expect("the message is complete")
    }

    #[inline]
    fn take_array<const N: usize>(&mut self) -> [u8; N] {
        self.take(N).try_into().expect("the slice has N bytes")
    }
}

macro_rules! decode_numbers {
    ($($number:ty),*) => {$(
        impl Decode for $number {
            #[inline]
            fn decode(reader: &mut Reader) -> Result<Self> {
                Ok(Self::from_le_bytes(reader.take_array()))
            }
        }
    )*};
}

decode_numbers!(i32, u32, i64, u64, f32, f64);

impl Decode for usize {
    #[inline]
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(reader.read::<u64>()?.try_into().unwrap_or(usize::MAX))
    }
}

impl Decode for bool {
    #[inline]
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(reader.take_array() != [0])
    }
}

impl Decode for Vec<u8> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        let bytes = reader.bytes();
        let mut copy = Vec::new();
        reserve(&mut copy, bytes.len())?;
        copy.extend_from_slice(bytes);
        Ok(copy)
    }
}

impl Decode for String {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(String::from_utf8(reader.read()?).expect("Java writes valid UTF-8"))
    }
}

impl<T: Decode> Decode for Vec<T> {
    #[inline]
    fn decode(reader: &mut Reader) -> Result<Self> {
        let length = reader.length();
        let mut list = Vec::with_capacity(length);
        for _ in 0..length {
            list.push(reader.read()?);
        }
        Ok(list)
    }
}

impl<T: Decode> Decode for Option<T> {
    #[inline]
    fn decode(reader: &mut Reader) -> Result<Self> {
        let is_present: bool = reader.read()?;
        if is_present { Ok(Some(reader.read()?)) } else { Ok(None) }
    }
}

impl<T: Held> Decode for Arc<T> {
    fn decode(reader: &mut Reader) -> Result<Self> {
        handles::get(reader.read()?)
    }
}

/// Decodes the message in a Java `byte[]` that a call into Java has returned.
pub fn receive_message<T: Decode>(env: &mut Env, message: JObject) -> EdgeResult<T> {
    let message = env.cast_local::<JByteArray>(message)?;
    Ok(Reader::new(&copy_from_java(env, &message)?).read()?)
}
