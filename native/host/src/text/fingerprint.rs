//! Hashes of the rows of a tensor.

use farmhash2::fingerprint64;
use tenon_core::pattern::Part::{AnyAxes, Axis, Size};
use tenon_core::pattern::{SCALAR, match_shapes};
use tenon_core::{DType, Fact, Result, Shape, Tensor, Text, ensure};

use super::quote::quoted;
use crate::elements::row_width;
use crate::kernel::FillKernel;

const METHOD: &[u8] = b"farmhash64";
const HASH_BYTES: usize = size_of::<u64>();

/// Hashes each slice along the first axis of a tensor of numbers or strings.
///
/// It takes the tensor and the name of the method, and gives 8 bytes for each slice.
pub struct Fingerprint;

impl FillKernel for Fingerprint {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let complaint = "the data must have an axis, and the method must be a scalar";
        let sizes = match_shapes(inputs, &[&[Axis('n'), AnyAxes], SCALAR], complaint)?;
        ensure!(inputs[0].dtype != DType::Variant, "a variant has no fingerprint");
        if let Some(method) = inputs[1].constant() {
            let method = &method.data::<Text>()[0];
            ensure!(method == METHOD, "the method must be farmhash64, not {}", quoted(method));
        }
        Ok(sizes.shape(&[Axis('n'), Size(HASH_BYTES)]))
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let data = &inputs[0];
        let width = row_width(data);
        for (row, slot) in output.bytes_mut().chunks_exact_mut(HASH_BYTES).enumerate() {
            let hash = if data.dtype() == DType::String {
                of_strings(&data.data()[row * width..][..width])
            } else {
                let length = width * data.dtype().width();
                fingerprint64(&data.bytes()[row * length..][..length])
            };
            slot.copy_from_slice(&hash.to_le_bytes());
        }
        Ok(())
    }
}

/// Several strings have the hash of their hashes.
fn of_strings(strings: &[Text]) -> u64 {
    if let [only] = strings {
        return fingerprint64(only);
    }
    let hashes = strings.iter().flat_map(|text| fingerprint64(text).to_le_bytes());
    fingerprint64(&Vec::from_iter(hashes))
}
