//! How a kernel divides its output among the threads.
//!
//! A kernel states its cost in *steps* for each element. A step is a simple operation such as a
//! copy or an addition, in a loop that the compiler vectorises. The estimate only decides how many
//! threads work.

use std::iter::from_fn;

use crate::threads::{MIN_SHARED_NANOS, Threads};

/// About how many steps a core does in a nanosecond.
pub(crate) const STEPS_PER_NANO: usize = 4;

/// With two chunks each, a thread that is early can take over part of a late one's share.
const CHUNKS_PER_THREAD: usize = 2;

/// Fills an output in chunks, on several threads if that pays.
///
/// A chunk's length is a multiple of `unit`, unless it is the last. Each element takes about so
/// many `steps`. `work` gets the index of a chunk's first element, and the chunk.
pub(crate) fn in_chunks<T: Send>(
    threads: &Threads,
    output: &mut [T],
    unit: usize,
    steps: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    let nanos = output.len().saturating_mul(steps) / STEPS_PER_NANO;
    let chunks = chunk_count(threads.count(), nanos);
    if chunks == 1 {
        return work(0, output);
    }
    let chunk_len = output.len().div_ceil(chunks).next_multiple_of(unit);
    threads.for_each_chunk(output, chunk_len, nanos, work);
}

/// How many chunks to cut work into that takes one thread so many nanoseconds.
pub(crate) fn chunk_count(threads: usize, nanos: usize) -> usize {
    if threads == 1 { 1 } else { (nanos / MIN_SHARED_NANOS).clamp(1, CHUNKS_PER_THREAD * threads) }
}

/// Cuts a chunk of a matrix at the ends of its rows, which are `width` long. The chunk begins at
/// the matrix's element `start`. Each item is a piece's row, its first column, and the piece.
pub(crate) fn row_pieces<T>(
    start: usize,
    mut chunk: &mut [T],
    width: usize,
) -> impl Iterator<Item = (usize, usize, &mut [T])> {
    let mut next_row = start / width;
    let mut next_column = start % width;
    from_fn(move || {
        let row = next_row;
        let column = next_column;
        next_row += 1;
        next_column = 0;

        let piece = chunk.split_off_mut(..chunk.len().min(width - column))?;
        (!piece.is_empty()).then_some((row, column, piece))
    })
}
