//! Kernels that work on groups of a sparse tensor's entries, and pass over its implicit zeros.
//!
//! *Sparse* stands for the three tensors `indices`, `values` and `dense_shape`.

use tenon_core::op::Binary;
use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, ensure};

use super::ToDense;
use super::coordinates::Coordinates;
use super::patterns::{VALUES, match_sparse};
use crate::HostKernel;
use crate::combine::{RowPair, combine_rows};
use crate::elements::take;
use crate::inputs::unpack;
use crate::integers::{index_vector, ints, sizes};
use crate::reduction::{reduced_shape, resolve_axes};

/// Reduces some axes. The result has an entry wherever the input has one along those axes, in
/// row-major order.
///
/// Inputs: *sparse*, `axes`. Outputs: *sparse*.
pub struct Reduce {
    /// `Add` or `Maximum`.
    pub op: Binary,
    /// Whether those axes stay, with a size of 1.
    pub keep_dims: bool,
}

impl Reduce {
    fn dense_shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        match_sparse(inputs, &[])?;
        let [_, _, shape, axes] = unpack(inputs);
        axes.list_parameter("the axes")?;
        reduced_shape(&shape.shape_parameter("the shape")?, axes, self.keep_dims)
    }
}

impl HostKernel for Reduce {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let rank = self.dense_shape(inputs)?.rank().map_or(Dim::UNKNOWN, Dim::from);
        Ok(vec![vec![Dim::UNKNOWN, rank].into(), Shape::of_rank(1), vec![rank].into()])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [indices, values, shape, axes] = unpack(&inputs);
        let shape = sizes(shape, "the shape")?;
        let mut is_reduced = vec![false; shape.len()];
        for axis in resolve_axes(&ints(axes)?, shape.len())? {
            is_reduced[axis] = true;
        }
        let stays = |&axis: &usize| self.keep_dims || !is_reduced[axis];
        let output_axes = Vec::from_iter((0..shape.len()).filter(stays));
        let output_size = |&axis: &usize| if is_reduced[axis] { 1 } else { shape[axis] };
        let output_shape = Vec::from_iter(output_axes.iter().map(output_size));

        // The index of the result that each entry goes into.
        let mut targets = Coordinates::new(output_axes.len());
        let origin = vec![0; output_axes.len()];
        for index in Coordinates::read(indices)?.iter() {
            for (coordinate, &axis) in targets.push(&origin).iter_mut().zip(&output_axes) {
                *coordinate = if is_reduced[axis] { 0 } else { index[axis] };
            }
        }

        // Each result starts as its first entry, so a maximum needs no lowest value.
        let groups = targets.groups();
        let mut results = take(values, 0, &groups.first_entries)?;
        let pairs = groups.of_entry.iter().enumerate().map(|(from, &to)| RowPair { from, to });
        let mut later = pairs.filter(|pair| groups.first_entries[pair.to] != pair.from);
        combine_rows(self.op, values, &mut results, 1, &mut later)?;

        let output_shape = index_vector(DType::I64, &output_shape)?;
        Ok(vec![targets.take(&groups.first_entries)?, results, output_shape])
    }
}

/// A [`Reduce`] with one dense output, which is zero where no entry was reduced.
pub struct ReduceToDense(pub Reduce);

impl HostKernel for ReduceToDense {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![self.0.dense_shape(inputs)?])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let reduced = self.0.run(inputs, environment)?;
        let [indices, values, shape] = unpack(&reduced).clone();
        let zero = Tensor::zeros(values.dtype(), &[])?;
        ToDense { validate_indices: false }.run(vec![indices, shape, values, zero], environment)
    }
}

/// The softmax of the entries in each row along the last axis.
///
/// Inputs: *sparse*, with float64 values. Output: the new values. As in TensorFlow, they are in
/// row-major order even if the input's are not.
pub struct Softmax;

impl HostKernel for Softmax {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![match_sparse(inputs, &[])?.shape(VALUES)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [indices, values, shape] = unpack(&inputs);
        let rank = sizes(shape, "the shape")?.len();
        ensure!(rank >= 2, "the sparse tensor must have rank 2 or more, not {rank}");
        let indices = Coordinates::read(indices)?;
        let order = indices.row_major_order();
        let mut output = take(values, 0, &order)?;

        let row_of = |&entry: &usize| &indices.get(entry)[..rank - 1];
        let mut start = 0;
        for entries in order.chunk_by(|a, b| row_of(a) == row_of(b)) {
            let row = &mut output.data_mut::<f64>()[start..][..entries.len()];
            let greatest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            row.iter_mut().for_each(|x| *x = (*x - greatest).exp());
            let sum: f64 = row.iter().sum();
            row.iter_mut().for_each(|x| *x /= sum);
            start += entries.len();
        }
        Ok(vec![output])
    }
}
