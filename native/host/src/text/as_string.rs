//! Writing each element of a tensor as text.

use tenon_core::{Bool, DType, Environment, Fact, Result, Shape, Tensor, Text, dispatch, refuse};

use super::printf::Conversion;
use crate::elements::{collect, complex_at};
use crate::kernel::HostKernel;

/// Writes each element of its input with this `printf` conversion, such as `%8.3f`. The output has
/// the input's shape.
pub struct AsString(pub Conversion);

impl HostKernel for AsString {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![inputs[0].shape.clone()])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let input = &inputs[0];
        let strings = (0..input.len()).map(|position| format_element(input, position, self.0));
        Ok(vec![collect(input.shape(), strings)?])
    }
}

/// One element as text. A complex number is `(re,im)`, and a boolean is never padded.
#[allow(clippy::useless_conversion, reason = "the widest type of each list converts to itself")]
pub fn format_element(tensor: &Tensor, position: usize, conversion: Conversion) -> Result<Text> {
    match tensor.dtype() {
        DType::String => conversion.text(&tensor.data::<Text>()[position]),
        DType::Bool => Ok(tensor.data::<Bool>()[position].get().to_string().into_bytes()),
        DType::Complex64 | DType::Complex128 => {
            let number = complex_at(tensor, position);
            let real = conversion.float(number.re)?;
            let imaginary = conversion.float(number.im)?;
            Ok([b"(", &real[..], b",", &imaginary, b")"].concat())
        }
        dtype => {
            dispatch!(dtype, floats, T => {
                return conversion.float(tensor.data::<T>()[position].into());
            }, _ => {});
            dispatch!(dtype, [i8, i16, i32, i64], T => {
                return conversion.signed(tensor.data::<T>()[position].into());
            }, _ => {});
            dispatch!(dtype, [u8, u16, u32, u64], T => {
                conversion.unsigned(tensor.data::<T>()[position].into())
            }, _ => refuse!("{dtype} cannot be written as text"))
        }
    }
}
