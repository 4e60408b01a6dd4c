//! How every pass works: it copies a graph node by node, and replaces what it recognises.

use std::collections::HashSet;
use std::ops::{Deref, DerefMut};

use tenon_core::op::{Binary, Unary, View};
use tenon_core::{DType, Graph, Op, Result, Tensor, Value};

use super::copier::Copier;
use super::liveness::count_uses;

/// The new graph so far. Its last nodes have been rewritten already, so replacements cascade.
pub(super) struct Draft {
    graph: Graph,
    /// How many inputs and results each value will serve, if nothing more is replaced.
    uses: Vec<usize>,
    /// The position in the old graph of the node that was copied last.
    pub(super) old_position: usize,
}

/// Copies the nodes that the results or the effects need. After each node with one output, `rule`
/// gets that value and may return another to use instead; the next copy drops the unused one.
pub(super) fn rewrite(
    old: &Graph,
    mut rule: impl FnMut(&mut Draft, Value) -> Result<Option<Value>>,
) -> Result<Graph> {
    rewrite_nodes(old, |draft, outputs| {
        if let [value] = outputs {
            // Nodes that name different devices must stay apart.
            let replacement =
                rule(draft, *value)?.filter(|&new| !draft.producer(new).spans_devices());
            *value = replacement.unwrap_or(*value);
        }
        Ok(())
    })
}

/// As [`rewrite`], for a rule that may replace any of a node's outputs.
pub(super) fn rewrite_nodes(
    old: &Graph,
    mut rule: impl FnMut(&mut Draft, &mut [Value]) -> Result<()>,
) -> Result<Graph> {
    let old_uses = count_uses(old);
    let mut draft = Draft { graph: Graph::default(), uses: Vec::new(), old_position: 0 };
    let mut copier = Copier::new(old);
    for (position, node) in old.nodes().iter().enumerate() {
        let Some(uses) = old_uses[position] else { continue };
        let before = draft.nodes().len();
        let Some(mut outputs) = copier.copy(node, &mut draft.graph)? else { continue };
        if draft.nodes().len() > before {
            draft.old_position = position;
            rule(&mut draft, &mut outputs)?;
        }
        draft.uses.resize(draft.graph.nodes().len(), 0);
        outputs.iter().for_each(|output| draft.uses[output.node] += uses);
        copier.copies[position] = outputs;
    }
    draft.outputs = old.outputs.iter().filter_map(|&output| copier.find(output)).collect();
    Ok(draft.graph)
}

impl Draft {
    /// Whether just one node reads the value, so that fusing it there computes nothing twice.
    pub(super) fn has_one_use(&self, value: Value) -> bool {
        self.uses[value.node] <= 1
    }

    /// Whether a value is float32, the type that fused ops are made for.
    pub(super) fn is_f32(&self, value: Value) -> bool {
        self.fact(value).dtype == DType::F32
    }

    /// Whether two values have one shape in every run.
    pub(super) fn same_shape(&self, a: Value, b: Value) -> bool {
        self.fact(a).shape.same(&self.fact(b).shape)
    }

    /// The function and the operand of a value that is a `Unary` op's.
    pub(super) fn as_unary(&self, value: Value) -> Option<(Unary, Value)> {
        let node = self.producer(value);
        if let Op::Unary(unary) = node.op { Some((unary, node.inputs[0])) } else { None }
    }

    /// The function and the operands of a value that is a `Binary` op's.
    pub(super) fn as_binary(&self, value: Value) -> Option<(Binary, Value, Value)> {
        let node = self.producer(value);
        if let Op::Binary(binary) = node.op {
            Some((binary, node.inputs[0], node.inputs[1]))
        } else {
            None
        }
    }

    /// The order of axes of a value that is a constant transposition of an input of known rank.
    pub(super) fn permutation(&self, value: Value) -> Option<Vec<i64>> {
        let node = self.producer(value);
        let order =
            (node.op == Op::View(View::Transpose)).then(|| self.fact(node.inputs[1]).ints())??;
        let rank = self.fact(node.inputs[0]).rank()? as i64;
        Some(order.iter().map(|axis| axis.rem_euclid(rank)).collect())
    }

    /// Appends a constant vector of integers.
    pub(super) fn ints(&mut self, elements: &[i64]) -> Result<Value> {
        Ok(self.constant(Tensor::new(&[elements.len()], elements)?))
    }

    /// Appends a constant vector.
    pub(super) fn vector(&mut self, elements: &[f32]) -> Result<Value> {
        Ok(self.constant(Tensor::new(&[elements.len()], elements)?))
    }

    /// Appends a node that stands for all the user's nodes that these values stand for.
    pub(super) fn fuse(
        &mut self,
        op: impl Into<Op>,
        inputs: &[Value],
        covered: &[Value],
    ) -> Result<Value> {
        let mut seen = HashSet::new();
        let origins = covered.iter().flat_map(|&value| &self.graph.producer(value).origins);
        let origins = origins.filter(|origin| seen.insert(origin.name.as_str()));
        let origins = origins.cloned().collect();
        self.set_origins(origins);
        self.add(op, inputs)
    }

    /// The computed values from `root` back to, and without, the `inputs`; the earliest first.
    pub(super) fn between(&self, inputs: &[Value], root: Value) -> Vec<Value> {
        let (mut inside, mut next) = (vec![root], 0);
        while let Some(&value) = inside.get(next) {
            for &input in &self.producer(value).inputs {
                let is_computed = self.fact(input).constant().is_none();
                if is_computed && !inputs.contains(&input) && !inside.contains(&input) {
                    inside.push(input);
                }
            }
            next += 1;
        }
        inside.sort_by_key(|value| value.node);
        inside
    }
}

impl Deref for Draft {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl DerefMut for Draft {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }
}
