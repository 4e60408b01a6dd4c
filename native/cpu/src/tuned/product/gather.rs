//! Copies a tile's left rows into the form that a bfloat16 or int8 micro-kernel reads.
//!
//! Rows are read where they lie if they have the kernel's type, and each of their contiguous parts
//! (*segments*) is whole words of 32 bits. Any others are *gathered*: a tile at a time, into one
//! segment in the first-level cache. That takes a few percent of the time of the tile's products.

use std::array;

use tenon_core::DType;

use super::kernels::TileKernels;
use super::tile::{Segment, Word};
use crate::fused::{Encoding, Grid};
use crate::scratch::{LINE_BYTES, Scratch};
use crate::simd::{Arithmetic, MAX_TILE_ROWS, Sink};
use crate::tuned::codec::{Quantizer, copy_short, encode_run};

/// The segments of a tile's rows, and the memory that they are gathered into.
pub(super) struct GatheredRows<'a> {
    segments: &'a [Segment],
    height: usize,
    /// One for each row, if floats become levels.
    quantizers: &'a [Quantizer],
    to: *mut u8,
    /// The bytes between the gathered rows.
    stride: usize,
}

/// Converts rows of float32. Safety: the segments are readable, and each gathered row has room.
pub(super) type EncodeRows = unsafe fn(&GatheredRows);

pub(super) unsafe fn encode_rows<S: Sink>(rows: &GatheredRows) {
    let GatheredRows { segments, height, quantizers, to, stride } = *rows;
    S::enable(
        #[inline(always)]
        move || {
            for row in 0..height {
                let quantizer = quantizers.get(row).copied().unwrap_or_default();
                for &Segment { ref rows, start, len } in segments {
                    // SAFETY: the caller guarantees the segment, and the room for it.
                    unsafe {
                        let to = to.add(row * stride).cast::<S::Element>().add(start);
                        encode_run::<S>(rows[row].cast(), to, len, quantizer);
                    }
                }
            }
        },
    );
}

/// What gathering does to each element.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gather {
    Copy,
    /// Turns signed bytes into unsigned ones or back, by adding 128.
    FlipSign,
    /// Rounds floats.
    Encode,
}

impl Gather {
    /// The gathering that left rows in this encoding need, if any. Their segments are multiples of
    /// `segment_unit` elements.
    pub fn needed(arithmetic: Arithmetic, left: Encoding, segment_unit: usize) -> Option<Self> {
        match left.dtype(DType::F32) {
            _ if arithmetic == Arithmetic::Float32 => None,
            DType::F32 => Some(Self::Encode),
            DType::I8 | DType::U8 if left.dtype(DType::F32) != Grid::NATIVE => Some(Self::FlipSign),
            _ => (!segment_unit.is_multiple_of(arithmetic.per_word())).then_some(Self::Copy),
        }
    }

    /// Gathers `height` rows of so many steps into `scratch`, and returns their one segment.
    ///
    /// Safety: the segments are readable, and cover all of the steps but the end of the last.
    #[inline]
    pub unsafe fn apply(
        self,
        tiles: &TileKernels,
        segments: &[Segment],
        [height, steps]: [usize; 2],
        quantizers: &[Quantizer],
        scratch: &mut Scratch,
    ) -> Segment {
        let per_word = tiles.arithmetic.per_word();
        let element_width = size_of::<Word>() / per_word;
        // An odd number of cache lines keeps the rows out of each other's sets of the cache.
        let stride = ((steps * size_of::<Word>()).div_ceil(LINE_BYTES) | 1) * LINE_BYTES;
        let gathered: &mut [u8] = scratch.elements(MAX_TILE_ROWS * stride);
        // The end of the last word meets weights of zero, but must not be a NaN.
        if let Some(last_step) = steps.checked_sub(1) {
            for row in gathered.chunks_mut(stride).take(height) {
                row[last_step * size_of::<Word>()..][..size_of::<Word>()].fill(0);
            }
        }

        let to = gathered.as_mut_ptr();
        // SAFETY: the caller guarantees the segments, and each row has room for all steps.
        unsafe {
            if self == Self::Encode {
                let encode_rows = tiles.encode_rows.expect("a narrow arithmetic converts floats");
                encode_rows(&GatheredRows { segments, height, quantizers, to, stride });
            } else {
                for &Segment { ref rows, start, len } in segments {
                    for (row, &from) in rows[..height].iter().enumerate() {
                        let to = to.add(row * stride + start * element_width);
                        copy_short(from, to, len * element_width);
                    }
                }
            }
            if self == Self::FlipSign {
                let len = segments.last().map_or(0, |last| last.start + last.len);
                for row in 0..height {
                    let bytes = std::slice::from_raw_parts_mut(to.add(row * stride), len);
                    bytes.iter_mut().for_each(|byte| *byte ^= i8::MIN as u8);
                }
            }
        }
        let rows = array::from_fn(|row| to.wrapping_add(row * stride).cast_const());
        Segment { rows, start: 0, len: steps * per_word }
    }
}
