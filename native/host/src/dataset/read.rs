//! Reads the element at a position of a dataset, one component at a time.
//!
//! Each recipe turns a range of its own positions into ranges of its inputs' positions, down to the
//! datasets that hold tensors. Their rows are copied straight into the result, so a batch of slices
//! is one copy. The ranges wait on a stack, since datasets may nest to any depth.

use std::ops::Range;

use tenon_core::{DType, Error, Result, Sizes, Tensor, element_count, ensure, error, stop};

use super::recipe::{Dataset, ENDLESS, Recipe};
use super::shuffle::mix;
use crate::elements::{Copier, collect, room, row_width};

/// How many spans are read between two checks for the run's cancellation.
const SPANS_PER_CHECK: usize = 1024;

/// The element at a position below the dataset's length. The `epoch` chooses the order of shuffles.
pub(super) fn element(dataset: &Dataset, position: u64, epoch: u64) -> Result<Vec<Tensor>> {
    let read = |component| {
        let positions = position..position + 1;
        read_component(Span { dataset, component, positions, epoch, batch_sizes: Sizes::new() })
    };
    (0..dataset.dtypes.len()).map(read).collect()
}

/// One component of some neighbouring elements.
#[derive(Clone)]
struct Span<'a> {
    dataset: &'a Dataset,
    component: usize,
    /// Not empty, and below the dataset's length.
    positions: Range<u64>,
    /// Tells this pass over the dataset from others.
    epoch: u64,
    /// The sizes of the batches that the elements go into, from the outermost.
    batch_sizes: Sizes,
}

fn read_component(whole: Span) -> Result<Tensor> {
    let mut reader = Reader { pending: vec![whole], result: None, filled: 0 };
    let mut spans_read = 0;
    while let Some(span) = reader.pending.pop() {
        reader.read(span)?;
        spans_read += 1;
        if spans_read % SPANS_PER_CHECK == 0 {
            stop::check()?;
        }
    }
    Ok(reader.result.expect("every span leads to some rows"))
}

struct Reader<'a> {
    /// The spans that are yet to be read. The last comes next.
    pending: Vec<Span<'a>>,
    /// It is allocated when the first rows show its shape.
    result: Option<Tensor>,
    /// How many of the result's scalars are written.
    filled: usize,
}

impl<'a> Reader<'a> {
    /// Copies a span's rows, or replaces it by spans of its dataset's inputs.
    fn read(&mut self, mut span: Span<'a>) -> Result<()> {
        let dataset = span.dataset;
        let start = span.positions.start;
        match &dataset.recipe {
            Recipe::Tensors(tensors) => {
                let tensor = &tensors[span.component];
                if span.batch_sizes.is_empty() {
                    self.result = Some(tensor.clone());
                    return Ok(());
                }
                return self.copy(&span, tensor, tensor.shape(), 0..tensor.len());
            }
            Recipe::Slices(tensors) => {
                let tensor = &tensors[span.component];
                let width = row_width(tensor);
                let scalars = start as usize * width..span.positions.end as usize * width;
                return self.copy(&span, tensor, &tensor.shape()[1..], scalars);
            }
            &Recipe::Range { start: first, step } => {
                let numbers = numbers(dataset.dtypes[0], first, step, span.positions.clone())?;
                return self.copy(&span, &numbers, &[], 0..numbers.len());
            }
            Recipe::From(offset) => {
                let end = span.positions.end.checked_add(*offset).ok_or_else(too_far)?;
                span.enter(0, start + offset..end);
            }
            Recipe::Repeat => {
                let period = dataset.input(0).len;
                let offset = start % period;
                let count = self.keep_first(&mut span, period - offset);
                span.epoch = mix(span.epoch, start / period);
                span.enter(0, offset..offset + count);
            }
            &Recipe::Batch(size) => self.enter_batches(&mut span, size)?,
            Recipe::Zip => {
                let mut input = 0;
                while span.component >= dataset.input(input).dtypes.len() {
                    span.component -= dataset.input(input).dtypes.len();
                    input += 1;
                }
                span.dataset = dataset.input(input);
            }
            Recipe::Concatenate => {
                let seam = dataset.input(0).len;
                if start < seam {
                    self.keep_first(&mut span, seam - start);
                    span.dataset = dataset.input(0);
                } else {
                    span.enter(1, start - seam..span.positions.end - seam);
                }
            }
            Recipe::Shuffle(shuffle) => {
                self.keep_first(&mut span, 1);
                let source = shuffle.source_of(start, dataset.len, span.epoch);
                span.enter(0, source..source + 1);
            }
            Recipe::Cache => {
                span.epoch = 0;
                span.dataset = dataset.input(0);
            }
        }
        self.pending.push(span);
        Ok(())
    }

    /// Shortens a span to at most so many elements, and leaves the others for later. Returns how
    /// many it has now.
    fn keep_first(&mut self, span: &mut Span<'a>, most: u64) -> u64 {
        let Range { start, end } = span.positions;
        let count = most.min(end - start);
        if start + count < end {
            self.pending.push(Span { positions: start + count..end, ..span.clone() });
            span.positions.end = start + count;
        }
        count
    }

    /// Turns a span of batches of this size into the span of their elements.
    fn enter_batches(&mut self, span: &mut Span<'a>, size: u64) -> Result<()> {
        let input_len = span.dataset.input(0).len;
        let first = span.positions.start.saturating_mul(size);
        if input_len == ENDLESS && span.positions.end.checked_mul(size).is_none() {
            return Err(too_far());
        }
        let available = input_len - first;
        // A last batch that is smaller has another shape, so it gets a span of its own.
        let size = size.min(available);
        let batch_count = self.keep_first(span, available / size);

        span.batch_sizes.push(usize::try_from(size).unwrap_or(usize::MAX));
        // This refuses a result that is too large, or of too high a rank.
        element_count(&span.batch_sizes)?;
        span.enter(0, first..first + batch_count * size);
        Ok(())
    }

    /// Appends some scalars of a tensor to the result. They are a span's elements, each of which
    /// has this shape.
    fn copy(
        &mut self,
        span: &Span,
        source: &Tensor,
        element_shape: &[usize],
        scalars: Range<usize>,
    ) -> Result<()> {
        ensure!(source.dtype() != DType::Variant, "variants cannot be batched");
        let shape = Sizes::from_iter(span.batch_sizes.iter().chain(element_shape).copied());
        let result = match &mut self.result {
            Some(result) => result,
            None => self.result.insert(Tensor::zeros(source.dtype(), &shape)?),
        };
        ensure!(
            result.shape() == &shape[..],
            "the elements of a batch must have one shape, but some make it {:?} and some {shape:?}",
            result.shape()
        );
        Copier::new(source, result).copy(scalars.start, self.filled, scalars.len());
        self.filled += scalars.len();
        Ok(())
    }
}

impl Span<'_> {
    /// Moves on to these positions of one of the dataset's inputs.
    fn enter(&mut self, input: usize, positions: Range<u64>) {
        self.dataset = self.dataset.input(input);
        self.positions = positions;
    }
}

/// The vector of a range's numbers at these positions.
fn numbers(dtype: DType, first: i64, step: i64, positions: Range<u64>) -> Result<Tensor> {
    let count = (positions.end - positions.start) as usize;
    // The product may overflow, but the sum lies between the range's start and its stop.
    let number = |position: u64| first.wrapping_add(step.wrapping_mul(position.cast_signed()));
    let numbers = positions.map(number);
    match dtype {
        DType::F32 => collect(&[count], numbers.map(|number| Ok(number as f32))),
        DType::F64 => collect(&[count], numbers.map(|number| Ok(number as f64))),
        _ => {
            let mut ints = room(count)?;
            ints.extend(numbers);
            Tensor::from_ints(dtype, &[count], &ints)
        }
    }
}

fn too_far() -> Error {
    error!(InvalidArgument, "the element lies beyond position 2^64 of an endless dataset")
}
