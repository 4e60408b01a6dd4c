//! The native methods for the tensors whose bytes Java does not hold itself: large ones, writable
//! ones, and those on a GPU.

use std::sync::Arc;

use tenon_engine::{DataType, Device, Result, Tensor, WritableMemory, element_count, ensure};

use super::machine::engine;
use crate::handles::{self, Id};
use crate::messages::PoolState;
use crate::wire::DirectBuffer;

pub fn allocate(data_type: DataType, sizes: Vec<usize>) -> Result<Arc<Tensor>> {
    Ok(Arc::new(Tensor::zeros(data_type.dtype()?, &sizes)?))
}

/// Zeros that the program may write at any time. Whatever outlives a run keeps a snapshot of them.
pub fn allocate_writable(data_type: DataType, sizes: Vec<usize>) -> Result<Arc<Tensor>> {
    let dtype = data_type.dtype()?;
    let memory = WritableMemory::zeroed(element_count(&sizes)?.saturating_mul(dtype.width()))?;
    Ok(Arc::new(memory.view(dtype, &sizes)?))
}

/// Shows Java all of a writable tensor's bytes, until the id is released.
pub fn writable_view(id: Id) -> Result<DirectBuffer> {
    let tensor = handles::get::<Tensor>(id)?;
    ensure!(tensor.is_writable(), "the tensor is not writable");
    let bytes = tensor.bytes();
    // SAFETY: the memory is made to be written from outside, and its types are valid for any bytes.
    // Java's `TensorMemory` releases the id only once the buffer has become unreachable.
    Ok(unsafe { DirectBuffer::new(bytes.as_ptr().cast_mut(), bytes.len()) })
}

/// A tensor over GPU memory that another library owns.
pub fn wrap(
    device: Device,
    address: u64,
    data_type: DataType,
    sizes: Vec<usize>,
) -> Result<Arc<Tensor>> {
    Ok(Arc::new(engine().adopt(device, address, data_type.dtype()?, &sizes)?))
}

/// Gives Java a second handle of a tensor's present elements. Only a writable one is copied.
pub fn share(tensor: Arc<Tensor>) -> Result<Arc<Tensor>> {
    Ok(Arc::new(tensor.snapshot()?))
}

/// Gives a bare id, which costs Java less than a handle and which it must release itself. The id
/// keeps the memory alive if another thread closes the tensor meanwhile.
pub fn pin(tensor: Arc<Tensor>) -> Result<Id> {
    Ok(handles::insert(tensor))
}

/// Shows Java a range of a host tensor's bytes as a `ByteBuffer`, which is valid only until the id
/// is released. Only a new tensor that nothing else refers to may be `writable`.
pub fn window(id: Id, position: usize, length: u32, writable: bool) -> Result<DirectBuffer> {
    let length = length as usize;
    let start = if writable {
        handles::with_unshared(id, |tensor: &mut Tensor| {
            tensor.bytes_mut()[position..][..length].as_mut_ptr()
        })?
    } else {
        handles::get::<Tensor>(id)?.bytes()[position..][..length].as_ptr().cast_mut()
    };
    // SAFETY: the range lies in the tensor. Java's `TensorMemory` keeps the id until it has finished
    // with the buffer, which it shows to nobody, and writes only to a tensor not yet shared.
    Ok(unsafe { DirectBuffer::new(start, length) })
}

/// A host tensor with a copy of a range of a GPU tensor's bytes.
pub fn download(tensor: Arc<Tensor>, position: usize, length: usize) -> Result<Arc<Tensor>> {
    Ok(Arc::new(engine().download(&tensor, position..position + length)?))
}

pub fn copy(tensor: Tensor, to: Device) -> Result<Tensor> {
    engine().copy(&tensor, to)
}

pub fn address(tensor: Arc<Tensor>) -> Result<u64> {
    tensor.storage().address()
}

/// The bytes in a device's memory pool for the tensors that belong to no session.
pub fn pool(device: Device) -> Result<PoolState> {
    Ok(engine().memory(device).into())
}
