//! Applies a formula to each element of a tensor, on the session's threads.
//!
//! A formula sees levels of any type as int32, a block at a time, so it is compiled only once.

use std::sync::Mutex;

use tenon_core::{DType, Result, Tensor, Workers, dispatch, lock, refuse};

use crate::parallel::map_ranges;

/// The elements of a block stay in the first-level cache.
const BLOCK_LEN: usize = 1024;

/// So many elements are a thread's smallest task.
const TASK_LEN: usize = 16 * BLOCK_LEN;

/// Fills a block of the output, given the position of its first element.
type Fill<'a, T> = &'a (dyn Fn(usize, &mut [T]) + Sync);

/// Fails unless levels can have this type.
pub(super) fn check_levels(dtype: DType) -> Result<()> {
    match dtype {
        DType::I8 | DType::U8 | DType::I16 | DType::U16 | DType::I32 => Ok(()),
        _ => refuse!("{dtype} is not a quantised type"),
    }
}

/// Copies the levels from a position on, as int32.
fn read_levels(levels: &Tensor, start: usize, block: &mut [i32]) {
    dispatch!(levels.dtype(), [i8, u8, i16, u16], T => {
        for (slot, &level) in block.iter_mut().zip(&levels.data::<T>()[start..]) {
            *slot = level.into();
        }
    }, _ => block.copy_from_slice(&levels.data()[start..][..block.len()]));
}

fn in_blocks<T: Send>(workers: &dyn Workers, output: &mut [T], fill: Fill<T>) -> Result<()> {
    let nanos = output.len() / 2;
    let tasks = Vec::from_iter(output.chunks_mut(TASK_LEN).map(Mutex::new));
    let done = map_ranges(workers, tasks.len(), nanos, |range| {
        for task in range {
            for (index, block) in lock(&tasks[task]).chunks_mut(BLOCK_LEN).enumerate() {
                fill(task * TASK_LEN + index * BLOCK_LEN, block);
            }
        }
        Ok(())
    });
    done.map(drop)
}

/// A tensor of levels, which `fill` gives as int32.
pub(super) fn make_levels(
    workers: &dyn Workers,
    dtype: DType,
    shape: &[usize],
    fill: Fill<i32>,
) -> Result<Tensor> {
    check_levels(dtype)?;
    let mut output = Tensor::zeros(dtype, shape)?;
    let width = dtype.width();
    if dtype == DType::I32 {
        in_blocks(workers, output.data_mut(), fill)?;
        return Ok(output);
    }
    // A narrow level is the low bytes of its int32, whether or not it has a sign.
    in_blocks(workers, output.bytes_mut(), &|first_byte, bytes| {
        let wide = &mut [0; BLOCK_LEN][..bytes.len() / width];
        fill(first_byte / width, wide);
        if dtype.is_byte() {
            bytes.iter_mut().zip(wide).for_each(|(slot, level)| *slot = *level as u8);
        } else {
            let pairs = bytes.as_chunks_mut().0.iter_mut();
            pairs.zip(wide).for_each(|(slot, level)| *slot = (*level as u16).to_ne_bytes());
        }
    })?;
    Ok(output)
}

/// A float32 tensor in the shape of some levels. `fill` also gets the levels of its block.
pub(super) fn make_numbers(
    workers: &dyn Workers,
    levels: &Tensor,
    fill: impl Fn(usize, &[i32], &mut [f32]) + Sync,
) -> Result<Tensor> {
    check_levels(levels.dtype())?;
    let mut output = Tensor::zeros(DType::F32, levels.shape())?;
    in_blocks(workers, output.data_mut(), &|start, numbers| {
        let wide = &mut [0; BLOCK_LEN][..numbers.len()];
        read_levels(levels, start, wide);
        fill(start, wide, numbers);
    })?;
    Ok(output)
}

/// New levels of this type, from a function of each old one. For bytes it becomes a table.
pub(super) fn map_levels(
    workers: &dyn Workers,
    levels: &Tensor,
    dtype: DType,
    function: impl Fn(i32) -> i32 + Sync,
) -> Result<Tensor> {
    if levels.dtype().is_byte() && levels.len() > TABLE_LEN {
        return look_up(workers, levels, dtype, &function);
    }
    check_levels(levels.dtype())?;
    make_levels(workers, dtype, levels.shape(), &|start, block| {
        read_levels(levels, start, block);
        block.iter_mut().for_each(|level| *level = function(*level));
    })
}

/// The number of values that a byte has.
const TABLE_LEN: usize = 256;

fn look_up(
    workers: &dyn Workers,
    levels: &Tensor,
    dtype: DType,
    function: &dyn Fn(i32) -> i32,
) -> Result<Tensor> {
    let is_signed = levels.dtype().is_signed_integer();
    let level_of = |byte: usize| if is_signed { i32::from(byte as i8) } else { byte as i32 };
    let table: [i32; TABLE_LEN] = std::array::from_fn(|byte| function(level_of(byte)));
    make_levels(workers, dtype, levels.shape(), &|start, block| {
        for (slot, &byte) in block.iter_mut().zip(&levels.bytes()[start..]) {
            *slot = table[usize::from(byte)];
        }
    })
}
