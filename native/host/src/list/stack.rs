//! Making a tensor of some or all of a list's elements. The list is a `TensorList`, in which an
//! element that was never set reads as zeros.

use std::iter::once;

use tenon_core::{DType, Result, Shape, Tensor, element_count, ensure, refuse};

use super::shapes::{shape_of_all, without_first_axis};
use super::tensor_list::TensorList;
use crate::elements::{Copier, room};

/// A list, with what a kernel that reads it knows of its elements.
pub struct ListReader<'a> {
    list: &'a TensorList,
    /// All that the list and the kernel say of the elements' shape.
    element_shape: Shape,
}

/// An element that is set, and the row of a result that it goes to.
struct PlacedElement<'a> {
    row: usize,
    element: &'a Tensor,
}

impl<'a> ListReader<'a> {
    /// Fails if the list's elements cannot have this type and shape.
    pub fn new(list: &'a TensorList, dtype: DType, shape: &Shape) -> Result<Self> {
        match list.element_shape.merge(shape) {
            Some(element_shape) if dtype == list.dtype => Ok(Self { list, element_shape }),
            _ => refuse!("the list holds {}{}, not {dtype}{shape}", list.dtype, list.element_shape),
        }
    }

    pub fn get(self, index: i64) -> Result<Tensor> {
        let elements = self.list.elements()?;
        if let Some(element) = elements.get(&self.list.position(index)?) {
            return Ok(element.clone());
        }
        // Zeros need a shape. Only if none is declared do the other elements give it.
        let mut shape = self.element_shape;
        if shape.sizes().is_none() {
            shape = shape_of_all(shape, elements.values().map(Tensor::shape))?;
        }
        zeros(self.list.dtype, &[], &shape)
    }

    /// All the elements, along a new first axis.
    pub fn stack(self) -> Result<Tensor> {
        let list = self.list;
        // A list that was made from the rows of one tensor, and not changed since, still has that
        // tensor.
        if let Some(stacked) = list.as_stacked() {
            shape_of_all(self.element_shape, once(&stacked.shape()[1..]))?;
            return Ok(stacked.clone());
        }
        let placed = list.elements()?.iter().map(|(&row, element)| PlacedElement { row, element });
        self.stack_rows(list.len(), &Vec::from_iter(placed))
    }

    /// The elements at these indices, along a new first axis.
    pub fn gather(self, indices: &[i64]) -> Result<Tensor> {
        let mut placed = Vec::new();
        for (row, &index) in indices.iter().enumerate() {
            if let Some(element) = self.list.elements()?.get(&self.list.position(index)?) {
                placed.push(PlacedElement { row, element });
            }
        }
        self.stack_rows(indices.len(), &placed)
    }

    /// The rows that get no element are zeros.
    fn stack_rows(self, row_count: usize, placed: &[PlacedElement]) -> Result<Tensor> {
        let shape = shape_of_all(self.element_shape, placed.iter().map(|it| it.element.shape()))?;
        if self.list.dtype == DType::Variant {
            return stack_variants(row_count, &shape, placed);
        }
        let mut stacked = zeros(self.list.dtype, &[row_count], &shape)?;
        for PlacedElement { row, element } in placed {
            Copier::new(element, &mut stacked).copy(0, row * element.len(), element.len());
        }
        Ok(stacked)
    }

    /// The elements joined along their first axis, and the number of rows that each has.
    ///
    /// An element that is not set has the rows of the declared shape, or else its `fallback_rows`.
    pub fn concat(self, fallback_rows: &[i64]) -> Result<[Tensor; 2]> {
        let elements = self.list.elements()?;
        let has_scalars = self.element_shape.rank() == Some(0)
            || elements.values().any(|element| element.shape().is_empty());
        ensure!(!has_scalars, "scalars cannot be concatenated");
        let row_shapes = elements.values().map(|element| &element.shape()[1..]);
        let row_shape = shape_of_all(without_first_axis(&self.element_shape), row_shapes)?;
        let declared_rows = self.element_shape.dims().and_then(|dims| dims[0].size());

        let mut row_counts = Tensor::zeros(DType::I64, &[self.list.len()])?;
        let mut total_rows = 0usize;
        for (index, row_count) in row_counts.data_mut::<i64>().iter_mut().enumerate() {
            let own_rows = elements.get(&index).map(|element| element.shape()[0]);
            let fallback = || usize::try_from(*fallback_rows.get(index)?).ok();
            let Some(rows) = own_rows.or(declared_rows).or_else(fallback) else {
                refuse!("element {index} is not set, and its length is not known");
            };
            *row_count = rows as i64;
            total_rows = total_rows.saturating_add(rows);
        }

        let mut joined = zeros(self.list.dtype, &[total_rows], &row_shape)?;
        let row_length = joined.len() / total_rows.max(1);
        let mut row = 0;
        for (index, &row_count) in row_counts.data::<i64>().iter().enumerate() {
            if let Some(element) = elements.get(&index) {
                Copier::new(element, &mut joined).copy(0, row * row_length, element.len());
            }
            row += row_count as usize;
        }
        Ok([joined, row_counts])
    }
}

/// Stacks tensors of variants. Those have no zero, so every row must get an element.
fn stack_variants(row_count: usize, shape: &Shape, placed: &[PlacedElement]) -> Result<Tensor> {
    ensure!(placed.len() == row_count, "an element of the list of variants is not set");
    let mut rows = vec![None; row_count];
    for PlacedElement { row, element } in placed {
        rows[*row] = Some(*element);
    }
    let sizes = full_sizes(&[row_count], shape)?;
    let mut variants = room(element_count(&sizes)?)?;
    for row in rows.into_iter().flatten() {
        variants.extend((0..row.len()).map(|position| row.variant(position)));
    }
    Tensor::from_variants(&sizes, variants)
}

/// Zeros with the `leading` sizes, followed by those of a shape that must be fully known.
fn zeros(dtype: DType, leading: &[usize], shape: &Shape) -> Result<Tensor> {
    Tensor::zeros(dtype, &full_sizes(leading, shape)?)
}

fn full_sizes(leading: &[usize], shape: &Shape) -> Result<Vec<usize>> {
    let Some(sizes) = shape.sizes() else {
        refuse!("no element is set, and their shape {shape} is not fully known");
    };
    Ok([leading, &sizes].concat())
}
