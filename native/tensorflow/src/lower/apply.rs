//! Lowering one node: finding its scope, applying its rule, and carrying on if that fails.
//!
//! A node's *scope* is the branch or loop in which it runs. The `Frame` holds what the other nodes
//! of its graph or function have been lowered to.

use tenon_core::{DType, ErrorKind, Result, Shape, ensure};
use tenon_formats::DataType;

use super::frame::Frame;
use super::state::Lowering;
use super::{Context, Lowered, Outcome, Scope};
use crate::Node;
use crate::function::Library;
use crate::node::OpKind;

/// The op whose handle is declared as a string, but is a variant in a run.
const STRING_HANDLE_OP: &str = "FIFOQueue";

impl Lowering {
    /// Lowers a node whose inputs are lowered. An error is kept for later, so the walk can go on.
    pub fn lower_node_or_stand_in(&self, node: &Node, library: &Library, frame: &Frame) -> Outcome {
        let scope = self.scope_for(node, frame).unwrap_or_else(|error| {
            self.defer_error(error);
            frame.scope
        });
        let op_count = self.op_count();
        let error = match self.lower_node(node, scope, library, frame) {
            Ok(outcome) => return outcome,
            Err(error) => error,
        };

        if let Some(dtype) = error.refused_type() {
            self.refused_types.borrow_mut().push((node.op.clone(), dtype));
        }
        if scope != Scope::Always && error.kind() == ErrorKind::InvalidArgument {
            // The branch may never be taken, so the error is left to the runs that take it.
            self.rewind(op_count);
            self.within(scope, || self.add_failure(error));
            Outcome::void(scope, node)
        } else {
            self.defer_error(error);
            self.stand_ins(scope, node)
        }
    }

    /// The scope in which a node runs. As a rule, that is where all its inputs and control inputs
    /// exist.
    pub fn scope_for(&self, node: &Node, frame: &Frame) -> Result<Scope> {
        // These two also run when some of their inputs are dead, that is, come from a branch that
        // is not taken.
        if matches!(node.kind(), OpKind::Merge | OpKind::ControlTrigger) {
            return Ok(frame.scope);
        }
        let of_inputs = node.inputs.iter().map(|&input| frame.output(input).scope);
        let of_control_inputs = node.control_inputs.iter().map(|&id| frame.scope_of(id));
        let mut scope = frame.scope;
        for other in of_inputs.chain(of_control_inputs) {
            scope = self.intersection(scope, other).map_err(|error| node.blame(error))?;
        }
        Ok(scope)
    }

    /// Lowers a node whose inputs are lowered, into a scope.
    pub fn lower_node(
        &self,
        node: &Node,
        scope: Scope,
        library: &Library,
        frame: &Frame,
    ) -> Result<Outcome> {
        let inputs = Vec::from_iter(node.inputs.iter().map(|&input| frame.output(input)));
        let has_dead_input = inputs.iter().any(|input| input.value == Lowered::Void);
        if scope == Scope::Never || (has_dead_input && node.kind() != OpKind::Merge) {
            return Ok(Outcome::void(scope, node));
        }

        let origin = node.origin(frame.caller.as_deref());
        // Errors and profiles will give this node's name for the ops that its rule adds.
        self.attribute_to(&origin);
        let depth = frame.depth;
        let is_for_xla = frame.is_for_xla || node.is_for_xla;
        let cx = Context { lowering: self, library, node, origin, depth, is_for_xla, inputs };
        self.within(scope, || self.apply_rule(&cx, scope)).map_err(|error| cx.blame(error))
    }

    /// A node's op is a custom op, one of Tenon's, or the name of a function, in that order.
    fn apply_rule(&self, cx: &Context, scope: Scope) -> Result<Outcome> {
        let node = cx.node;
        check_string_inputs(cx)?;
        if let Some(custom) = self.rules.custom.get(&node.op) {
            return Ok(Outcome::new(scope, cx.lower_custom(&**custom)?));
        }
        let outcome = if let Some(rule) = (self.rules.built_in)(&node.op) {
            rule.apply(cx)?
        } else if cx.library.function(&node.op).is_some() {
            Outcome::new(scope, cx.call(&node.op, &node.attrs, &cx.arguments(0)?)?)
        } else {
            let mut unsupported = self.unsupported_ops.borrow_mut();
            unsupported.entry(node.op.clone()).or_insert_with(|| cx.name().to_owned());
            self.stand_ins(scope, node)
        };
        self.check_output_types(node, &outcome)?;
        Ok(outcome)
    }

    /// Checks that a node was lowered to the types that it declares. Later rules rely on those, and
    /// a constant or a function may contradict them.
    fn check_output_types(&self, node: &Node, outcome: &Outcome) -> Result<()> {
        let given = outcome.outputs.len();
        let declared = node.output_types.len();
        ensure!(given == declared, "it gives {given} outputs, but declares {declared}");

        for (output, &declared) in outcome.outputs.iter().zip(&node.output_types) {
            let given = match &output.value {
                Lowered::Value(value) => self.graph.borrow().fact(*value).dtype,
                // TensorFlow declares the flow of a `TensorArray` as a float, but here it is the
                // list of the elements.
                Lowered::List(list) if list.is_flow => DType::F32,
                Lowered::List(_) => DType::Variant,
                _ => continue,
            };
            // The handle of an iterator or a queue is a variant in a run.
            let declares_handle = declared == DataType::RESOURCE || node.op == STRING_HANDLE_OP;
            if declares_handle && given == DType::Variant {
                continue;
            }
            ensure!(declared.is_stored_as(given), "it gives {given}, but declares {declared}");
        }
        Ok(())
    }

    /// Outputs of the declared types and of unknown shapes, for a node that could not be lowered.
    pub fn stand_ins(&self, scope: Scope, node: &Node) -> Outcome {
        let stand_in = |data_type: &DataType| {
            let value = data_type.dtype().and_then(|dtype| self.stand_in(dtype, Shape::UNKNOWN));
            value.map_or(Lowered::Missing, Lowered::Value)
        };
        Outcome::new(scope, node.output_types.iter().map(stand_in))
    }
}

/// Refuses the handle from a [`STRING_HANDLE_OP`] where a rule relies on getting strings.
fn check_string_inputs(cx: &Context) -> Result<()> {
    let is_variant = |position| match cx.lowered(position) {
        Lowered::Value(value) => cx.dtype(*value) == DType::Variant,
        _ => false,
    };
    let node = cx.node;
    let Some(def) = &node.def else { return Ok(()) };
    // An op on a queue takes the handle first.
    let mut positions = usize::from(node.op.starts_with("Queue"))..cx.input_count();
    if positions.clone().any(is_variant) {
        let declared = def.types(&def.inputs, &node.attrs)?;
        let takes_strings = |position| declared.get(position) == Some(&DType::String.into());
        let is_misused = positions.any(|position| is_variant(position) && takes_strings(position));
        ensure!(!is_misused, "the handle of a queue is not a tensor of strings");
    }
    Ok(())
}
