//! Converts runs of elements between float32 and the narrow encodings.

use bytemuck::{cast_slice, cast_slice_mut};
use tenon_core::{DType, bf16};

use super::Routines;
use crate::fused::{Encoding, Grid};
use crate::simd::{Compiled, Group, Register, Sink, Source, Vector};

/// A [`Grid`] in the form that the inner loops use. A sink of floats ignores it.
#[derive(Clone, Copy, Default)]
pub(super) struct Quantizer {
    inverse_scale: f32,
    zero_point: f32,
    nudge: f32,
    /// The sign bit if the nudge takes each number's sign, and otherwise no bit.
    nudge_sign_mask: f32,
    lowest: f32,
    highest: f32,
    is_identity: bool,
}

impl Quantizer {
    #[inline]
    pub fn new(grid: Grid) -> Self {
        Self {
            // The range of a tensor of zeros has a scale of zero.
            inverse_scale: if grid.scale == 0.0 { 0.0 } else { grid.scale.recip() },
            zero_point: grid.zero_point as f32,
            nudge: grid.nudge,
            nudge_sign_mask: if grid.nudges_away_from_zero { -0.0 } else { 0.0 },
            lowest: grid.lowest as f32,
            highest: grid.highest as f32,
            is_identity: grid.is_identity(),
        }
    }

    /// The levels of x. Those of an identity are left for the sink to round.
    #[inline(always)]
    fn levels<V: Vector>(&self, x: V) -> V {
        if self.is_identity {
            return x.clamp(self.lowest, self.highest);
        }
        let steps = x * self.inverse_scale;
        let nudge = V::splat(self.nudge).xor(steps.and(V::splat(self.nudge_sign_mask)));
        ((steps + nudge).round() + self.zero_point).clamp(self.lowest, self.highest)
    }
}

/// Stores `len` floats through a sink. It must be inlined into [`Sink::enable`].
///
/// Safety: both pointers reach so many elements.
#[inline(always)]
pub(super) unsafe fn encode_run<S: Sink>(
    from: *const f32,
    to: *mut S::Element,
    len: usize,
    quantizer: Quantizer,
) {
    let lanes = S::Register::LANES;
    let mut at = 0;
    // SAFETY: no access goes beyond `len`.
    unsafe {
        while at + 4 * lanes <= len {
            let x = Group::<S::Register, 4>::load(from.add(at));
            let x = if S::Element::IS_LEVEL { quantizer.levels(x) } else { x };
            S::store_four(x.0, to.add(at));
            at += 4 * lanes;
        }
        while at < len {
            let x = S::Register::zero().load_up_to(from.add(at), len - at);
            let x = if S::Element::IS_LEVEL { quantizer.levels(x) } else { x };
            S::store(x, to.add(at), len - at);
            at += lanes;
        }
    }
}

/// Fills `to` with the first floats of `from`.
pub(super) type Encode = fn(from: &[f32], to: &mut [u8], Quantizer);

/// The [`Encode`] of a sink.
pub(super) fn encode<S: Sink>(from: &[f32], to: &mut [u8], quantizer: Quantizer) {
    let to: &mut [S::Element] = cast_slice_mut(to);
    let from = &from[..to.len()];
    S::enable(
        #[inline(always)]
        // SAFETY: both slices have this length.
        move || unsafe { encode_run::<S>(from.as_ptr(), to.as_mut_ptr(), to.len(), quantizer) },
    );
}

/// Fills `to` with the first elements of `from`. Levels become `(level − zero_point) × scale`.
type Decode = fn(from: &[u8], to: &mut [f32], zero_point: f32, scale: f32);

fn decode<V: Register, T: Source>(from: &[u8], to: &mut [f32], zero_point: f32, scale: f32) {
    let from: &[T] = cast_slice(&from[..to.len() * size_of::<T>()]);
    V::enable(
        #[inline(always)]
        move || {
            let decode = |from: &[T], to: &mut [f32]| {
                // SAFETY: the slice has so many elements.
                let x: V = unsafe { T::load(from.as_ptr(), from.len()) };
                (if T::IS_LEVEL { (x + -zero_point) * scale } else { x }).write(to);
            };
            let mut vectors = from.chunks_exact(V::LANES);
            let mut slots = to.chunks_exact_mut(V::LANES);
            for (from, to) in (&mut vectors).zip(&mut slots) {
                decode(from, to);
            }
            decode(vectors.remainder(), slots.into_remainder());
        },
    );
}

/// The decoders of one instruction set.
pub(super) struct Decoders {
    bfloat16: Decode,
    signed: Decode,
    unsigned: Decode,
}

impl Compiled for Decoders {
    fn compile<V: Register>() -> Self {
        Self { bfloat16: decode::<V, bf16>, signed: decode::<V, i8>, unsigned: decode::<V, u8> }
    }
}

/// Reads one narrow tensor.
#[derive(Clone, Copy)]
pub(super) struct Decoder {
    function: Decode,
    zero_point: f32,
    scale: f32,
    /// The bytes of an element.
    width: usize,
}

impl Decoder {
    /// Returns `None` for an encoding that is stored as float32.
    pub fn new(encoding: Encoding, routines: &Routines) -> Option<Self> {
        let Decoders { bfloat16, signed, unsigned } = routines.vector.decoders;
        let (function, zero_point, scale) = match encoding {
            Encoding::Plain | Encoding::DynamicRange(_) => return None,
            Encoding::BFloat16 => (bfloat16, 0.0, 1.0),
            Encoding::Levels(Grid { dtype, zero_point, scale, .. }) => {
                (if dtype == DType::I8 { signed } else { unsigned }, zero_point as f32, scale)
            }
        };
        Some(Self { function, zero_point, scale, width: encoding.width() })
    }

    /// Fills `to` with the tensor's elements from `start` on.
    #[inline]
    pub fn read(&self, tensor: &[u8], start: usize, to: &mut [f32]) {
        (self.function)(&tensor[start * self.width..], to, self.zero_point, self.scale);
    }
}

/// Writes one tensor in any encoding.
#[derive(Clone, Copy)]
pub(super) struct Encoder {
    function: Encode,
    quantizer: Quantizer,
    /// The bytes of an element.
    pub width: usize,
}

impl Encoder {
    /// Returns `None` if the CPU cannot write this encoding.
    pub fn new(encoding: Encoding, routines: &Routines) -> Option<Self> {
        Some(Self {
            function: routines.writers(encoding)?.encode,
            quantizer: encoding.grid().map(Quantizer::new).unwrap_or_default(),
            width: encoding.width(),
        })
    }

    /// Whether floats must pass through it, instead of being written where they belong.
    #[inline]
    pub fn narrows(&self) -> bool {
        self.width < size_of::<f32>()
    }

    /// Fills `to` with the first floats of `from`.
    #[inline]
    pub fn write(&self, from: &[f32], to: &mut [u8]) {
        (self.function)(from, to, self.quantizer);
    }
}

/// Copies bytes that are often too few for a call of `memcpy` to pay. The last move overlaps the
/// one before it, so no length needs a loop over single bytes.
///
/// Safety: as for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy_short(from: *const u8, to: *mut u8, len: usize) {
    macro_rules! in_moves_of {
        ($($bytes:literal)+) => {$(
            if len >= $bytes {
                let mut at = 0;
                // SAFETY: each move ends at `len` or before.
                unsafe {
                    while at + $bytes < len {
                        from.add(at).copy_to_nonoverlapping(to.add(at), $bytes);
                        at += $bytes;
                    }
                    from.add(len - $bytes).copy_to_nonoverlapping(to.add(len - $bytes), $bytes);
                }
                return;
            }
        )+};
    }
    in_moves_of!(64 16 8 4 1);
}
