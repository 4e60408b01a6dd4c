//! Computes a model of 16-bit floats in float32, so that it gets the fusion and the kernels of its
//! float32 twin. It serves the CPU, which has no arithmetic on *halves*: float16 and bfloat16.
//!
//! # Accuracy
//!
//! TensorFlow rounds to a half after every op. The order of a product's sums is not specified, so
//! its last bit is uncertain, and so is that of all that follows from it. Only such *uncertain*
//! values are left unrounded here, which brings them closer to the exact ones. They are rounded
//! again for a step function such as `Floor`, for a variable and for a result. If one reader
//! of a value needs it rounded, all get it so, since `x − floor(x)` must not be negative. All other
//! arithmetic on halves stays as it is.

use std::collections::HashMap;

use tenon_core::op::{Binary, Control, Precision, Reshape, Unary};
use tenon_core::rewrite::{Copier, Pass};
use tenon_core::{DType, Graph, Node, Op, Result, Value};

use super::{Context, SessionPass};

pub(super) const PASS: SessionPass = Pass { name: "halves", starts_from: is_product, run };

/// A sequence is `[steps, batch, features]`.
const SEQUENCE_RANK: usize = 3;

/// Whether the graph has a product of halves, without which the pass changes nothing.
pub(super) fn applies_to(graph: &Graph) -> bool {
    graph.nodes().iter().any(multiplies_halves)
}

fn is_product(op: &Op) -> bool {
    matches!(op, Op::MatMul(_) | Op::Conv(_))
}

fn multiplies_halves(node: &Node) -> bool {
    is_product(&node.op) && node.outputs[0].dtype.is_half()
}

fn run(old: &Graph, context: &Context<'_>) -> Result<Graph> {
    let mut widener = Widener {
        old,
        new: Graph::default(),
        copier: Copier::new(old),
        exact_copies: HashMap::new(),
        is_uncertain: uncertain_nodes(old),
        widens_lists: can_widen_lists(old),
        has_bfloat16: context.devices.cpu.why_not_bfloat16().is_none(),
    };
    let is_read_rounded = widener.nodes_read_rounded();
    for (position, is_read_rounded) in is_read_rounded.into_iter().enumerate() {
        widener.copy(position)?;
        if is_read_rounded {
            widener.round_results(position)?;
        }
        widener.add_exact_copies(position)?;
    }
    widener.finish()
}

/// For each node, whether its results depend on a product of halves.
fn uncertain_nodes(graph: &Graph) -> Vec<bool> {
    let mut dependants = vec![Vec::new(); graph.nodes().len()];
    for (position, node) in graph.nodes().iter().enumerate() {
        for input in &node.inputs {
            let dtype = graph.fact(*input).dtype;
            if dtype.is_float() || dtype == DType::Variant {
                dependants[input.node].push(position);
            }
        }
        // A loop variable depends on its next value, which comes later in the graph.
        if node.op == Control::Update.into() {
            dependants[position].push(node.inputs[0].node);
        }
    }

    let mut is_uncertain = vec![false; dependants.len()];
    let mut pending = Vec::from_iter(0..dependants.len());
    pending.retain(|&position| multiplies_halves(&graph.nodes()[position]));
    while let Some(position) = pending.pop() {
        if !std::mem::replace(&mut is_uncertain[position], true) {
            pending.extend(&dependants[position]);
        }
    }
    is_uncertain
}

/// Whether all lists of halves can hold float32 instead. A list checks the type of each element, so
/// either all of its ops change or none does.
fn can_widen_lists(graph: &Graph) -> bool {
    graph.nodes().iter().all(|node| {
        let mut facts = graph.facts(&node.inputs).into_iter().chain(&node.outputs);
        match &node.op {
            _ if facts.all(|fact| fact.dtype != DType::Variant) => true,
            Op::Host(host) => host.widened().is_some(),
            Op::Input(_) | Op::Read(_) | Op::Assign(_) => false,
            _ => true,
        }
    })
}

/// Whether an op's result changes little if its operands do, so that they need not be rounded.
/// Comparisons count too: which way one falls for an uncertain value is uncertain anyway.
fn takes_unrounded(op: &Op) -> bool {
    match op {
        Op::Unary(Unary::Ceil | Unary::Floor | Unary::Round | Unary::Sign) => false,
        Op::Unary(function) => !function.is_predicate(),
        Op::Binary(Binary::FloorDiv | Binary::FloorMod | Binary::Mod | Binary::TruncateDiv) => {
            false
        }
        Op::Reshape(Reshape::Bitcast(_)) | Op::Cast(_) | Op::Range => false,
        Op::Host(_) | Op::Assign(_) | Op::Patch(_) => false,
        _ => true,
    }
}

/// Copies a graph. The copy of a half is either that half or its *wide* form, which is float32.
struct Widener<'a> {
    old: &'a Graph,
    new: Graph,
    copier: Copier,
    /// The wide form of each old value that was copied as a half.
    exact_copies: HashMap<Value, Value>,
    is_uncertain: Vec<bool>,
    widens_lists: bool,
    /// Whether products of bfloat16 are faster than those of float32.
    has_bfloat16: bool,
}

impl Widener<'_> {
    fn copy(&mut self, position: usize) -> Result<()> {
        let node = &self.old.nodes()[position];
        self.new.set_origins(node.origins.clone());
        self.new.set_scope(node.scope.and_then(|token| self.copier.find(token)));
        if self.is_needless_cast(position) {
            let unrounded = self.wide(node.inputs[0])?;
            self.copier.set_outputs(position, Vec::from_iter(unrounded));
            return Ok(());
        }

        let wide_op = self.wide_op(position);
        let is_wide = wide_op.is_some();

        let mut forms = Vec::new();
        for &input in &node.inputs {
            let form = if is_wide { self.wide(input)? } else { self.rounded(input)? };
            forms.extend(form.map(|form| (input, form)));
        }
        let op = wide_op.unwrap_or_else(|| node.op.clone());
        let copy = Node { op, ..node.clone() };
        self.copier.copy_with_stand_ins(position, &copy, &forms, &mut self.new)
    }

    /// For each old node, whether some reader needs its results rounded, or a copy of them.
    fn nodes_read_rounded(&self) -> Vec<bool> {
        let mut is_read_rounded = vec![false; self.old.nodes().len()];
        for (position, node) in self.old.nodes().iter().enumerate().rev() {
            let holds_wide =
                matches!(&node.op, Op::Host(host) if self.widens_lists && host.widened().is_some());
            let rounds =
                !takes_unrounded(&node.op) && !holds_wide && !self.is_needless_cast(position);
            let copies = matches!(node.op, Op::Reshape(_) | Op::Expect(_))
                || node.op.only_moves_elements(&self.old.facts(&node.inputs));
            let hands_on = copies && is_read_rounded[position];
            for (index, input) in node.inputs.iter().enumerate() {
                is_read_rounded[input.node] |=
                    (rounds || hands_on) && node.op.reads_elements(index);
            }
        }
        is_read_rounded
    }

    /// Lets halves stand for a node's wide results. A loop variable has to stay the node that it
    /// is.
    fn round_results(&mut self, position: usize) -> Result<()> {
        let node = &self.old.nodes()[position];
        if matches!(node.op, Op::Control(Control::Carry(_))) {
            return Ok(());
        }
        for index in 0..node.outputs.len() {
            let value = Value { node: position, index };
            if let Some(rounded) = self.rounded(value)? {
                self.copier.replace(value, rounded);
            }
        }
        Ok(())
    }

    /// The node's op for wide operands, if it is to get those.
    fn wide_op(&self, position: usize) -> Option<Op> {
        let node = &self.old.nodes()[position];
        match &node.op {
            Op::Host(host) if self.widens_lists => host.widened().map(Op::Host),
            // A list that is widened may hand on a value that is not uncertain.
            Op::Control(Control::Merge) if node.inputs.iter().any(|&x| self.is_wide(x)) => {
                Some(node.op.clone())
            }
            op if !self.is_uncertain[position] || !takes_unrounded(op) => None,
            op if is_product(op) && node.outputs[0].dtype == DType::BF16 && self.has_bfloat16 => {
                op.with_precision(Precision::BFloat16)
            }
            op => Some(op.clone()),
        }
    }

    /// Whether a node casts an uncertain value between a half and float32, for other nodes to read.
    fn is_needless_cast(&self, position: usize) -> bool {
        let node = &self.old.nodes()[position];
        let Op::Cast(to) = node.op else { return false };
        let from = self.old.fact(node.inputs[0]).dtype;
        self.is_uncertain[position]
            && from.widened() == DType::F32
            && to.widened() == DType::F32
            && !self.old.outputs.contains(&Value { node: position, index: 0 })
    }

    /// Gives each half that a node was copied as its wide form, in the node's own scope, from which
    /// a `Merge` can take it. Unused forms are dropped later.
    fn add_exact_copies(&mut self, position: usize) -> Result<()> {
        let node = &self.old.nodes()[position];
        // A loop variable changes in each iteration, so it is widened where it is read.
        if matches!(node.op, Op::Control(Control::Carry(_))) {
            return Ok(());
        }
        for index in 0..node.outputs.len() {
            let value = Value { node: position, index };
            let Some(half) = self.copier.find(value) else { continue };
            if self.new.fact(half).dtype.is_half() {
                let wide = self.widen_exactly(node, half)?;
                self.exact_copies.insert(value, wide);
            }
        }
        Ok(())
    }

    /// Adds the wide form of a half that an old node was copied as.
    fn widen_exactly(&mut self, node: &Node, half: Value) -> Result<Value> {
        if let Some(weights) = self.master_weights(half) {
            return Ok(weights);
        }
        // A recurrent layer's sequence is widened before its loop, where its product can move too.
        let takes_step = match node.op {
            Op::Gather(_) => self.old.fact(node.inputs[0]).rank() == Some(SEQUENCE_RANK),
            // Such checks of the step's shape lie between it and the product.
            Op::Reshape(Reshape::Ensure(_)) | Op::Expect(_) => true,
            _ => false,
        };
        if takes_step
            && node.scope.is_some()
            && self.old.fact(node.inputs[0]).constant().is_none()
            && let Some(&sequence) = self.exact_copies.get(&node.inputs[0])
        {
            let mut inputs = self.new.producer(half).inputs.clone();
            inputs[0] = sequence;
            return self.new.add(node.op.clone(), &inputs);
        }
        self.new.add(Op::Cast(DType::F32), &[half])
    }

    /// The float32 constant that a new half is a cast of. Mixed precision keeps its weights so, and
    /// using them as they are saves a rounded copy.
    fn master_weights(&self, half: Value) -> Option<Value> {
        let cast = self.new.producer(half);
        let Op::Cast(_) = cast.op else { return None };
        let weights = self.new.fact(cast.inputs[0]).constant()?;
        (weights.dtype() == DType::F32 && weights.shape().len() > 1).then_some(cast.inputs[0])
    }

    fn is_wide(&self, value: Value) -> bool {
        let copy = self.copier.find(value);
        copy.is_some_and(|copy| self.new.fact(copy).dtype != self.old.fact(value).dtype)
    }

    /// The copy of a value, in float32 if it is a half. There is none if its node never runs.
    fn wide(&mut self, value: Value) -> Result<Option<Value>> {
        match self.exact_copies.get(&value).copied().or(self.copier.find(value)) {
            Some(half) if self.new.fact(half).dtype.is_half() => {
                self.new.add(Op::Cast(DType::F32), &[half]).map(Some)
            }
            copy => Ok(copy),
        }
    }

    /// The copy of a value in its own type. There is none if its node never runs.
    fn rounded(&mut self, value: Value) -> Result<Option<Value>> {
        if !self.is_wide(value) {
            return Ok(self.copier.find(value));
        }
        let cast = Op::Cast(self.old.fact(value).dtype);
        self.new.add(cast, &[self.copier.get(value)]).map(Some)
    }

    fn finish(mut self) -> Result<Graph> {
        self.new.set_scope(None);
        for &output in &self.old.outputs {
            self.new.set_origins(self.old.producer(output).origins.clone());
            let rounded = self.rounded(output)?;
            self.new.outputs.extend(rounded);
        }
        Ok(self.new)
    }
}
