//! `TF_Tensor`: a tensor on the host, whose elements Java reads and writes in place.
//!
//! Feeding one copies nothing. The engine knows that its memory is writable, and takes a copy for
//! whatever outlives the run.

mod blocks;
mod cell;
mod string_layout;
mod string_slots;

use std::ops::Deref;
use std::sync::Arc;

use tenon_engine::{DType, DataType, EagerValue, Result, Tensor, ensure, error};

pub use self::cell::Cell;
pub use self::string_slots::Slot as StringSlot;
use crate::javacpp::{Array, Callback, Count, Memory, Method, Ptr, Size, Void, delete, held_types};
use crate::library::TensorDeallocator;

/// One handle of a tensor on the host.
pub struct HostTensor(pub Arc<Cell>);

held_types! { HostTensor => "TF_Tensor", }

impl HostTensor {
    /// A new handle of a new cell, for a tensor with its declared type.
    pub fn pointer_to((data_type, tensor): (DataType, Tensor)) -> Ptr<Self> {
        Ptr::new(Self(Cell::new(EagerValue::declared_as(data_type, tensor))))
    }
}

impl Deref for HostTensor {
    type Target = Arc<Cell>;

    fn deref(&self) -> &Arc<Cell> {
        &self.0
    }
}

pub fn methods() -> Vec<Method> {
    type Handle = Arc<HostTensor>;
    let mut methods = vec![
        Method::function("TF_AllocateTensor", allocate),
        Method::function("TF_NewTensor", copy_of),
        Method::function("TF_DeleteTensor", delete::<HostTensor>),
        // Java frees each string itself if it can move the tensor. Here deleting frees them.
        Method::function("TF_TensorMaybeMove", |_: Handle| Ptr::<HostTensor>::NULL),
        Method::function("TF_TensorType", |tensor: Handle| tensor.data_type().0),
        Method::function("TF_NumDims", |tensor: Handle| {
            Count(tensor.look(|value| value.shape().len()))
        }),
        Method::function("TF_Dim", |tensor: Handle, axis| axis_size(&tensor, axis)),
        Method::function("TF_TensorElementCount", |tensor: Handle| {
            Size(tensor.look(|value| value.shape().iter().product()))
        }),
        Method::function("TF_TensorByteSize", |tensor: Handle| Size(tensor.byte_size())),
        Method::function("TF_TensorData", |tensor: Handle| {
            Ok(Ptr::<Void>::at(tensor.address()? as u64))
        }),
    ];
    methods.extend(string_slots::methods());
    methods
}

pub fn axis_size(cell: &Cell, axis: i32) -> Result<Size> {
    cell.look(|value| {
        let shape = value.shape();
        let size = usize::try_from(axis).ok().and_then(|axis| shape.get(axis));
        let out_of_range = || error!(InvalidArgument, "the shape {shape:?} has no axis {axis}");
        size.map(|&size| Size(size)).ok_or_else(out_of_range)
    })
}

/// As in C, the result is null if the bytes are too few.
fn allocate(
    data_type: i32,
    sizes: Array<i64>,
    Count(rank): Count,
    Size(bytes): Size,
) -> Result<Option<Ptr<HostTensor>>> {
    let cell = Cell::allocate(DataType(data_type), &shape_of(&sizes.read(rank)?)?, bytes)?;
    Ok(cell.map(|cell| Ptr::new(HostTensor(cell))))
}

/// The C API may copy the caller's memory and give it back at once, which is what this does.
fn copy_of(
    data_type: i32,
    sizes: Array<i64>,
    Count(rank): Count,
    data: Memory<Void>,
    Size(bytes): Size,
    deallocator: Callback<TensorDeallocator>,
    argument: Ptr<Void>,
) -> Result<Ptr<HostTensor>> {
    let dtype = DataType(data_type).dtype()?;
    ensure!(dtype != DType::String, "a tensor of strings must be made with TF_AllocateTensor");
    let shape = shape_of(&sizes.read(rank)?)?;
    let needed = tenon_engine::element_count(&shape)? * dtype.width();
    let tensor = Tensor::from_bytes(dtype, &shape, &data.read_bytes(bytes.min(needed))?)?;

    deallocator.call::<()>(|arguments| {
        arguments.add(Ptr::<Void>::at(data.address() as u64))?;
        arguments.add(Size(bytes))?;
        arguments.add(argument)
    })?;
    Ok(HostTensor::pointer_to((DataType(data_type), tensor)))
}

fn shape_of(sizes: &[i64]) -> Result<Vec<usize>> {
    let negative = |_| error!(InvalidArgument, "a tensor cannot have the shape {sizes:?}");
    sizes.iter().map(|&size| usize::try_from(size).map_err(negative)).collect()
}
