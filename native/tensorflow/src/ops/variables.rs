//! The lowering rules of ops on variables. The ops of TensorFlow 1 take a reference, and those of
//! TensorFlow 2 a resource handle. Lowering resolves both to a `Variable`, so they share rules. A
//! rule that may give a reference or a handle is an `Any` rule.

use tenon_core::op::{Binary, Gather, Variable};
use tenon_core::pattern::SAME_SHAPE;
use tenon_core::{Op, Result, Shape, Value};
use tenon_formats::DataType;
use tenon_host::variables::{CountUp, ValidateShape};

use super::Rule::{Any, Many, One};
use super::Table;
use crate::lower::{Context, Lowered};

pub const OPS: Table = &[
    ("Assign", Any(assign)),
    ("AssignAdd", Any(|cx| assign_with(cx, Binary::Add))),
    ("AssignAddVariableOp", Any(|cx| assign_with(cx, Binary::Add))),
    ("AssignSub", Any(|cx| assign_with(cx, Binary::Sub))),
    ("AssignSubVariableOp", Any(|cx| assign_with(cx, Binary::Sub))),
    ("AssignVariableOp", Any(assign)),
    ("CountUpTo", One(count_up)),
    ("DestroyTemporaryVariable", One(|cx| read(cx, 0))),
    ("DisableCopyOnRead", Many(|_| Ok(Vec::new()))),
    ("IsVariableInitialized", One(is_initialized)),
    ("ReadVariableOp", One(|cx| read(cx, 0))),
    ("ResourceCountUpTo", One(count_up)),
    ("ResourceGather", One(gather)),
    ("TemporaryVariable", Any(declare_temporary)),
    ("VarHandleOp", Any(|cx| Ok(vec![Lowered::Handle(declare(cx)?)]))),
    ("VarIsInitializedOp", One(is_initialized)),
    ("Variable", Any(declare_legacy)),
    ("VariableShape", One(|cx| cx.add(Op::Shape(cx.output_dtype()?), &[read(cx, 0)?]))),
    ("VariableV2", Any(|cx| Ok(vec![Lowered::Reference(declare(cx)?)]))),
];

/// The variable that the node declares.
fn declare(cx: &Context) -> Result<Variable> {
    let name = cx.resource_name()?.into();
    // A variable that some `Assign` writes without `validate_shape` may take any shape.
    let shape = if cx.is_reshaped() { Shape::UNKNOWN } else { cx.attr("shape")? };
    Ok(Variable { name, dtype: cx.attr::<DataType>("dtype")?.dtype()?, shape })
}

/// The op `Variable` is older than unknown ranks, and has the scalar shape to mean any shape.
fn declare_legacy(cx: &Context) -> Result<Vec<Lowered>> {
    let mut variable = declare(cx)?;
    if variable.shape == Shape::SCALAR {
        variable.shape = Shape::UNKNOWN;
    }
    Ok(vec![Lowered::Reference(variable)])
}

/// A variable for one run's sum. It stays in the session, where the next run's first assignment
/// replaces it.
fn declare_temporary(cx: &Context) -> Result<Vec<Lowered>> {
    let dtype = cx.output_dtype()?;
    Ok(vec![Lowered::Reference(Variable { name: cx.name().into(), dtype, shape: Shape::UNKNOWN })])
}

fn is_initialized(cx: &Context) -> Result<Value> {
    cx.add(Op::IsSet(cx.variable(0)?), &[])
}

/// The present value of the variable that this input names.
pub fn read(cx: &Context, position: usize) -> Result<Value> {
    cx.add(Op::Read(cx.variable(position)?), &[])
}

/// Replaces the value of the variable that this input names.
pub fn write(cx: &Context, position: usize, value: Value) -> Result<()> {
    cx.add_node(Op::Assign(cx.variable(position)?), &[value])?;
    Ok(())
}

/// The outputs of a node that updates the variable which its first input names. An op on references
/// passes that reference on, and an op on handles has no outputs.
pub fn outputs_of_update(cx: &Context) -> Result<Vec<Lowered>> {
    Ok(vec![Lowered::Reference(cx.variable(0)?); cx.output_count()])
}

/// `variable = value`. The value must always have the declared shape. With `validate_shape` it
/// must also have that of the variable's present value, if there is one.
fn assign(cx: &Context) -> Result<Vec<Lowered>> {
    let value = cx.input(1)?;
    // If the declared shape is fully known, the assignment's own check of it is enough.
    if cx.attr("validate_shape")? && cx.variable(0)?.shape.sizes().is_none() {
        let if_initialized = cx.when(is_initialized(cx)?, true)?;
        cx.within(if_initialized, || {
            let shapes = [cx.shape(read(cx, 0)?)?, cx.shape(value)?];
            cx.on_host_with(ValidateShape, &shapes, Vec::new())
        })?;
    }
    write(cx, 0, value)?;
    outputs_of_update(cx)
}

/// `variable = variable op change`, without broadcasting.
fn assign_with(cx: &Context, op: Binary) -> Result<Vec<Lowered>> {
    let old = read(cx, 0)?;
    let change = cx.input(1)?;
    let old = cx.expect(
        &[(old, SAME_SHAPE), (change, SAME_SHAPE)],
        "the change must have the variable's shape",
    )?;
    write(cx, 0, cx.binary(old, op, change)?)?;
    outputs_of_update(cx)
}

/// Adds 1 to a scalar variable, and gives its value from before.
fn count_up(cx: &Context) -> Result<Value> {
    let count = cx.ensure(read(cx, 0)?, Shape::SCALAR)?;
    let kernel = CountUp { limit: cx.attr("limit")? };
    let next = cx.on_host_with(kernel, &[count], cx.output_dtypes()?)?[0];
    write(cx, 0, next)?;
    Ok(count)
}

/// Gathers along the first axis after those of the batch.
fn gather(cx: &Context) -> Result<Value> {
    let indices = cx.input(1)?;
    let mut batch_dims = cx.attr("batch_dims")?;
    if batch_dims < 0 {
        batch_dims += cx.rank(indices)? as i64;
    }
    cx.add(Gather { batch_dims }, &[read(cx, 0)?, indices, cx.int(batch_dims)])
}
