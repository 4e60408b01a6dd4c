//! A tensor that is written in a graph, to and from its `TensorProto`.
//!
//! The message has the elements either packed in `tensor_content`, or in a list for their type. The
//! last value of a list repeats to the end of the tensor, so a few bytes can stand for gigabytes.

use std::sync::{Arc, OnceLock};

use prost::Message;
use prost::bytes::Bytes;
use tenon_core::{
    Bool, Complex32, Complex64, DType, Element, Result, Shape, Tensor, Text, account, bf16,
    element_count, error, f16, limit, refuse,
};

use crate::proto::TensorProto;
use crate::{DataType, strings};

/// A literal of up to this many elements is decoded at once, however short its message is.
const SMALL_ELEMENT_COUNT: usize = 1024;

/// Copies of a last string may add so many bytes to a literal that is decoded at once.
const SMALL_REPEATED_BYTES: usize = 1 << 16;

/// The value of a tensor attribute. It is decoded once, and clones share the result.
#[derive(Clone, Debug)]
pub struct Literal(Form);

#[derive(Clone, Debug)]
enum Form {
    Decoded(Tensor, DataType),
    Deferred(Arc<Deferred>),
}

/// A literal that is decoded only when a run needs it. It is malformed, is of a type that Tenon
/// lacks, or would be far larger than its message.
#[derive(Debug)]
struct Deferred {
    proto: TensorProto,
    decoded: OnceLock<Tensor>,
}

impl Literal {
    /// A literal of a type that [is stored as](DataType::is_stored_as) the tensor's.
    pub fn declared_as(data_type: DataType, tensor: Tensor) -> Self {
        Self(Form::Decoded(tensor, data_type))
    }

    /// The type that it declares. For a quantised type, the tensor has plain integers.
    pub fn data_type(&self) -> DataType {
        match &self.0 {
            Form::Decoded(_, data_type) => *data_type,
            Form::Deferred(deferred) => DataType(deferred.proto.dtype),
        }
    }

    /// The tensor. It fails if the message is malformed or its type is not supported.
    pub fn tensor(&self) -> Result<Tensor> {
        let deferred = match &self.0 {
            Form::Decoded(tensor, _) => return Ok(tensor.clone()),
            Form::Deferred(deferred) => deferred,
        };
        if let Some(tensor) = deferred.decoded.get() {
            return Ok(tensor.clone());
        }
        let tensor = decode(&deferred.proto)?;
        Ok(deferred.decoded.get_or_init(|| tensor).clone())
    }

    /// The bytes of the copies that fill a message's tensor of strings, after its last one.
    pub fn repeated_string_bytes(proto: &TensorProto) -> usize {
        let count = shape(proto).count().size().unwrap_or(0);
        let copies = count.saturating_sub(proto.string_val.len());
        copies.saturating_mul(proto.string_val.last().map_or(0, Vec::len))
    }

    /// The declared shape of a literal that was not decoded at import.
    pub fn deferred_shape(&self) -> Option<Shape> {
        if let Form::Deferred(deferred) = &self.0 { Some(shape(&deferred.proto)) } else { None }
    }

    /// The literal as a message. The bytes of numbers are shared with it, and not copied.
    pub fn to_proto(&self) -> TensorProto {
        let tensor = match &self.0 {
            Form::Decoded(tensor, _) => tensor,
            Form::Deferred(deferred) => return deferred.proto.clone(),
        };
        let mut proto = TensorProto {
            dtype: self.data_type().0,
            tensor_shape: Some((&Shape::of_sizes(tensor.shape())).into()),
            ..TensorProto::default()
        };
        match tensor.dtype() {
            DType::String => proto.string_val = tensor.data::<Text>().to_vec(),
            _ => proto.tensor_content = Bytes::from_owner(TensorBytes(tensor.clone())),
        }
        proto
    }
}

/// Lends a tensor's bytes to a message.
struct TensorBytes(Tensor);

impl AsRef<[u8]> for TensorBytes {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl From<Tensor> for Literal {
    fn from(tensor: Tensor) -> Self {
        Self::declared_as(tensor.dtype().into(), tensor)
    }
}

impl From<TensorProto> for Literal {
    fn from(mut proto: TensorProto) -> Self {
        let is_cheap = |count| count <= SMALL_ELEMENT_COUNT || count <= proto.encoded_len();
        if shape(&proto).count().size().is_some_and(is_cheap)
            && Self::repeated_string_bytes(&proto) <= SMALL_REPEATED_BYTES
            && let Ok(tensor) = decode(&proto)
        {
            return Self::declared_as(DataType(proto.dtype), tensor);
        }
        // The content is a view of the file's bytes, and would keep all of them in memory.
        proto.tensor_content = Bytes::copy_from_slice(&proto.tensor_content);
        Self(Form::Deferred(Arc::new(Deferred { proto, decoded: OnceLock::new() })))
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Form::Decoded(a, a_type), Form::Decoded(b, b_type)) => a_type == b_type && a == b,
            (Form::Deferred(a), Form::Deferred(b)) => a.proto == b.proto,
            _ => false,
        }
    }
}

fn shape(proto: &TensorProto) -> Shape {
    proto.tensor_shape.as_ref().map_or(Shape::SCALAR, Shape::from)
}

fn decode(proto: &TensorProto) -> Result<Tensor> {
    let dtype = DataType(proto.dtype).dtype()?;
    let shape = shape(proto);
    let Some(sizes) = shape.sizes() else { refuse!("a constant cannot have the shape {shape}") };
    if proto.tensor_content.is_empty() {
        decode_list(dtype, &sizes, proto)
    } else {
        decode_packed(dtype, &sizes, &proto.tensor_content)
    }
}

fn decode_packed(dtype: DType, sizes: &[usize], mut content: &[u8]) -> Result<Tensor> {
    if dtype != DType::String {
        return Tensor::from_bytes(dtype, sizes, content);
    }
    let lengths = strings::take_lengths(element_count(sizes)?, &mut content)?;
    strings::split(sizes, &lengths, content)
}

fn decode_list(dtype: DType, sizes: &[usize], proto: &TensorProto) -> Result<Tensor> {
    // The narrow integers share one list, and the 16-bit floats another, which holds their bits.
    let ints = proto.int_val.iter();
    let halves = proto.half_val.iter();
    match dtype {
        DType::Variant => Err(error!(Unimplemented, "a constant variant is not supported")),
        DType::F32 => fill(sizes, proto.float_val.iter().copied()),
        DType::F64 => fill(sizes, proto.double_val.iter().copied()),
        DType::F16 => fill(sizes, halves.map(|&bits| f16::from_bits(bits as u16))),
        DType::BF16 => fill(sizes, halves.map(|&bits| bf16::from_bits(bits as u16))),
        DType::I8 => fill(sizes, ints.map(|&int| int as i8)),
        DType::I16 => fill(sizes, ints.map(|&int| int as i16)),
        DType::I32 => fill(sizes, ints.copied()),
        DType::I64 => fill(sizes, proto.int64_val.iter().copied()),
        DType::U8 => fill(sizes, ints.map(|&int| int as u8)),
        DType::U16 => fill(sizes, ints.map(|&int| int as u16)),
        DType::U32 => fill(sizes, proto.uint32_val.iter().copied()),
        DType::U64 => fill(sizes, proto.uint64_val.iter().copied()),
        DType::Bool => fill(sizes, proto.bool_val.iter().map(|&truth| Bool::from(truth))),
        DType::String => {
            // Each copy is an allocation of its own, which cannot fail with an error.
            let repeated = Literal::repeated_string_bytes(proto);
            limit::FILE_BYTES.check(repeated, "a constant repeats a string to too many bytes")?;
            account::admit(repeated)?;
            fill(sizes, proto.string_val.iter().cloned())
        }
        DType::Complex64 => {
            let pairs = proto.scomplex_val.chunks_exact(2);
            fill(sizes, pairs.map(|pair| Complex32::new(pair[0], pair[1])))
        }
        DType::Complex128 => {
            let pairs = proto.dcomplex_val.chunks_exact(2);
            fill(sizes, pairs.map(|pair| Complex64::new(pair[0], pair[1])))
        }
    }
}

/// A tensor of these values, the last of which repeats to the end.
fn fill<T: Element>(sizes: &[usize], values: impl ExactSizeIterator<Item = T>) -> Result<Tensor> {
    let mut tensor = Tensor::zeros(T::DTYPE, sizes)?;
    let count = values.len().min(tensor.len());
    let (given, rest) = tensor.data_mut::<T>().split_at_mut(count);
    for (element, value) in given.iter_mut().zip(values) {
        *element = value;
    }
    if let Some(last) = given.last() {
        rest.fill(last.clone());
    }
    Ok(tensor)
}

#[cfg(test)]
mod tests {
    use tenon_core::ErrorKind;

    use super::*;

    #[test]
    fn a_long_string_that_repeats_is_not_expanded_past_the_limit() {
        const MEBI: usize = 1 << 20;
        let literal = Literal::from(TensorProto {
            dtype: DataType::from(DType::String).0,
            tensor_shape: Some((&Shape::of_sizes(&[MEBI])).into()),
            string_val: vec![vec![b'a'; MEBI]],
            ..TensorProto::default()
        });
        assert_eq!(literal.deferred_shape(), Some(Shape::of_sizes(&[MEBI])));
        assert_eq!(literal.tensor().unwrap_err().kind(), ErrorKind::ResourceExhausted);
    }
}
