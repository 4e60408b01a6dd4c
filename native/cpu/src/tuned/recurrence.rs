//! Runs the loop of a recurrent layer.
//!
//! The body becomes a [`Program`] of ordinary kernels, which is planned once and run for each
//! iteration. Its buffer holds the states first, and then the body's other values. A reshape or a
//! contiguous slice takes no step at all, since its result is read where it lies.
//!
//! The product of a sequence's step and fixed weights does not depend on the states. So it is
//! computed for a block of iterations at once, which fetches the weights far less often.
//!
//! The body is a list of ops, called *links*. Its inputs are the *states*, which each iteration
//! updates; one step of each *sequence*; and *invariants*, such as weights. A `Slot` says where one
//! of its values lies in each iteration, and a `Work` is a kernel planned for its shapes.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use tenon_core::op::MatMul;
use tenon_core::{
    DType, Fact, Kernel, Launch, Op, Result, Shape, Strided, Tensor, error, launch, stop,
};

use super::program::{BufferLayout, Destination, Frame, Program, Slot};
use super::site::byte_count;
use super::{Kernels, Machine, Tuned, Work, data_bytes, floats};
use crate::fused::{LinkFacts, Recurrence};
use crate::general::read;

/// A block has about so many rows: enough to make up for fetching the weights, and few enough for
/// the results to stay in the cache.
const BLOCK_ROWS: usize = 256;

/// The loop computes about so many floats between two checks of whether the run has been stopped.
const FLOATS_BETWEEN_CHECKS: usize = 1 << 16;

/// The floats of one of the body's values. A parameter, such as an axis, has none.
fn float_count(value: &Fact) -> usize {
    byte_count(value) / size_of::<f32>()
}

/// The kernel of a [`Recurrence`], for all sizes.
pub(super) struct RecurrenceKernel {
    op: Recurrence,
    machine: Arc<Machine>,
    /// The kernel of each of the body's links. Views and reshapes have none.
    link_kernels: Vec<Option<Tuned>>,
}

impl RecurrenceKernel {
    pub fn new(op: &Recurrence, inputs: &[&Fact], kernels: &Kernels) -> Result<Self> {
        let values = op.body_values(inputs)?;
        let mut link_kernels = Vec::new();
        for LinkFacts { link, operands, results } in op.links(inputs, &values) {
            link_kernels.push(kernels.tuned(&link.op, &operands, results)?);
        }
        Ok(Self { op: op.clone(), machine: kernels.0.clone(), link_kernels })
    }
}

impl Kernel for RecurrenceKernel {
    fn specialize(self: Arc<Self>, inputs: &[&Fact], _: &[Fact]) -> Result<Launch> {
        let iterations = Recurrence::iterations(inputs).expect("parameters are known in a run");
        let values = self.op.body_values(inputs)?;
        // The body has all of the op's inputs but the last, which is the number of iterations.
        let mut planner = LoopPlanner::new(&self.op, &values[..inputs.len() - 1], iterations);
        for (link, kernel) in self.op.links(inputs, &values).zip(&self.link_kernels) {
            let planned = planner.add_link(&link, kernel.as_ref());
            planned.ok_or_else(|| error!(Internal, "a loop has an op that cannot be fused"))?;
        }

        let plan = planner.finish();
        launch(move |_, inputs, outputs| {
            let inputs: SmallVec<[_; 16]> =
                inputs.iter().map(|input| floats(data_bytes(input))).collect();
            let mut outputs: SmallVec<[_; 4]> =
                outputs.iter_mut().map(Tensor::data_mut::<f32>).collect();
            plan.run(&self.machine, &inputs, &mut outputs)
        })
    }
}

/// A loop, planned for its shapes and its number of iterations.
struct LoopPlan {
    iterations: usize,
    iterations_between_checks: usize,
    buffer_len: usize,
    block_products: Vec<BlockProduct>,
    /// The kernel calls of one iteration. It is run with the iteration's index, by which slots
    /// advance.
    body: Program<Work>,
    states: Vec<StateParts>,
    collected: Vec<CollectedSlot>,
}

/// The parts of the buffer that hold a state, and its value for the next iteration.
struct StateParts {
    current: Range<usize>,
    next: Range<usize>,
}

/// A value that is copied to a row of an output in each iteration from `first_iteration` on.
struct CollectedSlot {
    slot: Slot,
    first_iteration: usize,
}

impl LoopPlan {
    fn run(&self, machine: &Machine, inputs: &[&[f32]], outputs: &mut [&mut [f32]]) -> Result<()> {
        let (last_states, collections) = outputs.split_at_mut(self.states.len());
        let mut buffer = Tensor::zeros(DType::F32, &[self.buffer_len])?;
        let buffer = buffer.data_mut::<f32>();
        for (state, initial) in self.states.iter().zip(inputs) {
            buffer[state.current.clone()].copy_from_slice(initial);
        }

        for iteration in 0..self.iterations {
            if (iteration + 1).is_multiple_of(self.iterations_between_checks) {
                stop::check()?;
            }
            for product in &self.block_products {
                if iteration.is_multiple_of(product.block_steps) {
                    product.run(machine, inputs, iteration..self.iterations, buffer);
                }
            }

            let frame = Frame::new(inputs, iteration);
            self.body.run(frame, buffer, &mut [], |work, operands, result| {
                operands.pass_to(work, machine, result);
            });

            // A collected value may be a state, so it is copied before the states move on.
            for (collected, collection) in self.collected.iter().zip(collections.iter_mut()) {
                let Some(row) = iteration.checked_sub(collected.first_iteration) else { continue };
                let value = collected.slot.read(frame, buffer);
                collection[row * value.len()..][..value.len()].copy_from_slice(value);
            }
            for state in &self.states {
                buffer.copy_within(state.next.clone(), state.current.start);
            }
        }

        for (state, last) in self.states.iter().zip(last_states) {
            last.copy_from_slice(&buffer[state.current.clone()]);
        }
        Ok(())
    }
}

/// Multiplies a block of a sequence's steps by fixed weights, into a part of the buffer.
struct BlockProduct {
    whole_block: Work,
    /// The work for the last block, if that is shorter.
    last_block: Option<Work>,
    /// The position of the sequence among the inputs.
    sequence: usize,
    /// The position of the weights among the inputs.
    weights: usize,
    block_steps: usize,
    /// The floats in one step of the sequence.
    step_len: usize,
    /// The floats in the product of one step.
    result_len: usize,
    /// Where the block's products start in the buffer.
    start: usize,
}

impl BlockProduct {
    /// Plans the link's product for a loop of so many iterations, and reserves room for one block.
    fn new(
        kernel: &Tuned,
        link: &LinkFacts,
        iterations: usize,
        layout: &mut BufferLayout,
    ) -> Option<Self> {
        let LinkFacts { link, operands, results } = link;
        let step = operands[0];
        let result = &results[0];
        let rows = result.sizes()[0];
        let block_steps = BLOCK_ROWS.div_ceil(rows).min(iterations.max(1));

        // The steps of a block are multiplied as one tall matrix.
        let plan = |steps: usize| {
            let stacked =
                |one: &Fact| one.with_shape(Shape::of_sizes(&[steps * rows, one.sizes()[1]]));
            let threads = kernel.machine.threads.count();
            kernel.plan(&link.op, &[&stacked(step), operands[1]], &stacked(result), threads)
        };
        Some(Self {
            whole_block: plan(block_steps)?,
            // For a remainder of zero this gives `None`, since no kernel is planned for no rows.
            last_block: plan(iterations % block_steps),
            sequence: link.operands[0],
            weights: link.operands[1],
            block_steps,
            step_len: float_count(step),
            result_len: float_count(result),
            start: layout.reserve::<f32>(block_steps * float_count(result)).start,
        })
    }

    /// Where the product of each iteration's step is.
    fn slot(&self) -> Slot {
        let first = Slot::buffer(self.start..self.start + self.result_len);
        first.advancing(self.result_len).wrapping(self.block_steps)
    }

    /// Computes the first block of the iterations that remain.
    fn run(
        &self,
        machine: &Machine,
        inputs: &[&[f32]],
        remaining: Range<usize>,
        buffer: &mut [f32],
    ) {
        let count = self.block_steps.min(remaining.len());
        let work = if count == self.block_steps {
            &self.whole_block
        } else {
            self.last_block.as_ref().expect("the shorter block was planned")
        };
        let steps =
            &inputs[self.sequence][remaining.start * self.step_len..][..count * self.step_len];
        let results = &mut buffer[self.start..][..count * self.result_len];
        work(machine, &[steps, inputs[self.weights]].map(cast_slice), cast_slice_mut(results));
    }
}

/// Builds a [`LoopPlan`], link by link.
struct LoopPlanner<'a> {
    op: &'a Recurrence,
    iterations: usize,
    /// The number of the body's inputs.
    input_count: usize,
    /// The parts of the buffer that hold the states.
    state_parts: Vec<Range<usize>>,
    /// The slot of each of the body's values so far.
    slots: Vec<Slot>,
    layout: BufferLayout,
    body: Program<Work>,
    block_products: Vec<BlockProduct>,
}

impl<'a> LoopPlanner<'a> {
    fn new(op: &'a Recurrence, body_inputs: &[Fact], iterations: usize) -> Self {
        let mut layout = BufferLayout::default();
        let mut state_parts = Vec::new();
        let mut slots = Vec::new();
        for (position, input) in body_inputs.iter().enumerate() {
            let len = float_count(input);
            if position < op.state_count() {
                let part = layout.reserve::<f32>(len);
                state_parts.push(part.clone());
                slots.push(Slot::buffer(part));
            } else {
                let stride = if op.sequences().contains(&position) { len } else { 0 };
                slots.push(Slot::input(position, 0..len).advancing(stride));
            }
        }
        Self {
            op,
            iterations,
            input_count: body_inputs.len(),
            state_parts,
            slots,
            layout,
            body: Program::new(),
            block_products: Vec::new(),
        }
    }

    /// Gives slots to a link's results, and adds the steps that fill them. The result is `None` if
    /// the link needs a kernel and has none for these shapes.
    fn add_link(&mut self, facts: &LinkFacts, kernel: Option<&Tuned>) -> Option<()> {
        let LinkFacts { link, operands, results } = facts;
        let operand_slots = Vec::from_iter(link.operands.iter().map(|&value| self.slots[value]));
        match &link.op {
            _ if results.iter().all(|result| float_count(result) == 0) => {
                self.slots.extend(results.iter().map(|_| Slot::buffer(0..0)));
            }
            Op::Reshape(_) | Op::Expect(_) => self.slots.push(operand_slots[0]),
            Op::View(view) => {
                for walk in view.walks(operands, results) {
                    let slot = self.view(operand_slots[0], walk);
                    self.slots.push(slot);
                }
            }
            _ if self.multiplies_steps(facts) => {
                let product = BlockProduct::new(kernel?, facts, self.iterations, &mut self.layout)?;
                self.slots.push(product.slot());
                self.block_products.push(product);
            }
            op => {
                let kernel = kernel?;
                let work =
                    kernel.plan(op, operands, &results[0], kernel.machine.threads.count())?;
                let part = self.compute(work, operand_slots, float_count(&results[0]));
                self.slots.push(Slot::buffer(part));
            }
        }
        Some(())
    }

    /// Whether a link is the plain product of a sequence's step and an invariant matrix.
    fn multiplies_steps(&self, LinkFacts { link, operands, .. }: &LinkFacts) -> bool {
        let Op::MatMul(MatMul { transpose_a: false, .. }) = link.op else { return false };
        let [left, right] = link.operands[..] else { return false };
        let sequences = self.op.sequences();
        let invariants = sequences.end..self.input_count;
        sequences.contains(&left)
            && invariants.contains(&right)
            && operands.iter().all(|operand| operand.rank() == Some(2))
    }

    /// The slot of a view of another slot. `walk` has the view's offset, sizes and strides. Unless
    /// it is contiguous, the elements are copied.
    fn view(&mut self, whole: Slot, walk: Strided) -> Slot {
        match walk.count() {
            0 => Slot::buffer(0..0),
            len if walk.strides == [1] => whole.part(walk.offset, len),
            _ => Slot::buffer(self.copy(whole, walk)),
        }
    }

    /// Adds a step that copies what a walk over a slot visits, and returns the copy's part.
    fn copy(&mut self, whole: Slot, walk: Strided) -> Range<usize> {
        let len = walk.count();
        let work: Work = Box::new(move |_, inputs, output| {
            read(&walk, floats(inputs[0]), 0, cast_slice_mut(output));
        });
        self.compute(work, vec![whole], len)
    }

    /// Adds a step with a result of `len` floats, and returns the result's part of the buffer.
    fn compute(&mut self, work: Work, operands: Vec<Slot>, len: usize) -> Range<usize> {
        let part = self.layout.reserve::<f32>(len);
        self.body.compute(work, operands, Destination::Buffer(part.clone()));
        part
    }

    /// The part of the buffer from which a state gets its next value, given that value's slot.
    ///
    /// The states are overwritten one by one. So a next value that is itself a state is copied
    /// first, and so is one that has no fixed part of the buffer.
    fn next_state_part(&mut self, next: Slot) -> Range<usize> {
        let states_end = self.state_parts.last().map_or(0, |part| part.end);
        match next.fixed_buffer_part() {
            Some(part) if part.start >= states_end => part,
            _ => self.copy(next, Strided::contiguous(&[next.len()])),
        }
    }

    fn finish(mut self) -> LoopPlan {
        let mut states = Vec::new();
        for (index, &position) in self.op.next_states.iter().enumerate() {
            let next = self.next_state_part(self.slots[position]);
            states.push(StateParts { current: self.state_parts[index].clone(), next });
        }

        let mut collected = Vec::new();
        for value in &self.op.collected {
            let kept_iterations = value.last_iterations.unwrap_or(self.iterations);
            let first_iteration = self.iterations.saturating_sub(kept_iterations);
            collected.push(CollectedSlot { slot: self.slots[value.position], first_iteration });
        }

        let computed = self.slots.iter().filter(|slot| slot.is_in_buffer());
        let floats_per_iteration: usize = computed.map(Slot::len).sum();
        LoopPlan {
            iterations: self.iterations,
            iterations_between_checks: FLOATS_BETWEEN_CHECKS.div_ceil(floats_per_iteration.max(1)),
            buffer_len: self.layout.len,
            block_products: self.block_products,
            body: self.body,
            states,
            collected,
        }
    }
}
