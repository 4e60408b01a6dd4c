//! `TF_Function`: making one from a part of a graph, and moving them in and out of graphs.

use std::sync::{Arc, Mutex};

use tenon_engine::{Attr, Function, FunctionSpec, Result, error, lock};

use super::handle::{GraphHandle, Operation, Output};
use crate::buffer::Buffer;
use crate::javacpp::{
    CText, Count, LentText, Memory, Method, Port, Ptr, Size, Void, delete, held_types, java_classes,
};
use crate::status::Status;

pub struct FunctionHandle {
    name: String,
    /// Setting an attribute replaces it.
    function: Mutex<Arc<Function>>,
    /// Whether its graph had nodes or functions that came as data.
    pub has_imports: bool,
}

struct FunctionOptions;

held_types! { FunctionHandle => "TF_Function", }
java_classes! { FunctionOptions => "TF_FunctionOptions", }

impl FunctionHandle {
    fn pointer_to(function: Arc<Function>, origin: &GraphHandle) -> Ptr<Self> {
        let name = function.name().to_owned();
        Ptr::new(Self { name, function: Mutex::new(function), has_imports: origin.has_imports() })
    }

    pub fn function(&self) -> Arc<Function> {
        lock(&self.function).clone()
    }
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TF_GraphToFunction", from_graph),
        Method::function("TF_DeleteFunction", delete::<FunctionHandle>),
        Method::function("TF_FunctionName", |this: Arc<FunctionHandle>| LentText::of(&this.name)),
        Method::function("TF_FunctionToFunctionDef", export),
        Method::function("TF_FunctionSetAttrValueProto", set_attr),
        Method::function("TF_GraphCopyFunction", copy_into),
        Method::function("TF_GraphNumFunctions", |graph: Arc<GraphHandle>| {
            Count(graph.graph().functions().len())
        }),
        Method::function("TF_GraphGetFunctions", all_of),
    ]
}

/// A negative count of operations stands for all but the inputs.
#[expect(clippy::too_many_arguments, reason = "they are those of the C function")]
fn from_graph(
    graph: Ptr<GraphHandle>,
    CText(name): CText,
    appends_hash: i8,
    operation_count: i32,
    operations: Memory<Ptr<Operation>>,
    Count(input_count): Count,
    inputs: Memory<Port<Output>>,
    Count(output_count): Count,
    outputs: Memory<Port<Output>>,
    output_names: Memory<Ptr<u8>>,
    _: Ptr<FunctionOptions>,
    CText(description): CText,
    status: Arc<Status>,
) -> Result<Ptr<FunctionHandle>> {
    let handle = graph.get()?;
    let make = || {
        if !output_names.is_null() {
            return Err(error!(Unimplemented, "a function's results are named after their nodes"));
        }
        let inputs = graph.endpoints(&inputs, input_count)?;
        let outputs = graph.endpoints(&outputs, output_count)?;
        let is_input = |id: &u32| inputs.iter().any(|input| input.node == *id);
        let nodes = match usize::try_from(operation_count) {
            Ok(count) => graph.node_ids(&operations, count)?,
            Err(_) => (0..handle.graph().len() as u32).filter(|id| !is_input(id)).collect(),
        };
        let appends_hash = appends_hash != 0;
        handle.graph().to_function(&FunctionSpec {
            name,
            appends_hash,
            description,
            nodes,
            inputs,
            outputs,
        })
    };
    // Java uses the pointer before it looks at the status, so an error is thrown instead.
    let function = Arc::new(make()?);
    status.set_ok();
    Ok(FunctionHandle::pointer_to(function, &handle))
}

fn export(function: Arc<FunctionHandle>, into: Arc<Buffer>, status: Arc<Status>) {
    into.set(function.function().export());
    status.set_ok();
}

fn set_attr(
    function: Arc<FunctionHandle>,
    name: String,
    value: Memory<Void>,
    Size(length): Size,
    status: Arc<Status>,
) {
    status.report(|| {
        let value = Attr::parse(&value.read_bytes(length)?)?;
        let mut function = lock(&function.function);
        *function = Arc::new(function.with_attr(name, value));
        Ok(())
    });
}

fn copy_into(
    graph: Arc<GraphHandle>,
    function: Arc<FunctionHandle>,
    gradient: Option<Arc<FunctionHandle>>,
    status: Arc<Status>,
) {
    status.report(|| {
        if gradient.is_some() {
            return Err(error!(Unimplemented, "a function's gradient follows from its nodes"));
        }
        if function.has_imports {
            graph.note_import();
        }
        graph.graph().add_function(&function.function())
    });
}

fn all_of(
    graph: Arc<GraphHandle>,
    into: Memory<Ptr<FunctionHandle>>,
    Count(room): Count,
    status: Arc<Status>,
) -> Option<Count> {
    status.report(|| {
        let mut functions = graph.graph().functions();
        functions.truncate(room);
        let count = Count(functions.len());
        into.write_with(functions, |function| FunctionHandle::pointer_to(function, &graph))?;
        Ok(count)
    })
}
