//! A list of tensors, as TensorFlow's `TensorList` and `TensorArray` ops use it. It travels between
//! ops in a *variant*, which is a scalar tensor that holds an object.

use std::sync::OnceLock;

use rpds::HashTrieMapSync;
use tenon_core::{DType, Error, Result, Shape, Tensor, ensure, error};

use crate::elements::copy_rows;

/// A list's length is an int32 to a graph.
const LONGEST_LIST: usize = i32::MAX as usize;

/// Elements by their positions. It is a persistent map: copies share their entries, so a change is
/// just as cheap when another op may yet read the old list.
type Elements = HashTrieMapSync<usize, Tensor>;

/// A list of tensors of one type. An element that has not been set reads as zeros.
#[derive(Clone)]
pub struct TensorList {
    pub dtype: DType,
    /// What every element's shape must fit.
    pub element_shape: Shape,
    pub max_length: usize,
    length: usize,
    /// The elements that are set. While `uncut_rows` has them, this is only a cache.
    elements: OnceLock<Elements>,
    /// A tensor whose rows are the first elements, and the only ones set. They are cut out of it
    /// when one is needed, which is never if the list is only stacked again.
    uncut_rows: Option<Tensor>,
}

impl TensorList {
    /// A list in which no element is set.
    pub fn new(dtype: DType, element_shape: Shape, length: usize) -> Self {
        Self {
            dtype,
            element_shape,
            max_length: LONGEST_LIST,
            length,
            elements: OnceLock::new(),
            uncut_rows: None,
        }
    }

    pub fn of(variant: &Tensor) -> Result<&Self> {
        variant.object().ok_or_else(not_a_list)
    }

    /// The list is copied first, if the variant has another owner.
    pub fn of_mut(variant: &mut Tensor) -> Result<&mut Self> {
        variant.object_mut().ok_or_else(not_a_list)
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// Checks that an index is inside the list.
    pub fn position(&self, index: i64) -> Result<usize> {
        let length = self.length;
        let position = usize::try_from(index).unwrap_or(usize::MAX);
        ensure!(position < length, "index {index} is outside a list of {length} elements");
        Ok(position)
    }

    pub fn last_position(&self) -> Result<usize> {
        ensure!(self.length > 0, "the list is empty");
        Ok(self.length - 1)
    }

    /// The elements that are set.
    pub fn elements(&self) -> Result<&Elements> {
        if let Some(elements) = self.elements.get() {
            return Ok(elements);
        }
        let mut elements = Elements::new_sync();
        if let Some(rows) = &self.uncut_rows {
            for row in 0..rows.shape()[0] {
                elements.insert_mut(row, copy_rows(rows, row, &rows.shape()[1..])?);
            }
        }
        Ok(self.elements.get_or_init(|| elements))
    }

    fn elements_mut(&mut self) -> Result<&mut Elements> {
        self.elements()?;
        self.uncut_rows = None;
        Ok(self.elements.get_mut().expect("they were just made"))
    }

    /// The tensor whose rows are all the elements, if the list has one.
    pub fn as_stacked(&self) -> Option<&Tensor> {
        self.uncut_rows.as_ref().filter(|rows| rows.shape()[0] == self.length)
    }

    /// Sets the first elements to the rows of a tensor, without copying. It does nothing and
    /// returns false unless the rows fit and no element is set yet.
    pub fn try_adopt_rows(&mut self, rows: &Tensor) -> bool {
        let is_blank =
            self.uncut_rows.is_none() && self.elements.get().is_none_or(Elements::is_empty);
        let rows_fit = rows.dtype() == self.dtype && self.element_shape.admits(&rows.shape()[1..]);
        let count_fits = (1..=self.length).contains(&rows.shape()[0]);
        if !(is_blank && rows_fit && count_fits) {
            return false;
        }
        self.elements = OnceLock::new();
        self.uncut_rows = Some(rows.clone());
        true
    }

    /// Sets an element, and tells whether it was set before.
    pub fn set(&mut self, index: i64, item: Tensor) -> Result<bool> {
        let Self { dtype, element_shape, .. } = &*self;
        let fits = item.dtype() == *dtype && element_shape.admits(item.shape());
        ensure!(fits, "the list takes elements of {dtype}{element_shape}, not {item}");

        let position = self.position(index)?;
        let elements = self.elements_mut()?;
        let count_before = elements.size();
        elements.insert_mut(position, item);
        Ok(elements.size() == count_before)
    }

    pub fn resize(&mut self, length: usize) -> Result<()> {
        ensure!(length <= self.max_length, "the list is full at {} elements", self.max_length);
        if length + 1 == self.length {
            // A pop must not look at all the other elements.
            self.elements_mut()?.remove_mut(&length);
        } else if length < self.length {
            let elements = self.elements_mut()?;
            let dropped = Vec::from_iter(elements.keys().copied().filter(|&index| index >= length));
            for index in dropped {
                elements.remove_mut(&index);
            }
        }
        self.length = length;
        Ok(())
    }

    /// Makes the list long enough to have this index, unless that is negative.
    pub fn grow_to_index(&mut self, index: i64) -> Result<()> {
        let needed = usize::try_from(index + 1).unwrap_or(0);
        self.resize(needed.max(self.length))
    }
}

fn not_a_list() -> Error {
    error!(InvalidArgument, "the variant is not a list")
}
