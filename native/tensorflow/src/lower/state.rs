//! The state of one lowering: the core graph as it grows, and what has gone wrong so far.
//!
//! Rules get a shared reference, so that calls such as `cx.add(op, &[cx.int(0)])` can nest. That is
//! why the fields are cells.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use tenon_core::op::{Host, Input};
use tenon_core::{DType, Error, Graph, Op, Origin, Result, Shape, Value, error, limit};

use super::loops::Invariant;
use super::lowered::identity;
use super::scope::Branch;
use super::{List, Lowered, Rules};

/// The op in which an export from JAX holds its whole program, in XLA's language.
const XLA_MODULE: &str = "XlaCallModule";
const XLA_MODULE_ADVICE: &str = ". XlaCallModule holds a program that JAX has compiled. If that is \
    a Keras model, save it as a .keras file and load that; otherwise convert the export with \
    `tf.lite.TFLiteConverter.from_saved_model`, and load the .tflite file";

/// What a graph is lowered for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It will be run.
    Run,
    /// Only its shapes are wanted. Nothing is fed, and nothing will run.
    Shapes,
}

/// One lowering in progress. The other files of this module add to its methods.
pub struct Lowering {
    pub graph: RefCell<Graph>,
    pub purpose: Purpose,
    pub rules: Rules,
    /// Whether shape inference takes only the rank of what a placeholder declares.
    pub ignores_declared_sizes: bool,
    /// The names of the variables' nodes that may be assigned another shape than they declare.
    pub reshaped_variables: HashSet<String>,
    /// The token of each branch: the output of its `When` op. Nodes that branch on one condition
    /// share it.
    pub tokens: RefCell<HashMap<Branch, Value>>,
    /// For each deeply nested loop, by name, what was found to hold for its variables in every
    /// iteration. The next lowering of that loop starts from there.
    pub loop_invariants: RefCell<HashMap<String, Vec<Invariant>>>,
    /// Each op that has no rule, with the name of the first node that has it.
    pub unsupported_ops: RefCell<BTreeMap<String, String>>,
    /// Each op that has refused a type, with that type.
    pub refused_types: RefCell<Vec<(String, DType)>>,
    first_error: RefCell<Option<Error>>,
    /// How many nodes were lowered for calls and for repeated passes over loops.
    expanded_nodes: Cell<usize>,
}

/// Fails if inlining has made more nodes than the limit allows.
pub fn check_expansion(nodes: usize) -> Result<()> {
    limit::EXPANDED_NODES.check(nodes, "calls expand to too many nodes")
}

impl Lowering {
    pub fn new(purpose: Purpose, rules: Rules) -> Self {
        Self {
            graph: RefCell::default(),
            purpose,
            rules,
            ignores_declared_sizes: false,
            reshaped_variables: HashSet::new(),
            tokens: RefCell::default(),
            loop_invariants: RefCell::default(),
            unsupported_ops: RefCell::default(),
            refused_types: RefCell::default(),
            first_error: RefCell::default(),
            expanded_nodes: Cell::new(0),
        }
    }

    /// The graph, if every node could be lowered. Missing ops are reported before any other error.
    pub fn finish(self) -> Result<Graph> {
        let unsupported = self.unsupported_ops.into_inner();
        if !unsupported.is_empty() {
            let advice = if unsupported.contains_key(XLA_MODULE) { XLA_MODULE_ADVICE } else { "" };
            let ops = unsupported.iter().map(|(op, node)| format!("{op} (node '{node}')"));
            let ops = Vec::from_iter(ops).join(", ");
            return Err(error!(Unimplemented, "the run needs ops that Tenon lacks: {ops}{advice}"));
        }
        match self.first_error.into_inner() {
            Some(error) => Err(error),
            None => Ok(self.graph.into_inner()),
        }
    }

    /// Adds an op with one output, in the present scope.
    pub fn add(&self, op: impl Into<Op>, inputs: &[Value]) -> Result<Value> {
        self.graph.borrow_mut().add(op, inputs)
    }

    /// Adds an op with no outputs, in the present scope.
    pub fn add_effect(&self, op: impl Into<Op>, inputs: &[Value]) -> Result<()> {
        self.graph.borrow_mut().add_node(op.into(), inputs)?;
        Ok(())
    }

    /// Adds an op that fails every run that enters the present scope.
    pub fn add_failure(&self, error: Error) {
        self.add_effect(Host::failing(error, &[]), &[]).expect("the op has no inputs to refuse");
    }

    /// Adds a value of which only the type and the shape are known. The graph then cannot run.
    pub fn stand_in(&self, dtype: DType, shape: Shape) -> Result<Value> {
        // It is an input at a position that no feed has.
        self.add(Input { position: usize::MAX, dtype, shape }, &[])
    }

    /// How many ops the graph has so far.
    pub fn op_count(&self) -> usize {
        self.graph.borrow().nodes().len()
    }

    /// Removes the ops that were added since the graph had this many.
    pub fn rewind(&self, op_count: usize) {
        self.graph.borrow_mut().truncate(op_count);
        self.tokens.borrow_mut().retain(|_, token| token.node < op_count);
    }

    /// Names the node that errors and profiles give for the ops that are added next.
    pub fn attribute_to(&self, origin: &Arc<Origin>) {
        self.graph.borrow_mut().set_origins(vec![origin.clone()]);
    }

    /// An output as a tensor.
    pub fn read(&self, lowered: &Lowered) -> Result<Value> {
        lowered.read(&mut self.graph.borrow_mut())
    }

    /// An output as a list.
    pub fn list(&self, lowered: &Lowered) -> Result<List> {
        List::of(lowered, &mut self.graph.borrow_mut())
    }

    /// Turns a reference into the variable's present value, and leaves anything else as it is.
    pub fn dereference(&self, lowered: &Lowered) -> Result<Lowered> {
        match lowered {
            Lowered::Reference(_) => self.read(lowered).map(Lowered::Value),
            _ => Ok(lowered.clone()),
        }
    }

    /// Passes an output on. A tensor goes through an identity op, which keeps the node's name in
    /// the graph.
    pub fn forward(&self, lowered: &Lowered) -> Result<Lowered> {
        match self.dereference(lowered)? {
            Lowered::Value(value) => self.add(identity(), &[value]).map(Lowered::Value),
            other => Ok(other),
        }
    }

    /// Keeps an error for [`Self::finish`], unless there was one before.
    pub fn defer_error(&self, error: Error) {
        self.first_error.borrow_mut().get_or_insert(error);
    }

    /// Counts nodes that are lowered beyond the graph's own.
    pub fn count_expansion(&self, nodes: usize) {
        self.expanded_nodes.update(|count| count.saturating_add(nodes));
    }

    /// Fails if `count_expansion` has counted too many nodes. An earlier error is the likelier
    /// cause, and is reported instead.
    pub fn check_expansion(&self) -> Result<()> {
        check_expansion(self.expanded_nodes.get())
            .map_err(|too_many| self.first_error.borrow().clone().unwrap_or(too_many))
    }

    /// Gives the next walk the whole allowance for inlining.
    pub fn reset_expansion(&self) {
        self.expanded_nodes.set(0);
    }
}
