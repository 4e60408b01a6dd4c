//! How values cross JNI: as JNI's own arguments and results, or packed into a message.
//!
//! A message is one byte array, with its values one after another and no names or padding.
//!
//! | Value | Encoding |
//! |---|---|
//! | a number | little-endian; a `usize` has 8 bytes |
//! | a `bool` | one byte |
//! | a list, bytes or a string | its length as a `u32`, then its elements; a string is UTF-8 |
//! | an optional | a `bool`, then the value if that is true |
//! | a record | its fields in the schema's order |
//! | a union | the variant's position as a `u32`, then its value |
//! | a handle | its id, which the receiver owns if it is Java |
//!
//! `leaves` has the engine's own types. The other ends are Java's `MessageWriter` and
//! `MessageReader` from the same build, so a malformed message is a bug, and reading it panics.

mod direct;
#[rustfmt::skip]
mod generated;
mod leaves;
mod reader;
mod writer;

pub use direct::{DirectBuffer, FromJava, IntoJava};
pub use reader::{Decode, Reader, receive_message};
pub use writer::{Encode, Writer, send_message};
