//! Decoding a constant's elements: plain, packed into parts of bytes, or strings.

use tenon_core::{Bool, DType, Result, Tensor, Text, ensure, error};

use super::sparse;
use super::tensor::TensorInfo;

impl TensorInfo<'_> {
    /// The memory that its elements take once they are decoded.
    pub fn decoded_bytes(&self) -> Result<usize> {
        let count: usize = self.sizes.iter().product();
        Ok(match self.dtype()? {
            DType::String => count * size_of::<Text>() + self.data.len(),
            dtype => count * dtype.width(),
        })
    }

    /// A constant's elements, with the zeros of a sparse one filled in.
    pub fn decode(&self) -> Result<Tensor> {
        if !self.is_sparse() {
            return self.decode_first(&self.sizes);
        }
        ensure!(self.dtype()? != DType::String, "strings cannot be sparse");
        let stored_count = self.data.len() * 8 / self.bits()?;
        sparse::densify(self.sparsity, &self.decode_first(&[stored_count])?, &self.sizes)
    }

    /// As many elements as fill a shape. As in LiteRT, the buffer may be longer.
    fn decode_first(&self, sizes: &[usize]) -> Result<Tensor> {
        let count: usize = sizes.iter().product();
        let dtype = self.dtype()?;
        if dtype == DType::String {
            let strings = strings(self.data, count);
            let damaged = || error!(InvalidArgument, "its buffer does not hold {count} strings");
            return Tensor::new(sizes, &strings.ok_or_else(damaged)?);
        }

        let bits = self.bits()?;
        let needed = count.saturating_mul(bits).div_ceil(8);
        let given = self.data.len();
        ensure!(needed <= given, "its shape {sizes:?} takes {needed} bytes, but it has {given}");
        let bytes = &self.data[..needed];
        if dtype == DType::Bool {
            Tensor::new(sizes, &Vec::from_iter(bytes.iter().map(|&byte| Bool::from(byte != 0))))
        } else if bits < 8 {
            Tensor::from_bytes(dtype, sizes, &unpack(bytes, count, bits, dtype.is_signed_integer()))
        } else {
            Tensor::from_bytes(dtype, sizes, bytes)
        }
    }
}

/// Gives each integer of a few bits a byte. The first is in a byte's lowest bits.
fn unpack(bytes: &[u8], count: usize, bits: usize, is_signed: bool) -> Vec<u8> {
    let unused_bits = 8 - bits;
    let element = |index: usize| {
        let first_bit = index * bits;
        let at_top = bytes[first_bit / 8] << (unused_bits - first_bit % 8);
        if is_signed { (at_top.cast_signed() >> unused_bits) as u8 } else { at_top >> unused_bits }
    };
    (0..count).map(element).collect()
}

/// The buffer starts with int32s: the number of strings, where each starts, and where the last ends.
fn strings(buffer: &[u8], count: usize) -> Option<Vec<Text>> {
    let (words, _) = buffer.as_chunks();
    let word = |index: usize| Some(u32::from_le_bytes(*words.get(index)?) as usize);
    if count > 0 && word(0)? != count {
        return None;
    }
    (1..=count).map(|index| Some(Text::from(buffer.get(word(index)?..word(index + 1)?)?))).collect()
}
