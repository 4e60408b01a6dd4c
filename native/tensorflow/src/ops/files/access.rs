//! What a lowered graph can do to files: whether it writes any, and which feeds name them.

use std::collections::{HashMap, HashSet};

use tenon_core::op::Control;
use tenon_core::{Graph, Node, Op, Result, Value, error};

const WRITING_OPS: [&str; 3] = ["MergeV2Checkpoints", "SaveV2", "WriteFile"];

/// How an op uses files.
#[derive(Clone, Copy)]
enum FileOp {
    /// It belongs to a saver, and its first inputs are prefixes of checkpoints.
    Saver { prefix_inputs: usize },
    /// It reads or writes any file that it is given.
    Other,
}

impl FileOp {
    fn of(node: &Node) -> Option<Self> {
        if !matches!(node.op, Op::Host(_)) {
            return None;
        }
        // A host op is recognised by the TensorFlow op that it was lowered from.
        Self::named(&node.origins.first()?.op)
    }

    fn named(op: &str) -> Option<Self> {
        match op {
            "RestoreV2" | "SaveV2" => Some(Self::Saver { prefix_inputs: 1 }),
            "MergeV2Checkpoints" => Some(Self::Saver { prefix_inputs: 2 }),
            "ReadFile" | "WriteFile" => Some(Self::Other),
            "InitializeTableFromTextFile" | "InitializeTableFromTextFileV2" => Some(Self::Other),
            "TextLineDataset" | "TFRecordDataset" | "TFRecordDatasetV2" => Some(Self::Other),
            "SimpleMLLoadModelFromPath" | "SimpleMLLoadModelFromPathWithHandle" => {
                Some(Self::Other)
            }
            _ => None,
        }
    }
}

/// Whether one of TensorFlow's ops reads or writes files.
pub fn uses_files(op: &str) -> bool {
    FileOp::named(op).is_some()
}

/// Refuses the graph of a restore op or an init op if it writes files.
pub fn refuse_writes(graph: &Graph) -> Result<()> {
    for origin in graph.nodes().iter().flat_map(|node| &node.origins) {
        if WRITING_OPS.contains(&&*origin.op) {
            let name = &origin.name;
            return Err(error!(PermissionDenied, "node '{name}' may not write while loading"));
        }
    }
    Ok(())
}

/// The positions of the feeds that reach a saver's prefix, and no other file op. A program can let
/// savers use a path that it feeds, and this shows that no other op would get that path too.
pub fn saver_feeds(graph: &Graph) -> HashSet<usize> {
    let mut prefixes = Vec::new();
    let mut other_inputs = Vec::new();
    for node in graph.nodes() {
        match FileOp::of(node) {
            Some(FileOp::Saver { prefix_inputs }) => {
                prefixes.extend(node.inputs.iter().take(prefix_inputs));
            }
            Some(FileOp::Other) => other_inputs.extend(&node.inputs),
            None => {}
        }
    }
    &feeds_behind(graph, prefixes) - &feeds_behind(graph, other_inputs)
}

/// The positions of the feeds that these values are computed from, through loops and variables too.
fn feeds_behind(graph: &Graph, mut pending: Vec<Value>) -> HashSet<usize> {
    // Data also flows where no input shows it: from a loop variable's update to the variable's own
    // node, and from a variable's assignments to its reads.
    let mut updates_by_node: HashMap<_, Vec<Value>> = HashMap::new();
    let mut assigned_by_variable: HashMap<_, Vec<Value>> = HashMap::new();
    for Node { op, inputs, .. } in graph.nodes() {
        match op {
            Op::Control(Control::Update) => {
                updates_by_node.entry(inputs[0].node).or_default().push(inputs[1]);
            }
            Op::Assign(variable) | Op::Patch(variable) => {
                assigned_by_variable.entry(&variable.name).or_default().extend(inputs);
            }
            _ => {}
        }
    }

    let mut visited = HashSet::new();
    let mut feeds = HashSet::new();
    while let Some(value) = pending.pop() {
        let node = graph.producer(value);
        // The walk ends at a file op, since what a file holds is not the string that named it.
        if !visited.insert(value.node) || FileOp::of(node).is_some() {
            continue;
        }
        pending.extend(&node.inputs);
        pending.extend(updates_by_node.remove(&value.node).unwrap_or_default());
        match &node.op {
            Op::Input(input) => {
                feeds.insert(input.position);
            }
            Op::Read(variable) => {
                pending.extend(assigned_by_variable.remove(&variable.name).unwrap_or_default());
            }
            _ => {}
        }
    }
    feeds
}
