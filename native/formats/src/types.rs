//! TensorFlow's data types and shapes, to and from core's.

use std::fmt;

use tenon_core::{DType, Dim, Result, Shape, error};

use crate::proto::{self, TYPE_NAMES, TensorShapeProto};

/// A type as TensorFlow numbers it in its `DataType` enum. Not all of them have a [`DType`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataType(pub i32);

/// TensorFlow's number for each of core's types.
const CODES: [(DType, i32); 17] = [
    (DType::F32, 1),
    (DType::F64, 2),
    (DType::I32, 3),
    (DType::U8, 4),
    (DType::I16, 5),
    (DType::I8, 6),
    (DType::String, 7),
    (DType::Complex64, 8),
    (DType::I64, 9),
    (DType::Bool, 10),
    (DType::BF16, 14),
    (DType::U16, 17),
    (DType::Complex128, 18),
    (DType::F16, 19),
    (DType::Variant, 21),
    (DType::U32, 22),
    (DType::U64, 23),
];

/// The quantised types `qint8`, `quint8`, `qint32`, `qint16` and `quint16`. Their tensors are plain
/// integers, so only the node or the file that declares such a type tells it apart.
const QUANTIZED_CODES: [(DType, i32); 5] =
    [(DType::I8, 11), (DType::U8, 12), (DType::I32, 13), (DType::I16, 15), (DType::U16, 16)];

/// The type of a reference to a variable has the number of the variable's type plus this.
const REFERENCE_OFFSET: i32 = 100;

impl DataType {
    /// The type of an output of an unregistered op, such as a custom one, when no node that reads
    /// the output declares its type.
    pub const UNKNOWN: Self = Self(0);
    /// The type of the handle of a variable, a table, an iterator or a queue.
    pub const RESOURCE: Self = Self(20);

    /// The type of a tensor with such elements, or `Unimplemented`.
    pub fn dtype(self) -> Result<DType> {
        let mut codes = CODES.iter().chain(&QUANTIZED_CODES);
        let known = codes.find(|(_, code)| *code == self.0).map(|(dtype, _)| *dtype);
        known.ok_or_else(|| error!(Unimplemented, "tensors of type {self} are not supported"))
    }

    /// Whether a tensor of core's type can be one of this type.
    pub fn is_stored_as(self, dtype: DType) -> bool {
        self == dtype.into() || QUANTIZED_CODES.contains(&(dtype, self.0))
    }

    /// The variable's type if this is that of a reference, and otherwise this type.
    pub fn dereferenced(self) -> Self {
        if self.0 > REFERENCE_OFFSET { Self(self.0 - REFERENCE_OFFSET) } else { self }
    }

    /// The names of some types with commas between them, for an error.
    pub fn list(types: &[Self]) -> String {
        Vec::from_iter(types.iter().map(Self::to_string)).join(", ")
    }
}

impl From<DType> for DataType {
    fn from(dtype: DType) -> Self {
        Self(CODES.iter().find(|(own, _)| *own == dtype).expect("every type has a code").1)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match TYPE_NAMES.iter().find(|(code, _)| *code == self.0) {
            Some((_, name)) => f.write_str(name),
            None => write!(f, "unknown ({})", self.0),
        }
    }
}

/// In the message an unknown size is -1.
impl From<&TensorShapeProto> for Shape {
    fn from(shape: &TensorShapeProto) -> Self {
        let dim = |dim: &proto::Dim| usize::try_from(dim.size).map_or(Dim::UNKNOWN, Dim::from);
        if shape.unknown_rank { Self::UNKNOWN } else { shape.dim.iter().map(dim).collect() }
    }
}

impl From<&Shape> for TensorShapeProto {
    fn from(shape: &Shape) -> Self {
        let dim = |dim: &Dim| proto::Dim { size: dim.known().unwrap_or(-1), name: String::new() };
        let dim = shape.dims().unwrap_or_default().iter().map(dim).collect();
        Self { dim, unknown_rank: shape.rank().is_none() }
    }
}
