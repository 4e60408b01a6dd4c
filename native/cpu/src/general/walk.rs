//! Ways through memory that the kernels share.

use std::iter::from_fn;

use tenon_core::{Strided, Tensor, Text};

use crate::threads::Threads;

/// An element as far as moving it goes: its bits, or a string.
pub(super) trait Cell: Clone + Default + Send + Sync + 'static {
    fn of(tensor: &Tensor) -> &[Self];
    fn of_mut(tensor: &mut Tensor) -> &mut [Self];
}

macro_rules! cells {
    ($($bits:ty),+) => {$(
        impl Cell for $bits {
            fn of(tensor: &Tensor) -> &[Self] {
                bytemuck::cast_slice(tensor.bytes())
            }

            fn of_mut(tensor: &mut Tensor) -> &mut [Self] {
                bytemuck::cast_slice_mut(tensor.bytes_mut())
            }
        }
    )+};
}

cells!(u8, u16, u32, u64);

impl Cell for Text {
    fn of(tensor: &Tensor) -> &[Self] {
        tensor.data()
    }

    fn of_mut(tensor: &mut Tensor) -> &mut [Self] {
        tensor.data_mut()
    }
}

/// Calls a function that is generic over the [`Cell`] of a type.
macro_rules! by_width {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype.width() {
            1 => $function::<u8>($($argument),*),
            2 => $function::<u16>($($argument),*),
            4 => $function::<u32>($($argument),*),
            8 => $function::<u64>($($argument),*),
            _ => $function::<tenon_core::Text>($($argument),*),
        }
    };
}

pub(super) use by_width;

/// Shares out an output in chunks of whole `unit`s. `work` gets a chunk's position, and the chunk.
///
/// `steps` is about how many simple operations one element takes.
pub(crate) fn in_chunks<T: Send>(
    threads: &Threads,
    output: &mut [T],
    unit: usize,
    steps: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    const STEPS_PER_NANO: usize = 4;
    const LEAST_CHUNK_NANOS: usize = 4_000;
    let nanos = output.len().saturating_mul(steps) / STEPS_PER_NANO;
    let chunks = (nanos / LEAST_CHUNK_NANOS).min(2 * threads.count());
    if chunks < 2 || threads.count() == 1 {
        return work(0, output);
    }
    let chunk_len = output.len().div_ceil(chunks).next_multiple_of(unit);
    threads.for_each_chunk(output, chunk_len, nanos, work);
}

/// Cuts the part of a matrix that begins at element `start` where its rows end.
/// Yields each piece with its row and its first column.
pub(crate) fn row_pieces<T>(
    start: usize,
    mut part: &mut [T],
    width: usize,
) -> impl Iterator<Item = (usize, usize, &mut [T])> {
    let mut next = (start / width, start % width);
    from_fn(move || {
        let (row, column) = next;
        next = (row + 1, 0);
        let piece = part.split_off_mut(..part.len().min(width - column))?;
        (!piece.is_empty()).then_some((row, column, piece))
    })
}

/// Copies as `clone_from_slice` does, but spares a single element the call.
#[inline]
pub(super) fn copy<T: Clone>(source: &[T], target: &mut [T]) {
    match target {
        [only] => only.clone_from(&source[0]),
        _ => target.clone_from_slice(&source[..target.len()]),
    }
}

/// Fills `target` with what a coalesced walk visits from position `start` on.
pub(crate) fn read<T: Clone>(walk: &Strided, source: &[T], start: usize, target: &mut [T]) {
    let last = walk.sizes.len() - 1;
    let (width, step) = (walk.sizes[last], walk.strides[last]);
    if last == 0 {
        return read_run(source, advance(walk.offset, start, step), step, target);
    }
    // Only the start of each plane of the last two axes costs divisions.
    let (area, row_step) = (walk.sizes[last - 1] * width, walk.strides[last - 1]);
    for (plane, start, piece) in row_pieces(start, target, area) {
        let corner = walk.offset_at(plane * area);
        for (row, column, run) in row_pieces(start, piece, width) {
            read_run(source, advance(advance(corner, row, row_step), column, step), step, run);
        }
    }
}

#[inline]
fn read_run<T: Clone>(source: &[T], first: usize, step: isize, run: &mut [T]) {
    match step {
        0 => run.fill(source[first].clone()),
        1 => copy(&source[first..], run),
        _ => (run.iter_mut().enumerate())
            .for_each(|(i, slot)| slot.clone_from(&source[advance(first, i, step)])),
    }
}

#[inline]
fn advance(offset: usize, steps: usize, stride: isize) -> usize {
    offset.wrapping_add_signed(steps as isize * stride)
}
