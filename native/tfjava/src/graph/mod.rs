//! Graphs: making, importing, exporting and searching them.

mod attributes;
mod builder;
mod functions;
mod handle;
mod loops;
mod operation;
mod ports;
mod readers;

use std::sync::{Arc, Mutex};

use tenon_engine::{ImportOptions, Result, lock};

pub use self::functions::FunctionHandle;
pub use self::handle::{GraphHandle, Operation, Output};
pub use self::ports::port_methods;
use crate::buffer::Buffer;
use crate::javacpp::{Memory, Method, Ptr, delete, held_types};
use crate::status::Status;

#[derive(Default)]
struct ImportSettings(Mutex<ImportOptions>);

held_types! { ImportSettings => "TF_ImportGraphDefOptions", }

pub fn methods() -> Vec<Method> {
    let own = vec![
        Method::function("TF_NewGraph", GraphHandle::create),
        Method::function("TF_DeleteGraph", delete_graph),
        Method::function("TF_GraphOperationByName", find),
        Method::function("TF_GraphNextOperation", next),
        Method::function("TF_GraphToGraphDef", export),
        Method::function("TF_GraphImportGraphDef", import),
        Method::function("TF_NewImportGraphDefOptions", || Ptr::new(ImportSettings::default())),
        Method::function("TF_DeleteImportGraphDefOptions", delete::<ImportSettings>),
        Method::function("TF_ImportGraphDefOptionsSetPrefix", set_prefix),
    ];
    let parts = [
        own,
        attributes::methods(),
        builder::methods(),
        functions::methods(),
        loops::methods(),
        operation::methods(),
        ports::methods(),
    ];
    parts.into_iter().flatten().collect()
}

fn delete_graph(graph: Ptr<GraphHandle>) -> Result<()> {
    builder::delete_unfinished(graph);
    delete(graph)
}

fn find(graph: Ptr<GraphHandle>, name: String) -> Result<Option<Ptr<Operation>>> {
    Ok(graph.get()?.graph().id(&name).map(|id| graph.operation(id)))
}

/// The operation at a position, which is then advanced; or null after the last.
fn next(graph: Ptr<GraphHandle>, position: Memory<usize>) -> Result<Option<Ptr<Operation>>> {
    let id = position.get()?;
    if id >= graph.get()?.graph().len() {
        return Ok(None);
    }
    position.set(id + 1)?;
    Ok(Some(graph.operation(id as u32)))
}

fn export(graph: Arc<GraphHandle>, graph_def: Arc<Buffer>, status: Arc<Status>) {
    status.report(|| graph.graph().export().map(|bytes| graph_def.set(bytes)));
}

fn import(
    graph: Arc<GraphHandle>,
    graph_def: Option<Arc<Buffer>>,
    settings: Arc<ImportSettings>,
    status: Arc<Status>,
) {
    graph.note_import();
    status.report(|| graph.graph().import(Buffer::bytes(graph_def), &lock(&settings.0)));
}

fn set_prefix(settings: Arc<ImportSettings>, prefix: String) {
    lock(&settings.0).prefix = prefix;
}
