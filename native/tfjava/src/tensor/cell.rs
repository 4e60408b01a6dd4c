//! A value that Java may write, through any of the handles that share it.

use std::sync::{Arc, Mutex};

use tenon_engine::{DType, DataType, EagerValue, Result, Tensor, Text, error, lock};

use super::blocks::Block;
use super::string_layout::{self, STRING_BYTES};
use super::string_slots;

/// A value stays in the engine's memory until Java asks for its address. It is then copied to a
/// block of its own, so that writing there changes nothing else.
pub struct Cell(Mutex<State>);

struct State {
    /// It is declared first so that it is dropped first, since it may be a view of the block.
    value: EagerValue,
    /// What Java sees: the elements, or for strings a slot that stands for each.
    block: Option<Block>,
    /// How many bytes of the block Java may use.
    byte_size: usize,
}

impl Cell {
    pub fn new(value: impl Into<EagerValue>) -> Arc<Self> {
        let value = value.into();
        let byte_size = value.tensor().map_or(0, |tensor| tensor.len() * width(tensor.dtype()));
        Arc::new(Self(Mutex::new(State { value, block: None, byte_size })))
    }

    /// Zeros or empty strings, in so many bytes. `None` if those are too few.
    pub fn allocate(
        data_type: DataType,
        shape: &[usize],
        byte_size: usize,
    ) -> Result<Option<Arc<Self>>> {
        let dtype = data_type.dtype()?;
        if tenon_engine::element_count(shape)? * width(dtype) > byte_size {
            return Ok(None);
        }
        let state = if dtype == DType::String {
            State { value: Tensor::zeros(dtype, shape)?.into(), block: None, byte_size }
        } else {
            let block = Block::zeroed(byte_size)?;
            let value = EagerValue::declared_as(data_type, block.view(dtype, shape)?);
            State { value, block: Some(block), byte_size }
        };
        Ok(Some(Arc::new(Self(Mutex::new(state)))))
    }

    /// The present value. If Java can write it, so is the result, whose user must keep this cell.
    pub fn value(&self) -> Result<EagerValue> {
        let mut state = lock(&self.0);
        if state.has_slots() {
            for index in 0..state.value.tensor()?.len() {
                state.follow_slot(index)?;
            }
        }
        Ok(state.value.clone())
    }

    /// As [`Self::value`], for a value that has elements.
    pub fn tensor(&self) -> Result<Tensor> {
        self.value()?.tensor().cloned()
    }

    /// Reads something of the value.
    pub fn look<T>(&self, look: impl FnOnce(&EagerValue) -> T) -> T {
        look(&lock(&self.0).value)
    }

    pub fn data_type(&self) -> DataType {
        self.look(EagerValue::data_type)
    }

    pub fn byte_size(&self) -> usize {
        lock(&self.0).byte_size
    }

    /// Where Java reads and writes the elements of a tensor on the host.
    pub fn address(self: &Arc<Self>) -> Result<usize> {
        let state = &mut *lock(&self.0);
        if let Some(block) = &state.block {
            return Ok(block.address());
        }

        let tensor = state.value.tensor()?;
        let mut block;
        if tensor.dtype() == DType::String {
            block = Block::zeroed(state.byte_size)?;
            for (slot, string) in block.slots().iter_mut().zip(tensor.data()) {
                string_layout::write(slot, string);
            }
            string_slots::register(block.address(), tensor.len(), self);
        } else {
            block = Block::with_copy_of(tensor.bytes())?;
            let view = block.view(tensor.dtype(), tensor.shape())?;
            state.value = EagerValue::declared_as(state.value.data_type(), view);
        }
        Ok(state.block.insert(block).address())
    }

    /// Reads one of the strings.
    pub(super) fn look_at_string<T>(
        &self,
        index: usize,
        look: impl FnOnce(&Text) -> T,
    ) -> Result<T> {
        let mut state = lock(&self.0);
        state.follow_slot(index)?;
        Ok(look(&state.value.tensor()?.data()[index]))
    }

    /// Replaces one of the strings.
    pub(super) fn set_string(&self, index: usize, string: Text) -> Result<()> {
        lock(&self.0).set_string(index, string)
    }
}

impl State {
    fn has_slots(&self) -> bool {
        self.block.is_some() && self.value.data_type() == DType::String.into()
    }

    /// Takes over a string that Java has written into its slot as raw bytes.
    fn follow_slot(&mut self, index: usize) -> Result<()> {
        let Some(block) = &mut self.block else { return Ok(()) };
        let string = &self.value.tensor()?.data::<Text>()[index];
        match string_layout::other_string(&block.slots()[index], string)? {
            Some(written) => self.set_string(index, written),
            None => Ok(()),
        }
    }

    /// If the engine shares the strings, they are all copied first.
    fn set_string(&mut self, index: usize, string: Text) -> Result<()> {
        let tensor =
            self.value.tensor_mut().ok_or_else(|| error!(Internal, "it has no strings"))?;
        if Arc::strong_count(tensor.storage()) > 1 || Arc::weak_count(tensor.storage()) > 0 {
            *tensor = Tensor::new(tensor.shape(), tensor.data::<Text>())?;
        }
        if let Some(block) = &mut self.block {
            string_layout::write(&mut block.slots()[index], &string);
        }
        tensor.data_mut()[index] = string;
        Ok(())
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some(block) = self.block.as_ref().filter(|_| self.has_slots()) {
            string_slots::unregister(block.address());
        }
    }
}

/// The bytes that Java counts for one element.
fn width(dtype: DType) -> usize {
    if dtype == DType::String { STRING_BYTES } else { dtype.width() }
}
