//! What the host ops on strings, records and sparse tensors share: shape rules written as
//! patterns, and ways to fill a tensor of any type.

use std::ops::Range;

use tenon_core::op::Expect;
use tenon_core::{
    DType, Element, Fact, Op, Result, Shape, Tensor, Text, element_count, ensure, error,
};

use crate::lower::Shapes;

/// A shape rule from a pattern of [`Expect`], an arrow, and a term for each output, as in
/// `nr,n->_r`. The digits 1 and 2 are sizes.
pub fn pattern(pattern: &str, complaint: &'static str) -> impl Shapes + use<> {
    let (inputs, outputs) = pattern.split_once("->").expect("a pattern has an arrow");
    // An input of unknown shape comes out with all that the others tell of its term.
    let rule = |output| Op::from(Expect::new(format!("{output},1,2,{inputs}"), complaint));
    let rules: Vec<_> = outputs.split(',').map(rule).collect();
    let leading = [Shape::UNKNOWN, Shape::of_sizes(&[1]), Shape::of_sizes(&[2])]
        .map(|shape| Fact::new(DType::Bool, shape));
    move |inputs: &[&Fact]| {
        let facts: Vec<_> = leading.iter().chain(inputs.iter().copied()).collect();
        rules.iter().map(|rule| Ok(rule.infer(&facts)?.swap_remove(0).shape)).collect()
    }
}

/// A pattern's terms for lists of tensors: each term so many times.
pub fn terms(lists: &[(&str, usize)]) -> String {
    Vec::from_iter(lists.iter().flat_map(|&(term, count)| vec![term; count])).join(",")
}

/// An empty vector with room for this many items.
pub fn room<T>(count: usize) -> Result<Vec<T>> {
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

pub fn vector<T: Element>(elements: Vec<T>) -> Result<Tensor> {
    collect(&[elements.len()], elements.into_iter().map(Ok))
}

/// Sizes or positions as a vector of an integer type.
pub fn index_vector(dtype: DType, sizes: &[usize]) -> Result<Tensor> {
    let mut ints = room(sizes.len())?;
    ints.extend(sizes.iter().map(|&size| size as i64));
    Tensor::from_ints(dtype, &[sizes.len()], &ints)
}

pub fn ints(tensor: &Tensor) -> Result<Vec<i64>> {
    tensor.ints().ok_or_else(|| error!(InvalidArgument, "integers are needed, not {tensor}"))
}

/// Integers that must not be negative; `what` names them in the error.
pub fn sizes(tensor: &Tensor, what: &str) -> Result<Vec<usize>> {
    let negative = |int| error!(InvalidArgument, "{what} must not be negative: {int}");
    ints(tensor)?.into_iter().map(|int| usize::try_from(int).map_err(|_| negative(int))).collect()
}

/// An index that must be in `0..limit`; `what` names it in the error.
pub fn below(index: i64, limit: usize, what: &str) -> Result<usize> {
    let inside = usize::try_from(index).ok().filter(|&index| index < limit);
    inside.ok_or_else(|| error!(InvalidArgument, "{what} {index} is outside [0, {limit})"))
}

/// Copies a run of elements between tensors of one type.
pub fn copy(target: &mut Tensor, at: usize, source: &Tensor, run: Range<usize>) {
    match source.dtype().width() {
        0 => target.data_mut::<Text>()[at..][..run.len()].clone_from_slice(&source.data()[run]),
        width => target.bytes_mut()[at * width..][..run.len() * width]
            .copy_from_slice(&source.bytes()[run.start * width..run.end * width]),
    }
}

/// A tensor of these runs of elements, one after the other.
pub fn splice<'a>(
    dtype: DType,
    shape: &[usize],
    runs: impl IntoIterator<Item = (&'a Tensor, Range<usize>)>,
) -> Result<Tensor> {
    let (mut spliced, mut at) = (Tensor::zeros(dtype, shape)?, 0);
    for (source, run) in runs {
        copy(&mut spliced, at, source, run.clone());
        at += run.len();
    }
    Ok(spliced)
}

/// The vector of the elements at these positions.
pub fn take(source: &Tensor, positions: &[usize]) -> Result<Tensor> {
    splice(source.dtype(), &[positions.len()], positions.iter().map(|&at| (source, at..at + 1)))
}

/// For each axis of a shape, how far a step along it moves in a tensor that is broadcast to it.
pub fn broadcast_strides(sizes: &[usize], shape: &[usize]) -> Result<Vec<usize>> {
    let fits = |(&size, &full): (&usize, &usize)| size == 1 || size == full;
    ensure!(
        sizes.len() <= shape.len() && sizes.iter().rev().zip(shape.iter().rev()).all(fits),
        "shape {sizes:?} does not broadcast to {shape:?}"
    );
    let (mut strides, mut stride) = (vec![0; shape.len()], 1);
    for (slot, &size) in strides.iter_mut().rev().zip(sizes.iter().rev()) {
        *slot = if size == 1 { 0 } else { stride };
        stride *= size;
    }
    Ok(strides)
}

/// Where the element at a row-major position of a shape lies, under other strides.
pub fn restride(mut position: usize, shape: &[usize], strides: &[usize]) -> usize {
    let step = |(size, stride): (&usize, &usize)| {
        let index = position % size;
        position /= size;
        index * stride
    };
    shape.iter().zip(strides).rev().map(step).sum()
}

pub fn broadcast(source: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let strides = broadcast_strides(source.shape(), shape)?;
    if *source == Tensor::zeros(source.dtype(), source.shape())? {
        return Tensor::zeros(source.dtype(), shape);
    }
    let positions = (0..element_count(shape)?).map(|at| restride(at, shape, &strides));
    splice(source.dtype(), shape, positions.map(|at| (source, at..at + 1)))
}
