//! Ops that combine elements along axes.

use super::{common_dtype, concrete_axis, concrete_ints};
use crate::{DType, Dim, Fact, Result, Shape, Strided, ensure, resolve_axis};

/// How elements combine. On booleans, `Min` is "all" and `Max` is "any".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reduction {
    Sum,
    Mean,
    Prod,
    Max,
    Min,
}

/// (x, *axes*): folds these axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduce {
    /// How.
    pub reduction: Reduction,
    /// Whether the folded axes stay, with size 1.
    pub keep_dims: bool,
}

/// Output `i` folds the input's elements at `kept.offset_at(i)` plus each offset of `folded`.
#[derive(Clone, Debug)]
pub struct ReduceGeometry {
    /// The axes that remain, coalesced.
    pub kept: Strided,
    /// The axes that are folded, coalesced.
    pub folded: Strided,
}

impl Reduce {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let (x, axes) = (inputs[0], inputs[1]);
        common_dtype(&[x], |dtype| match self.reduction {
            Reduction::Max | Reduction::Min => dtype.is_real() || dtype == DType::Bool,
            _ => dtype.is_number(),
        })?;
        ensure!(axes.dtype.is_integer(), "the axes must be integers, not {}", axes.dtype);
        let Some(dims) = x.dims() else { return Ok(x.with_shape(Shape::UNKNOWN)) };
        let Some(axes) = axes.ints() else {
            let folded = if self.keep_dims { Some(0) } else { axes.shape.count().size() };
            let rank = folded.and_then(|folded| dims.len().checked_sub(folded));
            return Ok(x.with_shape(rank.map_or(Shape::UNKNOWN, Shape::of_rank)));
        };
        let folded = axis_mask(&axes, dims.len())?;
        let remains = |(&dim, &folded): (&Dim, &bool)| match folded {
            true => self.keep_dims.then_some(Dim::ONE),
            false => Some(dim),
        };
        let shape: Shape = dims.iter().zip(&folded).filter_map(remains).collect();
        let is_whole_product = self.reduction == Reduction::Prod && shape.count() == Dim::ONE;
        Ok(x.with_shape(shape).with_elements(|| {
            x.elements().filter(|_| is_whole_product).map(|all| vec![Dim::product(&all)])
        }))
    }

    /// Which elements go into each output.
    pub fn geometry(inputs: &[&Fact]) -> ReduceGeometry {
        let whole = Strided::contiguous(&inputs[0].sizes());
        let rank = whole.sizes.len();
        let mask = axis_mask(&concrete_ints(inputs[1]), rank).expect("the rule checked the axes");
        let part =
            |folded| whole.select((0..rank).filter(|&axis| mask[axis] == folded)).coalesced();
        ReduceGeometry { kept: part(false), folded: part(true) }
    }
}

/// For each axis, whether it is listed. None may be listed twice.
pub(super) fn axis_mask(axes: &[i64], rank: usize) -> Result<Vec<bool>> {
    let mut mask = vec![false; rank];
    for &axis in axes {
        let listed = std::mem::replace(&mut mask[resolve_axis(axis, rank)?], true);
        ensure!(!listed, "axis {axis} is listed twice in {axes:?}");
    }
    Ok(mask)
}

/// A tensor seen as `[outer, length, inner]` around one axis.
#[derive(Clone, Copy, Debug)]
pub struct AxisGeometry {
    /// The product of the sizes before the axis.
    pub outer: usize,
    /// The size of the axis.
    pub length: usize,
    /// The product of the sizes after it.
    pub inner: usize,
}

impl AxisGeometry {
    /// Around this axis.
    pub fn new(sizes: &[usize], axis: usize) -> Self {
        let (outer, inner) = (sizes[..axis].iter().product(), sizes[axis + 1..].iter().product());
        Self { outer, length: sizes[axis], inner }
    }

    /// For the inputs (x, *axis*) of [`ArgReduce`] and [`Scan`].
    pub fn of(inputs: &[&Fact]) -> Self {
        let sizes = inputs[0].sizes();
        Self::new(&sizes, concrete_axis(inputs[1], sizes.len()))
    }
}

/// (x, *axis*): the position of the first largest or smallest element along an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ArgReduce {
    /// Whether to find the largest.
    pub largest: bool,
    /// The integer type of the result.
    pub dtype: DType,
}

impl ArgReduce {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        common_dtype(&inputs[..1], |dtype| dtype.is_real() || dtype == DType::Bool)?;
        ensure!(self.dtype.is_integer(), "positions are integers, not {}", self.dtype);
        let shape = match (inputs[0].dims(), inputs[1].int_parameter("the axis")?) {
            (None, _) => Shape::UNKNOWN,
            (Some(dims), None) => Shape::of_rank(dims.len().saturating_sub(1)),
            (Some(dims), Some(axis)) => {
                let axis = resolve_axis(axis, dims.len())?;
                ensure!(dims[axis].known() != Some(0), "axis {axis} is empty");
                [&dims[..axis], &dims[axis + 1..]].concat().into()
            }
        };
        Ok(Fact::new(self.dtype, shape))
    }
}

/// (x, *axis*): a running sum or product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scan {
    /// Whether to multiply rather than add.
    pub product: bool,
    /// Whether each result leaves its own element out.
    pub exclusive: bool,
    /// Whether to start from the end.
    pub reverse: bool,
}

impl Scan {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let x = inputs[0];
        common_dtype(&[x], DType::is_number)?;
        if let (Some(axis), Some(rank)) = (inputs[1].int_parameter("the axis")?, x.rank()) {
            resolve_axis(axis, rank)?;
        }
        Ok(x.with_shape(x.shape.clone()))
    }
}

pub(super) fn infer_along_last_axis(x: &Fact) -> Result<Fact> {
    common_dtype(&[x], DType::is_float)?;
    ensure!(x.rank() != Some(0), "the input must have at least one axis");
    Ok(x.with_shape(x.shape.clone()))
}

/// (x, scale, offset): `(x − mean) / √(variance + ε) × scale + offset` over the last axis.
/// The scale and the offset are vectors as long as that axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LayerNorm {
    /// ε.
    pub epsilon: f32,
}

impl LayerNorm {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        common_dtype(inputs, DType::is_float)?;
        let width = inputs[0].dims().and_then(<[Dim]>::last).copied().unwrap_or(Dim::UNKNOWN);
        for vector in &inputs[1..] {
            let length = vector.dims_of_rank(1, "a scale or an offset")?[0];
            ensure!(length.merge(width).is_some(), "{length} weights cannot scale rows of {width}");
        }
        infer_along_last_axis(inputs[0])
    }
}
