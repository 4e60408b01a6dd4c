//! Sparse tensors as tensors of sets.
//!
//! The values along the last axis are one set, in which order and repeats do not count. The other
//! coordinates of an entry are its *group*. Values are int64 or strings.

use tenon_core::{DType, Element, Environment, Fact, Result, Shape, Tensor, Text, ensure};

use super::coordinates::Coordinates;
use super::patterns::{ANY_INDICES, DENSE_SHAPE, match_sparse};
use crate::elements::{broadcast_strides, collect, room};
use crate::inputs::unpack;
use crate::integers::{index_vector, sizes};
use crate::{FillKernel, HostKernel};

/// Which members of two sets, a and b, are kept.
#[derive(Clone, Copy)]
pub enum SetOperation {
    /// Those that only a has.
    AMinusB,
    /// Those that only b has.
    BMinusA,
    /// Those that both have.
    Intersection,
    /// All.
    Union,
}

impl SetOperation {
    fn keeps(self, is_in_a: bool, is_in_b: bool) -> bool {
        match self {
            Self::AMinusB => !is_in_b,
            Self::BMinusA => !is_in_a,
            Self::Intersection => is_in_a && is_in_b,
            Self::Union => true,
        }
    }
}

/// Combines the two sets of each group. Each resulting set is sorted, and the last axis is as long
/// as the largest.
///
/// Inputs: sparse `a`, sparse `b`. Outputs: sparse.
pub struct CombineSets {
    /// How they are combined.
    pub operation: SetOperation,
    /// Whether to refuse indices that are repeated or not in row-major order.
    pub validate_indices: bool,
}

impl HostKernel for CombineSets {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let (a, b) = inputs.split_at(PARTS);
        match_sparse(b, &[])?;
        let matched = match_sparse(a, &[])?;
        Ok(vec![matched.shape(ANY_INDICES), Shape::of_rank(1), matched.shape(DENSE_SHAPE)])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let a = Sets::read(&inputs[..PARTS], self.validate_indices)?;
        let b = Sets::read(&inputs[PARTS..], self.validate_indices)?;
        ensure!(
            a.group_shape == b.group_shape,
            "the shapes must agree but for the last axis: {:?} and {:?}",
            a.group_shape,
            b.group_shape
        );
        match a.values.dtype() {
            DType::String => self.combine::<Text>(&a, &b),
            _ => self.combine::<i64>(&a, &b),
        }
    }
}

impl CombineSets {
    fn combine<T: Element + Ord>(&self, a: &Sets, b: &Sets) -> Result<Vec<Tensor>> {
        let in_a = a.members::<T>()?;
        let in_b = b.members::<T>()?;
        let mut kept = room(in_a.len() + in_b.len())?;
        kept.extend(in_a.iter().chain(&in_b).filter(|member| {
            let is_in = |set: &[Member<T>]| set.binary_search(member).is_ok();
            self.operation.keeps(is_in(&in_a), is_in(&in_b))
        }));
        kept.sort_unstable();
        kept.dedup();

        let mut indices = Coordinates::new(a.indices.rank);
        let mut largest_set = 0;
        for set in kept.chunk_by(|first, second| first.group == second.group) {
            largest_set = largest_set.max(set.len());
            for (position, member) in (0..).zip(set) {
                indices.push(&[member.group, &[position]].concat());
            }
        }
        let values = collect(&[kept.len()], kept.iter().map(|member| Ok(member.value.clone())))?;
        let shape = [&a.group_shape[..], &[largest_set]].concat();
        Ok(vec![indices.tensor()?, values, index_vector(DType::I64, &shape)?])
    }
}

/// The number of distinct values in each group.
///
/// Inputs: sparse `sets`. Output: int32, dense.
pub struct SetSize {
    /// Whether to refuse indices that are repeated or not in row-major order.
    pub validate_indices: bool,
}

impl FillKernel for SetSize {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [_, _, shape] = unpack(inputs);
        match_sparse(inputs, &[])?;
        match shape.shape_parameter("the shape")?.dims() {
            Some(dims) => Ok(group_axes(dims)?.to_vec().into()),
            None => Ok(Shape::UNKNOWN),
        }
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let sets = Sets::read(inputs, self.validate_indices)?;
        match sets.values.dtype() {
            DType::String => sets.count::<Text>(output.data_mut()),
            _ => sets.count::<i64>(output.data_mut()),
        }
    }
}

/// How many tensors a sparse one consists of.
const PARTS: usize = 3;

/// All axes but the last.
fn group_axes<T>(axes: &[T]) -> Result<&[T]> {
    ensure!(axes.len() >= 2, "sets must have two axes or more, not {}", axes.len());
    Ok(&axes[..axes.len() - 1])
}

/// A sparse tensor whose indices have been checked.
struct Sets<'a> {
    indices: Coordinates,
    values: &'a Tensor,
    group_shape: Vec<usize>,
}

/// A value in the set of one group. Members are ordered by group, and then by value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member<'a, T> {
    group: &'a [i64],
    value: &'a T,
}

impl<'a> Sets<'a> {
    fn read(parts: &'a [Tensor], validate_indices: bool) -> Result<Self> {
        let [indices, values, shape] = unpack(parts);
        let indices = Coordinates::read(indices)?;
        let shape = sizes(shape, "the shape")?;
        indices.check_inside(&shape)?;
        if validate_indices {
            for (previous, index) in indices.iter().zip(indices.iter().skip(1)) {
                ensure!(previous < index, "index {index:?} is repeated or out of order");
            }
        }
        Ok(Self { indices, values, group_shape: group_axes(&shape)?.to_vec() })
    }

    /// The members of all the sets, sorted and without repeats.
    fn members<T: Element + Ord>(&self) -> Result<Vec<Member<'_, T>>> {
        let mut members = room(self.indices.count)?;
        for (index, value) in self.indices.iter().zip(self.values.data()) {
            members.push(Member { group: &index[..self.group_shape.len()], value });
        }
        members.sort_unstable();
        members.dedup();
        Ok(members)
    }

    /// Adds the size of each group's set to its place in a row-major tensor.
    fn count<T: Element + Ord>(&self, counts: &mut [i32]) -> Result<()> {
        // Broadcasting a shape to itself gives its row-major strides.
        let strides = broadcast_strides(&self.group_shape, &self.group_shape)?;
        for Member { group, .. } in self.members::<T>()? {
            let steps = group.iter().zip(&strides).map(|(&at, stride)| at as usize * stride);
            counts[steps.sum::<usize>()] += 1;
        }
        Ok(())
    }
}
