//! Makes one op of a recurrent layer's loop, whose small ops would each cost more to start than to do.
//!
//! Such a loop counts from 0 to a limit, picks the steps of sequences by that count, computes in
//! float32, and may write a value of each turn to a list. A product that was hoisted out of it
//! moves back in, since the op's kernel multiplies a block of steps at a time.

use std::collections::HashMap;

use tenon_core::op::{
    Binary, Chain, Collected, Control, Gather, Host, Link, Measure, Recurrence, Term, View,
};
use tenon_core::{DType, Graph, Node, Op, Result, Tensor, Value};

use super::Context;
use super::copier::Copier;
use super::hoist::hoisted_product;
use super::liveness::{count_uses, innermost_loops};

/// Of the items that go to one index of a list only the last counts. The one before it is written
/// too, so that a list which refuses a second write still does.
const WRITES_TO_ONE_INDEX: usize = 2;

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    let (nodes, heads, uses) = (graph.nodes(), innermost_loops(graph), count_uses(graph));
    let mut members: HashMap<usize, Vec<usize>> = HashMap::new();
    for (position, head) in heads.iter().enumerate() {
        head.inspect(|&head| members.entry(head).or_default().push(position));
    }
    // A loop within a loop has its variables in the outer one, which is then not recognised.
    let recognised =
        |(head, own): (usize, Vec<usize>)| Some((head, Found::new(graph, &uses, &own)?));
    let loops: HashMap<_, _> = members.into_iter().filter_map(recognised).collect();

    let (mut new, mut copier) = (Graph::default(), Copier::new(graph));
    for (position, node) in nodes.iter().enumerate() {
        match heads[position].and_then(|head| Some((&nodes[head], loops.get(&head)?))) {
            None => copier.copies[position] = copier.copy(node, &mut new)?.unwrap_or_default(),
            Some((head, found)) if node.op == Control::Repeat.into() => {
                new.set_scope(head.scope.and_then(|token| copier.find(token)));
                found.emit(graph, &mut new, &mut copier)?;
            }
            Some(_) => {}
        }
    }
    new.outputs = graph.outputs.iter().filter_map(|&output| copier.find(output)).collect();
    Ok(new)
}

/// The parts of a loop, in terms of the old graph. Its variables are `Carry`s.
#[derive(Default)]
struct Found {
    members: Vec<usize>,
    limits: Vec<Value>,
    counters: Vec<Value>,
    /// Each with its next value.
    states: Vec<(Value, Value)>,
    /// Each with the value that is its present step.
    sequences: Vec<(Value, Value)>,
    products: Vec<Product>,
    links: Vec<usize>,
    lists: Vec<Writing>,
}

/// A sequence whose present step is multiplied by weights.
struct Product {
    /// The product of the whole sequence, and its present step.
    whole: Value,
    step: Value,
    sequence: Value,
    weights: Value,
}

/// A list that gets an item in each turn: at the count, or always at one index.
struct Writing {
    list: Value,
    index: Option<Value>,
    item: Value,
    all_turns: Host,
}

impl Found {
    fn new(graph: &Graph, uses: &[Option<usize>], members: &[usize]) -> Option<Self> {
        let nodes = graph.nodes();
        let is_update = |node: &&Node| node.op == Control::Update.into();
        let updates = members.iter().map(|&position| &nodes[position]).filter(is_update);
        let updates: HashMap<_, _> = updates.map(|node| (node.inputs[0], node.inputs[1])).collect();
        let is_fixed = |value: &Value| {
            members.binary_search(&value.node).is_err() && !updates.contains_key(value)
        };
        let is = |value: Value, int: i64| {
            graph.fact(value).rank() == Some(0) && graph.fact(value).ints() == Some(vec![int])
        };
        let is_counter = |carry: &Value| {
            updates.get(carry).map(|&next| graph.producer(next)).is_some_and(|next| {
                let goes_up = matches!(next.inputs[..], [a, b] if a == *carry && is(b, 1));
                next.op == Binary::Add.into() && goes_up && is(graph.producer(*carry).inputs[0], 0)
            })
        };

        let (head, body) = (nodes[members[1]].scope, nodes[*members.last()?].scope);
        let mut found = Self { members: members.to_vec(), ..Self::default() };
        let mut writes = HashMap::new();
        for &position in &members[1..] {
            let (node, own) = (&nodes[position], Value { node: position, index: 0 });
            let is_condition = node.scope == head;
            match (&node.op, &node.inputs[..]) {
                _ if !is_condition && node.scope != body => return None,
                (Op::Binary(Binary::Less), [count, limit])
                    if is_condition && is_counter(count) && is_fixed(limit) =>
                {
                    (graph.fact(*limit).rank() == Some(0)).then(|| found.limits.push(*limit))?;
                }
                (Op::Binary(Binary::LogicalAnd) | Op::Control(Control::When(true)), inputs)
                    if is_condition =>
                {
                    inputs.iter().all(|input| graph.producer(*input).scope == head).then_some(())?;
                }
                _ if is_condition => return None,
                (Op::Binary(Binary::Add), [count, _])
                    if is_counter(count) && updates[count] == own => {}
                (Op::Control(Control::Repeat), _) => {}
                (Op::Control(Control::Update), &[carry, _]) if is_counter(&carry) => {
                    found.counters.push(carry)
                }
                (Op::Control(Control::Update), &[carry, next]) => {
                    match writes.remove(&(carry, next)) {
                        Some(writing) => found.lists.push(writing),
                        None => keeps_its_shape(graph, carry)
                            .then(|| found.states.push((carry, next)))?,
                    }
                }
                (Op::Gather(Gather { batch_dims: 0 }), [all, count, axis]) => {
                    let is_step =
                        is_fixed(all) && is_counter(count) && is(*axis, 0) && is_plain(graph, own);
                    is_step.then_some(())?;
                    match hoisted_product(graph, uses, *all, members[0]) {
                        // The kernel needs the weights' sizes. As a sequence the whole product
                        // would be kept, so the loop is left to `blocks`.
                        Some([_, weights]) if !has_elements(graph, weights) => return None,
                        Some([sequence, weights]) => {
                            found.products.push(Product {
                                whole: *all,
                                step: own,
                                sequence,
                                weights,
                            });
                        }
                        None => found.sequences.push((*all, own)),
                    }
                }
                (Op::Host(host), &[index, item, list])
                    if is_fixed(&index) || is_counter(&index) =>
                {
                    let all_turns = host
                        .for_all_turns()
                        .filter(|_| is_plain(graph, item) && graph.fact(index).rank() == Some(0))?;
                    writes.insert(
                        (list, own),
                        Writing { list, index: Some(index).filter(is_fixed), item, all_turns },
                    );
                }
                _ => is_link(graph, position, is_fixed).then(|| found.links.push(position))?,
            }
        }
        let is_one_type = found
            .limits
            .iter()
            .all(|&limit| graph.fact(limit).dtype == graph.fact(found.limits[0]).dtype);
        let has_sequence = !found.sequences.is_empty() || !found.products.is_empty();
        (writes.is_empty() && is_one_type && !found.limits.is_empty() && has_sequence)
            .then_some(found)
    }

    /// The op, and its inputs but for the limit.
    fn op(&self, graph: &Graph) -> (Recurrence, Vec<Value>) {
        let linked = || self.links.iter().map(|&position| &graph.nodes()[position]);
        let results = self.links.iter().zip(linked());
        let results = results.flat_map(|(&node, own)| {
            (0..own.outputs.len()).map(move |index| Value { node, index })
        });
        let results =
            Vec::from_iter(self.products.iter().map(|product| product.step).chain(results));
        let (mut values, mut inputs): (Vec<_>, Vec<_>) =
            self.states.iter().map(|&(carry, _)| (carry, graph.producer(carry).inputs[0])).unzip();
        values.extend(self.sequences.iter().map(|&(_, step)| step));
        inputs.extend(self.sequences.iter().map(|&(all, _)| all));
        // The old graph has no value for a step that is not multiplied yet. The whole product,
        // which nothing else reads, stands for it.
        values.extend(self.products.iter().map(|product| product.whole));
        inputs.extend(self.products.iter().map(|product| product.sequence));
        let weights = self.products.iter().map(|product| product.weights);
        let leaving = self
            .states
            .iter()
            .map(|&(_, next)| next)
            .chain(self.lists.iter().map(|writing| writing.item));
        for operand in
            weights.chain(linked().flat_map(|node| node.inputs.iter().copied())).chain(leaving)
        {
            if !values.contains(&operand) && !results.contains(&operand) {
                values.push(operand);
                inputs.push(operand);
            }
        }
        values.extend(results);
        let positions: HashMap<_, _> = values.into_iter().zip(0..).collect();
        let link = |node: &Node| Link {
            op: node.op.clone(),
            operands: node.inputs.iter().map(|input| positions[input]).collect(),
        };
        let multiply = |product: &Product| Link {
            op: graph.producer(product.whole).op.clone(),
            operands: vec![positions[&product.whole], positions[&product.weights]],
        };
        let collect = |writing: &Writing| Collected {
            position: positions[&writing.item],
            last_turns: writing.index.map(|_| WRITES_TO_ONE_INDEX),
        };
        let links = self.products.iter().map(multiply).chain(linked().map(link)).collect();
        let op = Recurrence {
            body: Chain { links },
            next: self.states.iter().map(|(_, next)| positions[next]).collect(),
            sequences: self.sequences.len() + self.products.len(),
            collected: self.lists.iter().map(collect).collect(),
        };
        (op, inputs)
    }

    /// Adds what replaces the loop, and lets its variables stand for their last values.
    fn emit(&self, old: &Graph, new: &mut Graph, copier: &mut Copier) -> Result<()> {
        let find = |value: Value| copier.find(value).expect("the loop is reached");
        let origins = self.members.iter().flat_map(|&position| &old.nodes()[position].origins);
        new.set_origins(origins.cloned().collect());
        let (op, inputs) = self.op(old);
        let mut limit = find(self.limits[0]);
        for other in self.limits.iter().filter(|&&other| other != self.limits[0]) {
            limit = new.add(Binary::Minimum, &[limit, find(*other)])?;
        }
        let results = new.add_node(
            Op::Recurrence(op),
            &Vec::from_iter(inputs.into_iter().map(find).chain([limit])),
        )?;

        new.set_origins(old.nodes()[self.members[0]].origins.clone());
        let dtype = new.fact(limit).dtype;
        let [zero, one] =
            [0, 1].map(|int| Tensor::from_ints(dtype, &[], &[int]).map(|int| new.constant(int)));
        let (zero, one) = (zero?, one?);
        let turns = new.add(Binary::Maximum, &[limit, zero])?;
        let counts = new.add(Op::Range, &[zero, turns, one])?;
        let mut last = Vec::from_iter(
            self.states.iter().map(|&(carry, _)| carry).zip(results.iter().copied()),
        );
        for &counter in &self.counters {
            last.push((counter, new.add(Op::Cast(old.fact(counter).dtype), &[turns])?));
        }
        for (Writing { list, index, all_turns, .. }, &items) in
            self.lists.iter().zip(&results[self.states.len()..])
        {
            let indices = match index {
                Some(index) => {
                    let rows = Term { factor: 1, axes: vec![(0, 0)] };
                    let length =
                        Measure { dtype: DType::I64, sizes: [1][..].into(), terms: vec![rows] };
                    let length = new.add(length, &[items])?;
                    new.add(View::Broadcast, &[find(*index), length])?
                }
                None => counts,
            };
            last.push((
                *list,
                new.add(all_turns.clone(), &[indices, items, find(old.producer(*list).inputs[0])])?,
            ));
        }
        last.into_iter().for_each(|(carry, value)| copier.copies[carry.node] = vec![value]);
        Ok(())
    }
}

/// Whether a value is float32, and can be empty only through its first axis.
fn is_plain(graph: &Graph, value: Value) -> bool {
    let fact = graph.fact(value);
    fact.dtype == DType::F32
        && fact.dims().is_some_and(|dims| dims.iter().skip(1).all(|dim| dim.size() > Some(0)))
}

fn has_elements(graph: &Graph, value: Value) -> bool {
    graph.fact(value).shape.count().size() > Some(0)
}

fn keeps_its_shape(graph: &Graph, carry: Value) -> bool {
    let keeps = matches!(&graph.producer(carry).op, Op::Control(Control::Carry(Some(kept))) if !kept.contains(&false));
    keeps && is_plain(graph, carry)
}

fn is_link(graph: &Graph, position: usize, is_fixed: impl Fn(&Value) -> bool) -> bool {
    let node = &graph.nodes()[position];
    let suits =
        |(index, input): (usize, &Value)| match node.op.is_parameter(index, node.inputs.len()) {
            true => is_fixed(input),
            false => is_plain(graph, *input),
        };
    let has_kernel = match &node.op {
        Op::MatMul(matmul) => !matmul.transpose_a,
        Op::Concat => graph.fact(node.inputs[node.inputs.len() - 1]).ints().is_some_and(|axis| {
            graph
                .fact(node.inputs[0])
                .rank()
                .is_some_and(|rank| axis[0].rem_euclid(rank as i64) > 0)
        }),
        Op::View(View::Split(_) | View::Slice | View::StridedSlice(_)) | Op::Reshape(_) => true,
        op => matches!(
            op,
            Op::Unary(_) | Op::Binary(_) | Op::Chain(_) | Op::LayerNorm(_) | Op::Softmax { .. }
        ),
    };
    let outputs = (0..node.outputs.len()).map(|index| Value { node: position, index });
    has_kernel
        && node.inputs.iter().enumerate().all(suits)
        && outputs.into_iter().all(|output| is_plain(graph, output))
}
