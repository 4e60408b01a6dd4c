//! Moves work out of loops: what is the same in every turn, and the products that a recurrent layer
//! takes of each step's input, which become one large product.
//!
//! That product is as long as the sequence. The last passes, `recurrence` and `blocks`, have it
//! computed a block of steps at a time.

use std::collections::{HashMap, HashSet};

use tenon_core::op::{Binary, Control, Gather, MatMul, View};
use tenon_core::{Graph, Node, Op, Result, Value};

use super::Context;
use super::copier::Copier;
use super::liveness::innermost_loops;

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    let (mut hoister, nodes) = (Hoister::new(graph), graph.nodes());
    let mut moved: HashMap<usize, Vec<usize>> = HashMap::new();
    for position in 0..nodes.len() {
        if let Some(head) = hoister.leaves(position) {
            moved.entry(head).or_default().push(position);
        }
    }

    let (mut new, mut copier, mut products) =
        (Graph::default(), Copier::new(graph), HashMap::new());
    for (position, node) in nodes.iter().enumerate() {
        for &early in moved.get(&position).into_iter().flatten() {
            let mut outside = Node { scope: node.scope, ..nodes[early].clone() };
            let sequence = hoister.sequence(early);
            outside.inputs.iter_mut().zip(sequence).for_each(|(step, all)| *step = all);
            let outputs = copier.copy(&outside, &mut new)?.unwrap_or_default();
            match sequence {
                Some(_) => products.extend(outputs.first().map(|&product| (early, product))),
                None => copier.copies[early] = outputs,
            }
        }
        if let Some(&product) = products.get(&position) {
            // The step is now picked from the product, as it was from the sequence.
            let pick = graph.producer(node.inputs[0]);
            let pick = Node { origins: node.origins.clone(), scope: node.scope, ..pick.clone() };
            let sequence = pick.inputs[0];
            let own = std::mem::replace(&mut copier.copies[sequence.node][sequence.index], product);
            copier.copies[position] = copier.copy(&pick, &mut new)?.unwrap_or_default();
            copier.copies[sequence.node][sequence.index] = own;
        } else if hoister.places[position] == position {
            copier.copies[position] = copier.copy(node, &mut new)?.unwrap_or_default();
        }
    }
    new.outputs = graph.outputs.iter().filter_map(|&output| copier.find(output)).collect();
    Ok(new)
}

/// Whether a loop's variable goes up by one in each turn, given its next value.
pub(super) fn counts_up(graph: &Graph, carry: Value, next: Value) -> bool {
    let next = graph.producer(next);
    let is_one = |value: &Value| graph.fact(*value).ints() == Some(vec![1]);
    next.op == Binary::Add.into() && next.inputs.contains(&carry) && next.inputs.iter().any(is_one)
}

/// The sequence and the weights of a value that is their product, and that only one node of a loop
/// reads. `uses` are those of [`count_uses`](super::liveness::count_uses).
pub(super) fn hoisted_product(
    graph: &Graph,
    uses: &[Option<usize>],
    product: Value,
    head: usize,
) -> Option<[Value; 2]> {
    const ONE_READ_IN_A_LOOP: usize = 2;
    let node = graph.producer(product);
    let (Op::MatMul(MatMul { transpose_a: false, .. }), &[sequence, weights]) =
        (&node.op, &node.inputs[..])
    else {
        return None;
    };
    let is_plain = [sequence, weights].map(|value| graph.fact(value).rank()) == [Some(3), Some(2)];
    let is_beside_loop = product.node < head && node.scope == graph.nodes()[head].scope;
    (is_plain && is_beside_loop && uses[product.node] == Some(ONE_READ_IN_A_LOOP))
        .then_some([sequence, weights])
}

struct Hoister<'a> {
    graph: &'a Graph,
    loops: Vec<Option<usize>>,
    /// The head of each variable's loop.
    variables: HashMap<usize, usize>,
    /// The variables that go up by one in each turn.
    counters: HashSet<usize>,
    /// The scopes that are the bodies of loops.
    bodies: HashSet<Option<Value>>,
    /// For each node, its own position or that of the head that it moves before.
    places: Vec<usize>,
}

impl<'a> Hoister<'a> {
    fn new(graph: &'a Graph) -> Self {
        let (loops, places) = (innermost_loops(graph), (0..graph.nodes().len()).collect());
        let (variables, counters, bodies) = Default::default();
        let mut hoister = Self { graph, loops, variables, counters, bodies, places };
        for (node, head) in graph.nodes().iter().zip(&hoister.loops) {
            let (Op::Control(Control::Update), &[carry, next], &Some(head)) =
                (&node.op, &node.inputs[..], head)
            else {
                continue;
            };
            hoister.variables.insert(carry.node, head);
            hoister.bodies.insert(node.scope);
            if counts_up(graph, carry, next) {
                hoister.counters.insert(carry.node);
            }
        }
        hoister
    }

    /// Whether a value is there before a loop starts, and stays as it is.
    fn is_invariant(&self, value: Value, head: usize) -> bool {
        self.places[value.node] <= head
            && value.node != head
            && self.variables.get(&value.node) != Some(&head)
    }

    /// The head of the loop that a node's work leaves.
    fn leaves(&mut self, position: usize) -> Option<usize> {
        let node = &self.graph.nodes()[position];
        // Constants go to the very front.
        if matches!(node.op, Op::Const(_)) {
            self.places[position] = 0;
            return (position > 0).then_some(0);
        }
        let head = self.loops[position].filter(|_| self.bodies.contains(&node.scope))?;
        if self.sequence(position).is_some() {
            return Some(head);
        }
        // The loop may have no turns, so nothing moves that could fail on its data.
        let is_safe = match node.op {
            Op::Unary(_) | Op::Binary(_) => node.outputs[0].dtype.is_float(),
            Op::Shape(_)
            | Op::Measure(_)
            | Op::Cast(_)
            | Op::MatMul(_)
            | Op::View(View::Transpose) => true,
            _ => false,
        };
        let moves = is_safe && node.inputs.iter().all(|&input| self.is_invariant(input, head));
        moves.then(|| self.places[position] = head).map(|()| head)
    }

    /// The sequence whose steps a product multiplies, one in each turn, by the same matrix.
    fn sequence(&self, position: usize) -> Option<Value> {
        let (graph, head) = (self.graph, self.loops[position]?);
        let node = &graph.nodes()[position];
        let (Op::MatMul(MatMul { transpose_a: false, .. }), &[step, weights]) =
            (&node.op, &node.inputs[..])
        else {
            return None;
        };
        let pick = graph.producer(step);
        let (Op::Gather(Gather { batch_dims: 0 }), &[sequence, index, axis]) =
            (&pick.op, &pick.inputs[..])
        else {
            return None;
        };
        let in_order = self.counters.contains(&index.node) && self.variables[&index.node] == head;
        let ranks = [sequence, index, weights].map(|value| graph.fact(value).rank());
        let is_plain =
            ranks == [Some(3), Some(0), Some(2)] && graph.fact(axis).ints() == Some(vec![0]);
        let are_invariant = self.is_invariant(sequence, head) && self.is_invariant(weights, head);
        (in_order && is_plain && are_invariant).then_some(sequence)
    }
}
