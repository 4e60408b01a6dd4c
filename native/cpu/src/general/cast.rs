//! Conversions between types, and the `Range` op, which rounds by the same rules.
//!
//! Each type converts to and from `Scalar`, which gives the conversion for every pair.

use half::slice::HalfFloatSliceExt;
use tenon_core::{
    Bool, Complex32, Complex64, DType, Element, Launch, Result, Tensor, Text, bf16, dispatch, f16,
    launch,
};

use super::KernelContext;
use super::chunks::in_chunks;
use super::elementwise::launch_map;
use super::number::{narrow_complex, widen_complex};

/// The estimated cost of copying a string, in simple operations. It decides how many threads work.
const STRING_COPY_STEPS: usize = 32;

/// Holds any element exactly. After inlining, nothing of it is left in a conversion's loop.
#[derive(Clone, Copy)]
enum Scalar {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Complex(Complex64),
}

/// A type that can be cast, which is any but strings.
trait Convert: Element + Copy + bytemuck::Pod {
    fn to_scalar(self) -> Scalar;
    fn from_scalar(scalar: Scalar) -> Self;
}

/// Implements [`Convert`] from the kind of scalar that a type gives, and the function that a float
/// goes through before `as`.
macro_rules! impl_convert {
    ($($type:ty: $kind:ident, $from_float:expr;)+) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Convert for $type {
            #[inline]
            fn to_scalar(self) -> Scalar {
                Scalar::$kind(self.into())
            }

            #[inline]
            fn from_scalar(scalar: Scalar) -> Self {
                match scalar {
                    Scalar::Signed(int) => int as Self,
                    Scalar::Unsigned(int) => int as Self,
                    Scalar::Float(float) => $from_float(float) as Self,
                    Scalar::Complex(z) => $from_float(z.re) as Self,
                }
            }
        }
    )+};
}

impl_convert! {
    i8: Signed, f64::from;
    i16: Signed, f64::from;
    i32: Signed, truncate_to_i32;
    i64: Signed, truncate_to_i64;
    u8: Unsigned, f64::from;
    u16: Unsigned, f64::from;
    u32: Unsigned, truncate_to_i64;
    u64: Unsigned, truncate_to_u64;
    f32: Float, f64::from;
    f64: Float, f64::from;
}

// What a float becomes if it is NaN or outside an integer type's range:
//
// - For 8 and 16 bits it is clamped, and NaN gives zero. That is what `as` does.
// - For int32 and int64 it gives the lowest integer, on every CPU. TensorFlow gets that from x86.
// - For uint32 and uint64 it goes through int64, except that a large uint64 is clamped.
//   TensorFlow's answer may differ there.

#[inline]
fn truncate_to_i32(float: f64) -> i32 {
    if float < -f64::from(i32::MIN) { float as i32 } else { i32::MIN }
}

#[inline]
fn truncate_to_i64(float: f64) -> i64 {
    if float < -(i64::MIN as f64) { float as i64 } else { i64::MIN }
}

#[inline]
fn truncate_to_u64(float: f64) -> u64 {
    if float >= 0.0 { float as u64 } else { truncate_to_i64(float) as u64 }
}

macro_rules! impl_convert_through_f32 {
    ($($half:ty),+) => {$(
        impl Convert for $half {
            #[inline]
            fn to_scalar(self) -> Scalar {
                self.to_f32().to_scalar()
            }

            #[inline]
            fn from_scalar(scalar: Scalar) -> Self {
                Self::from_f32(f32::from_scalar(scalar))
            }
        }
    )+};
}

impl_convert_through_f32!(f16, bf16);

impl Convert for Bool {
    #[inline]
    fn to_scalar(self) -> Scalar {
        Scalar::Unsigned(self.get().into())
    }

    #[inline]
    fn from_scalar(scalar: Scalar) -> Self {
        Self::from(match scalar {
            Scalar::Signed(int) => int != 0,
            Scalar::Unsigned(int) => int != 0,
            Scalar::Float(float) => float != 0.0,
            Scalar::Complex(z) => z.re != 0.0,
        })
    }
}

impl Convert for Complex32 {
    #[inline]
    fn to_scalar(self) -> Scalar {
        Scalar::Complex(widen_complex(self))
    }

    #[inline]
    fn from_scalar(scalar: Scalar) -> Self {
        if let Scalar::Complex(z) = scalar {
            narrow_complex(z)
        } else {
            f32::from_scalar(scalar).into()
        }
    }
}

impl Convert for Complex64 {
    #[inline]
    fn to_scalar(self) -> Scalar {
        Scalar::Complex(self)
    }

    #[inline]
    fn from_scalar(scalar: Scalar) -> Self {
        if let Scalar::Complex(z) = scalar { z } else { f64::from_scalar(scalar).into() }
    }
}

/// Evaluates an expression with `T` bound to a [`Convert`] type; `None` for strings.
macro_rules! fixed_width {
    ($dtype:expr, $T:ident => $body:expr) => {
        dispatch!(
            $dtype,
            [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64, Bool, Complex32, Complex64],
            $T => Some($body), _ => None
        )
    };
}

/// Converts between the bytes of two types, so that only the loop is compiled for each pair.
type Conversion = fn(&[u8], &mut [u8]);

fn convert<T: Convert, U: Convert>(source: &[u8], target: &mut [u8]) {
    let source: &[T] = bytemuck::cast_slice(source);
    let target: &mut [U] = bytemuck::cast_slice_mut(target);
    for (slot, x) in target.iter_mut().zip(source) {
        *slot = U::from_scalar(x.to_scalar());
    }
}

/// The loop for a pair of types, unless they are strings.
fn conversion(from: DType, to: DType) -> Option<Conversion> {
    // A CPU converts a slice of float16 in one instruction for each vector, if it has one.
    match (from, to) {
        (DType::F16, DType::F32) => Some(|source, target| {
            let target: &mut [f32] = bytemuck::cast_slice_mut(target);
            bytemuck::cast_slice::<u8, f16>(source)[..target.len()].convert_to_f32_slice(target);
        }),
        (DType::F32, DType::F16) => Some(|source, target| {
            let target: &mut [f16] = bytemuck::cast_slice_mut(target);
            target.convert_from_f32_slice(&bytemuck::cast_slice(source)[..target.len()]);
        }),
        _ => fixed_width!(from, T => fixed_width!(to, U => convert::<T, U> as Conversion))?,
    }
}

pub(super) fn specialize(context: KernelContext) -> Result<Launch> {
    let from = context.dtype();
    let to = context.outputs[0].dtype;
    let Some(conversion) = conversion(from, to) else {
        // Strings can only be cast to strings.
        let copy = Box::new(|x: &[Text], target: &mut [Text]| target.clone_from_slice(x));
        return launch_map(copy, STRING_COPY_STEPS, context);
    };

    let threads = context.threads;
    launch(move |_, inputs, outputs| {
        let source = inputs[0].bytes();
        // The output is divided as bytes, so the cost is the input bytes for each of those.
        let steps = from.width().div_ceil(to.width());
        in_chunks(&threads, outputs[0].bytes_mut(), to.width(), steps, &|start, chunk| {
            conversion(&source[start / to.width() * from.width()..], chunk);
        });
        Ok(())
    })
}

/// Writes integers as elements of any fixed-width type.
pub(super) fn store_ints(ints: &[i64], output: &mut Tensor) {
    let conversion = fixed_width!(output.dtype(), U => convert::<i64, U> as Conversion);
    conversion.expect("the type has a width")(bytemuck::cast_slice(ints), output.bytes_mut());
}

/// The kernel of `Range`. Its inputs are the start, the limit and the delta. The limit is not read
/// here, since the shape rule has already derived the output's length from it.
pub(super) fn range(context: KernelContext) -> Result<Launch> {
    dispatch!(context.dtype(), reals, T => launch(|_, inputs, outputs| {
        let start = inputs[0].data::<T>()[0];
        let delta = inputs[2].data::<T>()[0];
        for (slot, i) in outputs[0].data_mut().iter_mut().zip(0..) {
            *slot = range_element(start, delta, i);
        }
        Ok(())
    }), _ => Err(context.unsupported()))
}

/// `start + i × delta`, with each operation rounded to the type.
fn range_element<T: Convert>(start: T, delta: T, i: i64) -> T {
    let start = start.to_scalar();
    let delta = delta.to_scalar();
    let i = Scalar::Signed(i);
    if T::DTYPE.is_integer() {
        let [start, delta, i] = [start, delta, i].map(i64::from_scalar);
        return T::from_scalar(Scalar::Signed(start.wrapping_add(i.wrapping_mul(delta))));
    }

    let rounded = |scalar| f64::from_scalar(T::from_scalar(scalar).to_scalar());
    let distance = rounded(Scalar::Float(rounded(i) * rounded(delta)));
    T::from_scalar(Scalar::Float(rounded(start) + distance))
}
