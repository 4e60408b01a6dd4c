//! Kernels on strings, which are sequences of bytes and need not be valid UTF-8.
//!
//! A function of one string implements [`StringFunction`], and [`EachString`] applies it to a whole
//! tensor. A kernel that makes several tokens of each string gives them as one flat vector, with
//! row splits or sparse indices beside it.

mod as_string;
mod base64;
mod buckets;
mod case;
mod compressed;
mod csv;
mod each;
mod encoding;
mod fingerprint;
mod join;
mod ngrams;
mod normalize;
mod number;
mod printf;
mod quote;
mod raw;
mod re2;
mod re2_classes;
mod regex;
mod script;
mod split;
mod substring;
mod template;
mod unicode;
mod whitespace;

pub use self::as_string::AsString;
pub use self::base64::{DecodeBase64, EncodeBase64};
pub use self::buckets::{HashBucket, StringHash};
pub use self::case::{Case, ChangeCase, Charset};
pub use self::compressed::Decompress;
pub use self::csv::DecodeCsv;
pub use self::each::{EachString, StringFunction};
pub use self::encoding::{ByteOrder, Encoding, OutputEncoding};
pub use self::fingerprint::Fingerprint;
pub use self::join::{JoinAlongAxes, JoinInputs, JoinSegments};
pub use self::ngrams::NGrams;
pub use self::normalize::{FindSourceOffsets, Normalize, NormalizeWithOffsetMaps};
pub use self::number::ParseNumbers;
pub use self::printf::{Conversion, Flag, Notation};
pub(crate) use self::quote::quoted;
pub use self::raw::{DecodePaddedRaw, DecodeRaw, NumberLayout};
pub(crate) use self::regex::{Anchoring, Compiled, RegexCache};
pub use self::regex::{RegexFullMatch, RegexReplace};
pub use self::script::UnicodeScript;
pub use self::split::Split;
pub(crate) use self::split::before_zero;
pub use self::substring::{Length, Substring, Unit};
pub use self::template::FillTemplate;
pub use self::unicode::{ErrorHandling, OnError, UnicodeDecode, UnicodeEncode, UnicodeTranscode};
pub use self::whitespace::Strip;
pub(crate) use self::whitespace::strip;
