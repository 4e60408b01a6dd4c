//! Loops, branches and calls. The subgraphs that they call are inlined into TensorFlow's functions.

use tenon_core::{DType, Result, Shape, ensure, refuse};
use tenon_tensorflow::expr::Expr;

use super::Table;
use crate::graph::Rule::{Any, Many};
use crate::graph::{Context, Value};

pub const OPERATORS: Table = &[
    ("CALL_ONCE", Many(call_once)),
    ("IF", Many(if_else)),
    ("STABLEHLO_CASE", Many(case)),
    // A composite names an operation, and brings a subgraph that computes it.
    ("STABLEHLO_COMPOSITE", Any(|cx| cx.call(0, cx.all(Context::value)?))),
    ("WHILE", Any(while_loop)),
];

/// The positions of a loop's subgraphs.
const CONDITION: usize = 0;
const BODY: usize = 1;

/// The subgraph gives variables and tables their first values, so loading runs it.
fn call_once<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let storage = &cx.translator.storage;
    storage.initialize(cx.operator.subgraphs[0], || cx.call(0, Vec::new()).map(drop))?;
    Ok(Vec::new())
}

/// TensorFlow takes any vector of one element for true. This reshapes even what seems a scalar, since
/// a loop variable can gain an axis that the file does not state.
fn as_condition(flag: Expr) -> Expr {
    flag.reshape(flag.builder.ints(&[]))
}

fn if_else<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    cx.builder.if_else(as_condition(cx.stored(0)?), || branch(cx, 0), || branch(cx, 1))
}

fn case<'a>(cx: &Context<'a>) -> Result<Vec<Expr<'a>>> {
    let index = cx.scalar(0)?.cast(DType::I32);
    cx.builder.case(index, cx.operator.subgraphs.len(), |position| branch(cx, position))
}

/// A branch takes all inputs but the first, which chooses it.
fn branch<'a>(cx: &Context<'a>, position: usize) -> Result<Vec<Expr<'a>>> {
    let arguments = cx.all(Context::value)?.split_off(1);
    cx.call(position, arguments)?.into_iter().map(Value::tensor).collect()
}

/// A subgraph can read nothing from outside, so weights and resources too are passed around the
/// loop. Only the values that the body changes become loop variables.
fn while_loop<'a>(cx: &Context<'a>) -> Result<Vec<Value<'a>>> {
    let initial = cx.all(Context::value)?;
    let body = cx.callee(BODY);
    let count = initial.len();
    let fits = body.inputs.len() == count && body.outputs.len() == count;
    ensure!(fits, "its body must take and give {count} values");

    let mut changing = Vec::new();
    let mut first_values = Vec::new();
    let mut shapes = Vec::new();
    for (position, &value) in initial.iter().enumerate() {
        let input = body.inputs[position];
        let output = body.outputs[position];
        if let Value::Tensor(first) = value
            && input != output
            && !first.is_handle()
        {
            // LiteRT lets any size change, whatever the file states. Lowering finds those that stay.
            let rank = first.known_rank().filter(|&rank| rank == body.tensors[output].sizes.len());
            changing.push(position);
            first_values.push(first);
            shapes.push(rank.map_or(Shape::UNKNOWN, Shape::of_rank));
        }
    }

    let with_variables = |variables: &[Expr<'a>]| {
        let mut values = initial.clone();
        for (&position, &variable) in changing.iter().zip(variables) {
            values[position] = Value::Tensor(variable);
        }
        values
    };
    let last_values = cx.builder.while_loop(
        &first_values,
        &shapes,
        |variables| match cx.call(CONDITION, with_variables(variables))?[..] {
            [goes_on] => Ok(as_condition(goes_on.tensor()?)),
            _ => refuse!("its condition must give one value"),
        },
        |variables| {
            let next = cx.call(BODY, with_variables(variables))?;
            changing.iter().map(|&position| next[position].tensor()).collect()
        },
    )?;
    Ok(with_variables(&last_values))
}
