//! The native methods that run ops one at a time. Java holds all of an op's outputs by one handle.

use std::sync::Arc;

use tenon_engine::{Eager, Interrupts, Result, RunOptions, Tensor};

use super::machine::engine;
use super::session::session_options;
use crate::jvm::interruptibly;
use crate::messages::{EagerOutput, EagerRequest, EagerResponse, EagerResult, SessionConfig};

pub fn create(config: SessionConfig) -> Result<Arc<Eager>> {
    Ok(Arc::new(engine().eager(&session_options(config)?)))
}

pub fn run(eager: Arc<Eager>, request: EagerRequest) -> Result<EagerResponse> {
    let device = request.default_device;
    let op = request.into_op(engine())?;
    let outputs = interruptibly(Interrupts::default(), |interrupts| {
        eager.run(&op, RunOptions { device, interrupts, ..RunOptions::default() })
    })?;
    EagerResponse::new(&op, outputs)
}

pub fn tensor(output: EagerOutput) -> Result<Tensor> {
    output.value().tensor().cloned()
}

/// How many of an op's inputs belong to the argument of this name in its definition.
pub fn input_list_length(
    eager: Arc<Eager>,
    result: Arc<EagerResult>,
    argument: String,
) -> Result<u32> {
    Ok(eager.node(&result.op)?.input_list_length(&argument)? as u32)
}

pub fn output_list_length(
    eager: Arc<Eager>,
    result: Arc<EagerResult>,
    argument: String,
) -> Result<u32> {
    Ok(eager.node(&result.op)?.output_list_length(&argument)? as u32)
}
