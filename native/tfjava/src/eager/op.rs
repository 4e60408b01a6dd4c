//! `TFE_Op`: an op that is being described, and is then run.

use std::mem;
use std::sync::{Arc, Mutex};

use tenon_engine::{
    Attr, Device, EagerValue, InputSpec, Node, OpSpec, Operand, Result, ensure, lock,
};

use super::context::Context;
use super::value::ValueHandle;
use crate::attrs::{self, Builder};
use crate::javacpp::{CText, Count, Memory, Method, Ptr, Void, delete, held_types};
use crate::status::Status;
use crate::tensor::Cell;

struct Op {
    context: Arc<Context>,
    state: Mutex<State>,
}

struct State {
    /// Running takes its inputs and attributes, since Java keeps the op for as long as a result.
    spec: OpSpec<Arc<Cell>>,
    /// What it last ran with, apart from the tensors.
    last_run: Option<OpSpec<Operand>>,
}

held_types! { Op => "TFE_Op", }

impl Builder for Op {
    fn set_attr(&self, name: String, value: Attr) {
        lock(&self.state).spec.attrs.push((name, value));
    }
}

pub fn methods() -> Vec<Method> {
    let mut methods = vec![
        Method::function("TFE_NewOp", start),
        Method::function("TFE_DeleteOp", delete::<Op>),
        Method::function("TFE_OpSetDevice", set_device),
        Method::function("TFE_OpAddInput", add_input),
        Method::function("TFE_OpAddInputList", add_input_list),
        Method::function("TFE_Execute", execute),
        Method::function(
            "TFE_OpGetInputLength",
            |op: Arc<Op>, argument: String, status: Arc<Status>| {
                status.report(|| op.node()?.input_list_length(&argument).map(Count))
            },
        ),
        Method::function(
            "TFE_OpGetOutputLength",
            |op: Arc<Op>, result: String, status: Arc<Status>| {
                status.report(|| op.node()?.output_list_length(&result).map(Count))
            },
        ),
        Method::function("TFE_OpSetAttrFunctionName", attrs::set_function::<Op>),
        Method::function("TFE_OpSetAttrFunctionList", set_functions),
        Method::function("TFE_OpSetAttrShape", |op, name, sizes, rank, status: Arc<Status>| {
            status.report(|| attrs::set_shape::<Op>(op, name, sizes, rank))
        }),
        Method::function(
            "TFE_OpSetAttrShapeList",
            |op, name, shapes, ranks, count, status: Arc<Status>| {
                status.report(|| attrs::set_shapes::<Op>(op, name, shapes, ranks, count))
            },
        ),
        Method::function(
            "TFE_OpSetAttrStringList",
            |op, name, strings: Memory<Void>, lengths, count| {
                attrs::set_strings::<Op, String>(op, name, strings.cast(), lengths, count)
            },
        ),
    ];
    methods.extend(attrs::common_methods::<Op>("TFE_OpSetAttr"));
    methods
}

impl Op {
    /// The op as a node, with the inputs that it has run with, or else with those that it has now.
    fn node(&self) -> Result<Arc<Node>> {
        let state = lock(&self.state);
        match &state.last_run {
            Some(last_run) => self.context.eager.node(last_run),
            None => self
                .context
                .eager
                .node(&state.spec.try_map(|cell| Ok(cell.look(EagerValue::operand)))?),
        }
    }
}

fn start(context: Arc<Context>, op: String, status: Arc<Status>) -> Option<Ptr<Op>> {
    status.report(|| {
        context.eager.check_op(&op)?;
        Ok(Ptr::new(Op {
            context,
            state: Mutex::new(State { spec: OpSpec::new(op), last_run: None }),
        }))
    })
}

fn set_device(op: Arc<Op>, device: String, status: Arc<Status>) {
    status.report(|| {
        Device::parse(&device)?;
        lock(&op.state).spec.device = device;
        Ok(())
    });
}

fn add_input(op: Arc<Op>, input: Arc<ValueHandle>, status: Arc<Status>) {
    lock(&op.state).spec.inputs.push(InputSpec::Single(input.cell.clone()));
    status.set_ok();
}

fn add_input_list(
    op: Arc<Op>,
    inputs: Memory<Ptr<ValueHandle>>,
    Count(count): Count,
    status: Arc<Status>,
) {
    status.report(|| {
        let cells = inputs.read(count)?.into_iter().map(|input| Ok(input.get()?.cell.clone()));
        let list = InputSpec::List(cells.collect::<Result<_>>()?);
        lock(&op.state).spec.inputs.push(list);
        Ok(())
    });
}

/// Each function comes as an op of its name, with the function's attributes.
fn set_functions(
    op: Arc<Op>,
    CText(name): CText,
    functions: Memory<Ptr<Op>>,
    Count(count): Count,
) -> Result<()> {
    let mut list = Vec::new();
    for function in functions.read(count)? {
        let function = function.get()?;
        let spec = &lock(&function.state).spec;
        list.push(attrs::function_attr(spec.op.clone(), spec.attrs.clone()));
    }
    op.set_attr(name, Attr::List(list));
    Ok(())
}

/// `count` comes with the room for outputs, and is given their number.
fn execute(
    op: Arc<Op>,
    outputs: Memory<Ptr<ValueHandle>>,
    count: Memory<i32>,
    status: Arc<Status>,
) {
    status.report(|| {
        let mut state = lock(&op.state);
        let blank = OpSpec::new(state.spec.op.clone());
        // The cells keep the inputs' memory, even if another thread closes them during the run.
        let cells = mem::replace(&mut state.spec, blank);
        let spec = cells.try_map(|cell| cell.value())?;
        let values = op.context.run(&spec)?;

        state.last_run = Some(spec.try_map(|value| Ok(value.operand()))?);

        let room = count.get()?;
        ensure!(
            values.len() as i64 <= room.into(),
            "the op has {} outputs, but there is room for {room}",
            values.len()
        );
        count.set(values.len() as i32)?;
        outputs.write_with(values, |value| {
            let device = op.context.settings.in_graph(value.device());
            ValueHandle::pointer_to(Cell::new(value), device)
        })
    });
}
