//! Copying in a graph that someone else has built, such as a layer that a program supplies.

use std::collections::HashMap;

use tenon_core::{Endpoint, Result, ensure};

use super::{Builder, Expr};
use crate::graph::Subgraph;
use crate::node::{OpKind, needed_ids};

impl Builder {
    /// Copies what a subgraph's outputs need into the present scope, with these values in place of
    /// its first nodes, which are placeholders. Returns the copies of its outputs.
    pub fn splice<'a>(
        &'a self,
        subgraph: Subgraph,
        arguments: &[Expr<'a>],
    ) -> Result<Vec<Expr<'a>>> {
        let nodes = subgraph.graph.nodes();
        for &output in subgraph.outputs {
            subgraph.graph.node(output.node)?.output_type(output.index)?;
        }
        self.frame_mut().editor.add_functions(subgraph.graph.library_def())?;

        // The first output of each node's copy, by the id of the original.
        let mut copies: HashMap<u32, Expr> = (0..).zip(arguments.iter().copied()).collect();
        let copy_of = |copies: &HashMap<u32, Expr<'a>>, output: &Endpoint| {
            let first = copies[&output.node];
            first.output((first.endpoint.index + output.index) as usize)
        };

        for id in needed_ids(&nodes, &[], subgraph.outputs, &[]) {
            if copies.contains_key(&id) {
                continue;
            }
            let node = &nodes[id as usize];
            let name = node.name();
            ensure!(!node.is_placeholder(), "its placeholder '{name}' would never be fed");
            let is_in_order = node.dependencies().all(|other| copies.contains_key(&other));
            let is_copyable = is_in_order && node.kind() != OpKind::Enter;
            ensure!(is_copyable, "its node '{name}' is in a loop of TensorFlow 1's kind");

            let inputs = Vec::from_iter(node.inputs.iter().map(|input| copy_of(&copies, input)));
            let attrs = node.attrs.iter().map(|(name, attr)| (name.as_str(), attr.clone()));
            let control_inputs = node.control_inputs.iter().map(|id| self.reach(copies[id]));
            let control_inputs: Vec<Endpoint> = control_inputs.collect::<Result<_>>()?;
            let scoped_name = self.scoped_name(name);
            let copy = self.add(node.op(), &inputs, &Vec::from_iter(attrs), |frame, mut copy| {
                copy.name = scoped_name;
                copy.control_inputs = control_inputs.iter().map(|output| output.node).collect();
                frame.add(copy)
            });
            self.check()?;
            copies.insert(id, copy);
        }
        Ok(subgraph.outputs.iter().map(|output| copy_of(&copies, output)).collect())
    }
}
