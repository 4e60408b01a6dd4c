//! Ops that read only their inputs' shapes. Their rules compute the result, so they need no kernel.

use crate::{DType, Dim, Fact, Result, Shape, Sizes, Tensor, ensure};

/// (x…): a small integer tensor, each element a product of the inputs' sizes.
///
/// It replaces a model's shape arithmetic, and frees the values that this was read from.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    /// The result's type.
    pub dtype: DType,
    /// The result's shape.
    pub sizes: Sizes,
    /// The result's elements.
    pub terms: Vec<Term>,
}

/// A constant times some sizes. It wraps around, as the arithmetic that it replaces would.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// The constant.
    pub factor: i64,
    /// The sizes, each as an input's position and one of its axes.
    pub axes: Vec<(usize, usize)>,
}

impl Measure {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Fact {
        let size = |&(input, axis): &(usize, usize)| {
            inputs[input].dims().map_or(Dim::UNKNOWN, |dims| dims[axis])
        };
        let times = |a: Dim, b: Dim| match a.known().zip(b.known()) {
            Some((a, b)) => Dim::constant(a.wrapping_mul(b)),
            None => a * b,
        };
        let evaluate =
            |term: &Term| term.axes.iter().map(size).fold(Dim::constant(term.factor), times);
        Fact::new(self.dtype, Shape::of_sizes(&self.sizes))
            .with_elements(|| Some(self.terms.iter().map(evaluate).collect()))
    }
}

pub(super) fn infer_shape(dtype: DType, x: &Fact) -> Result<Fact> {
    ensure!(dtype.is_index(), "a shape is int32 or int64, not {dtype}");
    let Some(dims) = x.dims() else { return Ok(Fact::new(dtype, Shape::of_rank(1))) };
    match dims.iter().map(|dim| dim.known()).collect::<Option<Vec<_>>>() {
        Some(sizes) => Tensor::from_ints(dtype, &[dims.len()], &sizes).map(Fact::of),
        None => Ok(Fact::new(dtype, vec![dims.len().into()]).with_elements(|| Some(dims.to_vec()))),
    }
}
