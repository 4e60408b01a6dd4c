//! What an eager op takes and gives.

use std::fmt;
use std::sync::{Arc, Weak};

use tenon_core::{DType, Device, Result, Tensor, refuse};
use tenon_formats::DataType;
use tenon_tensorflow::{Declaration, Operand};

use super::Context;

/// A tensor, an object such as a list or an iterator, or the handle of a variable or a table.
/// A clone is the same value.
#[derive(Clone, Debug)]
pub struct EagerValue {
    /// The type that TensorFlow gives it.
    data_type: DataType,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    /// An object is a variant tensor, whatever type TensorFlow gives it.
    Tensor(Tensor),
    Handle(Arc<Handle>),
}

impl From<Tensor> for EagerValue {
    fn from(tensor: Tensor) -> Self {
        Self::declared_as(tensor.dtype().into(), tensor)
    }
}

impl EagerValue {
    /// A tensor under a type that core's types do not tell apart, such as a quantised one.
    pub fn declared_as(data_type: DataType, tensor: Tensor) -> Self {
        Self { data_type, content: Content::Tensor(tensor) }
    }

    pub(super) fn of_handle(data_type: DataType, handle: Handle) -> Self {
        Self { data_type, content: Content::Handle(Arc::new(handle)) }
    }

    /// The type that TensorFlow gives it.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The size of each axis. Objects and handles are scalars.
    pub fn shape(&self) -> &[usize] {
        self.feed().map_or(&[], Tensor::shape)
    }

    /// Where it is.
    pub fn device(&self) -> Device {
        self.feed().map_or(Device::Cpu, Tensor::device)
    }

    /// Its elements. An object or a handle has none.
    pub fn tensor(&self) -> Result<&Tensor> {
        match self.feed() {
            Some(tensor) if tensor.dtype() != DType::Variant => Ok(tensor),
            _ => refuse!("this {} has no elements: only ops can use it", self.data_type),
        }
    }

    /// Its tensor, to be changed or replaced by one of the same type.
    pub fn tensor_mut(&mut self) -> Option<&mut Tensor> {
        if let Content::Tensor(tensor) = &mut self.content { Some(tensor) } else { None }
    }

    /// All that an op's plan depends on of this input.
    pub fn operand(&self) -> Operand {
        match &self.content {
            Content::Handle(handle) => Operand::Handle(handle.declaration.clone()),
            Content::Tensor(tensor) if tensor.dtype() == DType::Variant => {
                Operand::Object(self.data_type)
            }
            Content::Tensor(_) => Operand::Tensor(self.data_type),
        }
    }

    /// What a run is fed for it, which for a handle is nothing.
    pub(super) fn feed(&self) -> Option<&Tensor> {
        if let Content::Tensor(tensor) = &self.content { Some(tensor) } else { None }
    }

    pub(super) fn handle(&self) -> Option<&Handle> {
        if let Content::Handle(handle) = &self.content { Some(handle) } else { None }
    }
}

/// A variable or a table. Unless it has a shared name, it is freed with this handle.
pub(super) struct Handle {
    declaration: Arc<Declaration>,
    context: Weak<Context>,
}

impl Handle {
    pub fn new(declaration: Declaration, context: &Arc<Context>) -> Self {
        Self { declaration: Arc::new(declaration), context: Arc::downgrade(context) }
    }

    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    pub fn belongs_to(&self, context: &Arc<Context>) -> bool {
        std::ptr::eq(self.context.as_ptr(), Arc::as_ptr(context))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if !self.declaration.is_shared()
            && let Some(context) = self.context.upgrade()
        {
            context.free(&self.declaration);
        }
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handle({})", self.declaration.state_name())
    }
}
