//! Branches and loops: TensorFlow 2's, which call functions, and the nodes that TensorFlow 1 builds
//! its own from. The docs of `lower` say what they become.

use tenon_core::op::{Binary, Reduction};
use tenon_core::pattern::SCALAR;
use tenon_core::{DType, Op, Result, Shape, Tensor, Value, ensure, refuse};

use super::Rule::{Any, Many, One, Routed};
use super::Table;
use crate::FunctionRef;
use crate::lower::{Context, Iteration, Lowered, Outcome, Scope, Scoped};

// An `Any` rule may give handles and lists as well as tensors. A `Routed` rule also chooses the
// scope of its outputs: the branch in which they exist. TensorFlow 1's loops are found and built in
// `lower`, so the rules for `Enter`, `Exit` and `NextIteration` only pass values on.
pub const OPS: Table = &[
    ("Case", Any(case)),
    ("ControlTrigger", Many(|_| Ok(Vec::new()))),
    ("DeviceIndex", One(device_index)),
    ("Enter", Any(|cx| cx.forward_inputs())),
    ("Exit", Any(|cx| cx.forward_inputs())),
    ("If", Any(if_else)),
    ("LoopCond", Any(|cx| cx.forward_inputs())),
    ("Merge", Routed(|cx| merge(cx, |input| cx.forward(input)))),
    ("NextIteration", Any(|cx| cx.forward_inputs())),
    ("RefEnter", Any(pass_reference)),
    ("RefExit", Any(pass_reference)),
    ("RefIdentity", Any(pass_reference)),
    ("RefMerge", Routed(|cx| merge(cx, |input| Ok(input.clone())))),
    ("RefNextIteration", Any(pass_reference)),
    ("RefSwitch", Routed(|cx| switch(cx, cx.lowered(0).clone()))),
    ("StatelessCase", Any(case)),
    ("StatelessIf", Any(if_else)),
    ("StatelessWhile", Any(while_loop)),
    ("Switch", Routed(|cx| switch(cx, cx.forward(cx.lowered(0))?))),
    ("ToBool", One(to_bool)),
    ("While", Any(while_loop)),
];

/// One of the functions of an `If` or a `Case`, with the scope in which it runs.
struct Branch<'a> {
    scope: Scope,
    function: &'a FunctionRef,
}

fn if_else(cx: &Context) -> Result<Vec<Lowered>> {
    let condition = to_condition(cx, cx.input(0)?)?;
    let then = Branch { scope: cx.when(condition, true)?, function: cx.attr("then_branch")? };
    let otherwise = Branch { scope: cx.when(condition, false)?, function: cx.attr("else_branch")? };
    call_branches(cx, &[then, otherwise])
}

fn case(cx: &Context) -> Result<Vec<Lowered>> {
    let functions: Vec<&FunctionRef> = cx.attr("branches")?;
    let Some((&default, numbered)) = functions.split_last() else { refuse!("it has no branches") };
    let index = cx.expect(&[(cx.input(0)?, SCALAR)], "the branch index must be a scalar")?;
    let index_is = |comparison, number: usize| {
        cx.binary(index, comparison, cx.constant(Tensor::scalar(number as i32)))
    };

    let mut branches = Vec::new();
    for (number, &function) in numbered.iter().enumerate() {
        let scope = cx.when(index_is(Binary::Equal, number)?, true)?;
        branches.push(Branch { scope, function });
    }
    // The last branch also serves for an index that is out of range.
    let is_below = index_is(Binary::Less, 0)?;
    let is_above = index_is(Binary::GreaterEqual, numbered.len())?;
    let scope = cx.when(cx.binary(is_below, Binary::LogicalOr, is_above)?, true)?;
    branches.push(Branch { scope, function: default });
    call_branches(cx, &branches)
}

/// Chooses the branch of a `Case` that has one for each kind of device, and last a default. The
/// CPU's is written in ordinary ops, which every back end runs.
fn device_index(cx: &Context) -> Result<Value> {
    let kinds: Vec<&str> = cx.attr("device_names")?;
    let index = kinds.iter().position(|&kind| kind == "CPU").unwrap_or(kinds.len());
    Ok(cx.constant(Tensor::scalar(index as i32)))
}

/// Inlines each function under its scope, and gives the results of the one that is active. The
/// arguments are the node's inputs after the first.
fn call_branches(cx: &Context, branches: &[Branch]) -> Result<Vec<Lowered>> {
    let arguments = cx.arguments(1)?;
    let mut arms_by_output = vec![Vec::new(); cx.output_count()];
    for &Branch { scope, function } in branches {
        let results = cx.within(scope, || call(cx, function, &arguments, cx.output_count()))?;
        for (arms, value) in arms_by_output.iter_mut().zip(results) {
            arms.push(Scoped { value, scope });
        }
    }
    arms_by_output.iter().map(|arms| cx.join(arms)).collect()
}

fn while_loop(cx: &Context) -> Result<Vec<Lowered>> {
    // The closure lowers one iteration. `body` is the scope in which the condition is true, which
    // is `Never` if no run gets a value for the condition.
    cx.add_loop(&cx.arguments(0)?, |variables| {
        let body = match call(cx, cx.attr("cond")?, variables, 1)?[0] {
            Lowered::Value(condition) => cx.when(to_condition(cx, condition)?, true)?,
            Lowered::Void => Scope::Never,
            _ => refuse!("the condition must be a tensor"),
        };
        let next = cx.within(body, || call(cx, cx.attr("body")?, variables, variables.len()))?;
        Ok(Iteration { body, next })
    })
}

/// Inlines a function that must give the `wanted` number of results.
fn call(
    cx: &Context,
    FunctionRef { name, attrs }: &FunctionRef,
    arguments: &[Lowered],
    wanted: usize,
) -> Result<Vec<Lowered>> {
    let results = cx.call(name, attrs, arguments)?;
    let given = results.len();
    ensure!(given == wanted, "function '{name}' gives {given} results, not {wanted}");
    Ok(results)
}

fn to_bool(cx: &Context) -> Result<Value> {
    // A condition may be a vector of one.
    cx.reshape(to_condition(cx, cx.input(0)?)?, cx.ints([0; 0])?)
}

/// TensorFlow's truth value of any tensor. A scalar is true unless it is zero or an empty string,
/// and any other tensor is true unless it has no elements.
fn to_condition(cx: &Context, x: Value) -> Result<Value> {
    let is_nonzero = |x| match cx.dtype(x) {
        DType::Bool => Ok(x),
        dtype => cx.binary(x, Binary::NotEqual, cx.zero(dtype)?),
    };
    let has_elements = || is_nonzero(cx.product(cx.shape(x)?)?);
    match cx.known_rank(x) {
        Some(0) => is_nonzero(x),
        Some(_) => has_elements(),
        None => {
            // The reduction gives a scalar's own truth, and is harmless for any other rank.
            let as_scalar = cx.reduce(Reduction::Max, is_nonzero(cx.flatten(x)?)?, [0])?;
            let has_axes = is_nonzero(cx.rank_vector(x)?)?;
            cx.add(Op::Select, &[has_axes, has_elements()?, as_scalar])
        }
    }
}

/// Passes the input on without reading the variable that it refers to.
fn pass_reference(cx: &Context) -> Result<Vec<Lowered>> {
    Ok(vec![cx.lowered(0).clone()])
}

/// Gives the value twice: in the scope where the condition is false, and in that where it is true.
fn switch(cx: &Context, value: Lowered) -> Result<Outcome> {
    let condition = cx.input(1)?;
    let is_scalar = cx.fact(condition).shape.merge(&Shape::SCALAR).is_some();
    ensure!(is_scalar, "the condition must be a scalar");
    let output = |side| {
        let scope = cx.when(condition, side)?;
        // Shape inference also covers a branch that is known not to be taken.
        let scope = if scope == Scope::Never && !cx.is_for_run() { cx.scope() } else { scope };
        Ok(Scoped { value: value.clone(), scope })
    };
    Ok(Outcome { scope: cx.scope(), outputs: vec![output(false)?, output(true)?] })
}

/// Gives whichever input is live, that is, comes from the branch that is taken, and its position.
/// `pass_on` makes an output of an input.
fn merge(cx: &Context, pass_on: impl Fn(&Lowered) -> Result<Lowered>) -> Result<Outcome> {
    let mut values = Vec::new();
    let mut positions = Vec::new();
    for (position, input) in (0i32..).zip(cx.scoped_inputs()) {
        let scope = input.scope;
        values.push(Scoped { value: cx.within(scope, || pass_on(&input.value))?, scope });
        let position = cx.constant(Tensor::scalar(position));
        positions.push(Scoped { value: Lowered::Value(position), scope });
    }

    let scope = cx.union(values.iter().map(|arm| arm.scope))?;
    let value = cx.within(scope, || cx.join(&values))?;
    let position = cx.within(scope, || cx.join(&positions))?;
    Ok(Outcome::new(scope, [value, position]))
}
