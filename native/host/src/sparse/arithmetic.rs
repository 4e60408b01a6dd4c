//! Element-wise arithmetic on sparse tensors, and sums over their axes.
//!
//! A sparse tensor is three dense ones, for which *sparse* stands below: `indices` `[count, rank]`,
//! `values` `[count]` and a `dense_shape` `[rank]`. An index with its value is an *entry*.
//! `match_sparse` checks the shapes of those three, and of the inputs after them. The kernels that
//! add take numbers of an [`accumulator_dtype`](super::accumulator_dtype).

use tenon_core::pattern::Part::Axis;
use tenon_core::pattern::{ANY_SHAPE, Pattern, SAME_SHAPE, SCALAR, VECTOR};
use tenon_core::{Environment, Fact, Result, Shape, Tensor, ensure};

use super::accumulate::scatter_add;
use super::coordinates::Coordinates;
use super::patterns::{ANY_INDICES, DENSE_SHAPE, VALUES, match_sparse, sparse_outputs};
use crate::HostKernel;
use crate::elements::{Copier, broadcast_strides, complex_at, splice, take};
use crate::inputs::unpack;
use crate::integers::{ints, sizes};
use crate::reduction::{reduced_shape, resolve_axes};

// A second tensor has the rank `r` of the first, and its own number of entries, `m`.
const B_INDICES: &Pattern = &[Axis('m'), Axis('r')];
const B_VALUES: &Pattern = &[Axis('m')];

/// For each entry of a sparse tensor, the element of a dense one that is broadcast to its index.
///
/// Inputs: *sparse*, `dense`. Output: a vector.
pub struct PickFromDense;

impl HostKernel for PickFromDense {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![match_sparse(inputs, &[ANY_SHAPE])?.shape(VALUES)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [indices, _, shape, dense] = unpack(&inputs);
        let shape = sizes(shape, "the shape")?;
        let strides = broadcast_strides(dense.shape(), &shape)?;
        let offsets = Coordinates::read(indices)?.offsets(&shape, &strides)?;
        Ok(vec![take(&dense.reshaped(&[dense.len()])?, 0, &offsets)?])
    }
}

/// The sum of a sparse tensor and a dense one of the same shape.
///
/// Inputs: *sparse*, `dense`. Output: a dense tensor.
pub struct AddToDense;

impl HostKernel for AddToDense {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![match_sparse(inputs, &[SAME_SHAPE])?.shape(SAME_SHAPE)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [indices, values, shape, dense] = unpack(&inputs);
        let shape = sizes(shape, "the shape")?;
        ensure!(shape == dense.shape(), "the sparse tensor has another shape, {shape:?}");

        // Broadcasting a shape to itself gives its row-major strides.
        let strides = broadcast_strides(&shape, &shape)?;
        let mut sums = splice(dense.dtype(), &shape, [(dense, 0..dense.len())])?;
        let offsets = Coordinates::read(indices)?.offsets(&shape, &strides)?;
        scatter_add(&mut sums, &offsets, values)?;
        Ok(vec![sums])
    }
}

/// The sum of two sparse tensors, whose entries are in row-major order. Where both have an entry,
/// a sum whose magnitude is below the threshold is dropped.
///
/// Inputs: *sparse* `a`, *sparse* `b`, a float64 `threshold`. Outputs: *sparse*.
pub struct Add;

impl HostKernel for Add {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let matched = match_sparse(inputs, &[B_INDICES, B_VALUES, DENSE_SHAPE, SCALAR])?;
        Ok(sparse_outputs(&matched, 1))
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [_, a_values, a_shape, _, b_values, _, threshold] = unpack(&inputs);
        let merged = Merged::of_tensors(unpack(&inputs))?;
        let mut sums = Tensor::zeros(a_values.dtype(), &[merged.indices.count])?;
        scatter_add(&mut sums, &merged.a_positions, a_values)?;
        scatter_add(&mut sums, &merged.b_positions, b_values)?;

        let threshold = threshold.data::<f64>()[0];
        let magnitudes = magnitudes(&sums);
        let is_kept = |&entry: &usize| !merged.is_in_both[entry] || magnitudes[entry] >= threshold;
        let kept = Vec::from_iter((0..sums.len()).filter(is_kept));
        Ok(vec![merged.indices.take(&kept)?, take(&sums, 0, &kept)?, a_shape.clone()])
    }
}

/// Lines up the values of two sparse tensors, whose entries are in row-major order, so that an
/// element-wise op can combine them. Where only one has an entry, the other gets a zero.
///
/// Inputs: *sparse* `a`, *sparse* `b`. Outputs: the `indices` that either has, and the values of
/// `a` and of `b` at those.
pub struct Align;

impl HostKernel for Align {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let matched = match_sparse(inputs, &[B_INDICES, B_VALUES, DENSE_SHAPE])?;
        Ok([ANY_INDICES, VECTOR, VECTOR].map(|output| matched.shape(output)).into())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [_, a_values, _, _, b_values, _] = unpack(&inputs);
        let merged = Merged::of_tensors(unpack(&inputs))?;
        let mut outputs = vec![merged.indices.tensor()?];
        for (values, positions) in [(a_values, merged.a_positions), (b_values, merged.b_positions)]
        {
            let mut aligned = Tensor::zeros(values.dtype(), &[merged.indices.count])?;
            let mut copier = Copier::new(values, &mut aligned);
            for (entry, position) in positions.into_iter().enumerate() {
                copier.copy(entry, position, 1);
            }
            outputs.push(aligned);
        }
        Ok(outputs)
    }
}

/// The union of two sorted lists of indices, `a` and `b`.
struct Merged {
    indices: Coordinates,
    /// For each merged index, whether both lists have it.
    is_in_both: Vec<bool>,
    /// For each index of `a`, its position among the merged ones.
    a_positions: Vec<usize>,
    b_positions: Vec<usize>,
}

impl Merged {
    /// Merges the indices of two sparse tensors, which must have one shape.
    fn of_tensors([a_indices, _, a_shape, b_indices, _, b_shape]: &[Tensor; 6]) -> Result<Self> {
        let a_sizes = ints(a_shape)?;
        let b_sizes = ints(b_shape)?;
        ensure!(a_sizes == b_sizes, "the shapes differ: {a_sizes:?} and {b_sizes:?}");
        Ok(Self::new(&Coordinates::read(a_indices)?, &Coordinates::read(b_indices)?))
    }

    fn new(a: &Coordinates, b: &Coordinates) -> Self {
        let mut merged = Self {
            indices: Coordinates::new(a.rank),
            is_in_both: Vec::new(),
            a_positions: Vec::new(),
            b_positions: Vec::new(),
        };
        let mut a_rest = a.iter().peekable();
        let mut b_rest = b.iter().peekable();
        while let Some(&least) = a_rest.peek().into_iter().chain(b_rest.peek()).min() {
            let is_in_a = a_rest.next_if_eq(&least).is_some();
            let is_in_b = b_rest.next_if_eq(&least).is_some();
            if is_in_a {
                merged.a_positions.push(merged.indices.count);
            }
            if is_in_b {
                merged.b_positions.push(merged.indices.count);
            }
            merged.indices.push(least);
            merged.is_in_both.push(is_in_a && is_in_b);
        }
        merged
    }
}

/// The absolute values of floats, integers or complex numbers.
fn magnitudes(numbers: &Tensor) -> Vec<f64> {
    if let Some(floats) = numbers.floats() {
        floats.into_iter().map(f64::abs).collect()
    } else if let Some(ints) = numbers.ints() {
        ints.into_iter().map(|int| int.unsigned_abs() as f64).collect()
    } else {
        (0..numbers.len()).map(|position| complex_at(numbers, position).norm()).collect()
    }
}

/// The sums of a sparse tensor over some of its axes.
///
/// Inputs: *sparse*, `axes`. Output: a dense tensor.
pub struct ReduceSum {
    /// Whether those axes stay, with a size of 1.
    pub keep_dims: bool,
}

impl HostKernel for ReduceSum {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        match_sparse(inputs, &[])?;
        let [_, _, shape, axes] = unpack(inputs);
        Ok(vec![reduced_shape(&shape.shape_parameter("the shape")?, axes, self.keep_dims)?])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [indices, values, shape, axes] = unpack(&inputs);
        let shape = sizes(shape, "the shape")?;
        let axes = resolve_axes(&ints(axes)?, shape.len())?;

        let mut kept_shape = shape.clone();
        for &axis in &axes {
            kept_shape[axis] = 1;
        }
        let output_axes = (0..shape.len()).filter(|axis| self.keep_dims || !axes.contains(axis));
        let output_shape = Vec::from_iter(output_axes.map(|axis| kept_shape[axis]));
        let mut sums = Tensor::zeros(values.dtype(), &output_shape)?;

        // With a stride of 0 along the summed axes, all the entries of one sum have one offset.
        let strides = broadcast_strides(&kept_shape, &shape)?;
        let offsets = Coordinates::read(indices)?.offsets(&shape, &strides)?;
        scatter_add(&mut sums, &offsets, values)?;
        Ok(vec![sums])
    }
}
