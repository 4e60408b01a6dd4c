//! Memory for a run's intermediate values, reused from step to step and from run to run.

use std::sync::Arc;

use tenon_core::{DType, Result, Storage, Stream, Tensor, element_count};

/// Buffers up to this size are kept apart, so that a scalar never ties up a feature map's memory.
/// They come in powers of two, so that finding one takes no search.
const SMALL: usize = 4096;

/// No buffer is smaller, on any device.
const LEAST: usize = 256;

/// Results of host ops come back in the place of other buffers, and must not pile up.
const MOST_SMALL: usize = 256;

/// A loop may assign without end.
const MOST_RETIRED: usize = 1024;

/// The free buffers of one caller on one device, for elements of a fixed width.
///
/// It holds no more buffers of a kind than a run has had in use at once, each as large as its
/// largest use.
#[derive(Default)]
pub(crate) struct Buffers {
    /// By the logarithm of their size.
    small: [Vec<Arc<Storage>>; SMALL.ilog2() as usize + 1],
    /// By rising size, the latest freed of equals first.
    large: Vec<Arc<Storage>>,
    /// How many are out, and so how many may come back.
    lent: usize,
    /// Variables' old values, from this run and from the last. A step of training replaces them
    /// all, and fresh pages would cost it more than the update's arithmetic.
    retired: [Vec<Arc<Storage>>; 2],
    demand: Demand,
}

/// The bytes of large values that were out at once.
#[derive(Default)]
struct Demand {
    now: usize,
    /// The most since the last review.
    recent_peak: usize,
    /// The most before that.
    earlier_peak: usize,
}

impl Buffers {
    /// A tensor with stale contents, in the smallest free buffer that holds it.
    #[inline]
    pub fn lend(
        &mut self,
        stream: &mut dyn Stream,
        dtype: DType,
        sizes: &[usize],
    ) -> Result<Tensor> {
        let mut bytes = element_count(sizes)? * dtype.width();
        let free = if bytes <= SMALL {
            bytes = bytes.max(LEAST).next_power_of_two();
            self.small[bytes.ilog2() as usize].pop()
        } else {
            self.demand.now += bytes;
            self.demand.recent_peak = self.demand.recent_peak.max(self.demand.now);
            self.take_large(bytes)
        };
        let storage = free.map_or_else(|| stream.allocate(bytes).map(Arc::new), Ok)?;
        self.lent += 1;
        Tensor::from_storage(dtype, sizes, storage)
    }

    /// A tensor with stale contents in memory of its own, for a value that outlives its run.
    pub fn give(
        &mut self,
        stream: &mut dyn Stream,
        dtype: DType,
        sizes: &[usize],
    ) -> Result<Tensor> {
        let bytes = element_count(sizes)? * dtype.width();
        let fits =
            |old: &Arc<Storage>| (bytes..bytes + LEAST).contains(&old.capacity()) && is_alone(old);
        let take = |old: &mut Vec<_>| Some(old.swap_remove(old.iter().rposition(fits)?));
        let retired = self.retired.iter_mut().filter(|_| bytes > SMALL).find_map(take);
        let storage = retired.map_or_else(|| stream.allocate(bytes).map(Arc::new), Ok)?;
        Tensor::from_storage(dtype, sizes, storage)
    }

    /// Keeps a variable's old value for one more run, for a new value of its size.
    pub fn retire(&mut self, old: Tensor) {
        let storage = old.into_storage();
        if storage.capacity() > SMALL && self.retired[0].len() < MOST_RETIRED {
            self.retired[0].push(storage);
        }
    }

    fn take_large(&mut self, bytes: usize) -> Option<Arc<Storage>> {
        let fitting = self.large.partition_point(|buffer| buffer.capacity() < bytes);
        if fitting < self.large.len() {
            return Some(self.large.remove(fitting));
        }
        // The new buffer takes the place of one that turned out too small.
        self.large.pop();
        None
    }

    /// Takes back a tensor's buffer, unless another tensor still uses it.
    #[inline]
    pub fn reclaim(&mut self, tensor: Tensor) {
        let used_bytes = tensor.byte_len();
        let storage = tensor.into_storage();
        let bytes = storage.capacity();
        if self.lent == 0 || !is_alone(&storage) || bytes < LEAST {
            return;
        }
        if bytes > SMALL {
            let position = self.large.partition_point(|buffer| buffer.capacity() < bytes);
            self.large.insert(position, storage);
            self.demand.now = self.demand.now.saturating_sub(used_bytes);
            // A host op's result was never lent.
            self.demand.recent_peak = self.demand.recent_peak.max(used_bytes);
        } else if self.small[bytes.ilog2() as usize].len() < MOST_SMALL {
            self.small[bytes.ilog2() as usize].push(storage);
        }
        self.lent -= 1;
    }

    /// Writes off the buffers that are still out when a run ends. With `in_order`, the next run
    /// on the same shapes gets the same buffers for the same values, so a GPU can replay it.
    #[inline]
    pub fn settle(&mut self, in_order: bool) {
        self.lent = 0;
        self.demand.now = 0;
        self.retired[1] = std::mem::take(&mut self.retired[0]);
        if in_order {
            for free in self.small.iter_mut().chain([&mut self.large]) {
                free.sort_by_key(|buffer| (buffer.capacity(), Arc::as_ptr(buffer)));
            }
        }
    }

    /// Whether the runs since the last review have needed less than half of what earlier ones did.
    pub fn review_is_oversized(&mut self) -> bool {
        let recent_peak = std::mem::take(&mut self.demand.recent_peak);
        self.demand.earlier_peak = self.demand.earlier_peak.max(recent_peak);
        recent_peak < self.demand.earlier_peak / 2
    }

    /// The bytes of the free buffers.
    pub fn free_bytes(&self) -> usize {
        let kinds = self.small.iter().chain([&self.large]).chain(&self.retired);
        kinds.flatten().map(|buffer| buffer.capacity()).sum()
    }

    /// Gives up the free buffers.
    pub fn clear(&mut self) {
        *self = Self { lent: self.lent, ..Self::default() };
    }
}

#[inline]
pub(crate) fn is_alone(storage: &Arc<Storage>) -> bool {
    (Arc::strong_count(storage), Arc::weak_count(storage)) == (1, 0)
}

#[cfg(test)]
mod tests {
    use tenon_core::Backend;
    use tenon_cpu::{CpuBackend, CpuOptions};

    use super::*;

    #[test]
    fn growing_shapes_replace_buffers_rather_than_add_them() {
        let mut stream = CpuBackend::new(CpuOptions::default()).stream().unwrap();
        let mut buffers = Buffers::default();
        for length in 2000..2100 {
            let pair = [(); 2].map(|()| buffers.lend(&mut *stream, DType::F32, &[length]).unwrap());
            pair.into_iter().for_each(|tensor| buffers.reclaim(tensor));
            buffers.reclaim(Tensor::zeros(DType::F32, &[length]).unwrap());
            buffers.settle(false);
        }
        assert_eq!(buffers.large.len(), 2);
    }

    #[test]
    fn a_huge_result_of_a_host_op_is_oversized_for_later_runs() {
        let mut stream = CpuBackend::new(CpuOptions::default()).stream().unwrap();
        let mut buffers = Buffers::default();
        let mut review_after = |result_length| {
            buffers.lend(&mut *stream, DType::F32, &[1]).unwrap();
            buffers.reclaim(Tensor::zeros(DType::F32, &[result_length]).unwrap());
            buffers.settle(false);
            buffers.review_is_oversized()
        };
        assert!(!review_after(1 << 20));
        assert!(review_after(1));
    }

    #[test]
    fn a_retired_value_serves_once_nothing_reads_it_and_for_one_more_run() {
        let mut stream = CpuBackend::new(CpuOptions::default()).stream().unwrap();
        let mut buffers = Buffers::default();
        let old = Tensor::new(&[2000], &[7; 2000]).unwrap();
        buffers.retire(old.clone());
        assert_eq!(buffers.give(&mut *stream, DType::I32, &[2000]).unwrap().data::<i32>()[0], 0);
        drop(old);
        buffers.settle(false);
        let new = buffers.give(&mut *stream, DType::I32, &[2000]).unwrap();
        assert_eq!(new.data::<i32>()[0], 7);
        buffers.retire(new);
        (0..2).for_each(|_| buffers.settle(false));
        assert!(buffers.retired.iter().all(Vec::is_empty));
    }

    #[test]
    fn a_shared_buffer_comes_back_with_its_last_user() {
        let mut stream = CpuBackend::new(CpuOptions::default()).stream().unwrap();
        let mut buffers = Buffers::default();
        let tensor = buffers.lend(&mut *stream, DType::I32, &[2, 3]).unwrap();
        let alias = tensor.reshaped(&[6]).unwrap();
        buffers.reclaim(tensor);
        assert_eq!(buffers.small.iter().flatten().count(), 0);
        buffers.reclaim(alias);
        assert_eq!(buffers.small.iter().flatten().count(), 1);
    }
}
