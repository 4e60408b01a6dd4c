//! Converts ops that run one at a time, and their outputs, between the engine's types and the
//! messages that cross JNI, which are generated from `bridge.schema`.

use std::sync::Arc;

use tenon_engine::{
    DType, Device, EagerOp, EagerValue, Engine, InputSpec, OpSpec, Operand, Result, Shape, Tensor,
    Text,
};

use super::{EagerInput, EagerOutput, EagerRequest, EagerResponse, NamedAttr, TensorInfo};

/// What Java holds of an op that has run.
pub struct EagerResult {
    /// The op without the values of its inputs, so that a result keeps no earlier one alive.
    pub op: OpSpec<Operand>,
    outputs: Vec<EagerValue>,
}

impl EagerRequest {
    /// Converts the message. The engine is needed to copy tensor attributes that are on a GPU to
    /// the host.
    pub fn into_op(self, engine: &Engine) -> Result<EagerOp> {
        let inputs = self.inputs.iter().map(InputSpec::from).collect();
        let attrs = NamedAttr::into_attrs(self.attrs, engine)?;
        Ok(EagerOp { op: self.op, device: self.device, inputs, attrs })
    }
}

impl From<&EagerInput> for InputSpec<EagerValue> {
    fn from(input: &EagerInput) -> Self {
        let value = |output: &EagerOutput| output.value().clone();
        match input {
            EagerInput::Single(output) => Self::Single(value(output)),
            EagerInput::List(outputs) => Self::List(outputs.iter().map(value).collect()),
        }
    }
}

impl EagerOutput {
    /// The value. Java has checked the index.
    pub fn value(&self) -> &EagerValue {
        &self.result.outputs[self.index as usize]
    }
}

impl EagerResponse {
    pub fn new(op: &EagerOp, outputs: Vec<EagerValue>) -> Result<Self> {
        let describe = |value: &EagerValue| TensorInfo {
            name: String::new(),
            data_type: value.data_type(),
            shape: Shape::of_sizes(value.shape()),
        };
        // An op that gives no tensor may have put its inputs into a variable, a table or an object.
        let gives_tensors = outputs.iter().any(|output| output.tensor().is_ok());
        let held =
            if gives_tensors { Vec::from_iter(&outputs) } else { op.flat_inputs().collect() };

        Ok(Self {
            outputs: outputs.iter().map(describe).collect(),
            held_bytes: held.iter().filter_map(|value| value.tensor().ok()).map(bytes_of).sum(),
            is_on_gpu: held.iter().any(|value| value.device() != Device::Cpu),
            result: Arc::new(EagerResult { op: op.try_map(|input| Ok(input.operand()))?, outputs }),
        })
    }
}

fn bytes_of(tensor: &Tensor) -> usize {
    match tensor.dtype() {
        DType::String => {
            tensor.data::<Text>().iter().map(|string| size_of::<Text>() + string.len()).sum()
        }
        _ => tensor.byte_len(),
    }
}
