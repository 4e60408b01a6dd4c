//! `TF_WhileParams`: a loop whose condition and body Java builds in graphs of their own.

use std::sync::{Arc, Mutex};

use tenon_engine::{Attr, Endpoint, NodeSpec, Result, Subgraph, ensure, lock};

use super::handle::{GraphHandle, Output};
use crate::javacpp::{
    CText, Count, Memory, Method, Owned, Port, Ptr, SharedArray, This, delete, held_types,
};
use crate::status::Status;

struct Loop {
    graph: Ptr<GraphHandle>,
    initial: Vec<Endpoint>,
    name: Mutex<String>,
    condition: Part,
    body: Part,
}

held_types! { Loop => "TF_WhileParams", }

/// The condition or the body.
struct Part {
    graph: Ptr<GraphHandle>,
    /// A placeholder for each of the loop's variables.
    inputs: SharedArray<Port<Output>>,
    /// Java writes the results here.
    outputs: SharedArray<Port<Output>>,
}

impl Part {
    fn new(outer: &GraphHandle, initial: &[Endpoint], output_count: usize) -> Result<Self> {
        let inner = GraphHandle::default();
        let mut placeholders = Vec::new();
        for (position, &Endpoint { node, index }) in initial.iter().enumerate() {
            let data_type = outer.graph().node(node)?.output_type(index)?;
            let node = inner.graph().add(NodeSpec {
                name: format!("loop_variable_{position}"),
                op: "Placeholder".into(),
                attrs: vec![("dtype".into(), Attr::Type(data_type))],
                ..NodeSpec::default()
            })?;
            placeholders.push(Endpoint { node, index: 0 });
        }

        let graph = Ptr::new(inner);
        let outputs = SharedArray::new(vec![Port::new(0, 0); output_count]);
        Ok(Self { graph, inputs: SharedArray::new(graph.ports(&placeholders)), outputs })
    }

    fn results(&self) -> Result<Vec<Endpoint>> {
        self.outputs.read()?.into_iter().map(|port| self.graph.endpoint(port)).collect()
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        // The program may have closed the graph itself.
        let _ = delete(self.graph);
    }
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TF_NewWhile", start),
        Method::function("TF_FinishWhile", finish),
        Method::member("name", set_name),
        Method::member("cond_graph", |this: Arc<Loop>| this.condition.graph),
        Method::member("cond_inputs", |this: Arc<Loop>| this.condition.inputs.pointer()),
        Method::member("cond_output", |this: Arc<Loop>| this.condition.outputs.pointer()),
        Method::member("body_graph", |this: Arc<Loop>| this.body.graph),
        Method::member("body_inputs", |this: Arc<Loop>| this.body.inputs.pointer()),
        Method::member("body_outputs", |this: Arc<Loop>| this.body.outputs.pointer()),
    ]
}

fn start(
    graph: Ptr<GraphHandle>,
    initial: Memory<Port<Output>>,
    Count(count): Count,
    status: Arc<Status>,
) -> Option<Owned<Loop>> {
    status.report(|| {
        ensure!(count > 0, "a loop needs at least one variable");
        let outer = graph.get()?;
        let initial = graph.endpoints(&initial, count)?;
        let condition = Part::new(&outer, &initial, 1)?;
        let body = Part::new(&outer, &initial, count)?;
        Ok(Owned(Loop { graph, initial, name: Mutex::default(), condition, body }))
    })
}

fn set_name(this: This<Arc<Loop>>, CText(name): CText) -> This<Arc<Loop>> {
    *lock(&this.name) = name;
    this
}

fn finish(described: Arc<Loop>, status: Arc<Status>, into: Memory<Port<Output>>) {
    let Loop { graph, initial, name, condition, body } = &*described;
    status.report(|| {
        let outer = graph.get()?;
        let [condition_graph, body_graph] = [condition.graph.get()?, body.graph.get()?];
        if condition_graph.has_imports() || body_graph.has_imports() {
            outer.note_import();
        }
        let last_values = outer.graph().while_loop(
            &lock(name),
            initial,
            Subgraph { graph: &condition_graph.graph(), outputs: &condition.results()? },
            Subgraph { graph: &body_graph.graph(), outputs: &body.results()? },
        )?;
        into.write(&graph.ports(&last_values))
    });
}
