//! Ops that copy elements along a strided walk. A back end needs one kernel for them all.

use super::reduce::axis_mask;
use super::{StridedSlice, concrete_axis, concrete_ints};
use crate::{Dim, Fact, Result, Shape, Strided, ensure, error, resolve_axis};

/// A rearrangement of the first input. All other inputs are parameters.
#[derive(Clone, Debug, PartialEq)]
pub enum View {
    /// (x, *permutation*): axis `i` of the result is axis `permutation[i]` of x.
    Transpose,
    /// (x, *axes*): reverses these axes.
    Reverse,
    /// (x, *shape*): broadcasts x to this shape.
    Broadcast,
    /// (x, *multiples*): repeats x so many times along each axis.
    Tile,
    /// (x, *begin*, *size*): a box; a size of -1 reaches the end.
    Slice,
    /// NumPy's indexing.
    StridedSlice(StridedSlice),
    /// (x, *axis*) gives so many equal parts; (x, *axis*, *sizes*) so many of these sizes, of
    /// which one may be -1.
    Split(usize),
    /// (x): the elements whose positions on these two axes agree. The later axis goes.
    Diagonal(usize, usize),
    /// (x `[batch, height, width, channels]`): moves square blocks of this side into the channels.
    SpaceToDepth(usize),
    /// The inverse of `SpaceToDepth`.
    DepthToSpace(usize),
    /// (x, *block*): moves blocks of the axes after the batch into the batch, block position first.
    SpaceToBatch,
    /// The inverse of `SpaceToBatch`.
    BatchToSpace,
}

impl View {
    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        let x = inputs[0];
        let shapes = match self {
            Self::Transpose => vec![transpose(x, inputs[1])?],
            Self::Reverse => vec![reverse(x, inputs[1])?],
            Self::Broadcast => vec![broadcast(x, inputs[1])?],
            Self::Tile => vec![tile(x, inputs[1])?],
            Self::Slice => vec![slice(x, inputs[1], inputs[2])?],
            Self::StridedSlice(slice) => vec![slice.shape(inputs)?],
            Self::Split(count) => split(*count, inputs)?,
            Self::Diagonal(first, second) => vec![diagonal(x, *first, *second)?],
            Self::SpaceToDepth(side) => vec![move_blocks(x, &[(*side).into(); 2], 3, true)?],
            Self::DepthToSpace(side) => vec![move_blocks(x, &[(*side).into(); 2], 3, false)?],
            Self::SpaceToBatch | Self::BatchToSpace => {
                match inputs[1].list_parameter("the block")? {
                    Some(block) => vec![move_blocks(x, &block, 0, *self == Self::SpaceToBatch)?],
                    None => vec![x.rank().map_or(Shape::UNKNOWN, Shape::of_rank)],
                }
            }
        };
        let outputs: Vec<_> = shapes.into_iter().map(|shape| x.with_shape(shape)).collect();
        let is_concrete = inputs[1..].iter().all(|parameter| parameter.constant().is_some())
            && outputs.iter().all(|output| output.shape.sizes().is_some());
        let Some(elements) = x.elements().filter(|all| is_concrete && !all.is_empty()) else {
            return Ok(outputs);
        };
        if outputs.iter().any(|output| output.elements().is_none()) {
            return Ok(outputs);
        }
        let walks = self.walks(inputs, &outputs);
        let follow = |(output, walk): (Fact, Strided)| {
            output.with_elements(|| Some(walk.offsets().map(|offset| elements[offset]).collect()))
        };
        Ok(outputs.into_iter().zip(walks).map(follow).collect())
    }

    /// For each output, the walk over the input that visits its elements in order, coalesced.
    pub fn walks(&self, inputs: &[&Fact], outputs: &[Fact]) -> Vec<Strided> {
        let (sizes, result) = (inputs[0].sizes(), outputs[0].sizes());
        let (rank, mut whole) = (sizes.len(), Strided::contiguous(&sizes));
        let naturals = || concrete_ints(inputs[1]).into_iter().map(|int| int as usize);
        let axes = || {
            concrete_ints(inputs[1]).into_iter().map(|axis| axis.rem_euclid(rank as i64) as usize)
        };
        let walk = match self {
            Self::Transpose => whole.select(axes()),
            Self::Reverse => {
                axes().for_each(|axis| whole.narrow(axis, sizes[axis] - 1, sizes[axis], -1));
                whole
            }
            Self::Broadcast => Strided::broadcast(&sizes, &result),
            Self::Tile => {
                let repeated: Vec<_> =
                    naturals().zip(&sizes).flat_map(|(n, &size)| [n, size]).collect();
                let once: Vec<_> = sizes.iter().flat_map(|&size| [1, size]).collect();
                Strided::broadcast(&once, &repeated)
            }
            Self::Slice => {
                naturals()
                    .enumerate()
                    .for_each(|(axis, start)| whole.narrow(axis, start, result[axis], 1));
                whole
            }
            Self::StridedSlice(slice) => slice.walk(inputs),
            Self::Split(_) => {
                let (axis, mut start) = (concrete_axis(inputs[1], rank), 0);
                let part = |output: &Fact| {
                    let (mut part, size) = (whole.clone(), output.sizes()[axis]);
                    part.narrow(axis, start, size, 1);
                    start += size;
                    part.coalesced()
                };
                return outputs.iter().map(part).collect();
            }
            Self::Diagonal(first, second) => {
                whole.strides[*first] += whole.strides[*second];
                whole.select((0..rank).filter(|axis| axis != second))
            }
            Self::SpaceToDepth(side) => {
                Strided::contiguous(&[sizes[0], result[1], *side, result[2], *side, sizes[3]])
                    .select([0, 1, 3, 2, 4, 5])
            }
            Self::DepthToSpace(side) => {
                Strided::contiguous(&[sizes[0], sizes[1], sizes[2], *side, *side, result[3]])
                    .select([0, 1, 3, 2, 4, 5])
            }
            Self::SpaceToBatch => space_to_batch_walk(&sizes, &naturals().collect::<Vec<_>>()),
            Self::BatchToSpace => batch_to_space_walk(&sizes, &naturals().collect::<Vec<_>>()),
        };
        vec![walk.coalesced()]
    }
}

fn transpose(x: &Fact, permutation: &Fact) -> Result<Shape> {
    let Some(order) = permutation.list_parameter("the permutation")? else {
        return Ok(x.rank().map_or(Shape::UNKNOWN, Shape::of_rank));
    };
    let dims = x.dims_of_rank(order.len(), "an input with this permutation")?;
    let Some(order) = permutation.ints() else { return Ok(Shape::of_rank(dims.len())) };
    axis_mask(&order, dims.len())?;
    order.iter().map(|&axis| Ok(dims[resolve_axis(axis, dims.len())?])).collect()
}

fn reverse(x: &Fact, axes: &Fact) -> Result<Shape> {
    ensure!(axes.rank() != Some(0), "the axes must be a vector, not a scalar");
    axes.list_parameter("the axes")?;
    if let (Some(axes), Some(rank)) = (axes.ints(), x.rank()) {
        axis_mask(&axes, rank)?;
    }
    Ok(x.shape.clone())
}

fn broadcast(x: &Fact, shape: &Fact) -> Result<Shape> {
    let shape = shape.shape_parameter("the shape")?;
    if let (Some(from), Some(to)) = (x.dims(), shape.dims()) {
        let spreads = |(from, &to): (&Dim, &Dim)| {
            from.size().is_none_or(|n| n == 1) || from.merge(to).is_some()
        };
        let fits = from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(spreads);
        ensure!(fits, "cannot broadcast {} to {shape}", x.shape);
    }
    Ok(shape)
}

fn tile(x: &Fact, multiples: &Fact) -> Result<Shape> {
    ensure!(multiples.rank() != Some(0), "the multiples must be a vector, not a scalar");
    let multiples = multiples.shape_parameter("the multiples")?;
    let Some(multiples) = multiples.dims() else {
        return Ok(x.rank().map_or(Shape::UNKNOWN, Shape::of_rank));
    };
    let dims = x.dims_of_rank(multiples.len(), "an input with these multiples")?;
    Ok(dims.iter().zip(multiples).map(|(&dim, &multiple)| dim * multiple).collect())
}

fn slice(x: &Fact, begin: &Fact, size: &Fact) -> Result<Shape> {
    let (begin, size) = (begin.shape_parameter("begin")?, size.list_parameter("size")?);
    let (Some(begin), Some(size)) = (begin.dims(), size) else {
        return Ok(x.rank().map_or(Shape::UNKNOWN, Shape::of_rank));
    };
    ensure!(begin.len() == size.len(), "begin and size differ in length");
    let dims = x.dims_of_rank(size.len(), "an input to this slice")?;
    let take = |axis: usize| {
        let (dim, begin, asked) = (dims[axis], begin[axis], size[axis]);
        let left = dim - begin;
        let size = if asked.known() == Some(-1) { left } else { asked };
        let fits = [size, left - size].iter().all(|room| room.known().is_none_or(|room| room >= 0));
        ensure!(fits, "cannot take {asked} elements from {begin} on in an axis of size {dim}");
        Ok(size)
    };
    (0..dims.len()).map(take).collect()
}

fn split(count: usize, inputs: &[&Fact]) -> Result<Vec<Shape>> {
    ensure!(count > 0, "cannot split into no parts");
    let (x, axis) = (inputs[0], inputs[1].int_parameter("the axis")?);
    let (Some(dims), Some(axis)) = (x.dims(), axis) else {
        return Ok(vec![x.rank().map_or(Shape::UNKNOWN, Shape::of_rank); count]);
    };
    let axis = resolve_axis(axis, dims.len())?;
    let sizes = match inputs.get(2) {
        None => vec![divide(dims[axis], count.into())?; count],
        Some(sizes) => match sizes.list_parameter("the sizes")? {
            Some(sizes) => fill_sizes(dims[axis], sizes)?,
            None => vec![Dim::UNKNOWN; count],
        },
    };
    ensure!(sizes.len() == count, "{count} parts need {count} sizes, not {}", sizes.len());
    Ok(sizes
        .iter()
        .map(|&size| [&dims[..axis], &[size], &dims[axis + 1..]].concat().into())
        .collect())
}

/// Replaces a -1 so that the sizes add up to the total.
fn fill_sizes(total: Dim, mut sizes: Vec<Dim>) -> Result<Vec<Dim>> {
    let asked = Shape::from(sizes.clone());
    let left = |sizes: &[Dim]| sizes.iter().fold(total, |left, &size| left - size);
    if let Some(open) = sizes.iter().position(|size| size.known() == Some(-1)) {
        sizes[open] = 0.into();
        sizes[open] = left(&sizes);
    }
    let in_range = |size: &Dim| {
        size.known().is_none_or(|size| (0..=total.known().unwrap_or(size)).contains(&size))
    };
    let fits = sizes.iter().all(in_range) && left(&sizes).merge(0.into()).is_some();
    ensure!(fits, "cannot split an axis of size {total} into {asked}");
    Ok(sizes)
}

fn diagonal(x: &Fact, first: usize, second: usize) -> Result<Shape> {
    let Some(mut dims) = x.dims().map(<[Dim]>::to_vec) else { return Ok(Shape::UNKNOWN) };
    ensure!(first < second && second < dims.len(), "there are no axes {first} and {second}");
    let other = dims.remove(second);
    let unequal = || error!(InvalidArgument, "axes {first} and {second} differ in size");
    dims[first] = dims[first].merge(other).ok_or_else(unequal)?;
    Ok(dims.into())
}

/// Moves blocks of the axes after the batch into another axis, or back out of it.
fn move_blocks(x: &Fact, block: &[Dim], other: usize, into_other: bool) -> Result<Shape> {
    let positive = block.iter().all(|side| side.known().is_none_or(|side| side > 0));
    ensure!(positive, "a block's sides must be positive, not {}", Shape::from(block));
    let rank = if other == 0 { x.rank() } else { Some(other + 1) };
    let Some(rank) = rank else { return Ok(Shape::UNKNOWN) };
    let mut dims = x.dims_of_rank(rank, "the input")?;
    ensure!(block.len() < rank, "a block of {} axes is too many for rank {rank}", block.len());
    for (axis, &side) in (1..).zip(block) {
        let (from, to) = if into_other { (axis, other) } else { (other, axis) };
        dims[from] = divide(dims[from], side)?;
        dims[to] = dims[to] * side;
    }
    Ok(dims.into())
}

fn divide(size: Dim, parts: Dim) -> Result<Dim> {
    let quotient = size.exact_div(parts);
    let divides = quotient != Dim::UNKNOWN || size.known().and(parts.known()).is_none();
    ensure!(divides, "an axis of size {size} is not divisible by {parts}");
    Ok(quotient)
}

/// Reads `[batch, (blocks, side)…, rest]` as `[side…, batch, blocks…, rest]`.
fn space_to_batch_walk(sizes: &[usize], block: &[usize]) -> Strided {
    let count = block.len();
    let mut split = vec![sizes[0]];
    split.extend(sizes[1..].iter().zip(block).flat_map(|(size, &side)| [size / side, side]));
    split.push(sizes[1 + count..].iter().product());
    let (sides, blocks) = ((0..count).map(|i| 2 + 2 * i), (0..count).map(|i| 1 + 2 * i));
    Strided::contiguous(&split).select(sides.chain([0]).chain(blocks).chain([1 + 2 * count]))
}

/// Reads `[side…, batch, blocks…, rest]` as `[batch, (blocks, side)…, rest]`.
fn batch_to_space_walk(sizes: &[usize], block: &[usize]) -> Strided {
    let count = block.len();
    let batch = sizes[0] / block.iter().product::<usize>();
    let split =
        [block, &[batch], &sizes[1..=count], &[sizes[1 + count..].iter().product()]].concat();
    let pairs = (0..count).flat_map(|i| [count + 1 + i, i]);
    Strided::contiguous(&split).select([count].into_iter().chain(pairs).chain([1 + 2 * count]))
}
