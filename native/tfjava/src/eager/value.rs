//! `TFE_TensorHandle`: an input or an output of an eager op.
//!
//! On the host it shares its elements with the tensor that it was made from or is resolved to, as
//! in TensorFlow. DJL changes an array by writing to that tensor.

use std::sync::{Arc, OnceLock};

use tenon_engine::messages::device_name;
use tenon_engine::{Device, EagerValue, Result, error};

use super::context::Context;
use crate::javacpp::{Count, LentText, Method, Ptr, Size, delete, held_types};
use crate::process::engine;
use crate::status::Status;
use crate::tensor::{Cell, HostTensor, axis_size};

pub struct ValueHandle {
    pub cell: Arc<Cell>,
    /// Its device, by the number that its context knows it by.
    device: Device,
    device_name: OnceLock<String>,
}

held_types! { ValueHandle => "TFE_TensorHandle", }

impl ValueHandle {
    pub fn pointer_to(cell: Arc<Cell>, device: Device) -> Ptr<Self> {
        Ptr::new(Self { cell, device, device_name: OnceLock::new() })
    }
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TFE_NewTensorHandle", of_tensor),
        Method::function("TFE_DeleteTensorHandle", delete::<ValueHandle>),
        Method::function("TFE_TensorHandleResolve", resolve),
        Method::function("TFE_TensorHandleCopySharingTensor", share),
        Method::function("TFE_TensorHandleCopyToDevice", copy_to),
        Method::function("TFE_TensorHandleDataType", |value: Arc<ValueHandle>| {
            value.cell.data_type().0
        }),
        Method::function("TFE_TensorHandleNumDims", rank),
        Method::function("TFE_TensorHandleDim", size),
        Method::function("TFE_TensorHandleDeviceName", name_of_device),
    ]
}

fn of_tensor(tensor: Arc<HostTensor>, status: Arc<Status>) -> Option<Ptr<ValueHandle>> {
    status.report(|| Ok(ValueHandle::pointer_to(tensor.0.clone(), Device::Cpu)))
}

/// Some clients use the pointer before they look at the status, so an error is thrown instead.
fn resolve(value: Arc<ValueHandle>, status: Arc<Status>) -> Result<Ptr<HostTensor>> {
    let tensor = value.cell.tensor()?;
    let resolved = match tensor.device() {
        Device::Cpu => Ptr::new(HostTensor(value.cell.clone())),
        Device::Gpu(_) => {
            HostTensor::pointer_to((value.cell.data_type(), engine()?.on_host(tensor)?))
        }
    };
    status.set_ok();
    Ok(resolved)
}

fn share(value: Arc<ValueHandle>, status: Arc<Status>) -> Option<Ptr<ValueHandle>> {
    status.report(|| Ok(ValueHandle::pointer_to(value.cell.clone(), value.device)))
}

fn copy_to(
    value: Arc<ValueHandle>,
    context: Arc<Context>,
    name: String,
    status: Arc<Status>,
) -> Option<Ptr<ValueHandle>> {
    status.report(|| {
        let unknown = || error!(InvalidArgument, "this session has no device '{name}'");
        let named = Device::parse(&name)?.ok_or_else(unknown)?;
        let device = match named {
            Device::Cpu => Device::Cpu,
            Device::Gpu(number) => context.eager.gpu(number).ok_or_else(unknown)?,
        };
        let tensor = value.cell.tensor()?;
        let copy = if tensor.device() == device {
            tensor.snapshot()?
        } else {
            engine()?.copy(&tensor, device)?
        };
        let copy = EagerValue::declared_as(value.cell.data_type(), copy);
        Ok(ValueHandle::pointer_to(Cell::new(copy), named))
    })
}

fn rank(value: Arc<ValueHandle>, status: Arc<Status>) -> Option<Count> {
    status.report(|| Ok(Count(value.cell.look(|value| value.shape().len()))))
}

fn size(value: Arc<ValueHandle>, axis: i32, status: Arc<Status>) -> Option<Size> {
    status.report(|| axis_size(&value.cell, axis))
}

fn name_of_device(value: Arc<ValueHandle>, status: Arc<Status>) -> Option<LentText> {
    status.report(|| Ok(LentText::of(value.device_name.get_or_init(|| device_name(value.device)))))
}
