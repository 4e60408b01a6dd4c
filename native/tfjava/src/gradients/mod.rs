//! `addGradients`, and the custom gradients that a program registers for the whole process.
//!
//! TensorFlow Java has two protocols for those: `current`, from 1.0 on, and `legacy`, which in 0.4
//! and 0.5 binds TensorFlow's C++ classes.

mod current;
mod legacy;
mod registry;
mod scope;

use std::sync::Arc;

use tenon_engine::{GradientOptions, GradientRequest};

use self::scope::Scope;
use crate::graph::{GraphHandle, Output};
use crate::javacpp::{Count, Memory, Method, Port, Ptr};
use crate::status::Status;

pub fn methods() -> Vec<Method> {
    let own = vec![Method::function("TF_AddGradientsWithPrefix", add)];
    [own, current::methods(), legacy::methods()].into_iter().flatten().collect()
}

#[expect(clippy::too_many_arguments, reason = "they are those of the C function")]
fn add(
    graph: Ptr<GraphHandle>,
    prefix: Option<String>,
    ys: Memory<Port<Output>>,
    Count(y_count): Count,
    xs: Memory<Port<Output>>,
    Count(x_count): Count,
    dys: Memory<Port<Output>>,
    status: Arc<Status>,
    into: Memory<Port<Output>>,
) {
    status.report(|| {
        let handle = graph.get()?;
        let ys = graph.endpoints(&ys, y_count)?;
        let xs = graph.endpoints(&xs, x_count)?;
        let dys = if dys.is_null() { Vec::new() } else { graph.endpoints(&dys, y_count)? };

        let registered = registry::registered();
        let add_custom = |request: &GradientRequest| {
            handle.note_rewiring();
            let operation = graph.operation(request.node);
            let gradient = &registered[operation.node()?.op()];
            let dxs =
                gradient(Scope::new(graph, &request.prefix), operation, graph.ports(&request.dys))?;
            // A null operation stands for no gradient.
            let endpoint =
                |dx: Port<Output>| (dx.operation != 0).then(|| graph.endpoint(dx)).transpose();
            dxs.into_iter().map(endpoint).collect()
        };
        let options = GradientOptions {
            // Sessions take feeds of any shape here, such as a last batch that is smaller.
            ignores_declared_sizes: true,
            custom_ops: registered.keys().cloned().collect(),
            add_custom: &add_custom,
        };

        let prefix = prefix.unwrap_or_default();
        let gradients = handle.graph().add_gradients_with(&prefix, &ys, &xs, &dys, &options);
        // The calls on the way have been inlined.
        handle.note_rewiring();
        into.write(&graph.ports(&gradients?))
    });
}
