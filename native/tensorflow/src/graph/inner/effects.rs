//! Which nodes matter even if nothing reads their outputs: they change state, print or assert.

use crate::Node;
use crate::function::{Function, Library};
use crate::op_def::OpDef;

/// How the names of the ops start that TensorFlow calls stateful, but that only declare state, read
/// it, or draw numbers that nothing else sees.
const HARMLESS_OPS: &[&str] = &[
    "HashTable",
    "IsVariableInitialized",
    "LookupTableExport",
    "LookupTableFind",
    "LookupTableSize",
    "Multinomial",
    "MutableDenseHashTable",
    "MutableHashTable",
    "ParameterizedTruncatedNormal",
    "Random",
    "ReadFile",
    "ReadVariableOp",
    "ResourceGather",
    "Sentencepiece",
    "SimpleMLInference",
    "Timestamp",
    "TruncatedNormal",
    "VarHandleOp",
    "VarIsInitializedOp",
    "Variable",
];

/// Whether a node has an effect. The order is that of the need to run it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    None,
    /// TensorFlow does not register the op.
    Unknown,
    Some,
}

impl Effect {
    /// The effect of a node, which includes those of the functions that it may call.
    pub fn of(node: &Node, library: &Library) -> Self {
        let callees =
            library.reachable_from(library.functions_of(node).map(Function::name).collect());
        let inner_nodes = callees.functions().flat_map(|function| function.nodes());
        let own = Self::of_op(node, library);
        inner_nodes.map(|node| Self::of_op(node, library)).fold(own, Self::max)
    }

    /// The effect of a node's own op. A call, a branch or a loop has none.
    fn of_op(node: &Node, library: &Library) -> Self {
        let op = node.op();
        let is_control_flow = library.is_plain_call(node) || matches!(op, "If" | "Case" | "While");
        if is_control_flow || HARMLESS_OPS.iter().any(|start| op.starts_with(start)) {
            return Self::None;
        }
        match OpDef::registered(op) {
            None => Self::Unknown,
            // The ops that change a variable of TensorFlow 1 are not marked as stateful.
            Some(def) if def.is_stateful || def.inputs.iter().any(|arg| arg.is_ref) => Self::Some,
            Some(_) => Self::None,
        }
    }
}
