//! A graph's edges from the other end: for each node, those that read it.

use std::collections::HashMap;

use tenon_engine::{Endpoint, Graph, Result};

/// An index that is brought up to date when it is asked.
#[derive(Default)]
pub struct Readers {
    /// How many of the graph's nodes it covers.
    node_count: u32,
    /// For each output, the inputs that read it, each as a node and a position.
    of_outputs: HashMap<Endpoint, Vec<Endpoint>>,
    /// For each node, those that have it as a control input.
    of_controls: HashMap<u32, Vec<u32>>,
}

impl Readers {
    pub fn catch_up(&mut self, graph: &Graph) -> Result<()> {
        for id in self.node_count..graph.len() as u32 {
            let node = graph.node(id)?;
            for (&input, index) in node.inputs().iter().zip(0..) {
                self.of_outputs.entry(input).or_default().push(Endpoint { node: id, index });
            }
            for &control_input in node.control_inputs() {
                self.of_controls.entry(control_input).or_default().push(id);
            }
            self.node_count = id + 1;
        }
        Ok(())
    }

    pub fn of_output(&self, output: Endpoint) -> &[Endpoint] {
        self.of_outputs.get(&output).map_or(&[], Vec::as_slice)
    }

    pub fn of_control(&self, node: u32) -> &[u32] {
        self.of_controls.get(&node).map_or(&[], Vec::as_slice)
    }
}
