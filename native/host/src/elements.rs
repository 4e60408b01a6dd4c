//! Makes host tensors of any type, and moves elements between them.
//!
//! A kernel that only moves elements uses these functions, and so is compiled once for all types.
//! Positions and counts are in elements. A *run* is a range of elements that are neighbours in
//! memory.

use std::ops::Range;

use tenon_core::op::AxisGeometry;
use tenon_core::{Complex32, Complex64, DType, Dim, Element, Result, Shape, Strided, Tensor, Text};
use tenon_core::{element_count, ensure, error, refuse};

/// Copies runs of elements from one tensor into another.
pub enum Copier<'a> {
    /// Copies numbers or booleans, whatever their type, as bytes.
    Bytes {
        /// The tensor that is read.
        source: &'a [u8],
        /// The tensor that is written.
        target: &'a mut [u8],
        /// The bytes in one element.
        width: usize,
    },
    /// Copies strings, each of which owns memory.
    Strings {
        /// The tensor that is read.
        source: &'a [Text],
        /// The tensor that is written.
        target: &'a mut [Text],
    },
}

impl<'a> Copier<'a> {
    /// A copier between two tensors of one type.
    pub fn new(source: &'a Tensor, target: &'a mut Tensor) -> Self {
        match source.dtype() {
            DType::String => Self::Strings { source: source.data(), target: target.data_mut() },
            dtype => Self::Bytes {
                source: source.bytes(),
                target: target.bytes_mut(),
                width: dtype.width(),
            },
        }
    }

    /// Copies `count` elements from position `from` of the source to position `to` of the target.
    #[inline]
    pub fn copy(&mut self, from: usize, to: usize, count: usize) {
        match self {
            Self::Bytes { source, target, width } => {
                let length = count * *width;
                let source = &source[from * *width..][..length];
                let target = &mut target[to * *width..][..length];
                // A copy of a constant length is one instruction, where any other is a call.
                match length {
                    4 => target[..4].copy_from_slice(&source[..4]),
                    8 => target[..8].copy_from_slice(&source[..8]),
                    _ => target.copy_from_slice(source),
                }
            }
            Self::Strings { source, target } => {
                target[to..][..count].clone_from_slice(&source[from..][..count]);
            }
        }
    }

    /// Copies a strided view of the source into a strided view of the target with the same sizes.
    pub fn copy_along(&mut self, from: Strided, to: Strided) {
        let from = from.coalesced();
        let to = to.coalesced();
        let run = run_length(&from).min(run_length(&to));
        for position in (0..to.count()).step_by(run) {
            self.copy(from.offset_at(position), to.offset_at(position), run);
        }
    }
}

/// The length of the runs that a view consists of, which is at least 1. The view must be coalesced,
/// which means that neighbouring axes have been merged wherever their strides allow it.
pub(crate) fn run_length(view: &Strided) -> usize {
    match (view.sizes.last(), view.strides.last()) {
        (Some(&size), Some(1)) => size.max(1),
        _ => 1,
    }
}

/// Copies a tensor over another of its size.
pub fn copy_all(source: &Tensor, target: &mut Tensor) {
    Copier::new(source, target).copy(0, 0, source.len());
}

/// Sets every element to a scalar.
pub fn fill_with(scalar: &Tensor, target: &mut Tensor) {
    let count = target.len();
    let mut copier = Copier::new(scalar, target);
    for position in 0..count {
        copier.copy(0, position, 1);
    }
}

/// One element of a complex tensor, in double precision.
pub(crate) fn complex_at(tensor: &Tensor, position: usize) -> Complex64 {
    if tensor.dtype() == DType::Complex128 {
        return tensor.data()[position];
    }
    let z: Complex32 = tensor.data()[position];
    Complex64::new(z.re.into(), z.im.into())
}

/// The size of the last axis, which must exist.
pub fn last_size(tensor: &Tensor) -> usize {
    tensor.shape()[tensor.shape().len() - 1]
}

/// The number of elements in one slice along the first axis, which must exist.
pub fn row_width(tensor: &Tensor) -> usize {
    tensor.shape()[1..].iter().product()
}

/// The size of the first axis, which all these tensors must have in common.
pub(crate) fn common_row_count(tensors: &[Tensor]) -> Result<usize> {
    let first = &tensors[0];
    let Some(&count) = first.shape().first() else { refuse!("the scalar {first} has no slices") };
    for other in tensors {
        let has_as_many = other.shape().first() == Some(&count);
        ensure!(has_as_many, "{first} and {other} must have a first axis of the same size");
    }
    Ok(count)
}

/// The shape of `count` slices along a new first axis. It is unknown if the slice's rank is.
pub fn stacked(count: Dim, slice: Option<&[Dim]>) -> Shape {
    slice.map_or(Shape::UNKNOWN, |slice| [&[count], slice].concat().into())
}

/// An empty vector with room for this many items. Unlike `Vec::with_capacity` it keeps to the
/// session's memory limit and gives an error if memory runs out, so use it for sizes from a model.
pub fn room<T>(count: usize) -> Result<Vec<T>> {
    tenon_core::account::admit(count.saturating_mul(size_of::<T>()))?;
    let mut items = Vec::new();
    items
        .try_reserve_exact(count)
        .map_err(|_| error!(ResourceExhausted, "cannot allocate {count} elements"))?;
    Ok(items)
}

/// A tensor of the first elements that an iterator gives.
pub fn collect<T: Element>(
    shape: &[usize],
    elements: impl IntoIterator<Item = Result<T>>,
) -> Result<Tensor> {
    let mut tensor = Tensor::zeros(T::DTYPE, shape)?;
    for (slot, element) in tensor.data_mut().iter_mut().zip(elements) {
        *slot = element?;
    }
    Ok(tensor)
}

/// A tensor of rank 1 that holds these elements.
pub fn vector<T: Element>(elements: Vec<T>) -> Result<Tensor> {
    collect(&[elements.len()], elements.into_iter().map(Ok))
}

/// A scalar that holds this string, which is not copied.
pub fn scalar_string(string: Text) -> Result<Tensor> {
    collect(&[], [Ok(string)])
}

/// A tensor of these runs of elements, one after the other.
pub fn splice<'a>(
    dtype: DType,
    shape: &[usize],
    runs: impl IntoIterator<Item = (&'a Tensor, Range<usize>)>,
) -> Result<Tensor> {
    let mut spliced = Tensor::zeros(dtype, shape)?;
    let mut end = 0;
    for (source, run) in runs {
        Copier::new(source, &mut spliced).copy(run.start, end, run.len());
        end += run.len();
    }
    Ok(spliced)
}

/// A tensor of this shape, with the elements of another from one of its rows on. Unlike the other
/// functions here, it takes variants too.
pub fn copy_rows(source: &Tensor, first_row: usize, shape: &[usize]) -> Result<Tensor> {
    let start = first_row * row_width(source);
    let positions = start..start + element_count(shape)?;
    if source.dtype() == DType::Variant {
        return Tensor::from_variants(shape, positions.map(|at| source.variant(at)).collect());
    }
    splice(source.dtype(), shape, [(source, positions)])
}

/// The slices at these positions of an axis.
pub fn take(x: &Tensor, axis: usize, positions: &[usize]) -> Result<Tensor> {
    let mut sizes = x.shape().to_vec();
    sizes[axis] = positions.len();
    let mut taken = Tensor::zeros(x.dtype(), &sizes)?;

    // Seen as [outer, length, inner], x gives a run of `inner` elements for each outer index and
    // each position.
    let AxisGeometry { length, inner, .. } = AxisGeometry::new(x.shape(), axis);
    let runs = taken.len() / inner.max(1);
    let mut copier = Copier::new(x, &mut taken);
    for run in 0..runs {
        let outer_index = run / positions.len();
        let position = positions[run % positions.len()];
        copier.copy((outer_index * length + position) * inner, run * inner, inner);
    }
    Ok(taken)
}

/// The strides at which a tensor of `sizes` is read when it is broadcast to `shape`. They are 0
/// along the axes that repeat it.
pub fn broadcast_strides(sizes: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
    let fits = |(&size, &full): (&usize, &usize)| size == 1 || size == full;
    ensure!(
        sizes.len() <= shape.len() && sizes.iter().rev().zip(shape.iter().rev()).all(fits),
        "shape {sizes:?} does not broadcast to {shape:?}"
    );

    let mut strides = vec![0; shape.len()];
    let mut stride = 1;
    for (slot, &size) in strides.iter_mut().rev().zip(sizes.iter().rev()) {
        *slot = if size == 1 { 0 } else { stride };
        stride *= size;
    }
    Ok(strides)
}

/// Where the element at a row-major position of a shape lies, under other strides.
pub fn restride(mut position: usize, shape: &[usize], strides: &[usize]) -> usize {
    let mut offset = 0;
    for (size, stride) in shape.iter().zip(strides).rev() {
        offset += position % size * stride;
        position /= size;
    }
    offset
}

/// A new tensor that holds the source, broadcast to this shape.
pub fn broadcast(source: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let strides = broadcast_strides(source.shape(), shape)?;
    let mut output = Tensor::zeros(source.dtype(), shape)?;
    // The source is usually a default value of zero, which leaves nothing to copy.
    if *source == Tensor::zeros(source.dtype(), source.shape())? {
        return Ok(output);
    }

    let count = output.len();
    let mut copier = Copier::new(source, &mut output);
    for position in 0..count {
        copier.copy(restride(position, shape, &strides), position, 1);
    }
    Ok(output)
}

/// One string from several, with a separator between them.
pub fn join<'a>(parts: impl Iterator<Item = &'a Text> + Clone, separator: &[u8]) -> Result<Text> {
    let lengths = parts.clone().map(|part| part.len() + separator.len());
    let mut joined = room(lengths.fold(0, usize::saturating_add))?;
    for (position, part) in parts.enumerate() {
        if position > 0 {
            joined.extend_from_slice(separator);
        }
        joined.extend_from_slice(part);
    }
    Ok(joined)
}
