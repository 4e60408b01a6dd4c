//! Has a loop multiply its sequence by a matrix a block of steps at a time. The `hoist` pass has
//! moved that product before the loop, as one for the whole sequence, whose memory would grow with
//! the sequence's length.
//!
//! `step = Gather(MatMul(sequence, weights), counter)` becomes
//!
//! ```text
//! offset = (counter - first count) % BLOCK_STEPS
//! if offset == 0: block = MatMul(sequence[counter..counter + BLOCK_STEPS], weights)
//! step = Gather(block, offset)
//! ```
//!
//! where the block is a new variable of the loop.

use std::collections::HashMap;

use tenon_core::op::{Binary, Control, Gather, Measure};
use tenon_core::rewrite::{Copier, HoistedProduct, Pass, count_uses, innermost_loops};
use tenon_core::{DType, Graph, Node, Op, Result, Tensor, Value};

use super::steps::counts_up;

pub(super) const PASS: Pass =
    Pass { name: "blocks", starts_from: |op| matches!(op, Op::Control(Control::Loop)), run };

/// So many steps make a product that is large enough for any device, even with a batch of one.
const BLOCK_STEPS: i64 = 128;

/// The `Gather` by which a loop reads one step of a hoisted product. All is in the old graph.
struct StepRead<'a> {
    /// The position of the `Gather`.
    position: usize,
    hoisted: HoistedProduct,
    /// The node that computes the product.
    matmul: &'a Node,
    /// The loop variable that is the step's index.
    counter: Value,
}

fn run(old: &Graph) -> Result<Graph> {
    let reads_by_loop = find_step_reads(old);
    let mut new = Graph::default();
    let mut copier = Copier::new(old);
    // For the position of each read, the read and the loop variable that holds its block.
    let mut blocks = HashMap::new();
    for (position, node) in old.nodes().iter().enumerate() {
        // A loop's variables are declared just before its head.
        for read in reads_by_loop.get(&position).into_iter().flatten() {
            if let Some(block) = read.declare_block(&mut new, &copier)? {
                blocks.insert(read.position, (read, block));
            }
        }

        // A read is copied like any node, which puts the graph into its scope, and is then
        // replaced.
        let mut outputs = copier.copy(node, &mut new)?.unwrap_or_default();
        if let Some(&(read, block)) = blocks.get(&position)
            && let [step] = &mut outputs[..]
        {
            *step = read.read_from_block(&mut new, &copier, block)?;
        }
        copier.set_outputs(position, outputs);
    }
    Ok(copier.finish(old, new))
}

/// The reads that go through a long product in order, by the position of their loop's head.
fn find_step_reads(graph: &Graph) -> HashMap<usize, Vec<StepRead<'_>>> {
    let loops = innermost_loops(graph);
    let uses = count_uses(graph);
    // For each counter, the scope of its loop's body.
    let mut bodies = HashMap::new();
    for node in graph.nodes() {
        if let Op::Control(Control::Update) = node.op
            && counts_up(graph, node.inputs[0], node.inputs[1])
        {
            bodies.insert(node.inputs[0], node.scope);
        }
    }

    let mut reads: HashMap<_, Vec<_>> = HashMap::new();
    for (position, node) in graph.nodes().iter().enumerate() {
        let Op::Gather(Gather { batch_dims: 0 }) = node.op else { continue };
        let [product, counter, axis] = node.inputs[..] else { continue };
        let Some(head) = loops[position] else { continue };
        let Some(hoisted) = HoistedProduct::find(graph, &uses, product, head) else { continue };

        // A read inside a branch could skip the iteration that computes its block.
        let reads_every_step = bodies.get(&counter) == Some(&node.scope)
            && graph.fact(counter).rank() == Some(0)
            && graph.fact(axis).ints() == Some(vec![0]);
        let length = graph.fact(hoisted.sequence).dims().and_then(|dims| dims[0].known());
        if reads_every_step && length.is_none_or(|length| length > BLOCK_STEPS) {
            let matmul = graph.producer(product);
            reads.entry(head).or_default().push(StepRead { position, hoisted, matmul, counter });
        }
    }
    reads
}

impl StepRead<'_> {
    /// Adds the loop variable that holds the block, which starts with no steps. There is none if
    /// the loop can never run.
    fn declare_block(&self, new: &mut Graph, copier: &Copier) -> Result<Option<Value>> {
        let Some(product) = copier.find(self.hoisted.product) else { return Ok(None) };
        let scope = new.producer(product).scope;
        new.set_scope(scope);
        new.set_origins(self.matmul.origins.clone());

        let no_indices = new.constant(Tensor::zeros(DType::I32, &[0])?);
        let empty = self.multiply_steps(new, copier, no_indices)?;
        // A block is `[steps, batch, units]`, and the flags say which axes keep their size. Only
        // the number of steps differs from one block to the next.
        new.add(Control::Carry(Some(vec![false, true, true])), &[empty]).map(Some)
    }

    /// Adds the nodes that give the current step, in the loop's body.
    fn read_from_block(&self, new: &mut Graph, copier: &Copier, block: Value) -> Result<Value> {
        new.set_origins(self.matmul.origins.clone());
        let counter = copier.get(self.counter);
        let dtype = new.fact(counter).dtype;
        // The counter is a `Carry` node, whose input is its initial value.
        let first_count = new.producer(counter).inputs[0];
        let zero = new.constant(Tensor::from_ints(dtype, &[], &[0])?);
        let block_steps = new.constant(Tensor::from_ints(dtype, &[], &[BLOCK_STEPS])?);

        let iteration = match new.fact(first_count).ints().as_deref() {
            Some([0]) => counter,
            _ => new.add(Binary::Sub, &[counter, first_count])?,
        };
        let offset = new.add(Binary::FloorMod, &[iteration, block_steps])?;
        let starts_block = new.add(Binary::Equal, &[offset, zero])?;

        // Each `When` opens one side of an if-else, and the `Merge` gives the value of the side
        // taken.
        let at_start = new.add(Control::When(true), &[starts_block])?;
        let otherwise = new.add(Control::When(false), &[starts_block])?;
        let body = new.set_scope(Some(at_start));
        let indices = self.next_indices(new, copier, counter, block_steps)?;
        let next_block = self.multiply_steps(new, copier, indices)?;
        new.set_scope(body);

        let current = new.add(Control::Merge, &[at_start, next_block, otherwise, block])?;
        new.add_node(Control::Update.into(), &[block, current])?;
        new.add(Gather::default(), &[current, offset, zero])
    }

    /// The indices of `count` steps from `start` on, or of as many as the sequence has left.
    fn next_indices(
        &self,
        new: &mut Graph,
        copier: &Copier,
        start: Value,
        count: Value,
    ) -> Result<Value> {
        let dtype = new.fact(start).dtype;
        let sequence = copier.get(self.hoisted.sequence);
        let length = new.add(Measure::first_axis(dtype, &[]), &[sequence])?;
        let end = new.add(Binary::Add, &[start, count])?;
        let end = new.add(Binary::Minimum, &[end, length])?;
        let one = new.constant(Tensor::from_ints(dtype, &[], &[1])?);
        new.add(Op::Range, &[start, end, one])
    }

    /// The product of the weights and the steps with these indices.
    fn multiply_steps(&self, new: &mut Graph, copier: &Copier, indices: Value) -> Result<Value> {
        let axis = new.constant(Tensor::scalar(0));
        let sequence = copier.get(self.hoisted.sequence);
        let steps = new.add(Gather::default(), &[sequence, indices, axis])?;
        new.add(self.matmul.op.clone(), &[steps, copier.get(self.hoisted.weights)])
    }
}
