//! Merges reshapes, and moves arithmetic with constants before them, next to the op that can take
//! it on: a dense layer's bias is often added after its heads are split.

use tenon_core::op::Reshape;
use tenon_core::{Dim, Graph, Op, Result, Strided, Value};

use super::draft::Draft;
use super::{Context, rewrite};

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    rewrite(graph, |draft, value| match draft.producer(value).op {
        Op::Reshape(Reshape::To) => merge(draft, value),
        Op::Binary(_) if draft.is_f32(value) => move_before(draft, value),
        _ => Ok(None),
    })
}

/// The input of a reshape that has nothing left to check.
fn unshaped(draft: &Draft, value: Value) -> Option<Value> {
    let node = draft.producer(value);
    let x = matches!(node.op, Op::Reshape(Reshape::To)).then(|| node.inputs[0])?;
    draft.fact(x).shape.count().same(draft.fact(value).shape.count()).then_some(x)
}

fn merge(draft: &mut Draft, value: Value) -> Result<Option<Value>> {
    let (inner, shape) = (draft.producer(value).inputs[0], draft.producer(value).inputs[1]);
    // An open size may be taken from the input's axes, if they are empty.
    let is_closed =
        |sizes: Vec<Dim>| sizes.iter().all(|size| size.is_size() && size.known() != Some(0));
    let x = unshaped(draft, inner).filter(|_| draft.fact(shape).elements().is_some_and(is_closed));
    x.map(|x| draft.fuse(Reshape::To, &[x, shape], &[value, inner])).transpose()
}

fn move_before(draft: &mut Draft, value: Value) -> Result<Option<Value>> {
    let Some((function, shaped, constant)) = draft.as_binary(value) else { return Ok(None) };
    let is_alone = |x: &Value| {
        draft.has_one_use(shaped) && draft.has_one_use(*x) && draft.same_shape(shaped, value)
    };
    let x = unshaped(draft, shaped).filter(is_alone);
    let Some((x, row)) = x.and_then(|x| Some((x, as_row(draft, constant, shaped, x)?))) else {
        return Ok(None);
    };
    let (row, reshape) = (draft.vector(&row)?, draft.producer(shaped).clone());
    if draft.producer(value).device() != reshape.device() {
        return Ok(None);
    }
    let result = draft.add(function, &[x, row])?;
    draft.fuse(Reshape::To, &[result, reshape.inputs[1]], &[shaped]).map(Some)
}

/// A constant that broadcasts against the `shaped` value, as a vector along the last axis of x.
fn as_row(draft: &Draft, constant: Value, shaped: Value, x: Value) -> Option<Vec<f32>> {
    let (constant, dims) = (draft.fact(constant).constant()?, draft.fact(shaped).dims()?);
    if constant.len() == 1 {
        return Some(constant.data().to_vec());
    }
    let width = *draft.fact(x).dims()?.last()?;
    let first = (0..dims.len()).rfind(|&axis| Dim::product(&dims[axis..]).same(width))?;
    let row: Vec<_> = dims[first..].iter().map(|dim| dim.size()).collect::<Option<_>>()?;
    let (outer, inner) =
        constant.shape().split_at(constant.shape().len().saturating_sub(row.len()));
    let walk = outer.iter().all(|&size| size == 1).then(|| Strided::broadcast(inner, &row))?;
    (walk.count() <= 1 << 16)
        .then(|| walk.offsets().map(|offset| constant.data()[offset]).collect())
}
