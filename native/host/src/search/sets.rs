//! Kernels that look for equal elements, of any type but variant.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use tenon_core::op::AxisGeometry;
use tenon_core::{
    DType, Dim, Environment, Fact, Result, Shape, Tensor, Text, dispatch, error, refuse,
    resolve_axis,
};

use crate::HostKernel;
use crate::elements::take;
use crate::inputs::unpack;
use crate::integers::{index_vector, ints};

/// Bytes that are equal exactly where elements are. NaN equals nothing, and so has none.
pub(crate) fn equality_key(x: &Tensor, position: usize) -> Option<&[u8]> {
    let dtype = x.dtype();
    if dtype == DType::String {
        return Some(&x.data::<Text>()[position]);
    }

    let bytes = &x.bytes()[position * dtype.width()..][..dtype.width()];
    dispatch!(dtype, floats, T => match x.data::<T>()[position] {
        float if float.is_nan() => None,
        // The two zeros are equal, but their bytes differ.
        float if float == T::default() => Some(&[]),
        _ => Some(bytes),
    }, _ => Some(bytes))
}

/// The elements of one vector that are not in another.
///
/// Inputs: `x`, `y`. Outputs: those elements of `x` in their order, and their int64 positions.
pub struct Difference;

impl HostKernel for Difference {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        for input in inputs {
            input.dims_of_rank(1, "each list")?;
        }
        Ok(vec![Shape::of_rank(1); 2])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [x, y] = unpack(&inputs);
        let excluded: HashSet<_> = (0..y.len()).filter_map(|i| equality_key(y, i)).collect();
        let is_kept = |&i: &usize| equality_key(x, i).is_none_or(|key| !excluded.contains(key));
        let kept = Vec::from_iter((0..x.len()).filter(is_kept));
        Ok(vec![take(x, 0, &kept)?, index_vector(DType::I64, &kept)?])
    }
}

/// The distinct slices along an axis, in the order in which they first appear.
///
/// Inputs: `x`, and optionally a vector that holds the axis. If that is absent or empty, `x` must
/// be a vector. Outputs: the distinct slices, and for each slice of `x` its int64 position among
/// them.
pub struct Unique {
    /// Whether a third output tells, as int64, how often each distinct slice appears.
    pub with_counts: bool,
}

impl HostKernel for Unique {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let x = inputs[0];
        let mut distinct = x.rank().map_or(Shape::UNKNOWN, Shape::of_rank);
        let mut length = Dim::UNKNOWN;
        if let Some(axes) = inputs.get(1) {
            axes.dims_of_rank(1, "the axis")?;
            if let Some(dims) = x.dims()
                && let Some(axes) = axes.ints()
            {
                let axis = unique_axis(&axes, dims.len())?;
                let mut dims = dims.to_vec();
                length = std::mem::replace(&mut dims[axis], Dim::UNKNOWN);
                distinct = dims.into();
            }
        } else {
            length = x.dims_of_rank(1, "the input")?[0];
            distinct = Shape::of_rank(1);
        }

        let mut shapes = vec![distinct, vec![length].into()];
        if self.with_counts {
            shapes.push(Shape::of_rank(1));
        }
        Ok(shapes)
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let x = &inputs[0];
        let axes = match inputs.get(1) {
            Some(axes) => ints(axes)?,
            None => Vec::new(),
        };
        let axis = unique_axis(&axes, x.shape().len())?;

        // A slice's key is the list of its elements' keys. One of a single element needs no list.
        let AxisGeometry { outer, length, inner } = AxisGeometry::new(x.shape(), axis);
        let slice_key = |slice: usize| -> Option<Vec<_>> {
            let position = |element| (element / inner * length + slice) * inner + element % inner;
            (0..outer * inner).map(|element| equality_key(x, position(element))).collect()
        };
        let mut ids = Tensor::zeros(DType::I64, &[length])?;
        let first_positions = match outer * inner {
            1 => number_keys(ids.data_mut(), |position| equality_key(x, position))?,
            _ => number_keys(ids.data_mut(), slice_key)?,
        };

        let distinct = take(x, axis, &first_positions)?;
        if !self.with_counts {
            return Ok(vec![distinct, ids]);
        }
        let mut counts = Tensor::zeros(DType::I64, &[first_positions.len()])?;
        let count_of = counts.data_mut::<i64>();
        for &id in ids.data::<i64>() {
            count_of[id as usize] += 1;
        }
        Ok(vec![distinct, ids, counts])
    }
}

/// The axis whose slices are compared.
fn unique_axis(axes: &[i64], rank: usize) -> Result<usize> {
    match axes {
        [] if rank == 1 => Ok(0),
        [] => refuse!("without an axis the input must be a vector, not of rank {rank}"),
        &[axis] => resolve_axis(axis, rank),
        _ => refuse!("there can be one axis at most, not {axes:?}"),
    }
}

/// Numbers the distinct keys in the order in which they first appear, and writes the number of each
/// position's key to `ids`. A position without a key gets a number of its own.
///
/// Returns the position at which each number first appears.
fn number_keys<K: Hash + Eq>(
    ids: &mut [i64],
    key_at: impl Fn(usize) -> Option<K>,
) -> Result<Vec<usize>> {
    let mut id_of_key = HashMap::new();
    let mut first_positions = Vec::new();
    for (position, id) in ids.iter_mut().enumerate() {
        if id_of_key.try_reserve(1).is_err() || first_positions.try_reserve(1).is_err() {
            return Err(error!(ResourceExhausted, "cannot allocate room for the distinct values"));
        }

        let next_id = first_positions.len() as i64;
        *id = match key_at(position) {
            Some(key) => *id_of_key.entry(key).or_insert(next_id),
            None => next_id,
        };
        if *id == next_id {
            first_positions.push(position);
        }
    }
    Ok(first_positions)
}
