//! The kernel that applies a routine to each matrix of a batch.

use faer::MatRef;
use tenon_core::{
    Complex64, DType, Dim, Environment, Fact, Result, Shape, Strided, Tensor, Workers, ensure,
    error, refuse, stop, with_subnormals,
};
use tenon_host::elements::room;
use tenon_host::{HostKernel, parallel};

use crate::routine::Routine;
use crate::scalar::{Precision, Scalar};

/// No routine works with more than about this many times the elements of its inputs and outputs.
const WORKSPACE_FACTOR: usize = 8;

/// The time that even the smallest matrix takes.
const NANOS_PER_MATRIX: usize = 100;

/// Applies a routine to each matrix of a batch, on the session's threads.
///
/// Inputs and outputs: those of the routine, after the axes of the batch. They are all float64 or
/// all complex128, even the outputs that hold real numbers or integers.
pub struct Batched {
    /// What is computed.
    pub routine: Routine,
    /// That of the type which the inputs were cast from.
    pub precision: Precision,
}

impl HostKernel for Batched {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let (batch, outputs) = self.batch_and_outputs(inputs)?;
        let shape = |own: Vec<Dim>| batch.dims().map(|batch| [batch, &own].concat().into());
        Ok(outputs.into_iter().map(|own| shape(own).unwrap_or(Shape::UNKNOWN)).collect())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let (matrices, settings) = inputs.split_at(self.routine.matrix_count());
        let regularizer = settings.first().map_or(0.0, |scalar| scalar.data()[0]);
        ensure!(regularizer >= 0.0, "l2_regularizer must be at least 0, not {regularizer}");

        let facts = Vec::from_iter(inputs.iter().map(Fact::like));
        let (batch, output_dims) = self.batch_and_outputs(&Vec::from_iter(&facts))?;
        let sizes = |shape: Shape| {
            shape.sizes().ok_or_else(|| error!(InvalidArgument, "{shape} is too large"))
        };
        let batch = sizes(batch)?;
        let dtype = matrices[0].dtype();
        let allocate =
            |own: Vec<Dim>| Tensor::zeros(dtype, &[&batch[..], &sizes(own.into())?].concat());
        let mut outputs = output_dims.into_iter().map(allocate).collect::<Result<Vec<_>>>()?;

        if !outputs.iter().all(Tensor::is_empty) {
            let fill =
                if dtype == DType::F64 { Self::fill::<f64> } else { Self::fill::<Complex64> };
            let sources = Vec::from_iter(matrices.iter().map(|tensor| Source::new(tensor, &batch)));
            fill(self, &sources, regularizer, &mut outputs, environment.workers)?;
        }
        Ok(outputs)
    }
}

impl Batched {
    /// The shape of the batch, and the axes that follow it in each output.
    fn batch_and_outputs(&self, inputs: &[&Fact]) -> Result<(Shape, Vec<Vec<Dim>>)> {
        let mut batch: Option<Shape> = None;
        let mut matrices = Vec::new();
        for input in &inputs[..self.routine.matrix_count()] {
            let (own_batch, matrix) = match input.dims() {
                None => (Shape::UNKNOWN, [Dim::UNKNOWN; 2]),
                Some(&[ref own @ .., rows, columns]) => (own.to_vec().into(), [rows, columns]),
                Some(dims) => refuse!("a matrix must have two axes or more, not {}", dims.len()),
            };
            matrices.push(matrix);
            batch = Some(match batch {
                None => own_batch,
                Some(batch) if self.routine.broadcasts() => batch.broadcast(&own_batch)?,
                Some(batch) => batch.merge(&own_batch).ok_or_else(|| {
                    error!(InvalidArgument, "the batches {batch} and {own_batch} must be equal")
                })?,
            });
        }
        Ok((batch.unwrap_or(Shape::UNKNOWN), self.routine.shapes(&matrices)?))
    }

    fn fill<T: Scalar>(
        &self,
        sources: &[Source],
        regularizer: f64,
        outputs: &mut [Tensor],
        workers: &dyn Workers,
    ) -> Result<()> {
        let count = sources[0].items.count();
        let lengths = Vec::from_iter(outputs.iter().map(|output| output.len() / count));
        let input_lengths = sources.iter().map(|source| source.rows * source.columns);
        let elements = input_lengths.chain(lengths.iter().copied()).fold(0, usize::saturating_add);
        let lesser_size = sources[0].rows.min(sources[0].columns);
        let item_nanos = elements.saturating_mul(lesser_size).saturating_add(NANOS_PER_MATRIX);

        let parts =
            parallel::map_ranges(workers, count, count.saturating_mul(item_nanos), |items| {
                // faer would abort where memory runs out, so its share is tried first.
                room::<T>(elements.saturating_mul(WORKSPACE_FACTOR))?;
                let parts = lengths.iter().map(|length| room(length * items.len()));
                let mut parts = parts.collect::<Result<Vec<Vec<T>>>>()?;
                for item in items {
                    stop::check()?;
                    let inputs = Vec::from_iter(sources.iter().map(|source| source.matrix(item)));
                    let apply = || self.routine.apply(&inputs, regularizer, self.precision);
                    // faer's reciprocal of a complex number such as 1 + i passes through a subnormal.
                    let results = with_subnormals(apply)?;
                    for (part, result) in parts.iter_mut().zip(results) {
                        result.row_iter().for_each(|row| part.extend(row.iter()));
                    }
                }
                Ok(parts)
            })?;

        for (position, output) in outputs.iter_mut().enumerate() {
            let mut start = 0;
            for part in parts.iter().map(|parts| &parts[position]) {
                output.data_mut()[start..][..part.len()].copy_from_slice(part);
                start += part.len();
            }
        }
        Ok(())
    }
}

/// An input, as a matrix for each item of the outputs' batch.
struct Source<'a> {
    tensor: &'a Tensor,
    /// Which of its matrices each item takes.
    items: Strided,
    rows: usize,
    columns: usize,
}

impl<'a> Source<'a> {
    fn new(tensor: &'a Tensor, batch: &[usize]) -> Self {
        let &[ref own_batch @ .., rows, columns] = tensor.shape() else {
            unreachable!("the shape rule checked the rank")
        };
        Self { tensor, items: Strided::broadcast(own_batch, batch).coalesced(), rows, columns }
    }

    fn matrix<T: Scalar>(&self, item: usize) -> MatRef<'a, T> {
        let length = self.rows * self.columns;
        let elements = &self.tensor.data()[self.items.offset_at(item) * length..][..length];
        MatRef::from_row_major_slice(elements, self.rows, self.columns)
    }
}
