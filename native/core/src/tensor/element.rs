//! The Rust type that stands for each [`DType`], and the macro that goes from one to the other.

use std::fmt;

use bytemuck::{Pod, Zeroable};
pub use half::{bf16, f16};
// These are named for the bits of one part, and a `DType` for those of both.
pub use num_complex::{Complex32, Complex64};

use crate::{DType, Storage};

/// A string element: any bytes, as in TensorFlow.
pub type Text = Vec<u8>;

/// A boolean element. Unlike `bool` it is valid for any byte, which matters because buffers are
/// reused without being cleared.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl Bool {
    /// Whether the byte is not zero.
    #[inline]
    pub const fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    #[inline]
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl PartialEq for Bool {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// The Rust type that holds the elements of one [`DType`].
pub trait Element: Clone + Default + PartialEq + fmt::Debug + Send + Sync + 'static {
    /// The type at run time.
    const DTYPE: DType;

    /// The storage as elements of this type, or `None` if it is not such memory on the host.
    fn view(storage: &Storage) -> Option<&[Self]>;

    /// The same as [`Self::view`], for writing.
    fn view_mut(storage: &mut Storage) -> Option<&mut [Self]>;
}

/// Implements [`Element`] for types that are plain bytes of a fixed width.
macro_rules! plain_elements {
    ($($element:ty => $dtype:ident),+) => {$(
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;

            #[inline]
            fn view(storage: &Storage) -> Option<&[Self]> {
                storage.bytes().map(bytemuck::cast_slice)
            }

            #[inline]
            fn view_mut(storage: &mut Storage) -> Option<&mut [Self]> {
                storage.bytes_mut().map(bytemuck::cast_slice_mut)
            }
        }
    )+};
}

plain_elements!(
    f32 => F32, f64 => F64, f16 => F16, bf16 => BF16, i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64, Bool => Bool, Complex32 => Complex64,
    Complex64 => Complex128
);

impl Element for Text {
    const DTYPE: DType = DType::String;

    fn view(storage: &Storage) -> Option<&[Self]> {
        if let Storage::Strings(strings) = storage { Some(strings) } else { None }
    }

    fn view_mut(storage: &mut Storage) -> Option<&mut [Self]> {
        if let Storage::Strings(strings) = storage { Some(strings) } else { None }
    }
}

/// Evaluates an expression with `T` bound to the [`Element`] of a [`DType`].
///
/// The types are a list, or one of the groups `floats`, `integers` and `reals`.
///
/// ```
/// # use tenon_core::{DType, dispatch};
/// assert_eq!(dispatch!(DType::I16, integers, T => T::BITS, _ => 0), 16);
/// assert_eq!(dispatch!(DType::I16, [u8, u16], T => T::BITS, _ => 0), 0);
/// ```
#[macro_export]
macro_rules! dispatch {
    ($dtype:expr, floats, $($arms:tt)+) => {
        $crate::dispatch!($dtype, [f32, f64, $crate::f16, $crate::bf16], $($arms)+)
    };
    ($dtype:expr, integers, $($arms:tt)+) => {
        $crate::dispatch!($dtype, [i8, i16, i32, i64, u8, u16, u32, u64], $($arms)+)
    };
    ($dtype:expr, reals, $($arms:tt)+) => {
        $crate::dispatch!(
            $dtype,
            [f32, f64, $crate::f16, $crate::bf16, i8, i16, i32, i64, u8, u16, u32, u64],
            $($arms)+
        )
    };
    ($dtype:expr, [$($element:ty),+], $T:ident => $body:expr, _ => $otherwise:expr $(,)?) => {
        match $dtype {
            $(<$element as $crate::Element>::DTYPE => {
                type $T = $element;
                $body
            })+
            #[allow(unreachable_patterns)]
            _ => $otherwise,
        }
    };
}
