//! Reading the bytes of strings as binary numbers. The numbers of a string form a new last axis.

use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, Text, ensure};

use super::encoding::ByteOrder;
use crate::integers::sizes;
use crate::kernel::HostKernel;

/// How numbers are stored in a string.
#[derive(Clone, Copy)]
pub struct NumberLayout {
    dtype: DType,
    order: ByteOrder,
}

impl NumberLayout {
    /// Fails for a type whose elements have no fixed size.
    pub fn new(dtype: DType, order: ByteOrder) -> Result<Self> {
        ensure!(dtype.width() > 0, "bytes cannot be read as {dtype}");
        Ok(Self { dtype, order })
    }

    /// The numbers in each string, once it is cut or padded with zeros to `length` bytes.
    fn decode(self, strings: &Tensor, length: usize) -> Result<Tensor> {
        let dtype = self.dtype;
        let width = dtype.width();
        ensure!(length.is_multiple_of(width), "{length} bytes are no whole number of {dtype}s");

        let mut numbers = Tensor::zeros(dtype, &[strings.shape(), &[length / width]].concat())?;
        let rows = numbers.bytes_mut().chunks_mut(length.max(1));
        for (row, text) in rows.zip(strings.data::<Text>()) {
            let kept = text.len().min(length);
            row[..kept].copy_from_slice(&text[..kept]);
        }

        if self.order != ByteOrder::NATIVE {
            // The two parts of a complex number keep their order.
            let part_width = dtype.real_part().width();
            numbers.bytes_mut().chunks_mut(part_width).for_each(<[u8]>::reverse);
        }
        Ok(numbers)
    }
}

/// Decodes strings that all have the same length.
pub struct DecodeRaw(pub NumberLayout);

impl HostKernel for DecodeRaw {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![with_last_axis(inputs[0], Dim::UNKNOWN)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let strings = inputs[0].data::<Text>();
        let length = strings.first().map_or(0, Vec::len);
        for other in strings.iter().map(Vec::len) {
            ensure!(other == length, "the strings must have one length, not {length} and {other}");
        }
        Ok(vec![self.0.decode(&inputs[0], length)?])
    }
}

/// Decodes strings after it has cut or padded them. The second input is their length in bytes.
pub struct DecodePaddedRaw(pub NumberLayout);

impl HostKernel for DecodePaddedRaw {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        inputs[1].dims_of_rank(0, "the length")?;
        let count = match inputs[1].int_parameter("the length")? {
            Some(length) if length > 0 => Dim::constant(length / self.0.dtype.width() as i64),
            _ => Dim::UNKNOWN,
        };
        Ok(vec![with_last_axis(inputs[0], count)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let length = sizes(&inputs[1], "the length")?[0];
        ensure!(length > 0, "the length must not be 0");
        Ok(vec![self.0.decode(&inputs[0], length)?])
    }
}

fn with_last_axis(strings: &Fact, size: Dim) -> Shape {
    strings.dims().map_or(Shape::UNKNOWN, |dims| [dims, &[size]].concat().into())
}
