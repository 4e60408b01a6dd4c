//! Sparse tensors to and from *triples*: their indices, values and dense shape, each packed into
//! one string or one variant.
//!
//! *Sparse* stands for the three tensors `indices`, `values` and `dense_shape`.

use tenon_core::{
    DType, Dim, Environment, Fact, Result, Shape, Tensor, Text, ensure, refuse, stop,
};
use tenon_formats::DataType;

use super::coordinates::Coordinates;
use super::patterns::{MALFORMED, match_sparse};
use super::splits::Splits;
use crate::HostKernel;
use crate::elements::{collect, copy_rows, room, splice};
use crate::inputs::unpack;
use crate::integers::{index_vector, sizes};
use crate::serialized::{Parser, Strings, serialize};

/// The parts of a triple.
const PARTS: usize = 3;

/// Packs a sparse tensor into a triple, or each of its rows into one.
///
/// Inputs: *sparse*. Output: `[3]`, or `[rows, 3]`.
pub struct Serialize {
    /// Whether each row along the first axis gets a triple. The entries must then be sorted.
    pub by_row: bool,
    /// The type of the values.
    pub data_type: DataType,
    /// `String` or `Variant`.
    pub packed_dtype: DType,
}

impl HostKernel for Serialize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        match_sparse(inputs, &[])?;
        let rows = self.by_row.then_some(Dim::UNKNOWN);
        Ok(vec![rows.into_iter().chain([PARTS.into()]).collect()])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let (parts, shape) = if self.by_row {
            let parts = split_rows(unpack(&inputs))?;
            let rows = parts.len() / PARTS;
            (parts, vec![rows, PARTS])
        } else {
            (inputs, vec![PARTS])
        };

        if self.packed_dtype == DType::Variant {
            let variants = parts.into_iter().map(Tensor::from_object).collect();
            return Ok(vec![Tensor::from_variants(&shape, variants)?]);
        }
        let typed = parts.iter().zip(part_types(self.data_type).into_iter().cycle());
        let messages = typed.map(|(part, data_type)| serialize(part, data_type, Strings::Packed));
        Ok(vec![collect(&shape, messages)?])
    }
}

fn part_types(values: DataType) -> [DataType; PARTS] {
    [DType::I64.into(), values, DType::I64.into()]
}

/// The three parts of each row, one after the other.
fn split_rows([indices, values, shape]: &[Tensor; PARTS]) -> Result<Vec<Tensor>> {
    let shape = sizes(shape, "the shape")?;
    ensure!(shape.len() > 1, "the sparse tensor must have rank 2 or more, not shape {shape:?}");
    let indices = Coordinates::read(indices)?;
    indices.check_inside(&shape)?;
    let is_sorted = indices.iter().is_sorted_by(|a, b| a < b);
    ensure!(is_sorted, "the indices must be distinct, and in row-major order");

    let mut parts = room(shape[0].saturating_mul(PARTS))?;
    let row_shape = index_vector(DType::I64, &shape[1..])?;
    for entries in Splits::of_row_ids(indices.iter().map(|index| index[0]), shape[0])?.iter() {
        stop::check()?;
        let within_row = entries.clone().flat_map(|entry| &indices.get(entry)[1..]);
        parts.push(collect(&[entries.len(), shape.len() - 1], within_row.copied().map(Ok))?);
        parts.push(copy_rows(values, entries.start, &[entries.len()])?);
        parts.push(row_shape.clone());
    }
    Ok(parts)
}

/// Stacks the sparse tensors of some triples. Each of their axes gets the greatest of their sizes.
///
/// Input: strings or variants `[.., 3]`, whose leading axes become the first ones of the result.
/// Outputs: *sparse*.
pub struct Deserialize {
    /// The type of the values.
    pub data_type: DataType,
}

impl HostKernel for Deserialize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let packed = inputs[0];
        let fits = packed.rank() != Some(0) && packed.last_size().is_none_or(|size| size == PARTS);
        ensure!(fits, "a serialized sparse tensor has a last axis of 3, unlike {packed}");
        Ok([2, 1, 1].map(Shape::of_rank).into())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let packed = &inputs[0];
        ensure!(!packed.is_empty(), "there is no serialized sparse tensor in {packed}");
        let parts = self.unpack_parts(packed)?;
        let (tensors, _) = parts.as_chunks::<PARTS>();
        for [indices, values, shape] in tensors {
            let fits = matches!((values.shape(), shape.shape()), (&[n], &[r]) if indices.shape() == [n, r]);
            ensure!(fits, "{MALFORMED}, unlike {indices}, {values} and {shape}");
        }

        match packed.shape().split_last() {
            Some((_, batch)) if !batch.is_empty() => stack(tensors, batch),
            _ => Ok(parts),
        }
    }
}

impl Deserialize {
    fn unpack_parts(&self, packed: &Tensor) -> Result<Vec<Tensor>> {
        let mut parser = Parser::new();
        let mut parts = room(packed.len())?;
        let types = part_types(self.data_type).into_iter().cycle();
        for (position, data_type) in (0..packed.len()).zip(types) {
            if packed.dtype() == DType::String {
                parts.push(parser.parse(&packed.data::<Text>()[position], data_type)?);
                continue;
            }
            let variant = packed.variant(position);
            let Some(part) = variant.object::<Tensor>() else {
                refuse!("the variant is no part of a sparse tensor");
            };
            let fits = part.dtype() == data_type.dtype()?;
            ensure!(fits, "the serialized sparse tensor has {part} in place of {data_type}");
            parts.push(part.clone());
        }
        Ok(parts)
    }
}

/// Stacks sparse tensors, of which there is one for each position of the `batch` shape.
fn stack(tensors: &[[Tensor; PARTS]], batch: &[usize]) -> Result<Vec<Tensor>> {
    let rank = tensors[0][2].len();
    let mut greatest = vec![0; rank];
    for [_, _, shape] in tensors {
        ensure!(shape.len() == rank, "the sparse tensors have ranks {rank} and {}", shape.len());
        for (greatest, size) in greatest.iter_mut().zip(sizes(shape, "the shape")?) {
            *greatest = size.max(*greatest);
        }
    }

    let count = tensors.iter().map(|[_, values, _]| values.len()).sum();
    let mut stacked = Tensor::zeros(DType::I64, &[count, batch.len() + rank])?;
    let mut new_indices = stacked.data_mut::<i64>().chunks_mut(batch.len() + rank);
    let mut batch_index = vec![0; batch.len()];
    for (mut position, [indices, values, _]) in tensors.iter().enumerate() {
        for (coordinate, size) in batch_index.iter_mut().zip(batch).rev() {
            *coordinate = (position % size) as i64;
            position /= size;
        }
        for (entry, new_index) in (0..values.len()).zip(&mut new_indices) {
            let (outer, inner) = new_index.split_at_mut(batch.len());
            outer.copy_from_slice(&batch_index);
            inner.copy_from_slice(&indices.data()[entry * rank..][..rank]);
        }
    }

    let runs = tensors.iter().map(|[_, values, _]| (values, 0..values.len()));
    let values = splice(tensors[0][1].dtype(), &[count], runs)?;
    Ok(vec![stacked, values, index_vector(DType::I64, &[batch, &greatest].concat())?])
}
