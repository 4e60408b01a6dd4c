//! Tensors to and from strings that hold a `TensorProto`.

use prost::Message;
use prost::encoding::encode_varint;
use tenon_core::{
    DType, Environment, Error, ErrorKind, Fact, Result, Shape, Tensor, Text, account, ensure, error,
};
use tenon_formats::proto::TensorProto;
use tenon_formats::{DataType, Literal};

use crate::elements::scalar_string;
use crate::kernel::HostKernel;

/// The last value in a message repeats to the end of its tensor, so a few bytes can claim any size.
/// One run of a kernel makes no more than this out of such values.
const MOST_REPEATED_BYTES: usize = 256 << 20;

/// The most memory that one byte of a message takes without any repetition. An empty string takes
/// one byte there.
const MOST_BYTES_PER_BYTE: usize = size_of::<Text>();

/// How a message stores strings. Numbers are always packed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strings {
    /// Each in a field of its own.
    Listed,
    /// In one field: all their lengths as varints, and then all their bytes.
    Packed,
}

/// The message for a tensor whose type a graph declares so, with the same bytes as TensorFlow's.
pub(crate) fn serialize(tensor: &Tensor, data_type: DataType, strings: Strings) -> Result<Text> {
    if tensor.dtype() == DType::Variant {
        return Err(error!(Unimplemented, "a variant cannot be serialized"));
    }
    let mut proto = TensorProto { dtype: data_type.0, ..Literal::from(tensor.clone()).to_proto() };
    if strings == Strings::Packed && tensor.dtype() == DType::String {
        let mut content = Vec::new();
        for string in &proto.string_val {
            encode_varint(string.len() as u64, &mut content);
        }
        content.extend(proto.string_val.drain(..).flatten());
        proto.tensor_content = content.into();
    }
    account::admit(proto.encoded_len())?;
    Ok(proto.encode_to_vec())
}

/// Parses the messages of one run of a kernel, which share a bound on their memory.
pub(crate) struct Parser {
    repeated_bytes_left: usize,
}

impl Parser {
    pub fn new() -> Self {
        Self { repeated_bytes_left: MOST_REPEATED_BYTES }
    }

    /// The tensor in a message, which must have this type.
    pub fn parse(&mut self, message: &[u8], data_type: DataType) -> Result<Tensor> {
        let proto = TensorProto::decode(message).map_err(|cause| malformed(&cause))?;
        let found = DataType(proto.dtype);
        ensure!(found == data_type, "the serialized tensor holds {found}, not {data_type}");

        let shape = proto.tensor_shape.as_ref().map_or(Shape::SCALAR, Shape::from);
        let Some(sizes) = shape.sizes() else {
            return Err(malformed(&format_args!("it has the shape {shape}")));
        };
        let bytes = bytes_in_memory(&proto, found.dtype()?, tenon_core::element_count(&sizes)?);
        let repeated = bytes.saturating_sub(message.len() * MOST_BYTES_PER_BYTE);
        let Some(left) = self.repeated_bytes_left.checked_sub(repeated) else {
            let length = message.len();
            return Err(error!(
                ResourceExhausted,
                "a serialized tensor of {length} bytes claims {found}{shape}, which is too large"
            ));
        };
        self.repeated_bytes_left = left;
        account::admit(bytes)?;

        Literal::from(proto).tensor().map_err(|cause| match cause.kind() {
            ErrorKind::InvalidArgument | ErrorKind::DataLoss => malformed(&cause),
            _ => cause,
        })
    }
}

/// The memory for so many elements, with the copies of a string that repeats.
fn bytes_in_memory(proto: &TensorProto, dtype: DType, count: usize) -> usize {
    if dtype != DType::String {
        return count * dtype.width();
    }
    Literal::repeated_string_bytes(proto).saturating_add(count * size_of::<Text>())
}

fn malformed(cause: &dyn std::fmt::Display) -> Error {
    error!(InvalidArgument, "the serialized tensor cannot be parsed: {cause}")
}

/// Serializes its input, to a scalar string.
pub struct SerializeTensor {
    /// The type that the message states.
    pub data_type: DataType,
}

impl HostKernel for SerializeTensor {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        Ok(vec![scalar_string(serialize(&inputs[0], self.data_type, Strings::Listed)?)?])
    }
}

/// Parses a scalar string, to a tensor of any shape.
pub struct ParseTensor {
    /// The type that the message must state.
    pub data_type: DataType,
}

impl HostKernel for ParseTensor {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        inputs[0].dims_of_rank(0, "the serialized tensor")?;
        Ok(vec![Shape::UNKNOWN])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        Ok(vec![Parser::new().parse(&inputs[0].data::<Text>()[0], self.data_type)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A message in which one string fills a vector of this length.
    fn repeated(string: &[u8], length: usize) -> Vec<u8> {
        let proto = TensorProto {
            dtype: DataType::from(DType::String).0,
            tensor_shape: Some((&Shape::of_sizes(&[length])).into()),
            string_val: vec![string.to_vec()],
            ..TensorProto::default()
        };
        proto.encode_to_vec()
    }

    #[test]
    fn a_repeated_value_cannot_claim_any_amount_of_memory() {
        for message in [repeated(b"", 1 << 40), repeated(&[0; 1 << 16], 1 << 16)] {
            let error = Parser::new().parse(&message, DType::String.into()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::ResourceExhausted, "{error}");
        }
    }

    #[test]
    fn the_messages_of_one_run_share_the_bound() {
        let message = repeated(b"tenon", 1000);
        let mut parser = Parser { repeated_bytes_left: 40_000 };
        assert_eq!(parser.parse(&message, DType::String.into()).unwrap().len(), 1000);
        assert!(parser.parse(&message, DType::String.into()).is_err());
    }
}
