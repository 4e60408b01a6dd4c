//! The indices of a sparse tensor. An *entry* is one of the elements that it stores, and the
//! entry's *index* has a coordinate for each axis.

use tenon_core::{Result, Tensor, ensure};

use crate::integers::ints;

/// An index for each entry of a sparse tensor. They need not be sorted, nor inside any shape.
pub struct Coordinates {
    /// The indices, one after the other.
    flat: Vec<i64>,
    /// The number of entries.
    pub count: usize,
    /// The length of each index.
    pub rank: usize,
}

impl Coordinates {
    /// An empty list of indices of this length.
    pub fn new(rank: usize) -> Self {
        Self { flat: Vec::new(), count: 0, rank }
    }

    /// Reads a matrix as an index in each row, and any other tensor as indices into a vector.
    pub fn read(tensor: &Tensor) -> Result<Self> {
        let flat = ints(tensor)?;
        Ok(match *tensor.shape() {
            [count, rank] => Self { flat, count, rank },
            _ => Self { flat, count: tensor.len(), rank: 1 },
        })
    }

    /// Appends a copy of an index, and returns the copy so that it can be changed.
    pub fn push(&mut self, index: &[i64]) -> &mut [i64] {
        let start = self.flat.len();
        self.flat.extend_from_slice(index);
        self.count += 1;
        &mut self.flat[start..]
    }

    /// The index of an entry.
    pub fn get(&self, entry: usize) -> &[i64] {
        &self.flat[entry * self.rank..][..self.rank]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[i64]> {
        (0..self.count).map(|entry| self.get(entry))
    }

    /// The entries, sorted by their indices. Those with equal indices keep their order.
    pub fn row_major_order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.count);
        order.sort_by_key(|&entry| self.get(entry));
        order
    }

    /// Groups the entries by their indices.
    pub fn groups(&self) -> Groups {
        let mut groups = Groups { first_entries: Vec::new(), of_entry: vec![0; self.count] };
        for entries in self.row_major_order().chunk_by(|&a, &b| self.get(a) == self.get(b)) {
            for &entry in entries {
                groups.of_entry[entry] = groups.first_entries.len();
            }
            groups.first_entries.push(entries[0]);
        }
        groups
    }

    /// Refuses an index that lies outside a shape.
    pub fn check_inside(&self, shape: &[usize]) -> Result<()> {
        let is_inside = |(&coordinate, &size): (&i64, &usize)| {
            usize::try_from(coordinate).is_ok_and(|coordinate| coordinate < size)
        };
        for index in self.iter() {
            ensure!(index.iter().zip(shape).all(is_inside), "index {index:?} is outside {shape:?}");
        }
        Ok(())
    }

    /// Where each entry of a tensor of this shape lies in memory that has these strides.
    pub fn offsets(&self, shape: &[usize], strides: &[usize]) -> Result<Vec<usize>> {
        self.check_inside(shape)?;
        let offset = |index: &[i64]| {
            let axes = index.iter().zip(strides);
            axes.map(|(&coordinate, stride)| coordinate as usize * stride).sum()
        };
        Ok(self.iter().map(offset).collect())
    }

    /// All the indices as an int64 matrix.
    pub fn tensor(&self) -> Result<Tensor> {
        Tensor::new(&[self.count, self.rank], &self.flat)
    }

    /// The indices of these entries as an int64 matrix.
    pub fn take(&self, entries: &[usize]) -> Result<Tensor> {
        let flat = entries.iter().flat_map(|&entry| self.get(entry)).copied();
        Tensor::new(&[entries.len(), self.rank], &Vec::from_iter(flat))
    }
}

/// Entries that have the same index make a group. The groups are in the order of their indices.
pub struct Groups {
    /// For each group, the first of its entries.
    pub first_entries: Vec<usize>,
    /// For each entry, its group.
    pub of_entry: Vec<usize>,
}
