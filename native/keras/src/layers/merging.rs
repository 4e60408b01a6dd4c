//! Layers that make one tensor of several.
//!
//! In Keras 2 the merged mask keeps a time step if all masks do. Keras 3.0 to 3.3 drop the masks.
//! Since 3.4 it is their union, in which an input with no mask keeps every step.

use tenon_core::{DType, Result, ensure, error, refuse};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{logical_and, logical_or, maximum, select, sqrt};

use crate::formulas::{
    EPSILON, axis_of, concat, l2_normalize, move_axis, product, rank_of, reduce, reshape_to,
    sizes_of, stack,
};
use crate::layer::{Call, Forward, Rules, Setup, Value};

pub const RULES: Rules = &[
    ("Add", |_| Ok(element_wise(Operation::Add))),
    ("Average", |_| Ok(element_wise(Operation::Average))),
    ("Concatenate", |setup| Ok(concatenate(setup.get_or("axis", -1)?))),
    ("Dot", dot),
    ("Maximum", |_| Ok(element_wise(Operation::Maximum))),
    ("Merge", legacy_merge),
    ("Minimum", |_| Ok(element_wise(Operation::Minimum))),
    ("Multiply", |_| Ok(element_wise(Operation::Multiply))),
    ("Subtract", |_| Ok(element_wise(Operation::Subtract))),
];

/// The least squared length that `Dot` divides by, in Keras 2 and in Keras 3.
const MIN_SQUARE_KERAS2: f64 = 1e-12;
const MIN_SQUARE_KERAS3: f64 = EPSILON * EPSILON;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Average,
    Maximum,
    Minimum,
    Multiply,
    Subtract,
}

impl Operation {
    fn op(self) -> &'static str {
        match self {
            Self::Add | Self::Average => "AddV2",
            Self::Maximum => "Maximum",
            Self::Minimum => "Minimum",
            Self::Multiply => "Mul",
            Self::Subtract => "Sub",
        }
    }
}

fn unites_masks(call: &Call) -> bool {
    call.version().is_at_least(3, 4)
}

fn element_wise(operation: Operation) -> Forward {
    Forward::general(move |call| {
        let inputs = with_same_rank(some_inputs(call)?)?;
        let is_union = unites_masks(call);
        let skips_masked = is_union
            && matches!(operation, Operation::Maximum | Operation::Minimum | Operation::Multiply);

        let mut merged = inputs[0];
        for &next in &inputs[1..] {
            let mut tensor = merged.tensor.binary(operation.op(), next.tensor);
            if skips_masked {
                // Where one side is masked, the result is the other side.
                tensor = where_unmasked(merged, tensor, next.tensor);
                tensor = where_unmasked(next, tensor, merged.tensor);
            }
            let mask = match (merged.mask, next.mask) {
                (Some(a), Some(b)) => {
                    Some(if is_union { logical_or(a, b) } else { logical_and(a, b) })
                }
                (a, b) => a.or(b).filter(|_| !is_union),
            };
            merged = Value { tensor, mask };
        }

        merged.tensor = match operation {
            Operation::Average => merged.tensor / inputs.len() as f64,
            Operation::Multiply if is_union => {
                where_unmasked(merged, merged.tensor, merged.tensor.scalar(0.0))
            }
            _ => merged.tensor,
        };
        Ok(vec![merged])
    })
}

/// `kept` at the steps that a value's mask keeps, and `hidden` at the others.
fn where_unmasked<'a>(value: Value<'a>, kept: Expr<'a>, hidden: Expr<'a>) -> Expr<'a> {
    value.mask.map_or(kept, |mask| select(mask.expand_dims(-1), kept, hidden))
}

/// The inputs, of which there must be at least one. If floats and integers mix, all become floats.
fn some_inputs<'a>(call: &Call<'a>) -> Result<Vec<Value<'a>>> {
    let mut inputs = call.inputs()?;
    ensure!(!inputs.is_empty(), "it has no inputs");
    if call.version().is_keras3() && !unites_masks(call) {
        inputs.iter_mut().for_each(|input| input.mask = None);
    }
    let first_type = inputs[0].tensor.dtype();
    if inputs.iter().any(|input| input.tensor.dtype() != first_type) {
        inputs.iter_mut().for_each(|input| input.tensor = input.tensor.cast(call.dtype));
    }
    Ok(inputs)
}

/// Keras broadcasts an input of fewer axes by adding axes after the batch.
fn with_same_rank(mut inputs: Vec<Value>) -> Result<Vec<Value>> {
    let ranks: Vec<usize> = inputs.iter().map(|it| rank_of(it.tensor)).collect::<Result<_>>()?;
    let highest = ranks.iter().copied().max().unwrap_or(0);
    for (input, rank) in inputs.iter_mut().zip(ranks) {
        for _ in rank..highest {
            input.tensor = input.tensor.expand_dims(rank.min(1) as i64);
        }
    }
    Ok(inputs)
}

fn concatenate(axis: i64) -> Forward {
    Forward::general(move |call| {
        let inputs = some_inputs(call)?;
        let tensor = concat(&Vec::from_iter(inputs.iter().map(|input| input.tensor)), axis);
        if inputs.iter().all(|input| input.mask.is_none()) {
            return Ok(vec![tensor.into()]);
        }

        let op = if unites_masks(call) { "Any" } else { "All" };
        let masks = inputs.iter().map(|&input| Ok(step_mask(input, op)?.expand_dims(-1)));
        let masks: Vec<Expr> = masks.collect::<Result<_>>()?;
        Ok(vec![Value { tensor, mask: Some(reduce(op, concat(&masks, axis), &[-1], false)) }])
    })
}

/// A mask that has all of a value's axes but the last, which `op` reduces if the mask has it too.
fn step_mask<'a>(value: Value<'a>, op: &str) -> Result<Expr<'a>> {
    let sizes = sizes_of(value.tensor)?;
    ensure!(sizes.len() > 1, "an input of one axis cannot be joined with one that has a mask");
    let builder = value.tensor.builder;
    Ok(match value.mask {
        Some(mask) if rank_of(mask)? == sizes.len() => reduce(op, mask, &[-1], false),
        Some(mask) => mask,
        None => {
            stack(&sizes[..sizes.len() - 1], 0).binary("Fill", builder.int(1).cast(DType::Bool))
        }
    })
}

fn dot(setup: &Setup) -> Result<Forward> {
    let axes = read_dot_axes(setup, "axes")?;
    let normalizes = setup.flag("normalize")?;
    let min_square =
        if setup.version().is_keras3() { MIN_SQUARE_KERAS3 } else { MIN_SQUARE_KERAS2 };
    Ok(Forward::new(move |call| {
        let [mut x, mut y] = two_inputs(call)?;
        if normalizes {
            x = l2_normalize(x, &axes[..1], min_square);
            y = l2_normalize(y, &axes[1..], min_square);
        }
        batch_dot(x, y, axes)
    }))
}

fn read_dot_axes(setup: &Setup, key: &str) -> Result<[i64; 2]> {
    match setup.axes(key)?[..] {
        [both] => Ok([both, both]),
        [first, second] => Ok([first, second]),
        _ => Err(setup.unsupported(key)),
    }
}

fn two_inputs<'a>(call: &Call<'a>) -> Result<[Expr<'a>; 2]> {
    match some_inputs(call)?[..] {
        [x, y] => Ok([x.tensor, y.tensor]),
        _ => refuse!("it takes two inputs"),
    }
}

/// Sums the products along one axis of each. The result has the batch, the other axes of x, and
/// then the other axes of y. It has at least two axes.
fn batch_dot<'a>(x: Expr<'a>, y: Expr<'a>, axes: [i64; 2]) -> Result<Expr<'a>> {
    ensure!(axis_of(x, axes[0])? > 0 && axis_of(y, axes[1])? > 0, "it cannot sum over the batch");
    let x = move_axis(x, axes[0], -1)?;
    let y = move_axis(y, axes[1], 1)?;
    let x_sizes = sizes_of(x)?;
    let y_sizes = sizes_of(y)?;
    let (batch, x_others, y_others) = (x_sizes[0], &x_sizes[1..x_sizes.len() - 1], &y_sizes[2..]);

    let one = x.builder.int(1);
    let count = |sizes: &[Expr<'a>]| sizes.iter().copied().reduce(|a, b| a * b).unwrap_or(one);
    let rows = reshape_to(x, &[batch, count(x_others), x_sizes[x_sizes.len() - 1]]);
    let columns = reshape_to(y, &[y_sizes[0], y_sizes[1], count(y_others)]);
    let mut sizes = [&[batch], x_others, y_others].concat();
    sizes.resize(sizes.len().max(2), one);
    Ok(reshape_to(product(rows, columns), &sizes))
}

/// The one merging layer of Keras 1, which lasted until Keras 2.2.
fn legacy_merge(setup: &Setup) -> Result<Forward> {
    // The last is the list of its branches, which a `Sequential` reads.
    setup.ignore(&["output_shape", "output_shape_type", "output_mask_type", "arguments", "layers"]);
    let has_code = setup.get_or("mode_type", "raw".to_owned())? != "raw";
    if has_code || !setup.json("output_mask").is_null() {
        return Err(error!(Unimplemented, "it holds Python code, which is never run"));
    }
    let concat_axis = setup.get_or("concat_axis", -1)?;
    let dot_axes = read_dot_axes(setup, "dot_axes")?;

    Ok(match setup.get::<String>("mode")?.as_str() {
        "sum" => element_wise(Operation::Add),
        "ave" => element_wise(Operation::Average),
        "max" => element_wise(Operation::Maximum),
        "mul" => element_wise(Operation::Multiply),
        "concat" => concatenate(concat_axis),
        "dot" => Forward::new(move |call| {
            let [x, y] = two_inputs(call)?;
            batch_dot(x, y, dot_axes)
        }),
        "cos" => Forward::new(move |call| {
            let [x, y] = two_inputs(call)?;
            let lengths = sqrt(batch_dot(x, x, dot_axes)? * batch_dot(y, y, dot_axes)?);
            Ok((batch_dot(x, y, dot_axes)? / maximum(lengths, EPSILON)).expand_dims(1))
        }),
        _ => return Err(setup.unsupported("mode")),
    })
}
