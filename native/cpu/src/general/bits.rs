//! Elements as mere bits, for ops that only move data.
//!
//! Such an op is compiled once for each width and once for strings, instead of once for each type.

use tenon_core::{Tensor, Text};

/// What an element is moved as: unsigned integers of its width, or a string.
pub(super) trait Bits: Clone + Default + Send + Sync + 'static {
    /// The elements of a tensor whose type has this width.
    fn of(tensor: &Tensor) -> &[Self];
    fn of_mut(tensor: &mut Tensor) -> &mut [Self];
}

macro_rules! impl_bits {
    ($($unsigned:ty),+) => {$(
        impl Bits for $unsigned {
            fn of(tensor: &Tensor) -> &[Self] {
                bytemuck::cast_slice(tensor.bytes())
            }

            fn of_mut(tensor: &mut Tensor) -> &mut [Self] {
                bytemuck::cast_slice_mut(tensor.bytes_mut())
            }
        }
    )+};
}

impl_bits!(u8, u16, u32, u64, [u64; 2]);

impl Bits for Text {
    fn of(tensor: &Tensor) -> &[Self] {
        tensor.data()
    }

    fn of_mut(tensor: &mut Tensor) -> &mut [Self] {
        tensor.data_mut()
    }
}

/// Calls a generic function with the [`Bits`] of a `DType` as its type parameter.
macro_rules! by_width {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype.width() {
            1 => $function::<u8>($($argument),*),
            2 => $function::<u16>($($argument),*),
            4 => $function::<u32>($($argument),*),
            8 => $function::<u64>($($argument),*),
            16 => $function::<[u64; 2]>($($argument),*),
            // Only strings have no fixed width.
            _ => $function::<tenon_core::Text>($($argument),*),
        }
    };
}

pub(super) use by_width;
