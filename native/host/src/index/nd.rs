//! Gathers and scatters whose indices are vectors of coordinates.
//!
//! The last axis of the indices holds coordinates along the first axes of `x`. So each index picks
//! a slice, which spans the remaining axes.

use std::collections::HashMap;

use tenon_core::op::Binary;
use tenon_core::{Environment, Fact, Result, Shape, Tensor, ensure, refuse};

use super::{empty_patch, patch_shapes};
use crate::combine::{RowPair, combine_rows};
use crate::elements::{Copier, copy_all, vector};
use crate::inputs::unpack;
use crate::integers::ints;
use crate::{FillKernel, HostKernel};

/// What happens to an index that lies outside the tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutOfBounds {
    /// It is an error.
    Refuse,
    /// A gather gives zeros for it, and a scatter drops its update.
    Ignore,
}

/// The slices that the indices pick.
///
/// Inputs: `x`, `indices`.
pub struct GatherNd {
    /// What happens to an index outside `x`.
    pub out_of_bounds: OutOfBounds,
}

impl FillKernel for GatherNd {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [x, indices] = unpack(inputs);
        gathered_shape(x, indices)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [x, indices] = unpack(inputs);
        let indices = SliceIndices::new(x, indices, self.out_of_bounds)?;
        let width = indices.slice_width;
        let mut copier = Copier::new(x, output);
        for position in 0..indices.count {
            if let Some(slice) = indices.slice(position) {
                copier.copy(slice * width, position * width, width);
            }
        }
        Ok(())
    }
}

/// A copy of `x` with an update applied to each slice that the indices pick, in their order.
///
/// Inputs: `x`, `indices`, `updates`.
pub struct ScatterNd {
    /// The op that combines a slice with its update: `Add`, `Sub`, `Mul`, `Div`, `Minimum` or
    /// `Maximum`. Without one, the update replaces the slice.
    pub op: Option<Binary>,
    /// What happens to an index outside `x`.
    pub out_of_bounds: OutOfBounds,
}

impl FillKernel for ScatterNd {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [x, indices, updates] = unpack(inputs);
        let wanted = gathered_shape(x, indices)?;
        let given = &updates.shape;
        ensure!(wanted.merge(given).is_some(), "the updates must have shape {wanted}, not {given}");

        // An empty output is never filled, so its indices have to be refused here.
        let is_empty = x.shape.count().size() == Some(0);
        let has_updates = given.count().size().is_some_and(|count| count > 0);
        if is_empty && has_updates && self.out_of_bounds == OutOfBounds::Refuse {
            refuse!("shape {} has no room for updates", x.shape);
        }
        Ok(x.shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [x, indices, updates] = unpack(inputs);
        let indices = SliceIndices::new(x, indices, self.out_of_bounds)?;
        copy_all(x, output);
        self.apply(updates, output, indices.slice_width, &mut indices.pairs())
    }
}

impl ScatterNd {
    /// Applies the update `from` to the target's slice `to`, for each pair.
    fn apply(
        &self,
        updates: &Tensor,
        target: &mut Tensor,
        width: usize,
        pairs: &mut dyn Iterator<Item = RowPair>,
    ) -> Result<()> {
        if let Some(op) = self.op {
            return combine_rows(op, updates, target, width, pairs);
        }
        let mut copier = Copier::new(updates, target);
        for RowPair { from, to } in pairs {
            copier.copy(from * width, to * width, width);
        }
        Ok(())
    }
}

/// A [`ScatterNd`] that gives its result as a [patch](super#patches) to `x`. It is for variables,
/// which are changed in place. The outputs are the int64 position in `x` at which each changed run
/// of elements starts, and the new elements of all the runs.
pub struct ScatterNdPatch(pub ScatterNd);

impl HostKernel for ScatterNdPatch {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        self.0.shape(inputs)?;
        Ok(patch_shapes())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        /// Looking a slice up among the others takes about as long as copying so many elements.
        const LOOKUP_COST: usize = 64;

        let Self(scatter) = self;
        let [x, indices, updates] = unpack(&inputs);
        if x.is_empty() {
            return empty_patch(x.dtype());
        }
        let indices = SliceIndices::new(x, indices, scatter.out_of_bounds)?;
        let width = indices.slice_width;

        // With many updates it is faster to give all of x as a single run.
        if indices.count.saturating_mul(width + LOOKUP_COST) >= x.len() {
            let mut elements = Tensor::zeros(x.dtype(), &[x.len()])?;
            copy_all(x, &mut elements);
            scatter.apply(updates, &mut elements, width, &mut indices.pairs())?;
            return Ok(vec![vector(vec![0i64])?, elements]);
        }

        // A slice that is picked twice is one run, which takes both updates.
        let mut starts = Vec::new();
        let mut run_of_slice = HashMap::new();
        let mut pairs = Vec::new();
        for RowPair { from, to: slice } in indices.pairs() {
            let run = *run_of_slice.entry(slice).or_insert(starts.len());
            if run == starts.len() {
                starts.push((slice * width) as i64);
            }
            pairs.push(RowPair { from, to: run });
        }

        let mut elements = Tensor::zeros(x.dtype(), &[starts.len() * width])?;
        let mut copier = Copier::new(x, &mut elements);
        for (run, &start) in starts.iter().enumerate() {
            copier.copy(start as usize, run * width, width);
        }
        scatter.apply(updates, &mut elements, width, &mut pairs.into_iter())?;
        Ok(vec![vector(starts)?, elements])
    }
}

/// The shape of all the slices that the indices pick from x.
fn gathered_shape(x: &Fact, indices: &Fact) -> Result<Shape> {
    ensure!(x.rank() != Some(0), "a scalar cannot be indexed");
    let Some(index_dims) = indices.dims() else { return Ok(Shape::UNKNOWN) };
    let Some((depth, batch)) = index_dims.split_last() else {
        refuse!("the indices must have an axis of coordinates")
    };

    let Some(depth) = depth.size() else { return Ok(Shape::UNKNOWN) };
    let Some(dims) = x.dims() else { return Ok(Shape::UNKNOWN) };
    ensure!(depth <= dims.len(), "{depth} coordinates are too many for shape {}", x.shape);
    Ok([batch, &dims[depth..]].concat().into())
}

/// A list of indices, each of which picks a slice of one tensor.
struct SliceIndices<'a> {
    /// The indices, one after the other.
    coordinates: Vec<i64>,
    /// The sizes of the axes that an index has coordinates for.
    bounds: &'a [usize],
    /// The number of indices.
    count: usize,
    /// The number of elements in a slice.
    slice_width: usize,
}

impl<'a> SliceIndices<'a> {
    fn new(x: &'a Tensor, indices: &Tensor, out_of_bounds: OutOfBounds) -> Result<Self> {
        let (&depth, batch) = indices.shape().split_last().expect("the shape rule checked it");
        let (bounds, slice_shape) = x.shape().split_at(depth);
        let indices = Self {
            coordinates: ints(indices)?,
            bounds,
            count: batch.iter().product(),
            slice_width: slice_shape.iter().product(),
        };

        if out_of_bounds == OutOfBounds::Refuse
            && let Some(position) = (0..indices.count).find(|&i| indices.slice(i).is_none())
        {
            let index = indices.index(position);
            refuse!("index {index:?}, at position {position}, is outside shape {:?}", x.shape());
        }
        Ok(indices)
    }

    fn index(&self, position: usize) -> &[i64] {
        &self.coordinates[position * self.bounds.len()..][..self.bounds.len()]
    }

    /// The row-major number of the slice that an index picks, unless it is out of bounds.
    fn slice(&self, position: usize) -> Option<usize> {
        let mut slice = 0;
        for (&coordinate, &bound) in self.index(position).iter().zip(self.bounds) {
            // A negative coordinate becomes too great in the cast.
            if coordinate as u64 >= bound as u64 {
                return None;
            }
            slice = slice * bound + coordinate as usize;
        }
        Some(slice)
    }

    /// For each index that is in bounds, its position (`from`) and the slice that it picks (`to`).
    fn pairs(&self) -> impl Iterator<Item = RowPair> {
        (0..self.count).filter_map(|from| Some(RowPair { from, to: self.slice(from)? }))
    }
}
