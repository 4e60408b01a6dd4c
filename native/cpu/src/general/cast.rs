//! Conversions between types.

use tenon_core::{
    Bool, Complex32, Element, Launch, Result, Tensor, Text, bf16, dispatch, f16, launch,
};

use super::Site;
use super::elementwise::launch_map;
use super::walk::in_chunks;

/// Any element, exactly. Inlining leaves nothing of it in a conversion's loop.
#[derive(Clone, Copy)]
enum Scalar {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Complex(Complex32),
}

/// A type of fixed width.
trait Convert: Element + Copy + bytemuck::Pod {
    fn to_scalar(self) -> Scalar;
    fn from_scalar(scalar: Scalar) -> Self;
}

macro_rules! converts {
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
                    Scalar::Complex(z) => $from_float(f64::from(z.re)) as Self,
                }
            }
        }
    )+};
}

converts! {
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

// A float outside the range of an integer of 8 or 16 bits is clamped, which `as` does, and NaN
// gives zero. For int32 and int64 TensorFlow has x86's answer, the lowest integer, which these give
// on every CPU. For uint32 and uint64 its answer may differ: here they go through int64, but for
// a uint64 that is too large, which is clamped.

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

macro_rules! converts_through_f32 {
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

converts_through_f32!(f16, bf16);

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
        Scalar::Complex(self)
    }

    #[inline]
    fn from_scalar(scalar: Scalar) -> Self {
        if let Scalar::Complex(z) = scalar { z } else { f32::from_scalar(scalar).into() }
    }
}

/// Evaluates an expression with `T` bound to a [`Convert`] type; `None` for strings.
macro_rules! fixed_width {
    ($dtype:expr, $T:ident => $body:expr) => {
        dispatch!(
            $dtype, [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64, Bool, Complex32],
            $T => Some($body), _ => None
        )
    };
}

/// Converts between the bytes of two types, so that only the loop is compiled for each pair.
type Conversion = fn(&[u8], &mut [u8]);

fn convert<T: Convert, U: Convert>(source: &[u8], target: &mut [u8]) {
    let pairs = bytemuck::cast_slice_mut(target).iter_mut().zip(bytemuck::cast_slice(source));
    pairs.for_each(|(slot, &x): (&mut U, &T)| *slot = U::from_scalar(x.to_scalar()));
}

pub(super) fn specialize(site: Site) -> Result<Launch> {
    let (from, to) = (site.dtype(), site.outputs[0].dtype);
    let conversion = fixed_width!(from, T => fixed_width!(to, U => convert::<T, U> as Conversion));
    let Some(conversion) = conversion.flatten() else {
        return launch_map(Box::new(|x, to: &mut [Text]| to.clone_from_slice(x)), 32, site);
    };
    let threads = site.threads;
    launch(move |_, inputs, outputs| {
        let source = inputs[0].bytes();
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

pub(super) fn range(site: Site) -> Result<Launch> {
    dispatch!(site.dtype(), reals, T => launch(|_, inputs, outputs| {
        let (start, delta) = (inputs[0].data::<T>()[0], inputs[2].data::<T>()[0]);
        for (slot, i) in outputs[0].data_mut().iter_mut().zip(0..) {
            *slot = nth_step(start, delta, i);
        }
        Ok(())
    }), _ => Err(site.unsupported()))
}

/// `start + i × delta`, with each operation rounded to the type.
fn nth_step<T: Convert>(start: T, delta: T, i: i64) -> T {
    let (start, delta, i) = (start.to_scalar(), delta.to_scalar(), Scalar::Signed(i));
    if T::DTYPE.is_integer() {
        let [start, delta, i] = [start, delta, i].map(i64::from_scalar);
        return T::from_scalar(Scalar::Signed(start.wrapping_add(i.wrapping_mul(delta))));
    }
    let rounded = |scalar| f64::from_scalar(T::from_scalar(scalar).to_scalar());
    let distance = rounded(Scalar::Float(rounded(i) * rounded(delta)));
    T::from_scalar(Scalar::Float(rounded(start) + distance))
}
