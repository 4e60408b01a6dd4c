//! Ops that place elements in ways that no single strided walk describes.

use super::{AxisGeometry, common_dtype, concrete_axis, concrete_ints};
use crate::{DType, Dim, Fact, Result, Shape, Tensor, ensure, error, resolve_axis};

/// The axis along which the inputs of an [`Op::Concat`](super::Op::Concat) are joined in a run.
pub fn concat_axis(inputs: &[&Fact]) -> usize {
    concrete_axis(inputs[inputs.len() - 1], inputs[0].sizes().len())
}

pub(super) fn infer_concat(inputs: &[&Fact]) -> Result<Fact> {
    let (axis, parts) = inputs.split_last().expect("a concatenation has an axis");
    ensure!(!parts.is_empty(), "there is nothing to concatenate");
    let dtype = common_dtype(parts, |_| true)?;
    let axis = axis.int_parameter("the axis")?;
    let Some(rank) = parts.iter().find_map(|part| part.rank()) else {
        return Ok(Fact::new(dtype, Shape::UNKNOWN));
    };
    let Some(axis) = axis else { return Ok(Fact::new(dtype, Shape::of_rank(rank))) };
    let axis = resolve_axis(axis, rank)?;

    let mut joined = vec![Dim::UNKNOWN; rank];
    joined[axis] = Dim::from(0);
    for part in parts {
        for (own, dim) in part.dims_of_rank(rank, "each input")?.into_iter().enumerate() {
            let total = if own == axis { Some(joined[own] + dim) } else { joined[own].merge(dim) };
            joined[own] = total.ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "the inputs differ on axis {own}: {} and {dim}", joined[own]
                )
            })?;
        }
    }
    let outer = Dim::product(&joined[..axis]).size();
    Ok(Fact::new(dtype, joined).with_elements(|| {
        let parts: Vec<_> = parts.iter().map(|part| part.elements()).collect::<Option<_>>()?;
        let outer = outer.filter(|_| parts.iter().any(|part| !part.is_empty())).unwrap_or(0);
        let mut elements = Vec::new();
        for row in 0..outer {
            for part in &parts {
                let width = part.len() / outer;
                elements.extend_from_slice(&part[row * width..][..width]);
            }
        }
        Some(elements)
    }))
}

/// What [`Op::Pad`](super::Op::Pad) surrounds a tensor with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PadMode {
    /// One value.
    Constant,
    /// The tensor mirrored about its edge elements: `c b | a b c | b a`.
    Reflect,
    /// The tensor mirrored beyond its edge elements: `b a | a b c | c b`.
    Symmetric,
}

/// How much an [`Op::Pad`](super::Op::Pad) adds before and after each axis in a run.
pub fn paddings(inputs: &[&Fact]) -> Vec<[usize; 2]> {
    let sides = concrete_ints(inputs[1]);
    sides.chunks_exact(2).map(|sides| [sides[0] as usize, sides[1] as usize]).collect()
}

impl PadMode {
    /// The position that an output's position is copied from, on an axis of this size with so
    /// much padding before it; `None` for the constant.
    #[inline]
    pub fn source(self, position: usize, before: usize, size: usize) -> Option<usize> {
        let edge = usize::from(self == Self::Symmetric);
        match position.checked_sub(before) {
            Some(inside) if inside < size => Some(inside),
            _ if self == Self::Constant => None,
            Some(beyond) => Some(2 * size + edge - 2 - beyond),
            None => Some(before - position - edge),
        }
    }

    pub(super) fn infer(self, inputs: &[&Fact]) -> Result<Fact> {
        let (x, amounts) = (inputs[0], inputs[1]);
        if let Some(&fill) = inputs.get(2) {
            common_dtype(&[x, fill], |_| true)?;
            fill.dims_of_rank(0, "the value to pad with")?;
        }
        let table = amounts.dims_of_rank(2, "the paddings")?;
        let is_table = amounts.dtype.is_integer() && table[1].merge(2.into()).is_some();
        ensure!(is_table, "the paddings must be pairs of integers, not {amounts}");
        let rank = table[0]
            .size()
            .filter(|&rank| rank <= crate::limit::RANK.get() || amounts.ints().is_some());
        let Some(rank) = rank.or(x.rank()) else { return Ok(x.with_shape(Shape::UNKNOWN)) };
        let mut dims = x.dims_of_rank(rank, "an input with these paddings")?;
        ensure!(table[0].merge(rank.into()).is_some(), "there must be paddings for {rank} axes");

        let known = amounts.ints().map(|ints| ints.into_iter().map(Dim::constant).collect());
        let sides = known.or_else(|| amounts.elements()).unwrap_or(vec![Dim::UNKNOWN; 2 * rank]);
        for (dim, sides) in dims.iter_mut().zip(sides.chunks_exact(2)) {
            let most = match (self, dim.known()) {
                (Self::Constant, _) | (_, None) => i64::MAX,
                (Self::Reflect, Some(size)) => (size - 1).max(0),
                (Self::Symmetric, Some(size)) => size,
            };
            for side in sides.iter().filter_map(|side| side.known()) {
                ensure!((0..=most).contains(&side), "cannot pad an axis of size {dim} by {side}");
            }
            *dim = *dim + sides[0] + sides[1];
        }
        Ok(x.with_shape(dims))
    }
}

/// (x, indices, *axis*): the slices of x at these positions of an axis.
/// An index outside the axis is an error.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gather {
    /// How many leading axes x and the indices share; a negative number counts from the
    /// indices' rank.
    pub batch_dims: i64,
}

/// x as `[batch, outer, length, inner]`, the indices as `[batch, picks]`, and the result as
/// `[batch, outer, picks, inner]`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct GatherGeometry {
    pub batch: usize,
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
    pub picks: usize,
}

impl Gather {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let (x, indices) = (inputs[0], inputs[1]);
        ensure!(indices.dtype.is_integer(), "the indices must be integers, not {}", indices.dtype);
        let axis = inputs[2].int_parameter("the axis")?;
        let (Some(dims), Some(picks)) = (x.dims(), indices.dims()) else {
            return Ok(x.with_shape(Shape::UNKNOWN));
        };
        let shared = self.shared_axes(picks.len())?;
        ensure!(shared < dims.len(), "an input of shape {} has no axis to gather from", x.shape);
        let Some(axis) = axis else {
            return Ok(x.with_shape(Shape::of_rank(dims.len() - 1 + picks.len() - shared)));
        };
        let axis = resolve_axis(axis, dims.len())?;
        ensure!(shared <= axis, "axis {axis} is one of the {shared} batch axes");
        let batch_fits = Shape::from(&dims[..shared]).merge(&picks[..shared].into()).is_some();
        ensure!(batch_fits, "the input and the indices differ in their first {shared} axes");

        let shape = [&dims[..axis], &picks[shared..], &dims[axis + 1..]].concat();
        Ok(x.with_shape(shape).with_elements(|| {
            let elements = x.elements().filter(|_| dims.len() == 1)?;
            let pick = |index: i64| elements.get(usize::try_from(index).ok()?).copied();
            indices.ints()?.into_iter().map(pick).collect()
        }))
    }

    fn shared_axes(&self, index_rank: usize) -> Result<usize> {
        let (given, rank) = (self.batch_dims, index_rank as i64);
        ensure!((-rank..=rank).contains(&given), "batch_dims {given} exceeds the indices' rank");
        Ok(if given < 0 { given + rank } else { given } as usize)
    }

    /// The slices to copy.
    pub fn geometry(&self, inputs: &[&Fact]) -> GatherGeometry {
        let (x, indices) = (inputs[0].sizes(), inputs[1].sizes());
        let shared = self.shared_axes(indices.len()).expect("the rule checked batch_dims");
        let axis = concrete_axis(inputs[2], x.len());
        let AxisGeometry { outer, length, inner } = AxisGeometry::new(&x[shared..], axis - shared);
        let (batch, picks) = (x[..shared].iter().product(), indices[shared..].iter().product());
        GatherGeometry { batch, outer, length, inner, picks }
    }
}

pub(super) fn infer_range(inputs: &[&Fact]) -> Result<Fact> {
    let dtype = common_dtype(inputs, DType::is_real)?;
    for bound in inputs {
        let single = bound.shape.count().merge(Dim::ONE).is_some();
        ensure!(single, "a range's start, limit and delta are scalars, not {bound}");
    }
    let element = |input: usize| inputs[input].elements().map_or(Dim::UNKNOWN, |all| all[0]);
    let (start, delta) = (element(0), element(2));
    let length = match inputs.iter().map(|bound| bound.constant()).collect::<Option<Vec<_>>>() {
        Some(bounds) => range_length(dtype, &bounds)?,
        None if start.known() == Some(0) && delta == Dim::ONE => {
            inputs[1].as_size().unwrap_or(Dim::UNKNOWN)
        }
        None => Dim::UNKNOWN,
    };
    let nth = |position: usize| start + delta * position.into();
    Ok(Fact::new(dtype, vec![length])
        .with_elements(|| Some((0..length.size()?).map(nth).collect())))
}

fn range_length(dtype: DType, bounds: &[&Tensor]) -> Result<Dim> {
    let float = |bound: &Tensor| bound.floats().map(|floats| floats[0]);
    let int = |bound: &Tensor| bound.ints().map_or(0, |ints| i128::from(ints[0]));
    let [start, limit, delta] =
        [0, 1, 2].map(|i| float(bounds[i]).unwrap_or(int(bounds[i]) as f64));
    let approaches = (delta > 0.0 && start <= limit) || (delta < 0.0 && start >= limit);
    ensure!(approaches, "steps of {delta} from {start} never reach {limit}");
    let length = match dtype {
        DType::F64 => ((limit - start) / delta).abs().ceil() as u128,
        // In float32, as TensorFlow does: it decides whether an element near the limit is included.
        _ if dtype.is_float() => {
            ((limit as f32 - start as f32) / delta as f32).abs().ceil() as u128
        }
        _ => int(bounds[1]).abs_diff(int(bounds[0])).div_ceil(int(bounds[2]).unsigned_abs()),
    };
    let too_long = |_| error!(InvalidArgument, "the range from {start} to {limit} is too long");
    i64::try_from(length).map(Dim::constant).map_err(too_long)
}
