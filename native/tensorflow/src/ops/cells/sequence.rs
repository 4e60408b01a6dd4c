//! The loop that runs a cell over a sequence, in the form that the passes for recurrent layers
//! recognise: a counter from 0, a `Gather` of each step, and a list for each output.

use tenon_core::op::{Binary, Gather};
use tenon_core::pattern::SCALAR;
use tenon_core::{DType, Result, Value};
use tenon_host::list::WriteMode;

use crate::lower::{Context, Iteration, Lowered};
use crate::ops::compose::{axis_size, require_non_negative};
use crate::ops::lists::reading::Reader;
use crate::ops::lists::writing::{new_list, set};

const WRITE_MODE: WriteMode = WriteMode { grows: false, replaces: true };

/// What a cell gives for one step.
pub struct Step {
    pub states: Vec<Value>,
    /// One for each of the node's outputs. All have the shape and the type of the first state.
    pub outputs: Vec<Value>,
}

/// Runs `cell` on the first `length` steps of a sequence, and stacks each of its outputs. Those
/// have a row for every step of the sequence, which is zeros from `length` on.
pub fn scan(
    cx: &Context,
    sequence: Value,
    length: Value,
    states: &[Value],
    cell: impl Fn(Value, &[Value]) -> Result<Step>,
) -> Result<Vec<Value>> {
    let length = cx.expect(&[(length, SCALAR)], "the length must be a scalar")?;
    let length = cx.squeeze(require_non_negative(cx, cx.expand_dims(length, 0)?)?, 0)?;
    let dtype = cx.dtype(states[0]);
    let output_shape = cx.shape(states[0])?;
    let blank = new_list(cx, dtype, output_shape, axis_size(cx, sequence, 0)?)?;

    // The loop's variables are the counter, the states, and the lists.
    let mut initial = vec![Lowered::Value(cx.zero(DType::I64)?)];
    initial.extend(states.iter().copied().map(Lowered::Value));
    let first_list = initial.len();
    initial.resize(first_list + cx.output_count(), blank.into());

    let last = cx.add_loop(&initial, |variables| {
        let tensors = variables[..first_list].iter().map(|variable| cx.read(variable));
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let time = tensors[0];
        let body = cx.when(cx.binary(time, Binary::Less, length)?, true)?;
        let next = cx.within(body, || {
            let x = cx.add(Gather::default(), &[sequence, time, cx.int(0)])?;
            let Step { states, outputs } = cell(x, &tensors[1..])?;
            let mut next = vec![Lowered::Value(cx.binary(time, Binary::Add, cx.int(1))?)];
            next.extend(states.into_iter().map(Lowered::Value));
            for (list, output) in variables[first_list..].iter().zip(outputs) {
                next.push(set(cx, &cx.read_list(list)?, WRITE_MODE, time, output)?.into());
            }
            Ok(next)
        })?;
        Ok(Iteration { body, next })
    })?;

    let stack = |list| Reader::new(cx, cx.read_list(list)?, dtype, output_shape)?.stack(None);
    last[first_list..].iter().map(stack).collect()
}
