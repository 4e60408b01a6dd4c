//! The fused recurrent operators. Their states are tensors that are kept between calls.
//!
//! Each layer is a [`Cell`], which computes one time step. This file runs a cell once, over a
//! sequence, or in both directions.

mod basic_lstm;
mod fixed_point;
mod integer_lstm;
mod lstm;
mod rnn;
mod svdf;

use tenon_core::{DType, Result, Shape};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{concat, equal, floor_div, less, select, stack, transpose};

use self::lstm::Lstm;
use self::rnn::Rnn;
use super::Table;
use super::weights::Operands;
use crate::graph::Context;
use crate::graph::Rule::{Many, One};

pub const OPERATORS: Table = &[
    ("BIDIRECTIONAL_SEQUENCE_LSTM", Many(|cx| both_ways(cx, Lstm::pair(cx)?, lstm::AUXILIARY))),
    ("BIDIRECTIONAL_SEQUENCE_RNN", Many(|cx| both_ways(cx, Rnn::pair(cx)?, rnn::AUXILIARY))),
    ("LSTM", Many(lstm::single_step)),
    ("RNN", One(|cx| once(cx, &Rnn::single(cx)?))),
    ("SVDF", One(svdf::step)),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", One(|cx| forward(cx, &Lstm::single(cx)?))),
    ("UNIDIRECTIONAL_SEQUENCE_RNN", One(|cx| forward(cx, &Rnn::single(cx)?))),
];

/// The position of every operator's input.
const INPUT: usize = 0;

/// A recurrent layer, with its weights.
trait Cell<'a> {
    /// The positions of its states among the operator's inputs. The first is also its output.
    fn state_inputs(&self) -> Vec<usize>;

    /// The positions of its input and of some weights, which tell whether it is hybrid.
    fn operands(&self) -> Operands;

    /// The next states, given `[batch, features]`.
    fn step(&self, x: Expr<'a>, states: &[Expr<'a>]) -> Result<Vec<Expr<'a>>>;
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Backward,
}

/// Runs one step.
fn once<'a>(cx: &Context<'a>, cell: &dyn Cell<'a>) -> Result<Expr<'a>> {
    let x = join_inputs(cx, cell, &[INPUT])?;
    let states = cell.step(x, &first_states(cx, cell, x.size(cx.builder.int(0)))?)?;
    keep_states(cx, cell, &states)?;
    Ok(states[0])
}

fn forward<'a>(cx: &Context<'a>, cell: &dyn Cell<'a>) -> Result<Expr<'a>> {
    let x = join_inputs(cx, cell, &[INPUT])?;
    let y = scan(cx, cell, x, Direction::Forward)?;
    // The integer kernel's output has the levels of its state, whatever its own scale.
    cx.as_stored(cell.state_inputs()[0], y)
}

/// A second input is given to both cells if they have weights for it. If not, it is the backward
/// cell's only input, as it is in a stack of layers whose directions do not mix.
fn both_ways<'a>(
    cx: &Context<'a>,
    [first, second]: [impl Cell<'a>; 2],
    auxiliary: Auxiliary,
) -> Result<Vec<Expr<'a>>> {
    let both = [INPUT, auxiliary.input];
    let (forward_inputs, backward_inputs) = if is_given(cx, auxiliary.weights) {
        (&both[..], &both[..])
    } else if is_given(cx, auxiliary.input) {
        both.split_at(1)
    } else {
        (&both[..1], &both[..1])
    };
    let outputs = [
        scan(cx, &first, join_inputs(cx, &first, forward_inputs)?, Direction::Forward)?,
        scan(cx, &second, join_inputs(cx, &second, backward_inputs)?, Direction::Backward)?,
    ];
    Ok(if cx.options.flag("merge_outputs")? { vec![concat(&outputs, 2)] } else { outputs.into() })
}

/// The positions of a bidirectional operator's second input, and of some weights for it.
#[derive(Clone, Copy)]
struct Auxiliary {
    input: usize,
    weights: usize,
}

/// The features of these inputs side by side, as a cell multiplies them by its weights.
fn join_inputs<'a>(cx: &Context<'a>, cell: &dyn Cell<'a>, positions: &[usize]) -> Result<Expr<'a>> {
    let rounded = positions.iter().map(|&it| cell.operands().round_rows(cx, cx.real(it)?));
    Ok(concat(&rounded.collect::<Result<Vec<_>>>()?, -1))
}

/// Whether an optional input is there. Some converters leave one out by giving it no elements.
fn is_given(cx: &Context, position: usize) -> bool {
    cx.input(position).is_ok_and(|tensor| !tensor.sizes.contains(&0))
}

/// Runs a cell over a sequence, and gives all its outputs. The loop has the form that Keras gives
/// it, which the passes for recurrent layers recognise.
fn scan<'a>(
    cx: &Context<'a>,
    cell: &dyn Cell<'a>,
    sequence: Expr<'a>,
    direction: Direction,
) -> Result<Expr<'a>> {
    let builder = cx.builder;
    let is_time_major = cx.options.flag("time_major")?;
    let swap_time = |x| if is_time_major { x } else { transpose(x, builder.ints(&[1, 0, 2])) };
    let reverse_time = |x: Expr<'a>| match direction {
        Direction::Forward => x,
        Direction::Backward => x.binary("ReverseV2", builder.ints(&[0])),
    };
    let steps = reverse_time(swap_time(sequence));
    let step_count = steps.size(builder.int(0));
    let mut states = first_states(cx, cell, steps.size(builder.int(1)))?;
    // LiteRT resets the states whenever an input changes its shape.
    if step_count.known_ints().is_none()
        && let Some(last_count) = cx.swap_length(cell.state_inputs()[0], step_count)?
    {
        for state in &mut states {
            *state = select(equal(last_count, step_count), *state, 0.0);
        }
    }

    let output_shape = states[0].shape();
    let of_floats = [("element_dtype", DType::F32.into())];
    let outputs = builder.op("TensorListReserve", &[output_shape, step_count], &of_floats);
    let mut shapes = vec![Shape::SCALAR, Shape::SCALAR];
    shapes.extend(states.iter().map(|state| state.fact().without_symbols().shape));
    let last = builder.while_loop(
        &[&[builder.int(0), outputs], &states[..]].concat(),
        &shapes,
        |variables| Ok(less(variables[0], step_count)),
        |variables| {
            let time = variables[0];
            let states = cell.step(steps.gather(time), &variables[2..])?;
            let outputs = builder.op("TensorListSetItem", &[variables[1], time, states[0]], &[]);
            Ok([&[time + 1.0, outputs], &states[..]].concat())
        },
    )?;

    keep_states(cx, cell, &last[2..])?;
    let outputs = builder.op("TensorListStack", &[last[1], output_shape], &of_floats);
    Ok(swap_time(reverse_time(outputs)))
}

fn first_states<'a>(
    cx: &Context<'a>,
    cell: &dyn Cell<'a>,
    batch: Expr<'a>,
) -> Result<Vec<Expr<'a>>> {
    cell.state_inputs().into_iter().map(|position| first_state(cx, position, batch)).collect()
}

/// The state at a position as `[batch, width]`. If the batch is open, a call with another batch
/// size than the last one starts from zeros.
fn first_state<'a>(cx: &Context<'a>, position: usize, batch: Expr<'a>) -> Result<Expr<'a>> {
    let builder = cx.builder;
    let state = cx.real(position)?;
    if cx.input(position)?.sizes.len() == 1 {
        // The first converters gave a state only one axis.
        let width = floor_div(state.element_count(), batch);
        return Ok(state.reshape(stack(&[batch, width], 0)));
    }
    let [_, width] = cx.sizes(position)?;
    let shape = stack(&[batch, builder.int(width)], 0);
    if batch.known_ints().is_some() {
        return Ok(state.reshape(shape));
    }
    let chosen = builder.if_else(
        equal(state.size(builder.int(0)), batch),
        || Ok(vec![state]),
        || Ok(vec![builder.op("Fill", &[shape, state.scalar(0.0)], &[])]),
    )?;
    Ok(chosen[0].reshape(shape))
}

fn keep_states<'a>(cx: &Context<'a>, cell: &dyn Cell<'a>, states: &[Expr<'a>]) -> Result<()> {
    let mut positions = cell.state_inputs().into_iter().zip(states);
    positions.try_for_each(|(position, &state)| cx.keep_state(position, state))
}
