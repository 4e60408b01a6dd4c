//! Memory for a run's intermediate values, reused from step to step and from run to run.

use std::sync::Arc;

use tenon_core::{DType, Result, Storage, Stream, Tensor, element_count};

/// Buffers up to this size are kept apart, so that a scalar never ties up a feature map's memory.
const SMALL: usize = 4096;

/// The free buffers of one caller on one device.
///
/// It holds no more buffers than a run has had in use at once, each as large as its largest use.
#[derive(Default)]
pub(crate) struct Buffers {
    /// The small ones and the large ones, each by rising size, the latest freed of equals first.
    free: [Vec<Arc<Storage>>; 2],
    /// How many are out, and so how many may come back.
    lent: usize,
}

impl Buffers {
    /// A tensor with stale contents, in the smallest free buffer that holds it.
    pub fn lend(
        &mut self,
        stream: &mut dyn Stream,
        dtype: DType,
        sizes: &[usize],
    ) -> Result<Tensor> {
        if dtype == DType::String {
            return Tensor::zeros(dtype, sizes);
        }
        let bytes = element_count(sizes)? * dtype.width();
        let free = &mut self.free[usize::from(bytes > SMALL)];
        let storage = match free.partition_point(|buffer| buffer.capacity() < bytes) {
            fitting if fitting < free.len() => free.remove(fitting),
            _ => {
                // The new buffer takes the place of one that turned out too small.
                free.pop();
                Arc::new(stream.allocate(bytes)?)
            }
        };
        self.lent += 1;
        Tensor::from_storage(dtype, sizes, storage)
    }

    /// Takes back a tensor's buffer, unless another tensor still uses it.
    pub fn reclaim(&mut self, tensor: Tensor) {
        let storage = tensor.into_storage();
        let bytes = storage.capacity();
        if self.lent > 0
            && (Arc::strong_count(&storage), Arc::weak_count(&storage)) == (1, 0)
            && matches!(*storage, Storage::Host(_) | Storage::Device(_))
        {
            self.lent -= 1;
            let free = &mut self.free[usize::from(bytes > SMALL)];
            free.insert(free.partition_point(|buffer| buffer.capacity() < bytes), storage);
        }
    }

    /// Writes off the buffers that are still out when a run ends. With `in_order`, the next run
    /// on the same shapes gets the same buffers for the same values, so a GPU can replay it.
    #[inline]
    pub fn settle(&mut self, in_order: bool) {
        self.lent = 0;
        for free in self.free.iter_mut().filter(|_| in_order) {
            free.sort_by_key(|buffer| (buffer.capacity(), Arc::as_ptr(buffer)));
        }
    }

    /// Gives up the free buffers.
    pub fn clear(&mut self) {
        self.free = Default::default();
    }
}

/// A tensor in memory of its own, for a value that outlives its run.
pub(crate) fn allocate(stream: &mut dyn Stream, dtype: DType, sizes: &[usize]) -> Result<Tensor> {
    if dtype == DType::String {
        return Tensor::zeros(dtype, sizes);
    }
    let storage = stream.allocate(element_count(sizes)? * dtype.width())?;
    Tensor::from_storage(dtype, sizes, Arc::new(storage))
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
        assert_eq!(buffers.free.each_ref().map(Vec::len), [0, 2]);
    }

    #[test]
    fn a_shared_buffer_comes_back_with_its_last_user() {
        let mut stream = CpuBackend::new(CpuOptions::default()).stream().unwrap();
        let mut buffers = Buffers::default();
        let tensor = buffers.lend(&mut *stream, DType::I32, &[2, 3]).unwrap();
        let alias = tensor.reshaped(&[6]).unwrap();
        buffers.reclaim(tensor);
        assert!(buffers.free[0].is_empty());
        buffers.reclaim(alias);
        assert_eq!(buffers.free[0].len(), 1);
    }
}
