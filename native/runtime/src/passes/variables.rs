//! Takes the variables that a graph only reads for constants, so that a SavedModel is as fast as
//! a frozen graph. Writing one outdates the plan.

use std::collections::HashSet;

use tenon_core::{Device, Fact, Graph, Node, Op, Result, Tensor};

use super::{Context, rewrite};

pub(super) fn run(graph: &Graph, context: &Context<'_>) -> Result<Graph> {
    let assigned = |node: &Node| match &node.op {
        Op::Assign(variable) | Op::Patch(variable) => Some(variable.name.clone()),
        _ => None,
    };
    let written: HashSet<_> = graph.nodes().iter().filter_map(assigned).collect();
    rewrite(graph, |draft, value| {
        let Op::Read(variable) = &draft.producer(value).op else { return Ok(None) };
        if written.contains(&variable.name) {
            return Ok(None);
        }
        let frozen = context.variables.freeze(variable, context.outdated);
        let frozen = frozen.filter(|tensor| variable.check(&Fact::like(tensor)).is_ok());
        let on_host = |tensor: Tensor| match tensor.device() {
            Device::Cpu => Ok(tensor),
            Device::Gpu(_) => context.devices.copy(&tensor, Device::Cpu),
        };
        Ok(frozen.map(on_host).transpose()?.map(|tensor| draft.constant(tensor)))
    })
}
