//! Sparse updates of a variable on the host, at the cost of the elements that they change.

use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tenon_core::{DType, Result, Tensor, Text, ensure};

use crate::buffers::is_alone;
use crate::janitor::Moment;

/// Copying one more range takes about as long as copying so many more elements.
const ELEMENTS_PER_RANGE: usize = 16;

/// How fast a large tensor is copied into fresh pages.
const COPIED_BYTES_PER_NANO: u64 = 2;

/// New values for some runs of a tensor's elements, all of one length.
pub(crate) struct Patch {
    starts: Tensor,
    values: Tensor,
    width: usize,
}

impl Patch {
    /// Checks the inputs of an [`Op::Patch`](tenon_core::Op::Patch), so that applying cannot fail.
    pub fn new(target: &Tensor, starts: &Tensor, values: &Tensor) -> Result<Self> {
        let width = values.len() / starts.len().max(1);
        let last_start = target.len() as i64 - width as i64;
        let fits = starts.data::<i64>().iter().all(|start| (0..=last_start).contains(start));
        ensure!(fits, "the update {values} lies outside the variable {target}");
        Ok(Self { starts: starts.clone(), values: values.clone(), width })
    }

    /// The elements that it changes.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.data::<i64>().iter().map(|&start| start as usize..start as usize + self.width)
    }

    /// Writes into a tensor that has no other owner.
    pub fn apply(&self, target: &mut Tensor) {
        let moves = self.ranges().enumerate().map(|(run, range)| (run * self.width, range));
        copy_ranges(&self.values, target, moves);
    }
}

/// The elements in which two tensors may differ.
#[derive(Default)]
pub(crate) struct Difference {
    ranges: Vec<Range<usize>>,
    /// What copying them costs, in elements.
    cost: usize,
}

impl Difference {
    /// With a patch's elements too; `None` once copying the whole tensor would be as cheap.
    pub fn with(mut self, patch: &Patch, whole: &Tensor) -> Option<Self> {
        self.cost += patch.values.len() + patch.starts.len() * ELEMENTS_PER_RANGE;
        (self.cost < whole.len()).then(|| {
            self.ranges.extend(patch.ranges());
            self
        })
    }
}

/// An earlier value of a variable, kept to become a later one.
///
/// While other runs read the present value, an update cannot write into it. It writes into the
/// spare instead, after copying the few elements that the spare lacks, and the two change places.
pub(crate) struct Spare {
    tensor: Tensor,
    /// Where it differs from the present value.
    stale: Difference,
    pub since: Moment,
}

impl Spare {
    /// `None` for a tensor that a cache knows by its address, and that thus may never change.
    pub fn new(tensor: Tensor, stale: Difference) -> Option<Self> {
        (Arc::weak_count(tensor.storage()) == 0).then(|| Self {
            tensor,
            stale,
            since: Moment::now(),
        })
    }

    /// The spare after the present value was patched, if it is still of use.
    pub fn behind(self, patch: &Patch) -> Option<Self> {
        Some(Self { stale: self.stale.with(patch, &self.tensor)?, ..self })
    }

    /// Its memory with the present value's elements. Runs that began before it was replaced may
    /// still read it: they are waited for, but no longer than a whole copy would take.
    pub fn catch_up(mut self, present: &Tensor) -> Option<Tensor> {
        let patience = Duration::from_nanos(present.byte_len() as u64 / COPIED_BYTES_PER_NANO);
        let start = Instant::now();
        while !is_alone(self.tensor.storage()) {
            if start.elapsed() > patience {
                return None;
            }
            thread::yield_now();
        }
        let moves = self.stale.ranges.into_iter().map(|range| (range.start, range));
        copy_ranges(present, &mut self.tensor, moves);
        Some(self.tensor)
    }
}

/// A host tensor's elements in memory of their own.
pub(crate) fn duplicate(tensor: &Tensor) -> Result<Tensor> {
    let mut copy = Tensor::zeros(tensor.dtype(), tensor.shape())?;
    copy_ranges(tensor, &mut copy, [(0, 0..tensor.len())].into_iter());
    Ok(copy)
}

/// Fills each range of the target from the source's elements at a position.
fn copy_ranges(
    source: &Tensor,
    target: &mut Tensor,
    moves: impl Iterator<Item = (usize, Range<usize>)>,
) {
    fn copy<T: Clone>(
        source: &[T],
        target: &mut [T],
        scale: usize,
        moves: impl Iterator<Item = (usize, Range<usize>)>,
    ) {
        for (from, to) in moves {
            let length = to.len() * scale;
            target[to.start * scale..][..length]
                .clone_from_slice(&source[from * scale..][..length]);
        }
    }
    match source.dtype() {
        DType::String => copy(source.data::<Text>(), target.data_mut(), 1, moves),
        dtype => copy(source.bytes(), target.bytes_mut(), dtype.width(), moves),
    }
}
